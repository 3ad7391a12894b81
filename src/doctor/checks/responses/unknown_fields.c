// rejects-unknown-fields and drops-unknown-fields: it decodes objects into the types of an older
// release. That is an error if a real field suffers, and a warning if only a made-up one does.
#include "doctor/checks/conduct.h"

#include "doctor/checks/attribution.h"
#include "doctor/checks/fixes.h"

// ---- rejects-unknown-fields ----

static bool speaks_of_unknown_field(Str message) {
    static const char *const fragments[] = {"unknown field", "Unknown field", "Unrecognized field",
                                            "unexpected keyword argument", "xtra inputs are not"};
    for (size_t i = 0; i < COUNT_OF(fragments); i++)
        if (str_contains(message, str_from(fragments[i])))
            return true;
    return false;
}

static DoctorFinding *report_strict(DoctorReport *report, const DoctorWebhook *hook, bool is_real) {
    Str image = fix_describe_image(report->arena, hook);
    DoctorFinding *finding =
        is_real
            ? doctor_error(report, hook, "it refuses objects that have a field it does not know")
            : doctor_warning(report, hook, "it refuses an object that has a made-up field");
    if (is_real)
        finding_effect(finding, "such requests are refused; failurePolicy: Ignore does not help "
                                "against a denial");
    else
        finding_effect(finding, "it will refuse objects as soon as Kubernetes adds a field");
    finding_fix(finding,
                "Upgrade the webhook%.*s to a release built for this version of Kubernetes. Its "
                "decoder must skip fields that it does not know.",
                STR_ARG(image));
    return finding;
}

// Only a decoder minds a field that changes nothing. A policy may well mind a sidecar.
static bool is_rejection(DoctorVariantKind kind, const DoctorResponse *plain,
                         const DoctorResponse *variant) {
    if (variant->kind != RESPONSE_DENIED && variant->kind != RESPONSE_HTTP_ERROR)
        return false;
    return speaks_of_unknown_field(variant->text) ||
           (kind != VARIANT_SIDECAR && plain->kind == RESPONSE_ALLOWED);
}

static bool find_in_trials(DoctorReport *report, const DoctorWebhook *hook,
                           const DoctorVariantKind *kinds, size_t count) {
    DoctorResponse plain = variant_response(report->arena, hook, hook->trials, VARIANT_PLAIN);
    for (size_t i = 0; i < count; i++) {
        DoctorResponse variant = doctor_require_variant(report, hook, kinds[i]);
        if (!is_rejection(kinds[i], &plain, &variant))
            continue;
        Str where = variant_describe(report->arena, hook->trials, kinds[i]);
        DoctorFinding *finding = report_strict(report, hook, kinds[i] != VARIANT_UNKNOWN_FIELD);
        finding_evidence(finding, "it refused %.*s: %.*s", STR_ARG(where), STR_ARG(variant.text));
        if (plain.kind == RESPONSE_ALLOWED)
            finding_evidence(finding, "it allows the same request without that");
        return true;
    }
    return false;
}

static void find_rejection(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                           DoctorReport *report) {
    static const DoctorVariantKind real[] = {VARIANT_PLAIN, VARIANT_SUBRESOURCE, VARIANT_SIDECAR};
    Str denial = str_format(report->arena, "admission webhook \"%.*s\" denied the request",
                            STR_ARG(hook->name));
    Value event = event_about(evidence, doctor_last_change(hook), denial, STR("unknown field"));
    const DoctorVariants *trials =
        value_exists(event) ? hook->trials : doctor_require_variants(report, hook);
    bool has_trials = trials && trials->fetch.state == KUBE_FETCH_OK;
    if (has_trials && find_in_trials(report, hook, real, COUNT_OF(real)))
        return;
    if (value_exists(event))
        finding_event(report_strict(report, hook, true), event);
    else if (has_trials)
        find_in_trials(report, hook, &(DoctorVariantKind){VARIANT_UNKNOWN_FIELD}, 1);
}

const DoctorCheck check_rejects_unknown_fields = {"rejects-unknown-fields", find_rejection};

// ---- drops-unknown-fields ----

typedef struct {
    Arena *arena;
    StrVec paths;
} Losses;

static void note_if_lost(Losses *losses, Value before, Value after, const char *path, Str prefix) {
    if (value_exists(value_path(before, path)) && value_exists(after) &&
        !value_exists(value_path(after, path)))
        (void)VEC_PUSH(losses->arena, &losses->paths,
                       str_concat(losses->arena, prefix, str_from(path)));
}

static Value own_manager(Value object) {
    return trial_item_named(value_path(object, "metadata.managedFields"), "manager",
                            STR(VARIANT_MANAGER));
}

static Value own_sidecar(Value pod_spec) {
    return trial_item_named(value_field(pod_spec, "initContainers"), "name", STR(SIDECAR_NAME));
}

