// policy/eval/activation.h: runs a policy's expressions against one request. As in CEL, an
// activation binds the names that expressions read. This one builds an input only when it is first
// read, caches the policy's variables, and keeps the cost budget.
//
// Everything here belongs to one request on one thread, and lives in that request's arena.
#pragma once

#include "policy/admit.h"
#include "policy/eval/context.h"

// The objects that one run of a policy sees.
typedef struct EvalInputs {
    Gvr resource; // in the version that the policy matched
    Gvk kind;
    Value object, old_object, params; // null if there is none
    Value exceptions;                 // absent if no exception has allowed any image or value
    Value *variables; // the variables' values, if the policy's environment shares them; else NULL
    bool has_no_request;    // reading one of EXPRESSION_REQUEST_INPUTS is an error
    const Policy *excepted; // for an exception's conditions: the policy whose variables they read
    Value images, attestors, attestations, image_reference; // absent in most dialects
    void *details; // what only the dialect's functions read
} EvalInputs;

// The expressions that are run in one activation share its budget and its variables' values.
typedef struct Activation {
    const CelType *type; // must come first: it makes an Activation the CEL value `variables`
    EvalContext *context;
    const Policy *policy;
    const ExpressionEnvironment *environment;
    const EvalInputs *inputs;
    ExpressionRole role;
    Value values[INPUT_COUNT]; // of the inputs; absent until one is first read
    Value *variables;
    struct Activation *of_variables; // evaluates them, if they are another policy's; else NULL
    size_t depth, nesting;
    uint64_t budget, cost;
    bool over_budget; // the budget ran out, so results mean nothing
} Activation;

#define ACTIVATION_OVER_BUDGET_TEXT                                                                \
    "validation failed due to running out of cost budget, no further validation rules will be run"

// Starts with the whole budget of `role`.
void activation_init(Activation *activation, EvalContext *context, const Policy *policy,
                     const EvalInputs *inputs, ExpressionRole role);

// Gives the expression's value, or an error with CEL's own text.
Value activation_run_bare(Activation *activation, const Expression *expression);

// Like activation_run_bare, but an error quotes the expression, as the API server's does, unless
// the environment has bare errors.
Value activation_run(Activation *activation, const Expression *expression);

// The cause of an error that activation_run gave.
static inline PolicyErrorCause activation_error_cause(const Activation *activation) {
    return activation->over_budget ? POLICY_ERROR_BUDGET : POLICY_ERROR_EXPRESSION;
}

typedef struct {
    bool hold;
    const NamedExpression *unmet; // the first that is false, if any is
    PolicyErrorCause cause;       // set if no condition is false and some had an error
    Str error;
    size_t deciding; // the index of `unmet`, or else of the first with an error
} ConditionsResult;

ConditionsResult conditions_evaluate(EvalContext *context, const Policy *policy,
                                     const EvalInputs *inputs);
