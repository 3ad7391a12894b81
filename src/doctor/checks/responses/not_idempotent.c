// doctor/checks/responses/not_idempotent.c: not-idempotent. Given its own output, the webhook adds
// the same item again; or a webhook of either kind is registered twice for the same request.
#include "doctor/checks.h"

#include "data/diff.h"
#include "data/json.h"
#include "data/pointer.h"
#include "doctor/checks/attribution.h"
#include "doctor/checks/fixes.h"
#include "doctor/checks/responses/duplicates.h"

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

static void report_duplicate(DoctorReport *report, const DoctorWebhook *webhook,
                             Idempotence idempotence) {
    DoctorFinding *finding = duplicate_report(report, webhook);
    if (!finding)
        return;
    if (idempotence.proof.len)
        finding_evidence(finding, "%.*s", STR_ARG(idempotence.proof));
    if (doctor_call_fault(report, webhook)) {
        finding_effect(finding, "this registration is broken, and the other does its work");
    } else if (webhook->kind == WEBHOOK_VALIDATING || idempotence.is_idempotent) {
        finding_effect(finding, "it is called twice for such requests, and an upgrade or a new CA "
                                "may update only one of the two registrations");
    } else {
        finding->severity = SEVERITY_ERROR;
        finding_effect(finding, "what it adds is added twice, and an object with a repeated name "
                                "is refused");
    }
}

static void report_repeat(DoctorReport *report, const DoctorWebhook *webhook, Str proof) {
    // The trials have explained a refused duplicate, which two webhooks that add the same item
    // cause too.
    if (doctor_find(report, webhook, report->id) ||
        (!(webhook->variants && webhook->variants->direct) && mentions_duplicate(webhook->dry_run)))
        return;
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
    bool is_mutating = webhook->kind == WEBHOOK_MUTATING;
    Idempotence idempotence =
        is_mutating ? test_idempotence(report->arena, webhook) : (Idempotence){0};
    if (duplicate_of(report->evidence, webhook))
        report_duplicate(report, webhook, idempotence);
    else if (idempotence.proof.len)
        report_repeat(report, webhook, idempotence.proof);
    else if (is_mutating && doctor_require_variants(report, webhook))
        doctor_require_variant(report, webhook, VARIANT_OWN_OUTPUT);
}

const DoctorCheck check_not_idempotent = {"not-idempotent", run};
