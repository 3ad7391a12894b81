#include "webhook/decisions/decision.h"

#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "policy/redact.h"

const DecisionNames decision_names[DECISION_TYPE_COUNT] = {
    [DECISION_DENIED] = {"denied", "denied", "PolicyDenied", .is_warning = true},
    [DECISION_WOULD_DENY] = {"would-deny", "would have denied", "PolicyWouldDeny",
                             .is_warning = true},
    [DECISION_WARNED] = {"warned", "warned", "PolicyWarned", .is_warning = true},
    [DECISION_AUDITED] = {"audited", "audited", "PolicyAudited", .is_warning = true},
    [DECISION_MUTATED] = {"mutated", "mutated", "PolicyMutated"},
    [DECISION_WOULD_MUTATE] = {"would-mutate", "would have mutated", "PolicyWouldMutate"},
    [DECISION_EXCEPTED] = {"excepted", "excepted", "PolicyExcepted"},
};

// ---- During evaluation ----

static void observe(void *self, const PolicyEvent *event) {
    DecisionObserver *observer = self;
    if (event->type == POLICY_EVENT_MESSAGE && event->outcome == POLICY_OUTCOME_ERROR)
        map_put(&observer->message_errors,
                value_address(&event->policy->validations.items[event->index]), value_bool(true));
    if (event->type != POLICY_EVENT_EXCEPTION || event->outcome != POLICY_OUTCOME_PASS)
        return;
    PartialException used = {{event->policy, event->binding},
                             event->binding->exceptions.items[event->index]};
    if (policy_exception_has_lists(used.exception))
        (void)VEC_PUSH(observer->arena, &observer->exceptions, used);
}

void decision_observer_start(DecisionObserver *observer, Arena *arena) {
    *observer = (DecisionObserver){
        .observer = {observer, observe}, .arena = arena, .message_errors.arena = arena};
}

// ---- Afterwards ----

// False if the result is no decision. An installation in warn mode leaves the results as they are,
// so that mode shows only in a verdict that allows the request and keeps its object.
static bool classify(const PolicyResult *result, const AdmissionRequest *request,
                     const Verdict *verdict, DecisionType *out) {
    if (result->outcome == POLICY_OUTCOME_MUTATED) {
        bool is_withheld = result->warn_only || value_same(verdict->object, request->object);
        *out = is_withheld ? DECISION_WOULD_MUTATE : DECISION_MUTATED;
        return verdict->allowed;
    }
    if (result->outcome == POLICY_OUTCOME_EXCEPTED)
        *out = DECISION_EXCEPTED;
    else if (result->actions & ACTION_DENY)
        *out = verdict->allowed ? DECISION_WOULD_DENY : DECISION_DENIED;
    else if (result->would_deny)
        *out = DECISION_WOULD_DENY;
    else if (result->actions)
        *out = result->actions & ACTION_WARN ? DECISION_WARNED : DECISION_AUDITED;
    else
        return false;
    return true;
}

static Str changed_paths(Arena *arena, const PolicyResult *result, Gvk kind) {
    size_t total;
    StrVec paths = redact_result_paths(arena, result, kind, DECISION_MAX_PATHS, &total);
    Str text = str_join(arena, &paths, ", ");
    return total > paths.len
               ? str_format(arena, "%.*s and %zu more", STR_ARG(text), total - paths.len)
               : text;
}

static Str message_of(const DecisionObserver *observer, const PolicyResult *result, Gvk kind) {
    bool had_message_error =
        result->source.policy && result->rule_type == POLICY_RULE_VALIDATION &&
        value_exists(
            map_find(&observer->message_errors,
                     value_address(&result->source.policy->validations.items[result->rule])));
    return str_trim(redact_result_message(observer->arena, result, kind, had_message_error));
}

static void add_results(const DecisionObserver *observer, const Verdict *verdict,
                        ReviewDecisions *out) {
    Gvk kind = out->request->kind;
    for (size_t i = 0; i < verdict->results.len; i++) {
        const PolicyResult *result = &verdict->results.items[i];
        Decision decision = {.policy = result->policy,
                             .binding = result->binding,
                             .template_path = result->template_path};
        if (!classify(result, out->request, verdict, &decision.type))
            continue;
        if (result->source.policy)
            decision.policy_kind = str_from(result->source.policy->type->name);
        if (result->outcome == POLICY_OUTCOME_MUTATED)
            decision.paths = changed_paths(observer->arena, result, kind);
        else
            decision.message = message_of(observer, result, kind);
        (void)VEC_PUSH(observer->arena, &out->decisions, decision);
    }
}

// In warn mode the validating phase runs the mutations again, which the mutating phase has
// recorded.
static void add_partial_exceptions(const DecisionObserver *observer, AdmitPhases phase,
                                   ReviewDecisions *out) {
    for (size_t i = 0; i < observer->exceptions.len; i++) {
        const PartialException *used = &observer->exceptions.items[i];
        const Policy *policy = used->bound.policy;
        if (!(phase & admit_phase(policy_kind_phase(policy->kind))))
            continue;
        Decision decision = {
            .type = DECISION_EXCEPTED,
            .policy = policy->name,
            .policy_kind = str_from(policy->type->name),
            .binding = used->bound.binding->name,
            .message = str_concat(observer->arena,
                                  STR("images or values are allowed by the policy exception: "),
                                  used->exception->own.name)};
        (void)VEC_PUSH(observer->arena, &out->decisions, decision);
    }
}

ReviewDecisions decisions_collect(const DecisionObserver *observer, AdmitPhases phase,
                                  const AdmissionRequest *request, const Verdict *verdict) {
    ReviewDecisions out = {.request = request, .is_allowed = verdict->allowed};
    // A denial that no policy made, as for a missing Namespace, makes all results meaningless.
    if (!verdict->allowed && (verdict->denied_by.len == 0 || verdict->results.len == 0)) {
        (void)VEC_PUSH(observer->arena, &out.decisions,
                       (Decision){DECISION_DENIED, .message = verdict->message});
    } else {
        add_partial_exceptions(observer, phase, &out);
        add_results(observer, verdict, &out);
    }
    if (out.decisions.len == 0)
        return out;
    out.object = value_is_set(request->object) ? request->object : request->old_object;
    out.name = request->name.len ? request->name : object_name(out.object);
    if (request->operation == OPERATION_CREATE)
        out.generate_name = value_text(out.object, "metadata.generateName");
    out.workload = workload_of(out.object, NULL);
    return out;
}