// The API server says so when its schema, and not a webhook, removes a field.
static bool was_pruned(const DoctorVariant *trial) {
    for (size_t i = 0; i < trial->dry_run.warnings.len; i++)
        if (str_contains(trial->dry_run.warnings.items[i],
                         STR("spec." VARIANT_UNKNOWN_FIELD_NAME)) ||
            str_contains(trial->dry_run.warnings.items[i], STR("\"" VARIANT_UNKNOWN_FIELD_NAME)))
            return true;
    return false;
}

static StrVec find_losses(DoctorReport *report, const DoctorWebhook *hook, DoctorVariantKind kind) {
    const DoctorVariant *trial = &hook->trials->of[kind];
    Losses losses = {report->arena};
    Value before = trial->request.object, after = doctor_require_variant(report, hook, kind).object;
    const char *pod_spec = variant_pod_spec_path(trial->request.kind);
    if (hook->trials->direct) // else the API server has rewritten them
        note_if_lost(&losses, own_manager(before), own_manager(after),
                     kind == VARIANT_UNKNOWN_FIELD ? VARIANT_UNKNOWN_FIELD_NAME : "subresource",
                     STR("metadata.managedFields[]."));
    if (kind == VARIANT_UNKNOWN_FIELD && !was_pruned(trial)) {
        note_if_lost(&losses, before, after, "spec." VARIANT_UNKNOWN_FIELD_NAME, STR(""));
        note_if_lost(&losses, before, after, VARIANT_UNKNOWN_FIELD_NAME, STR(""));
    }
    if (kind == VARIANT_SIDECAR && pod_spec) {
        before = value_path(before, pod_spec);
        after = value_path(after, pod_spec);
        note_if_lost(&losses, own_sidecar(before), own_sidecar(after), "restartPolicy",
                     str_format(report->arena, "%s.initContainers[].", pod_spec));
        note_if_lost(&losses, before, after, "hostUsers",
                     str_format(report->arena, "%s.", pod_spec));
    }
    return losses.paths;
}

static void conclude_loss(DoctorFinding *finding, DoctorVariantKind kind) {
    Str image = fix_describe_image(finding->report->arena, finding->hook);
    finding_effect(
        finding, "%s",
        kind == VARIANT_SIDECAR         ? "objects are stored without them and nobody is told: a "
                                          "sidecar becomes an init container that never ends"
        : kind == VARIANT_UNKNOWN_FIELD ? "it will silently drop fields that Kubernetes adds"
                                        : "objects are stored without them and nobody is told");
    finding_fix(finding,
                "Upgrade the webhook%.*s. It must work out its patch from the JSON that it was "
                "sent, not from a typed copy that it has encoded again.",
                STR_ARG(image));
}

static void report_losses(DoctorReport *report, const DoctorWebhook *hook, DoctorVariantKind kind,
                          const StrVec *paths) {
    Arena *arena = report->arena;
    DoctorSeverity severity = kind == VARIANT_UNKNOWN_FIELD ? SEVERITY_WARNING : SEVERITY_ERROR;
    Str names = doctor_join_names(arena, paths),
        where = variant_describe(arena, hook->trials, kind);
    Str summary =
        str_format(arena, "its patch removes fields that it does not know: %.*s", STR_ARG(names));
    DoctorFinding *finding =
        hook->trials->direct
            ? doctor_finding_for(report, &(DoctorAdmitter){hook}, severity, summary)
            : doctor_attribute_dry_run(report, hook, &hook->trials->of[kind].request, severity,
                                       summary);
    if (!finding)
        return;
    finding_evidence(finding, "seen in %.*s", STR_ARG(where));
    conclude_loss(finding, kind);
}

static void find_drop(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                      DoctorReport *report) {
    (void)evidence;
    static const DoctorVariantKind kinds[] = {VARIANT_SIDECAR, VARIANT_SUBRESOURCE,
                                              VARIANT_UNKNOWN_FIELD};
    if (hook->kind != WEBHOOK_MUTATING || !doctor_require_variants(report, hook))
        return;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        StrVec paths = find_losses(report, hook, kinds[i]);
        if (paths.len) {
            report_losses(report, hook, kinds[i], &paths);
            return;
        }
    }
}

static bool has_kept_a_sidecar(const DoctorWebhook *hook) {
    const DoctorVariant *trial = hook->trials ? &hook->trials->of[VARIANT_SIDECAR] : NULL;
    return trial && (trial->dry_run.ok ||
                     value_is_true(value_path(trial->review.answer.json, "response.allowed")));
}

// The workload's template was valid, so its Pod lost the field on the way in.
static void find_drop_in_events(const DoctorEvidence *evidence, DoctorReport *report) {
    Value event = event_about(evidence, 0, STR("without restartPolicy=Always"), STR(""));
    DoctorFinding *finding =
        value_exists(event)
            ? doctor_attribute_event(report, event, has_kept_a_sidecar,
                                     STR("its patch removes the restartPolicy of init containers"))
            : NULL;
    if (finding)
        conclude_loss(finding, VARIANT_SIDECAR);
}

const DoctorCheck check_drops_unknown_fields = {"drops-unknown-fields", find_drop,
                                                find_drop_in_events};
