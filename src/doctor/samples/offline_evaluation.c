#include "doctor/samples/offline_evaluation.h"

#include "data/build.h"
#include "doctor/evidence/webhook.h"
#include "doctor/samples/trials.h"
#include "policy/admit.h"

// A rule with wildcards covers hundreds of kinds, and the first few are enough to expose an error.
#define MAX_TARGETS 12

// ---- Which errors count ----

// Whether a real object would cause the error too. A real object may have fields that a synthetic
// one lacks: those that its schema requires, and those that the API server fills in when it stores
// the object.
static bool would_really_fail(bool is_valid, Str error) {
    static const char optional_metadata[] =
        "labels annotations metadata ownerReferences finalizers";
    static const char filled_in[] =
        "uid creationTimestamp generation resourceVersion managedFields "
        "status clusterIPs ipFamilies storageClassName extra";
    size_t at = str_find(error, STR("no such key: "));
    Str key = at == STR_NPOS ? STR("") : str_skip(error, at + strlen("no such key: "));
    return is_valid ? !str_is_one_of(key, filled_in) : str_is_one_of(key, optional_metadata);
}

// Returns the error that an expression has on this request, or empty. Sets *out to FAILED if the
// evaluation was not possible, and to NOT_FOUND if the request does not match.
typedef Str EvaluateRequest(Arena *arena, const void *data, const AdmissionRequest *request,
                            KubeFetchStatus *out);

static void try_request(Arena *arena, const AdmissionRequest *request, EvaluateRequest *evaluate,
                        const void *data, DoctorEvaluation *out) {
    KubeFetchStatus ran = {KUBE_FETCH_OK};
    Str error = evaluate(arena, data, request, &ran);
    bool fails = error.len && would_really_fail(sample_is_known(request->kind), error);
    if (ran.state == KUBE_FETCH_FAILED)
        out->fetch = ran;
    else if (error.len && !fails)
        out->fetch = kube_fetch_failed(
            str_format(arena, "a made-up %.*s lacks what a real one may have: %.*s",
                       STR_ARG(request->kind.kind), STR_ARG(error)));
    if (fails)
        *out = (DoctorEvaluation){
            .fetch = {KUBE_FETCH_OK}, .has_request = true, .request = *request, .error = error};
    else if (ran.state == KUBE_FETCH_OK && !out->has_request)
        *out = (DoctorEvaluation){out->fetch, true, *request};
}

static DoctorEvaluation evaluate_samples(Arena *arena, const DoctorEvidence *evidence,
                                         const MatchCriteria *criteria, Str namespace_name,
                                         EvaluateRequest *evaluate, const void *data) {
    DoctorEvaluation out = {evidence->discovered};
    Value labels = sample_labels(arena, criteria->object_selector);
    // Each operation is tried separately. Otherwise the CREATE requests for a wildcard's many kinds
    // would use up MAX_TARGETS, and DELETE would never be tried.
    for (AdmissionOperation operation = 0; operation < OPERATION_CONNECT && !out.error.len;
         operation++) {
        for (size_t i = 0; i < criteria->rules.len && !out.error.len; i++) {
            MatchRule rule = criteria->rules.items[i];
            rule.operations &= 1u << operation;
            SampleTargetVec targets =
                sample_targets(arena, evidence, &(MatchCriteria){{&rule, 1}}, MAX_TARGETS);
            for (size_t j = 0; j < targets.len && !out.error.len; j++) {
                const SampleTarget *target = &targets.items[j];
                if (target->subresource.len || (target->kind.namespaced && !namespace_name.len))
                    continue;
                Value object =
                    sample_object(arena, &target->kind, NO_VALUE, namespace_name, labels);
                DoctorSample sample = {.request = sample_request(arena, evidence, target, object)};
                AdmissionRequest request = sample_as_admitted(arena, evidence, &sample);
                try_request(arena, &request, evaluate, data, &out);
                // The API server's plugins refuse some of their own changes from a client.
                if (out.has_request && value_same(out.request.object, request.object))
                    out.written = sample.request;
            }
        }
    }
    if (!out.has_request && !namespace_name.len && !kube_fetch_answered(evidence->namespaces.fetch))
        out.fetch = evidence->namespaces.fetch;
    return out;
}

