// Given its own output it adds the same item again, or it is registered twice for one request.
#include "doctor/checks/conduct.h"

#include "data/diff.h"
#include "data/json.h"
#include "data/pointer.h"
#include "doctor/checks/attribution.h"
#include "doctor/checks/fixes.h"

// Each is compared with every item of its list.
#define MAX_ADDITIONS 100

static size_t count_likes(Value list, Value item) {
    Str name = value_text(item, "name");
    size_t count = 0;
    for (size_t i = 0; i < value_item_count(list); i++)
        count += name.len ? str_eq(value_text(list.items[i], "name"), name)
                          : value_equal(list.items[i], item);
    return count;
}

// "\"proxy\" to /spec/containers", or empty if no list has gained a second copy of an item.
static Str find_repeat(Arena *arena, Value once, Value twice) {
    Value patch = diff_patch(arena, once, twice);
    for (size_t i = 0; i < size_min(value_item_count(patch), MAX_ADDITIONS); i++) {
        Str path = value_text(patch.items[i], "path");
        // Items are paired by position, so an insertion can show as a change within another item.
        for (Str list = path; list.len > 0;) {
            Value item = pointer_get(arena, twice, list);
            list = str_slice(list, 0, str_find_last_char(list, '/'));
            size_t before = count_likes(pointer_get(arena, once, list), item);
            if (before == 0 || count_likes(pointer_get(arena, twice, list), item) <= before)
                continue;
            Value name = value_field(item, "name");
            Str text = json_text(arena, value_exists(name) ? name : item);
            return str_format(arena, "%.*s to %.*s", STR_ARG(text), STR_ARG(list));
        }
    }
    return STR("");
}

static bool speaks_of_duplicate(const DoctorDryRun *run) {
    return run->status == 422 && (str_contains(run->message, STR("Duplicate value")) ||
                                  str_contains(run->message, STR("must be unique")));
}

typedef struct {
    Str proof;     // that it repeats itself, or empty
    bool is_clear; // it was tried, and does not
} Repetition;

static Repetition judge(Arena *arena, const DoctorWebhook *hook) {
    const DoctorVariants *trials = hook->trials;
    bool direct = trials && trials->direct;
    if (!direct && speaks_of_duplicate(hook->dry_run))
        return (Repetition){str_format(arena, "a dry run (%.*s) was refused: %.*s",
                                       STR_ARG(hook->dry_run->description),
                                       STR_ARG(hook->dry_run->message))};
    if (!trials || trials->fetch.state != KUBE_FETCH_OK)
        return (Repetition){0};
    const DoctorVariant *again = &trials->of[VARIANT_OWN_OUTPUT];
    if (!again->applies)
        return (Repetition){.is_clear = true};
    Str where = variant_describe(arena, trials, VARIANT_OWN_OUTPUT);
    if (speaks_of_duplicate(&again->dry_run))
        return (Repetition){str_format(arena, "%.*s was refused: %.*s", STR_ARG(where),
                                       STR_ARG(again->dry_run.message))};
    DoctorResponse second = variant_response(arena, hook, trials, VARIANT_OWN_OUTPUT);
    Str repeat = value_is_set(second.object)
                     ? find_repeat(arena, again->request.object, second.object)
                     : STR("");
    if (repeat.len == 0)
        return (Repetition){.is_clear = second.kind == RESPONSE_ALLOWED};
    return (Repetition){
        str_format(arena, "in %.*s, it again added %.*s", STR_ARG(where), STR_ARG(repeat))};
}

// Another configuration's webhook that sends the sample to the same place; the earliest of them.
static const DoctorWebhook *find_double(const DoctorEvidence *evidence, const DoctorWebhook *hook) {
    for (size_t i = 0; hook->sample.fetch.state == KUBE_FETCH_OK && i < evidence->hooks.len; i++) {
        const DoctorWebhook *other = &evidence->hooks.items[i];
        if (other->kind == WEBHOOK_MUTATING && !str_eq(other->configuration, hook->configuration) &&
            str_eq(other->host, hook->host) && other->port == hook->port &&
            str_eq(other->path, hook->path) &&
            doctor_would_call(evidence, other, &hook->sample.request))
            return other;
    }
    return NULL;
}

