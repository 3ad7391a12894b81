// doctor/checks/responses/not_idempotent.c: not-idempotent. Given its own output, the webhook adds
// the same item again; or the webhook is registered twice for the same request.
#include "doctor/checks.h"

#include "data/diff.h"
#include "data/json.h"
#include "data/pointer.h"
#include "doctor/checks/attribution.h"
#include "doctor/checks/fixes.h"

// Limits the work, since each added item is compared with every item of its list.
#define MAX_ADDITIONS 100

static size_t count_copies(Value list, Value item) {
    Str name = value_text(item, "name");
    size_t count = 0;
    for (size_t i = 0; i < value_item_count(list); i++)
        count += name.len ? str_eq(value_text(list.items[i], "name"), name)
                          : value_equal(list.items[i], item);
    return count;
}

// Describes an item that the second pass added again, as in `"proxy" to /spec/containers`. Empty if
// no list has gained another copy of an item.
static Str find_repeat(Arena *arena, Value once, Value twice) {
    Value patch = diff_patch(arena, once, twice);
    for (size_t i = 0; i < size_min(value_item_count(patch), MAX_ADDITIONS); i++) {
        Str path = value_text(patch.items[i], "path");
        // The diff pairs list items by position, so an insertion can show as a change within
        // another item. Each enclosing list is therefore examined.
        for (Str list = path; list.len > 0;) {
            Value item = pointer_get(arena, twice, list);
            list = str_slice(list, 0, str_find_last_char(list, '/'));
            size_t before = count_copies(pointer_get(arena, once, list), item);
            if (before == 0 || count_copies(pointer_get(arena, twice, list), item) <= before)
                continue;
            Value name = value_field(item, "name");
            Str text = json_text(arena, value_exists(name) ? name : item);
            return str_format(arena, "%.*s to %.*s", STR_ARG(text), STR_ARG(list));
        }
    }
    return STR("");
}

static bool mentions_duplicate(const DoctorDryRun *run) {
    return run->status == 422 && (str_contains(run->message, STR("Duplicate value")) ||
                                  str_contains(run->message, STR("must be unique")));
}

typedef struct {
    Str proof;          // the evidence that the webhook adds an item twice, or empty
    bool is_idempotent; // the webhook was tested, and is idempotent
} Idempotence;

static Idempotence test_idempotence(Arena *arena, const DoctorWebhook *webhook) {
    const DoctorVariants *variants = webhook->variants;
    bool direct = variants && variants->direct;
    if (!direct && mentions_duplicate(webhook->dry_run))
        return (Idempotence){str_format(arena, "a dry run (%.*s) was refused: %.*s",
                                        STR_ARG(webhook->dry_run->description),
                                        STR_ARG(webhook->dry_run->message))};
    if (!variants || variants->fetch.state != KUBE_FETCH_OK)
        return (Idempotence){0};
    const DoctorVariant *again = &variants->of[VARIANT_OWN_OUTPUT];
    if (!again->applies)
        return (Idempotence){.is_idempotent = true};
    Str where = variant_describe(arena, variants, VARIANT_OWN_OUTPUT);
    if (mentions_duplicate(&again->dry_run))
        return (Idempotence){str_format(arena, "%.*s was refused: %.*s", STR_ARG(where),
                                        STR_ARG(again->dry_run.message))};
    DoctorResponse second = variant_response(arena, webhook, variants, VARIANT_OWN_OUTPUT);
    Str repeat = value_is_set(second.object)
                     ? find_repeat(arena, again->request.object, second.object)
                     : STR("");
    if (repeat.len == 0)
        return (Idempotence){.is_idempotent = second.kind == RESPONSE_ALLOWED};
    return (Idempotence){
        str_format(arena, "in %.*s, it again added %.*s", STR_ARG(where), STR_ARG(repeat))};
}