// ---- Webhooks ----

typedef struct {
    ClusterView view;
    const DoctorWebhook *webhook;
} WebhookContext;

static Str evaluate_conditions(Arena *arena, const void *data, const AdmissionRequest *request,
                               KubeFetchStatus *out) {
    const WebhookContext *context = data;
    DoctorMatch match = doctor_match_webhook(arena, &context->view, context->webhook, request);
    if (match.outcome == WEBHOOK_MATCH_UNKNOWN)
        *out = kube_fetch_failed(match.why);
    return match.outcome == WEBHOOK_CONDITION_ERROR ? match.why : STR("");
}

DoctorEvaluation doctor_evaluate_conditions(Arena *arena, const DoctorEvidence *evidence,
                                            const DoctorWebhook *webhook) {
    WebhookContext context = {evidence_view(evidence), webhook};
    return evaluate_samples(arena, evidence, &webhook->criteria,
                            sample_namespace(arena, evidence, &webhook->criteria),
                            evaluate_conditions, &context);
}

// ---- Policies ----

// The `self` of the ClusterView. The evidence comes first, so that the same pointer also serves the
// functions that are taken from evidence_view.
typedef struct {
    DoctorEvidence evidence;
    const DoctorPolicy *policy;
    const DoctorBinding *binding;
    const PolicySet *set;
    const Schema *schema; // of the request's kind, or NULL
} PolicyContext;

static Fact list_params(void *self, Arena *arena, Gvk gvk, Str namespace_name, Value *out) {
    const PolicyContext *context = self;
    if (!gvk_eq(gvk, context->policy->spec.param_kind))
        return (Fact){FACT_FAILED, STR("objects of that kind were not read")};
    Value params = context->binding->params.value;
    ListBuilder found = {.arena = arena};
    for (size_t i = 0; i < value_item_count(params); i++)
        if (!namespace_name.len || str_eq(object_namespace(params.items[i]), namespace_name))
            list_add(&found, params.items[i]);
    *out = list_finish(&found);
    return (Fact){FACT_KNOWN};
}

static Fact get_object(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name,
                       Value *out) {
    if (gvk_eq(gvk, NAMESPACE_KIND))
        return evidence_view(self).get(self, arena, gvk, namespace_name, name, out);
    Value found = NO_VALUE;
    Fact fact = list_params(self, arena, gvk, namespace_name, &found);
    *out = value_at(found, 0); // the params were fetched by this name
    return fact.state == FACT_KNOWN && !value_exists(*out) ? (Fact){FACT_MISSING} : fact;
}

static Fact any_schema(void *self, Arena *arena, Gvk gvk, const Schema **out) {
    (void)arena;
    const PolicyContext *context = self;
    *out = schema_builtin(gvk) ? schema_builtin(gvk)
           : context->schema   ? context->schema
                               : schema_schemaless();
    return (Fact){FACT_KNOWN};
}

// The other errors are about params, which have their own check, or come from usher's own limits.
static bool is_fault_of_expression(PolicyErrorCause cause) {
    return cause == POLICY_ERROR_EXPRESSION || cause == POLICY_ERROR_RESULT_TYPE ||
           cause == POLICY_ERROR_PATCH || cause == POLICY_ERROR_DECODING;
}