static void report_double(DoctorReport *report, const DoctorWebhook *hook,
                          const DoctorWebhook *other, Repetition repetition) {
    Str target = doctor_webhook_target(report->arena, hook);
    DoctorFinding *finding = doctor_finding_for(
        report, &(DoctorAdmitter){hook}, repetition.is_clear ? SEVERITY_WARNING : SEVERITY_ERROR,
        str_format(report->arena, "it is registered twice: %.*s sends it the same requests",
                   STR_ARG(other->configuration)));
    finding_evidence(finding, "both %.*s and %.*s send each %.*s to %.*s%.*s", STR_ARG(hook->name),
                     STR_ARG(other->name), STR_ARG(hook->sample.description), STR_ARG(target),
                     STR_ARG(hook->path));
    if (repetition.proof.len)
        finding_evidence(finding, "%.*s", STR_ARG(repetition.proof));
    finding_effect(
        finding, "%s",
        repetition.is_clear
            ? "such requests wait for it twice, though it left its own output alone"
            : "what it adds is added twice, and an object with a repeated name is refused");
    finding_fix(finding, "Keep one of the two registrations. To drop this one:");
    if (value_item_count(value_field(hook->holder, "webhooks")) == 1)
        finding_command(finding, "kubectl delete % %",
                        WORDS(doctor_webhook_resource(hook), hook->configuration));
    else
        fix_patch_webhook(finding, hook, "rules", NO_VALUE);
}

static void report_repeat(DoctorReport *report, const DoctorWebhook *hook, Str proof) {
    bool is_reinvoked = str_is(value_text(hook->spec, "reinvocationPolicy"), "IfNeeded");
    DoctorSeverity severity = is_reinvoked ? SEVERITY_ERROR : SEVERITY_WARNING;
    Str summary = STR("given its own output, it adds the same item again");
    DoctorFinding *finding =
        hook->trials && hook->trials->direct
            ? doctor_finding_for(report, &(DoctorAdmitter){hook}, severity, summary)
            : doctor_attribute_dry_run(report, hook, &hook->sample.request, severity, summary);
    if (!finding)
        return;
    Str image = fix_describe_image(report->arena, hook);
    finding_evidence(finding, "%.*s", STR_ARG(proof));
    finding_effect(finding, "%s, it gets the item twice; a repeated name is refused",
                   is_reinvoked
                       ? "when a later webhook changes an object (reinvocationPolicy: IfNeeded)"
                       : "when an object is copied or restored from a backup");
    finding_fix(finding, "Upgrade or mend the webhook%.*s: it must look before it adds.",
                STR_ARG(image));
    if (is_reinvoked && finding->hook) {
        finding_fix(finding, "Until then, have it called only once:");
        fix_patch_webhook(finding, hook, "reinvocationPolicy", value_cstr("Never"));
    }
}

static void run(const DoctorEvidence *evidence, const DoctorWebhook *hook, DoctorReport *report) {
    if (hook->kind != WEBHOOK_MUTATING)
        return;
    Repetition repetition = judge(report->arena, hook);
    const DoctorWebhook *other = find_double(evidence, hook);
    // Of two, the later gets the finding.
    if (other && other > hook && other->examined && find_double(evidence, other))
        return;
    if (other)
        report_double(report, hook, other, repetition);
    else if (repetition.proof.len)
        report_repeat(report, hook, repetition.proof);
    else if (doctor_require_variants(report, hook))
        doctor_require_variant(report, hook, VARIANT_OWN_OUTPUT);
}

const DoctorCheck check_not_idempotent = {"not-idempotent", run};
