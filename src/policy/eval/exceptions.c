// Decides which of a binding's exceptions apply to a request.
//
// An exception can only ever excuse. One that has expired or whose condition fails does not apply,
// and nothing that it does may keep the policies from reaching their verdict.
#include "policy/eval/run.h"

// Without a clock nobody can tell, and then an exception with an end must not apply.
static bool has_expired(const PolicyException *exception, Value now) {
    Value end = exception->expires_at;
    if (!value_exists(end))
        return false;
    return !value_exists(now) || now.integer > end.integer ||
           (now.integer == end.integer && now.len >= end.len);
}

// The conditions run with a count of work of their own. If they halt the evaluation, for too much
// work or for a Namespace that cannot be read, only the exception fails.
static ConditionsResult try_conditions(EvalContext *context, const PolicyException *exception) {
    const AdmissionRequest *request = context->matcher.request;
    EvalInputs inputs = {.resource = request->resource,
                         .kind = request->kind,
                         .object = context->matcher.object,
                         .old_object = request->old_object,
                         .params = value_null()};
    uint64_t policy_work = context->work;
    context->work = context->exception_work;
    // Once the exceptions have used up their work, this halts before any further condition runs.
    if (exception->own.conditions.len > 0)
        context_count_work(context, &(CelEval){0});
    ConditionsResult conditions = conditions_evaluate(context, &exception->own, &inputs);
    context->exception_work = context->work;
    context->work = policy_work;
    if (context->halt != HALT_NONE)
        conditions =
            (ConditionsResult){.cause = POLICY_ERROR_EXPRESSION, .error = context->halt_error};
    context->halt = HALT_NONE;
    return conditions;
}

// What the exceptions that apply amount to.
typedef struct {
    StrVec excusing; // the names of those that keep the policy from running
    size_t deciding; // the index of the one among those that says how to report that
    ListBuilder images, values;
} AppliedExceptions;

static void apply(const PolicyBinding *binding, size_t index, AppliedExceptions *applied) {
    const PolicyException *exception = binding->exceptions.items[index];
    if (policy_exception_has_lists(exception)) {
        list_add_all(&applied->images, exception->images);
        list_add_all(&applied->values, exception->values);
        return;
    }
    if (applied->excusing.len == 0 ||
        exception->priority > binding->exceptions.items[applied->deciding]->priority)
        applied->deciding = index;
    (void)VEC_PUSH(applied->images.arena, &applied->excusing, exception->own.name);
}

static void record_excuse(EvalRun *run, MatchedBinding *matched, const AppliedExceptions *applied) {
    Arena *arena = run->context.arena;
    bool reports_pass = matched->binding->exceptions.items[applied->deciding]->reports_pass;
    Str message = str_format(arena, "rule is %s due to policy exception: %.*s",
                             reports_pass ? "passed" : "skipped",
                             STR_ARG(str_join(arena, &applied->excusing, ", ")));
    NOTIFY(&run->context, .type = POLICY_EVENT_EXCEPTED, .policy = matched->policy,
           .binding = matched->binding, .index = applied->deciding, .error = message);
    run_record(run, matched,
               (PolicyResult){.outcome = POLICY_OUTCOME_EXCEPTED,
                              .rule_type = POLICY_RULE_EXCEPTION,
                              .rule = applied->deciding,
                              .message = message});
}

static void record_failure(EvalRun *run, MatchedBinding *matched, size_t index, Str error) {
    Str name = matched->binding->exceptions.items[index]->own.name;
    Str message = str_format(run->context.arena, "the exception '%.*s' was not applied: %.*s",
                             STR_ARG(name), STR_ARG(error));
    run_record(run, matched,
               policy_error(POLICY_ERROR_EXCEPTION, POLICY_RULE_EXCEPTION, index, message));
}

bool run_exceptions(EvalRun *run, MatchedBinding *matched, bool is_repeat) {
    EvalContext *context = &run->context;
    const PolicyBinding *binding = matched->binding;
    if (!binding || binding->exceptions.len == 0)
        return false;
    Arena *arena = context->arena;
    AppliedExceptions applied = {.images.arena = arena, .values.arena = arena};
    for (size_t i = 0; i < binding->exceptions.len && !context_is_halted(context); i++) {
        if (has_expired(binding->exceptions.items[i], context->matcher.request->time))
            continue;
        ConditionsResult conditions = try_conditions(context, binding->exceptions.items[i]);
        if (conditions.hold)
            apply(binding, i, &applied);
        else if (conditions.cause && !is_repeat)
            record_failure(run, matched, i, conditions.error);
    }
    if (applied.excusing.len > 0 && !is_repeat)
        record_excuse(run, matched, &applied);
    if (applied.images.len > 0 || applied.values.len > 0)
        matched->exceptions = MAP_OF(arena, FIELD("allowedImages", list_finish(&applied.images)),
                                     FIELD("allowedValues", list_finish(&applied.values)));
    return applied.excusing.len > 0;
}
