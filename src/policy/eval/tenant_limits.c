// Runs Namespaced policies within limits of their own.
//
// A request that uses up its work or memory has no verdict, and a webhook that fails open then
// admits it. A Namespaced policy could thus switch off the cluster's policies. So passing one of
// these limits is an error of that policy, and the others still run.
#include "data/json.h"
#include "policy/eval/run.h"

// For all the Namespaced policies of one request together, which are all of one namespace.
#define MAX_TENANT_MEMORY (32 * MIB)
#define MAX_TENANT_WORK (CEL_STEP_LIMIT / 4)

// Forgets what the binding has recorded since `before` and `last_result` were copied.
static void drop_results(EvalRun *run, MatchedBinding *matched, const EvalRun *before,
                         size_t last_result) {
    run->results.len = before->results.len;
    run->is_denied = before->is_denied;
    matched->last_result = last_result;
    if (last_result > 0)
        run->results.items[last_result - 1].next = 0;
}

// A mutated object can hold one long string many times over at no cost, until it is written out.
static void charge_for_object(Arena *arena, Value object) {
    Buf text = buf_in(arena);
    json_write(&text, object, JSON_COMPACT);
}

void run_within_limits(EvalRun *run, MatchedBinding *matched, BindingRunner *runner, void *self) {
    EvalContext *context = &run->context;
    if (matched->policy->namespace_name.len == 0) {
        runner(self, matched);
        return;
    }
    if (!run->tenant_memory &&
        !(run->tenant_memory = memory_share_open(context->arena, MAX_TENANT_MEMORY)))
        return;
    const EvalRun before = *run;
    size_t last_result = matched->last_result;
    context->arena = context->matcher.arena = &run->tenant_memory->arena;
    context->work = run->tenant_work;
    context->work_limit = MAX_TENANT_WORK;
    if (context->work <= MAX_TENANT_WORK && !context_is_halted(context))
        runner(self, matched);
    if (!value_same(context->matcher.object, before.context.matcher.object))
        charge_for_object(context->arena, context->matcher.object);

    run->tenant_work = context->work;
    bool has_memory = memory_share_charge(run->tenant_memory, before.context.arena);
    if (has_memory && run->tenant_work <= MAX_TENANT_WORK) {
        context->arena = context->matcher.arena = before.context.arena;
        context->work = before.context.work;
        context->work_limit = before.context.work_limit;
        return;
    }
    // Whatever the context has cached meanwhile may be incomplete.
    *context = before.context;
    drop_results(run, matched, &before, last_result);
    Str error =
        str_format(context->arena, "the policies of the namespace '%.*s' would take too %s",
                   STR_ARG(matched->policy->namespace_name), has_memory ? "long" : "much memory");
    run_record(run, matched, policy_error(POLICY_ERROR_BUDGET, POLICY_RULE_NONE, 0, error));
}
