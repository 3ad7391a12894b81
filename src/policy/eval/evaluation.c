#include "policy/eval/evaluation.h"

#include "policy/eval/run.h"

void evaluation_add(Evaluation *evaluation, PolicyResult result) {
    (void)VEC_PUSH(evaluation->context->arena, &evaluation->results, result);
}

ConditionsResult evaluation_check_conditions(Evaluation *evaluation) {
    ConditionsResult conditions =
        matched_binding_conditions(evaluation->context, evaluation->matched, &evaluation->inputs);
    if (conditions.cause)
        evaluation_add(evaluation, policy_error(conditions.cause, POLICY_RULE_CONDITION,
                                                conditions.deciding, conditions.error));
    return conditions;
}

void evaluation_notify(const Evaluation *evaluation, PolicyEventType type, size_t index,
                       Value value, bool passed) {
    NOTIFY(evaluation->context, .type = type,
           .outcome = cel_is_error(value) ? POLICY_OUTCOME_ERROR
                      : passed            ? POLICY_OUTCOME_PASS
                                          : POLICY_OUTCOME_FAIL,
           .policy = evaluation->matched->policy, .binding = evaluation->matched->binding,
           .index = index, .error = cel_is_error(value) ? cel_error_text(value) : STR(""),
           .inputs = &evaluation->inputs);
}

static void run_binding(void *self, MatchedBinding *matched) {
    EvalRun *run = self;
    const PolicyDialect *dialect = matched->policy->type->dialect;
    if (matched->error.len > 0 && !(dialect->evaluates_all_params && matched->lacks_params)) {
        run_record(run, matched,
                   policy_error(POLICY_ERROR_CONFIGURATION, POLICY_RULE_NONE, 0, matched->error));
        return;
    }
    size_t count = dialect->evaluates_all_params ? 1 : value_item_count(matched->params);
    for (size_t i = 0; i < count; i++) {
        Evaluation evaluation = {&run->context, matched,
                                 matched_binding_inputs(&run->context, matched, i)};
        if (!dialect->evaluate(&evaluation))
            continue;
        if (context_is_halted(&run->context))
            return;
        bool passed = true;
        for (size_t j = 0; j < evaluation.results.len; j++) {
            run_record(run, matched, evaluation.results.items[j]);
            passed = passed && evaluation.results.items[j].outcome == POLICY_OUTCOME_ANNOTATION;
        }
        if (passed)
            run_record(run, matched, (PolicyResult){.outcome = POLICY_OUTCOME_PASS});
    }
}

// A policy that acts in the background must not take away the verdict that has been reached.
static void turn_halt_into_error(EvalRun *run, MatchedBinding *matched) {
    run->context.halt = HALT_NONE;
    run_record(run, matched,
               policy_error(POLICY_ERROR_BUDGET, POLICY_RULE_NONE, 0, run->context.halt_error));
}

void run_evaluations(EvalRun *run, PolicyKind kind) {
    MatchedBindingVec all = {0};
    select_bindings(&run->context, run->set, kind, run->options, &all);
    for (size_t i = 0; i < all.len && !context_is_halted(&run->context); i++) {
        if (!run_exceptions(run, &all.items[i], false))
            run_within_limits(run, &all.items[i], run_binding, run);
        if (kind >= POLICY_ADMISSION_KIND_COUNT && run->context.halt != HALT_NONE)
            turn_halt_into_error(run, &all.items[i]);
    }
}
