// policy/eval/activation.h: runs a policy's expressions against one request: gives them their
// inputs, which are built only when read, remembers variables, and keeps the cost budget.
//
// Everything here belongs to one request on one thread, and lives in that request's arena.
#pragma once

#include "policy/admit.h"
#include "policy/eval/context.h"

// What one run of a policy looks at.
typedef struct EvalInputs {
    Gvr resource; // as matched
    Gvk kind;
    Value object, old_object, params; // null if there is none
} EvalInputs;

// Expressions that share a budget and the values of variables.
typedef struct {
    const CelType *type; // makes a Activation the value of `variables`
    EvalContext *context;
    const Policy *policy;
    const EvalInputs *inputs;
    ExpressionRole role;
    Value values[INPUT_COUNT]; // of the inputs; absent until one is first read
    Value *variables;
    size_t depth, nesting;
    uint64_t budget, cost;
    bool over_budget; // the budget ran out, so results mean nothing
} Activation;

#define ACTIVATION_OVER_BUDGET_TEXT                                                                \
    "validation failed due to running out of cost budget, no further validation rules will be run"

// Starts with the whole budget of `role`. `policy` may be NULL if no expression reads `variables`.
void activation_init(Activation *activation, EvalContext *context, const Policy *policy,
                     const EvalInputs *inputs, ExpressionRole role);

// The value, or an error with CEL's own text.
Value activation_run_bare(Activation *activation, const Expression *expression);

// The same, but an error quotes the expression, as the API server's does.
Value activation_run(Activation *activation, const Expression *expression);

// The cause of an error that activation_run has just given.
static inline PolicyErrorCause activation_error_cause(const Activation *activation) {
    return activation->over_budget ? POLICY_ERROR_BUDGET : POLICY_ERROR_EXPRESSION;
}

typedef struct {
    bool hold;
    const NamedExpression *unmet; // the first that is false, if any is
    PolicyErrorCause cause;       // if none is false and some failed
    Str error;
    size_t deciding; // the place of `unmet`, or else of the first that failed
} ConditionsResult;

ConditionsResult conditions_evaluate(EvalContext *context, const NamedExpressionVec *conditions,
                                     const EvalInputs *inputs);
