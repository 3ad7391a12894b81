#include "webhook/decisions/decision.h"

#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "policy/redact.h"

// For the values of one Secret. If they need more, its decisions are recorded without their texts.
#define MAX_REDACTOR_MEMORY (2 * MIB)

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
    if (event->type != POLICY_EVENT_EXCEPTION || event->outcome != POLICY_OUTCOME_PASS)
        return;
    PartialException used = {{event->policy, event->binding},
                             event->binding->exceptions.items[event->index]};
    if (policy_exception_has_lists(used.exception))
        (void)VEC_PUSH(observer->arena, &observer->exceptions, used);
}

void decision_observer_start(DecisionObserver *observer, Arena *arena) {
    *observer = (DecisionObserver){.observer = {observer, observe}, .arena = arena};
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
    return str_trim(redact_result_message(observer->arena, result, kind));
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

// An earlier mutation may have copied a value of the Secret into one of its ordinary fields, which
// a message can then quote without reading the data.
static void hide_copied_values(Arena *arena, ReviewDecisions *out) {
    Arena scratch = arena_make(MAX_REDACTOR_MEMORY);
    Redactor redactor = {&scratch, .max_bytes = 1};
    for (size_t i = 0; i < out->decisions.len; i++) {
        const Decision *decision = &out->decisions.items[i];
        redactor.max_bytes =
            size_max(redactor.max_bytes, size_max(decision->message.len, decision->paths.len));
    }
    redactor_add(&redactor, out->request->object);
    redactor_add(&redactor, out->request->old_object);
    for (size_t i = 0; i < out->decisions.len; i++) {
        Decision *decision = &out->decisions.items[i];
        Str *text = decision->paths.len ? &decision->paths : &decision->message;
        Str clean = scratch.exhausted ? STR("") : redact_text(&redactor, *text);
        *text = scratch.exhausted ? STR(REDACTED_IN_REPORT) : str_copy(arena, clean);
    }
    arena_free(&scratch);
}

// The object of a subresource may be of another kind, such as Scale or PodExecOptions.
static Gvk stored_kind(const AdmissionRequest *request) {
    KindInfo parent;
    Gvr resource = request->resource;
    bool has_parent =
        request->subresource.len > 0 &&
        kinds_builtin_resource(resource.group, resource.version, resource.resource, &parent);
    return has_parent ? parent.gvk : request->kind;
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
    if (gvk_is_secret(request->kind))
        hide_copied_values(observer->arena, &out);
    out.kind = stored_kind(request);
    out.object = value_is_set(request->object) ? request->object : request->old_object;
    out.name = request->name.len ? request->name : object_name(out.object);
    if (request->operation == OPERATION_CREATE)
        out.generate_name = value_text(out.object, "metadata.generateName");
    out.workload = workload_of(out.object, NULL);
    return out;
}
