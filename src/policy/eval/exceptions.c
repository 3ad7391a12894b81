// Decides which of a binding's exceptions apply to a request.
//
// An exception can only ever excuse. One that has expired or whose condition fails does not apply,
// and nothing that it does may keep the policies from reaching their verdict.
#include "policy/eval/run.h"

// For all the exceptions of one request together.
#define MAX_EXCEPTION_MEMORY (16 * MIB)
#define TOO_MUCH_MEMORY "the exceptions would take too much memory over this request"

// The exceptions of one request run in a context of their own, with an arena of their own. So when
// they use too much work or memory, or cannot read a Namespace, only they fail.
struct ExceptionContext {
    MemoryShare *memory;
    EvalContext context;
};

// NULL if the request's arena is full.
static ExceptionContext *open_context(EvalRun *run) {
    if (run->exception_context)
        return run->exception_context;
    const Matcher *matcher = &run->context.matcher;
    ExceptionContext *own = ARENA_NEW(matcher->arena, ExceptionContext, 1);
    if (!own || !(own->memory = memory_share_open(matcher->arena, MAX_EXCEPTION_MEMORY)))
        return NULL;
    context_init(&own->context, &own->memory->arena, matcher->request, matcher->view);
    return run->exception_context = own;
}

static ConditionsResult failure(Str error) {
    return (ConditionsResult){.cause = POLICY_ERROR_EXPRESSION, .error = error};
}

static ConditionsResult try_conditions(EvalRun *run, const Policy *policy,
                                       const PolicyException *exception) {
    if (exception->own.conditions.len == 0)
        return (ConditionsResult){.hold = true};
    ExceptionContext *own = open_context(run);
    if (!own)
        return failure(STR(TOO_MUCH_MEMORY));
    EvalContext *context = &own->context;
    const AdmissionRequest *request = context->matcher.request;
    context->matcher.object = run->context.matcher.object;
    bool deletes = policy->kind == POLICY_DELETING;
    EvalInputs inputs = {.resource = request->resource,
                         .kind = request->kind,
                         .object = context->matcher.object,
                         .old_object = request->old_object,
                         .params = value_null(),
                         .has_no_request = deletes,
                         .excepted = deletes ? policy : NULL};
    // An earlier exception's halt lasts only if it used up the work, and then this halts again.
    context->halt = HALT_NONE;
    context_count_work(context, &(CelEval){0});
    ConditionsResult conditions = {0};
    if (!context_is_halted(context))
        conditions = conditions_evaluate(context, &exception->own, &inputs);
    if (!memory_share_charge(own->memory, run->context.arena))
        return failure(STR(TOO_MUCH_MEMORY));
    return context->halt == HALT_NONE ? conditions : failure(context->halt_error);
}

// What the exceptions that apply amount to.
typedef struct {
    StrVec excusing; // the names of those that keep the policy from running
    size_t deciding; // the index of the one among those that says how to report that
    ListBuilder images, values;
} AppliedExceptions;

static void apply(const PolicyBinding *binding, size_t index, AppliedExceptions *applied) {
    const PolicyException *exception = binding->exceptions.items[index];
    // A deleting policy cannot read the lists, so any exception that applies keeps the object.
    if (policy_exception_has_lists(exception) && binding->kind != POLICY_DELETING) {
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

// `conditions` is NULL for an exception that has expired.
static void notify_of_exception(const EvalRun *run, const MatchedBinding *matched, size_t index,
                                const ConditionsResult *conditions) {
    PolicyEvent event = {.type = POLICY_EVENT_EXCEPTION,
                         .outcome = POLICY_OUTCOME_FAIL,
                         .policy = matched->policy,
                         .binding = matched->binding,
                         .index = index};
    if (!conditions)
        event.error = STR("it has expired");
    else if (conditions->unmet)
        event.error = str_format(run->context.arena, "its matchCondition '%.*s' is false",
                                 STR_ARG(conditions->unmet->name));
    else {
        event.outcome = conditions->hold ? POLICY_OUTCOME_PASS : POLICY_OUTCOME_ERROR;
        event.error = conditions->error;
    }
    context_notify(&run->context, event);
}

bool run_exceptions(EvalRun *run, MatchedBinding *matched, bool is_repeat) {
    EvalContext *context = &run->context;
    const PolicyBinding *binding = matched->binding;
    if (!binding || binding->exceptions.len == 0)
        return false;
    Arena *arena = context->arena;
    AppliedExceptions applied = {.images.arena = arena, .values.arena = arena};
    for (size_t i = 0; i < binding->exceptions.len && !context_is_halted(context); i++) {
        const PolicyException *exception = binding->exceptions.items[i];
        bool is_expired = policy_exception_has_expired(exception, context->matcher.request->time);
        ConditionsResult conditions =
            is_expired ? (ConditionsResult){0} : try_conditions(run, matched->policy, exception);
        if (context->observer && !is_repeat)
            notify_of_exception(run, matched, i, is_expired ? NULL : &conditions);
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
