// rejects-unknown-fields and drops-unknown-fields: it decodes objects into the types of an older
// release. That is an error if a real field suffers, and a warning if only a made-up one does.
#include "doctor/checks/conduct.h"

#include "doctor/checks/blame.h"
#include "doctor/checks/remedy.h"

// ---- rejects-unknown-fields ----

static bool speaks_of_unknown_field(Str message) {
    static const char *const fragments[] = {"unknown field", "Unknown field", "Unrecognized field",
                                            "unexpected keyword argument", "xtra inputs are not"};
    for (size_t i = 0; i < COUNT_OF(fragments); i++)
        if (str_contains(message, str_from(fragments[i])))
            return true;
    return false;
}

static Finding *report_strict(Report *report, const Hook *hook, bool is_real) {
    Str image = remedy_image(report->arena, hook);
    Finding *finding =
        is_real
            ? report_error(report, hook, "it refuses objects that have a field it does not know")
            : report_warning(report, hook, "it refuses an object that has a made-up field");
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
static bool is_rejection(TrialKind kind, const Response *plain, const Response *variant) {
    if (variant->kind != RESPONSE_DENIED && variant->kind != RESPONSE_HTTP_ERROR)
        return false;
    return speaks_of_unknown_field(variant->text) ||
           (kind != TRIAL_SIDECAR && plain->kind == RESPONSE_ALLOWED);
}

static bool find_in_trials(Report *report, const Hook *hook, const TrialKind *kinds, size_t count) {
    Response plain = trial_response(report->arena, hook, hook->trials, TRIAL_PLAIN);
    for (size_t i = 0; i < count; i++) {
        Response variant = report_needs_trial(report, hook, kinds[i]);
        if (!is_rejection(kinds[i], &plain, &variant))
            continue;
        Str where = trial_describe(report->arena, hook->trials, kinds[i]);
        Finding *finding = report_strict(report, hook, kinds[i] != TRIAL_MADE_UP);
        finding_evidence(finding, "it refused %.*s: %.*s", STR_ARG(where), STR_ARG(variant.text));
        if (plain.kind == RESPONSE_ALLOWED)
            finding_evidence(finding, "it allows the same request without that");
        return true;
    }
    return false;
}

static void find_rejection(const Evidence *evidence, const Hook *hook, Report *report) {
    static const TrialKind real[] = {TRIAL_PLAIN, TRIAL_SUBRESOURCE, TRIAL_SIDECAR};
    Str denial = str_format(report->arena, "admission webhook \"%.*s\" denied the request",
                            STR_ARG(hook->name));
    Value event = event_about(evidence, hook_last_change(hook), denial, STR("unknown field"));
    const Trials *trials = value_exists(event) ? hook->trials : report_needs_trials(report, hook);
    bool has_trials = trials && trials->had.state == HAD_YES;
    if (has_trials && find_in_trials(report, hook, real, COUNT_OF(real)))
        return;
    if (value_exists(event))
        finding_event(report_strict(report, hook, true), event);
    else if (has_trials)
        find_in_trials(report, hook, &(TrialKind){TRIAL_MADE_UP}, 1);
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
                            STR(TRIAL_MANAGER));
}

static Value own_sidecar(Value pod_spec) {
    return trial_item_named(value_field(pod_spec, "initContainers"), "name", STR(SIDECAR_NAME));
}

// The API server says so when its schema, and not a webhook, removes a field.
static bool was_pruned(const Trial *trial) {
    for (size_t i = 0; i < trial->dry_run.warnings.len; i++)
        if (str_contains(trial->dry_run.warnings.items[i], STR("spec." MADE_UP_FIELD)) ||
            str_contains(trial->dry_run.warnings.items[i], STR("\"" MADE_UP_FIELD)))
            return true;
    return false;
}