static DoctorPolicyResult run_policy(Arena *arena, const PolicyContext *context,
                                     const AdmissionRequest *request) {
    ClusterView view = evidence_view(&context->evidence);
    view.get = get_object;
    view.list = list_params;
    view.schema = any_schema;
    Verdict verdict;
    Diag diag = {0};
    if (!admit(arena, context->set, request, &view,
               &(AdmitOptions){ADMIT_BOTH, .single_pass = true}, &verdict, &diag))
        return (DoctorPolicyResult){kube_fetch_failed(str_copy(arena, str_from(diag.message)))};
    DoctorPolicyResult out = {.fetch = {verdict.results.len ? KUBE_FETCH_OK : KUBE_FETCH_NOT_FOUND},
                              .allowed = verdict.allowed,
                              .message = verdict.message,
                              .object = verdict.object};
    for (size_t i = 0; i < verdict.results.len && !out.error.len; i++)
        if (is_fault_of_expression(verdict.results.items[i].cause))
            out.error = verdict.results.items[i].message;
    return out;
}

static Str evaluate_policy(Arena *arena, const void *data, const AdmissionRequest *request,
                           KubeFetchStatus *out) {
    DoctorPolicyResult result = run_policy(arena, data, request);
    *out = result.fetch;
    return result.error;
}

static KubeFetchStatus load(Arena *arena, PolicyContext *context) {
    const DoctorBinding *binding = context->binding;
    context->set = binding->set;
    if (binding->set || binding->loaded.reason.len)
        return binding->loaded;
    if (context->policy->spec.param_kind.kind.len && !kube_fetch_answered(binding->params.fetch))
        return kube_fetch_failed(binding->params.fetch.reason);
    if (gvk_is_secret(context->policy->spec.param_kind))
        return kube_fetch_failed(STR("its params are Secrets, whose data is never kept"));
    NodeVec documents = {(Node[]){context->policy->spec.document, binding->spec.document}, 2};
    DiagVec warnings = {0};
    Diag diag = {0};
    if (policy_set_load(arena, &documents, &(PolicyOptions){.ignores_annotations = true},
                        &context->set, &warnings, &diag))
        return (KubeFetchStatus){KUBE_FETCH_OK};
    return kube_fetch_failed(str_format(arena, "usher cannot run it: %s", diag.message));
}

void doctor_load_policy(Arena *arena, const DoctorPolicy *policy, DoctorBinding *binding) {
    PolicyContext context = {.policy = policy, .binding = binding};
    binding->loaded = load(arena, &context);
    binding->set = binding->loaded.state == KUBE_FETCH_OK ? context.set : NULL;
}

DoctorPolicyResult doctor_run_policy(Arena *arena, const DoctorEvidence *evidence,
                                     const DoctorAdmitter *admitter, const Schema *schema,
                                     const AdmissionRequest *request) {
    PolicyContext context = {*evidence, admitter->policy, admitter->binding, .schema = schema};
    KubeFetchStatus loaded = load(arena, &context);
    return loaded.state == KUBE_FETCH_OK ? run_policy(arena, &context, request)
                                         : (DoctorPolicyResult){loaded};
}

// If paramRef has no namespace, params are looked up in the object's namespace, so the request must
// be in a namespace that has params.
static Str namespace_for(Arena *arena, const DoctorEvidence *evidence,
                         const DoctorBinding *binding) {
    Value params = binding->params.value;
    bool is_fixed = binding->spec.param_ref.namespace_name.len > 0;
    for (size_t i = 0; !is_fixed && i < value_item_count(params); i++) {
        Str name = object_namespace(params.items[i]);
        Value labels = object_labels(evidence_namespace(evidence, name));
        if (name.len && selector_matches(binding->criteria.namespace_selector, labels))
            return name;
    }
    return sample_namespace(arena, evidence, &binding->criteria);
}

