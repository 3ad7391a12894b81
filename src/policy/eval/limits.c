// Runs Namespaced policies, and bindings in warn mode, within limits of their own.
//
// A request that uses up its work or memory has no verdict, and a webhook that fails open then
// admits it. A Namespaced policy could thus switch off the cluster's policies. So passing one of
// these limits is an error of that policy, and the others still run.
//
// A webhook that fails closed refuses such a request, which a binding in warn mode must never
// cause. So whatever else would halt the evaluation is also only an error of that binding.
#include "data/json.h"
#include "policy/eval/run.h"

// For all the Namespaced policies of one request together, which are all of one namespace.
#define MAX_TENANT_WORK (CEL_STEP_LIMIT / 4)
// For the cluster's bindings in warn mode together.
#define MAX_WARN_MODE_WORK CEL_STEP_LIMIT
// For each EvalUsage.
#define MAX_SHARED_MEMORY (32 * MIB)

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

static EvalUsage *usage_of(EvalRun *run, bool is_tenant, bool warns) {
    return !warns ? &run->tenants : is_tenant ? &run->warning_tenants : &run->warners;
}

static Str word_excess(Arena *arena, const Policy *policy, bool has_memory) {
    const char *excess = has_memory ? "long" : "much memory";
    if (policy->namespace_name.len == 0)
        return str_format(arena, "the policies in warn mode would take too %s", excess);
    return str_format(arena, "the policies of the namespace '%.*s' would take too %s",
                      STR_ARG(policy->namespace_name), excess);
}

void run_within_limits(EvalRun *run, MatchedBinding *matched, BindingRunner *runner, void *self) {
    EvalContext *context = &run->context;
    bool is_tenant = matched->policy->namespace_name.len > 0;
    bool warns = matched_binding_warns(matched);
    if (!is_tenant && !warns) {
        runner(self, matched);
        return;
    }
    EvalUsage *usage = usage_of(run, is_tenant, warns);
    if (!usage->memory && !(usage->memory = memory_share_open(context->arena, MAX_SHARED_MEMORY)))
        return;
    const EvalRun before = *run;
    size_t last_result = matched->last_result;
    uint64_t work_limit = is_tenant ? MAX_TENANT_WORK : MAX_WARN_MODE_WORK;
    context->arena = context->matcher.arena = &usage->memory->arena;
    context->work = usage->work;
    context->work_limit = work_limit;
    if (context->work <= work_limit && !context_is_halted(context))
        runner(self, matched);
    if (!value_same(context->matcher.object, before.context.matcher.object))
        charge_for_object(context->arena, context->matcher.object);

    usage->work = context->work;
    bool has_memory = memory_share_charge(usage->memory, before.context.arena);
    bool is_within = has_memory && usage->work <= work_limit;
    if (is_within && !(warns && context->halt != before.context.halt)) {
        context->arena = context->matcher.arena = before.context.arena;
        context->work = before.context.work;
        context->work_limit = before.context.work_limit;
        return;
    }
    Str error = is_within ? context->halt_error
                          : word_excess(before.context.arena, matched->policy, has_memory);
    // Whatever the context has cached meanwhile may be incomplete.
    *context = before.context;
    drop_results(run, matched, &before, last_result);
    PolicyErrorCause cause = is_within ? POLICY_ERROR_CONFIGURATION : POLICY_ERROR_BUDGET;
    run_record(run, matched, policy_error(cause, POLICY_RULE_NONE, 0, error));
}