static StrVec find_losses(Report *report, const Hook *hook, TrialKind kind) {
    const Trial *trial = &hook->trials->of[kind];
    Losses losses = {report->arena};
    Value before = trial->request.object, after = report_needs_trial(report, hook, kind).object;
    const char *pod_spec = trial_pod_spec_path(trial->request.kind);
    if (hook->trials->direct) // else the API server has rewritten them
        note_if_lost(&losses, own_manager(before), own_manager(after),
                     kind == TRIAL_MADE_UP ? MADE_UP_FIELD : "subresource",
                     STR("metadata.managedFields[]."));
    if (kind == TRIAL_MADE_UP && !was_pruned(trial)) {
        note_if_lost(&losses, before, after, "spec." MADE_UP_FIELD, STR(""));
        note_if_lost(&losses, before, after, MADE_UP_FIELD, STR(""));
    }
    if (kind == TRIAL_SIDECAR && pod_spec) {
        before = value_path(before, pod_spec);
        after = value_path(after, pod_spec);
        note_if_lost(&losses, own_sidecar(before), own_sidecar(after), "restartPolicy",
                     str_format(report->arena, "%s.initContainers[].", pod_spec));
        note_if_lost(&losses, before, after, "hostUsers",
                     str_format(report->arena, "%s.", pod_spec));
    }
    return losses.paths;
}

static void conclude_loss(Finding *finding, TrialKind kind) {
    Str image = remedy_image(finding->report->arena, finding->hook);
    finding_effect(finding, "%s",
                   kind == TRIAL_SIDECAR ? "objects are stored without them and nobody is told: a "
                                           "sidecar becomes an init container that never ends"
                   : kind == TRIAL_MADE_UP ? "it will silently drop fields that Kubernetes adds"
                                           : "objects are stored without them and nobody is told");
    finding_fix(finding,
                "Upgrade the webhook%.*s. It must work out its patch from the JSON that it was "
                "sent, not from a typed copy that it has encoded again.",
                STR_ARG(image));
}

static void report_losses(Report *report, const Hook *hook, TrialKind kind, const StrVec *paths) {
    Arena *arena = report->arena;
    Severity severity = kind == TRIAL_MADE_UP ? SEVERITY_WARNING : SEVERITY_ERROR;
    Str names = remedy_names(arena, paths), where = trial_describe(arena, hook->trials, kind);
    Str summary =
        str_format(arena, "its patch removes fields that it does not know: %.*s", STR_ARG(names));
    Finding *finding =
        hook->trials->direct
            ? report_at(report, &(Checkpoint){hook}, severity, summary)
            : report_suspect(report, hook, &hook->trials->of[kind].request, severity, summary);
    if (!finding)
        return;
    finding_evidence(finding, "seen in %.*s", STR_ARG(where));
    conclude_loss(finding, kind);
}

static void find_drop(const Evidence *evidence, const Hook *hook, Report *report) {
    (void)evidence;
    static const TrialKind kinds[] = {TRIAL_SIDECAR, TRIAL_SUBRESOURCE, TRIAL_MADE_UP};
    if (hook->kind != HOOK_MUTATING || !report_needs_trials(report, hook))
        return;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        StrVec paths = find_losses(report, hook, kinds[i]);
        if (paths.len) {
            report_losses(report, hook, kinds[i], &paths);
            return;
        }
    }
}

static bool has_kept_a_sidecar(const Hook *hook) {
    const Trial *trial = hook->trials ? &hook->trials->of[TRIAL_SIDECAR] : NULL;
    return trial && (trial->dry_run.ok ||
                     value_is_true(value_path(trial->review.answer.json, "response.allowed")));
}

// The workload's template was valid, so its Pod lost the field on the way in.
static void find_drop_in_events(const Evidence *evidence, Report *report) {
    Value event = event_about(evidence, 0, STR("without restartPolicy=Always"), STR(""));
    Finding *finding =
        value_exists(event)
            ? report_event_suspects(report, event, has_kept_a_sidecar,
                                    STR("its patch removes the restartPolicy of init containers"))
            : NULL;
    if (finding)
        conclude_loss(finding, TRIAL_SIDECAR);
}

const DoctorCheck check_drops_unknown_fields = {"drops-unknown-fields", find_drop,
                                                find_drop_in_events};