// The first webhook of another configuration that sends the sample to the same host, port and path.
static const DoctorWebhook *find_duplicate_webhook(const DoctorEvidence *evidence,
                                                   const DoctorWebhook *webhook) {
    for (size_t i = 0; webhook->sample.fetch.state == KUBE_FETCH_OK && i < evidence->webhooks.len;
         i++) {
        const DoctorWebhook *other = &evidence->webhooks.items[i];
        if (other->kind == WEBHOOK_MUTATING &&
            !str_eq(other->configuration, webhook->configuration) &&
            str_eq(other->host, webhook->host) && other->port == webhook->port &&
            str_eq(other->path, webhook->path) &&
            doctor_would_call(evidence, other, &webhook->sample.request))
            return other;
    }
    return NULL;
}

static bool is_never_leftover(const DoctorReport *report, const DoctorWebhook *webhook) {
    (void)report, (void)webhook;
    return false;
}

static void report_duplicate_webhook(DoctorReport *report, const DoctorWebhook *webhook,
                                     const DoctorWebhook *other, Idempotence idempotence) {
    Str target = doctor_webhook_target(report->arena, webhook);
    DoctorFinding *finding = doctor_finding(
        report, webhook, idempotence.is_idempotent ? SEVERITY_WARNING : SEVERITY_ERROR,
        "it is registered twice: %.*s sends it the same requests", STR_ARG(other->configuration));
    finding_evidence(finding, "both %.*s and %.*s send each %.*s to %.*s%.*s",
                     STR_ARG(webhook->name), STR_ARG(other->name),
                     STR_ARG(webhook->sample.description), STR_ARG(target), STR_ARG(webhook->path));
    if (idempotence.proof.len)
        finding_evidence(finding, "%.*s", STR_ARG(idempotence.proof));
    finding_effect(
        finding, "%s",
        idempotence.is_idempotent
            ? "such requests wait for it twice, though it left its own output alone"
            : "what it adds is added twice, and an object with a repeated name is refused");
    finding_fix(finding, "Keep one of the two registrations. To drop this one:");
    fix_remove_webhook(finding, webhook, is_never_leftover);
}

static void report_repeat(DoctorReport *report, const DoctorWebhook *webhook, Str proof) {
    bool is_reinvoked = str_is(value_text(webhook->spec, "reinvocationPolicy"), "IfNeeded");
    DoctorSeverity severity = is_reinvoked ? SEVERITY_ERROR : SEVERITY_WARNING;
    Str summary = STR("given its own output, it adds the same item again");
    DoctorFinding *finding =
        webhook->variants && webhook->variants->direct
            ? doctor_finding(report, webhook, severity, "%.*s", STR_ARG(summary))
            : doctor_attribute_dry_run(report, webhook, &webhook->sample.request, severity,
                                       summary);
    if (!finding)
        return;
    Str image = fix_describe_image(report->arena, webhook);
    finding_evidence(finding, "%.*s", STR_ARG(proof));
    finding_effect(finding, "%s, it gets the item twice; a repeated name is refused",
                   is_reinvoked
                       ? "when a later webhook changes an object (reinvocationPolicy: IfNeeded)"
                       : "when an object is copied or restored from a backup");
    finding_fix(finding, "Upgrade or mend the webhook%.*s: it must look before it adds.",
                STR_ARG(image));
    if (is_reinvoked && finding->webhook) {
        finding_fix(finding, "Until then, have it called only once:");
        fix_patch_webhook(finding, webhook, "reinvocationPolicy", value_cstr("Never"));
    }
}

static void run(DoctorReport *report, const DoctorWebhook *webhook) {
    const DoctorEvidence *evidence = report->evidence;
    if (webhook->kind != WEBHOOK_MUTATING)
        return;
    Idempotence idempotence = test_idempotence(report->arena, webhook);
    const DoctorWebhook *other = find_duplicate_webhook(evidence, webhook);
    // Of two duplicate registrations, only the later one gets the finding.
    if (other && other > webhook && other->examined && find_duplicate_webhook(evidence, other))
        return;
    if (other)
        report_duplicate_webhook(report, webhook, other, idempotence);
    else if (idempotence.proof.len)
        report_repeat(report, webhook, idempotence.proof);
    else if (doctor_require_variants(report, webhook))
        doctor_require_variant(report, webhook, VARIANT_OWN_OUTPUT);
}

const DoctorCheck check_not_idempotent = {"not-idempotent", run};
