// doctor/checks/responses/unknown_fields.c: rejects-unknown-fields and drops-unknown-fields. The
// webhook decodes objects into the types of an older Kubernetes release. That is an error if a real
// field is affected, and a warning if only an invented field is.
#include "doctor/checks.h"

#include "doctor/checks/attribution.h"
#include "doctor/checks/fixes.h"

// ---- rejects-unknown-fields ----

static bool mentions_unknown_field(Str message) {
    static const char *const fragments[] = {"unknown field", "Unknown field", "Unrecognized field",
                                            "unexpected keyword argument", "xtra inputs are not"};
    return text_has_any(message, fragments, COUNT_OF(fragments));
}

static DoctorFinding *report_strict(DoctorReport *report, const DoctorWebhook *webhook,
                                    bool is_real) {
    Str image = fix_describe_image(report->arena, webhook);
    DoctorFinding *finding =
        is_real
            ? doctor_error(report, webhook, "it refuses objects that have a field it does not know")
            : doctor_finding(report, webhook, SEVERITY_WARNING,
                             "it refuses an object that has a made-up field");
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

// Only a strict decoder refuses a field that has no effect. A policy may well deny a sidecar, so
// that denial counts only if it mentions an unknown field.
static bool is_rejection(DoctorVariantKind kind, const DoctorResponse *plain,
                         const DoctorResponse *response) {
    if (response->kind != RESPONSE_DENIED && response->kind != RESPONSE_HTTP_ERROR)
        return false;
    return mentions_unknown_field(response->text) ||
           (kind != VARIANT_SIDECAR && plain->kind == RESPONSE_ALLOWED);
}

static bool find_in_variants(DoctorReport *report, const DoctorWebhook *webhook,
                             const DoctorVariantKind *kinds, size_t count) {
    DoctorResponse plain =
        variant_response(report->arena, webhook, webhook->variants, VARIANT_PLAIN);
    for (size_t i = 0; i < count; i++) {
        DoctorResponse response = doctor_require_variant(report, webhook, kinds[i]);
        if (!is_rejection(kinds[i], &plain, &response))
            continue;
        Str where = variant_describe(report->arena, webhook->variants, kinds[i]);
        DoctorFinding *finding = report_strict(report, webhook, kinds[i] != VARIANT_UNKNOWN_FIELD);
        finding_evidence(finding, "it refused %.*s: %.*s", STR_ARG(where), STR_ARG(response.text));
        if (plain.kind == RESPONSE_ALLOWED)
            finding_evidence(finding, "it allows the same request without that");
        return true;
    }
    return false;
}

static void find_rejection(DoctorReport *report, const DoctorWebhook *webhook) {
    static const DoctorVariantKind real[] = {VARIANT_PLAIN, VARIANT_SUBRESOURCE, VARIANT_SIDECAR};
    Str denial = str_format(report->arena, "admission webhook \"%.*s\" denied the request",
                            STR_ARG(webhook->name));
    Value event =
        event_about(report->evidence, doctor_last_change(webhook), denial, STR("unknown field"));
    const DoctorVariants *variants =
        value_exists(event) ? webhook->variants : doctor_require_variants(report, webhook);
    bool has_variants = variants && variants->fetch.state == KUBE_FETCH_OK;
    if (has_variants && find_in_variants(report, webhook, real, COUNT_OF(real)))
        return;
    if (value_exists(event))
        finding_event(report_strict(report, webhook, true), event);
    else if (has_variants)
        find_in_variants(report, webhook, &(DoctorVariantKind){VARIANT_UNKNOWN_FIELD}, 1);
}

const DoctorCheck check_rejects_unknown_fields = {"rejects-unknown-fields", find_rejection};

// ---- drops-unknown-fields ----

typedef struct {
    Arena *arena;
    StrVec paths;
} DroppedFields;

static void note_if_lost(DroppedFields *losses, Value before, Value after, const char *path,
                         Str prefix) {
    if (value_exists(value_path(before, path)) && value_exists(after) &&
        !value_exists(value_path(after, path)))
        (void)VEC_PUSH(losses->arena, &losses->paths,
                       str_concat(losses->arena, prefix, str_from(path)));
}

static Value own_manager(Value object) {
    return value_item_where(value_path(object, "metadata.managedFields"), "manager",
                            STR(VARIANT_MANAGER));
}

static Value own_sidecar(Value pod_spec) {
    return value_item_where(value_field(pod_spec, "initContainers"), "name", STR(SIDECAR_NAME));
}

// From this minor version, the API server sends a warning when schema pruning, rather than a
// webhook, removes a field.
#define PRUNING_WARNS_SINCE 25

static bool was_pruned(const DoctorVariant *variant) {
    for (size_t i = 0; i < variant->dry_run.warnings.len; i++)
        if (str_contains(variant->dry_run.warnings.items[i],
                         STR("spec." VARIANT_UNKNOWN_FIELD_NAME)) ||
            str_contains(variant->dry_run.warnings.items[i], STR("\"" VARIANT_UNKNOWN_FIELD_NAME)))
            return true;
    return false;
}

static StrVec find_losses(DoctorReport *report, const DoctorWebhook *webhook,
                          DoctorVariantKind kind) {
    const DoctorVariant *variant = &webhook->variants->of[kind];
    DroppedFields losses = {report->arena};
    Value before = variant->request.object,
          after = doctor_require_variant(report, webhook, kind).object;
    const char *pod_spec = variant_pod_spec_path(variant->request.kind);
    if (webhook->variants->direct) // in a dry run, the API server rewrites managedFields
        note_if_lost(&losses, own_manager(before), own_manager(after),
                     kind == VARIANT_UNKNOWN_FIELD ? VARIANT_UNKNOWN_FIELD_NAME : "subresource",
                     STR("metadata.managedFields[]."));
    if (kind == VARIANT_UNKNOWN_FIELD && variant->applies && !webhook->variants->direct &&
        evidence_is_older_than(report->evidence, PRUNING_WARNS_SINCE)) {
        doctor_unchecked(report, webhook,
                         STR("this API server prunes unknown fields itself, and does not say so"));
    } else if (kind == VARIANT_UNKNOWN_FIELD && !was_pruned(variant)) {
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
    Str image = fix_describe_image(finding->report->arena, finding->webhook);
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

// Most operators decode their own resources into their own types. A future field of managedFields
// is all that this can lose, if the CRD allows no field that it does not list.
static DoctorSeverity severity_of_loss(const DoctorWebhook *webhook, DoctorVariantKind kind,
                                       const StrVec *paths) {
    if (kind != VARIANT_UNKNOWN_FIELD)
        return SEVERITY_ERROR;
    bool is_only_metadata = paths->len == 1 && str_has_prefix(paths->items[0], STR("metadata."));
    return is_only_metadata && !kind_is_builtin(webhook->sample.kind.gvk) ? SEVERITY_NOTE
                                                                          : SEVERITY_WARNING;
}

static void report_losses(DoctorReport *report, const DoctorWebhook *webhook,
                          DoctorVariantKind kind, const StrVec *paths) {
    Arena *arena = report->arena;
    DoctorSeverity severity = severity_of_loss(webhook, kind, paths);
    Str names = doctor_join_names(arena, paths),
        where = variant_describe(arena, webhook->variants, kind);
    Str summary =
        str_format(arena, "its patch removes fields that it does not know: %.*s", STR_ARG(names));
    DoctorFinding *finding =
        webhook->variants->direct
            ? doctor_finding(report, webhook, severity, "%.*s", STR_ARG(summary))
            : doctor_attribute_dry_run(report, webhook, &webhook->variants->of[kind].request,
                                       severity, summary);
    if (!finding)
        return;
    finding_evidence(finding, "seen in %.*s", STR_ARG(where));
    conclude_loss(finding, kind);
}

static void find_drop(DoctorReport *report, const DoctorWebhook *webhook) {
    static const DoctorVariantKind kinds[] = {VARIANT_SIDECAR, VARIANT_SUBRESOURCE,
                                              VARIANT_UNKNOWN_FIELD};
    if (webhook->kind != WEBHOOK_MUTATING || !doctor_require_variants(report, webhook))
        return;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        StrVec paths = find_losses(report, webhook, kinds[i]);
        if (paths.len) {
            report_losses(report, webhook, kinds[i], &paths);
            return;
        }
    }
}

static bool has_kept_a_sidecar(const DoctorWebhook *webhook) {
    const DoctorVariant *variant =
        webhook->variants ? &webhook->variants->of[VARIANT_SIDECAR] : NULL;
    return variant && (variant->dry_run.ok ||
                       value_is_true(value_path(variant->review.answer.json, "response.allowed")));
}

// The workload's template passed validation, so the Pod must have lost the field during admission.
static void find_drop_in_events(DoctorReport *report) {
    Value event = event_about(report->evidence, 0, STR("without restartPolicy=Always"), STR(""));
    DoctorFinding *finding =
        value_exists(event)
            ? doctor_attribute_event(report, event, has_kept_a_sidecar,
                                     STR("its patch removes the restartPolicy of init containers"))
            : NULL;
    if (finding)
        conclude_loss(finding, VARIANT_SIDECAR);
}

const DoctorCheck check_drops_unknown_fields = {"drops-unknown-fields", find_drop,
                                                .of_cluster = find_drop_in_events};
