// policy/eval/evaluation.h: one run of a policy that does not mutate, under one binding and with
// one param. The policy's dialect carries the run out, with the functions here.
//
// The results are held back until the run has ended, so that a dialect can still replace them.
// Nothing here reports a full arena, since admit checks for that at the end.
#pragma once

#include "policy/eval/select.h"

typedef struct {
    EvalContext *context;
    const MatchedBinding *matched;
    EvalInputs inputs;
    PolicyResultVec results; // a run that adds nothing but annotations has passed
} Evaluation;

static inline PolicyResult policy_error(PolicyErrorCause cause, PolicyRuleType rule_type,
                                        size_t rule, Str message) {
    return (PolicyResult){.outcome = POLICY_OUTCOME_ERROR,
                          .cause = cause,
                          .rule_type = rule_type,
                          .rule = rule,
                          .message = message};
}

// The caller sets what was found. The names and the actions are added later.
void evaluation_add(Evaluation *evaluation, PolicyResult result);

// Runs the policy's conditions, and adds a result if they have an error.
ConditionsResult evaluation_check_conditions(Evaluation *evaluation);

// Tells the observer of a step. `value` is what an expression gave, and `passed` says whether that
// value is acceptable.
void evaluation_notify(const Evaluation *evaluation, PolicyEventType type, size_t index,
                       Value value, bool passed);