DoctorEvaluation doctor_evaluate_policy(Arena *arena, const DoctorEvidence *evidence,
                                        const DoctorPolicy *policy, const DoctorBinding *binding) {
    PolicyContext context = {*evidence, policy, binding};
    KubeFetchStatus loaded = load(arena, &context);
    if (loaded.state != KUBE_FETCH_OK)
        return (DoctorEvaluation){loaded};
    Str namespace_name = namespace_for(arena, evidence, binding);
    MatchCriteria criteria = binding->criteria;
    DoctorEvaluation out =
        evaluate_samples(arena, evidence, &criteria, namespace_name, evaluate_policy, &context);
    if (out.has_request || binding->spec.match.any_resource)
        return out;
    criteria.rules = binding->spec.match.rules;
    return evaluate_samples(arena, evidence, &criteria, namespace_name, evaluate_policy, &context);
}

static void recheck(Arena *arena, const DoctorEvidence *evidence, const DoctorPolicy *policy,
                    DoctorBinding *binding) {
    DoctorEvaluation *evaluation = &binding->evaluation;
    if (!evaluation->error.len || !evaluation->dry_run.ok)
        return;
    if (policy->spec.kind == POLICY_MUTATING) {
        if (policy->spec.fails_closed)
            evaluation->error = STR("");
        return;
    }
    // Validation sees the object after mutation, which is what the dry run returned.
    PolicyContext context = {*evidence, policy, binding};
    AdmissionRequest request = evaluation->request;
    request.object = evaluation->dry_run.object;
    KubeFetchStatus ran = load(arena, &context);
    if (ran.state == KUBE_FETCH_OK)
        evaluation->error = evaluate_policy(arena, &context, &request, &ran);
}

// The error of the policy's step in a trial, if the API server would have it too. Otherwise empty.
static Str error_in_trial(const DoctorTrial *trial, const DoctorStep *step) {
    const DoctorAdmitter *refuser = trial_refuser(trial);
    Str refusal = trial->refusal.text;
    if (refuser == step->admitter && trial->dry_run.fetch.state == KUBE_FETCH_OK)
        return str_contains(refusal, STR("resulted in error")) || step->error.len ||
                       (admitter_mutates(refuser) && !str_contains(refusal, STR("param")))
                   ? refusal
                   : STR("");
    // A validation of a dry run's result has seen exactly what it sees in the API server.
    bool is_exact = trial->dry_run.ok && !admitter_mutates(step->admitter);
    if (dry_run_passed_admission(&trial->dry_run) && step->response.kind != RESPONSE_ALLOWED)
        return STR("");
    return is_exact ||
                   (!step->follows_unknown && would_really_fail(trial_is_valid(trial), step->error))
               ? step->error
               : STR("");
}

// The trials have valid custom resources, stored objects and subresources, which the evaluation on
// made-up objects lacks.
static void consult_trials(Arena *arena, const DoctorEvidence *evidence, const DoctorPolicy *policy,
                           DoctorBinding *binding) {
    DoctorEvaluation *evaluation = &binding->evaluation;
    DoctorAdmitter admitter = {.policy = policy, .binding = binding};
    for (size_t i = 0; i < evidence->trials.len && !evaluation->error.len; i++) {
        const DoctorTrial *trial = evidence->trials.items[i];
        const DoctorStep *step = trial_step_of(trial, &admitter);
        if (!step || trial->kind == TRIAL_FINALIZER)
            continue;
        Str error = error_in_trial(trial, step);
        if (error.len)
            *evaluation = (DoctorEvaluation){.fetch = {KUBE_FETCH_OK},
                                             .has_request = true,
                                             .request = trial->sample.request,
                                             .description = trial_describe(arena, trial),
                                             .error = error,
                                             .dry_run = trial->dry_run};
        else if (trial->dry_run.ok && step->response.kind == RESPONSE_ALLOWED && !step->error.len)
            evaluation->fetch = (KubeFetchStatus){KUBE_FETCH_OK};
    }
}

void doctor_recheck_evaluation(Arena *arena, const DoctorEvidence *evidence,
                               const DoctorPolicy *policy, DoctorBinding *binding) {
    recheck(arena, evidence, policy, binding);
    consult_trials(arena, evidence, policy, binding);
}
