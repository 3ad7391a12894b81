#include "policy/eval/run.h"

void run_record(EvalRun *run, MatchedBinding *matched, PolicyResult result) {
    const Policy *policy = matched->policy;
    result.source = (BoundPolicy){policy, matched->binding};
    result.policy = policy->name;
    result.binding = matched->binding ? matched->binding->name : STR("");
    result.kind = policy->kind;
    result.continues = matched->last_result > 0;
    bool is_problem =
        result.outcome == POLICY_OUTCOME_FAIL || result.outcome == POLICY_OUTCOME_ERROR;
    if (is_problem && policy->kind < POLICY_ADMISSION_KIND_COUNT &&
        result.cause != POLICY_ERROR_EXCEPTION)
        result.actions = policy->skips_admission
                             ? ACTION_AUDIT
                             : policy->type->dialect->actions_for(&run->context, &result);
    result.warn_only = matched_binding_warns(matched);
    result.would_deny = result.warn_only && (result.actions & ACTION_DENY);
    if (result.would_deny)
        result.actions = (result.actions & ACTION_AUDIT) | ACTION_WARN;
    run->is_denied |= (result.actions & ACTION_DENY) && !run->options->ignores_denials;
    if (!VEC_PUSH(run->context.arena, &run->results, result))
        return;
    if (result.continues)
        run->results.items[matched->last_result - 1].next =
            (uint32_t)(run->results.len - matched->last_result);
    matched->last_result = run->results.len;
}
