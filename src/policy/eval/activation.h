// policy/eval/activation.h: runs a policy's expressions against one request: gives them their
// inputs, which are built only when read, remembers variables, and keeps the cost budget.
//
// Everything here belongs to one request on one thread, and lives in that request's arena.
#pragma once

#include "policy/admit.h"
#include "policy/observer.h"

// Why there can be no ordinary verdict. Once it is set, results mean nothing.
typedef enum {
    HALT_NONE,
    HALT_NO_NAMESPACE,
    HALT_FAILED,
} EvalHalt;

// What all the policies of one request share. It must not move once it has been set up.
typedef struct {
    Arena *arena;
    Matcher matcher;
    CelHost host;
    EvalHalt halt;
    Str halt_error;
    uint64_t work;                  // the cost and the steps of all expressions so far
    Value request_value;            // in the request's own version, once it has been built
    const PolicyObserver *observer; // may be NULL
} EvalContext;

void context_init(EvalContext *context, Arena *arena, const AdmissionRequest *request,
                  const ClusterView *view);

// Keeps the first reason.
void context_halt(EvalContext *context, EvalHalt halt, Str error);

static inline bool context_is_halted(const EvalContext *context) {
    return context->halt != HALT_NONE || context->arena->exhausted;
}

// Tells the observer of the PolicyEvent with these members. They are not evaluated if there is
// none.
#define NOTIFY(context, ...)                                                                       \
    ((context)->observer ? context_notify(context, (PolicyEvent){__VA_ARGS__}) : (void)0)

// Once the context has halted, nothing is told.
void context_notify(const EvalContext *context, PolicyEvent event);

// Whether the evaluation reached a verdict. A missing Namespace does: the verdict is a denial.
MUST_USE bool context_result(const EvalContext *context, Diag *diag);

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
    const EvalInputs *subject;
    ExpressionRole role;
    Value inputs[INPUT_COUNT];
    Value *variables;
    size_t depth, nesting;
    uint64_t budget, cost;
    bool spent; // the budget ran out, so results mean nothing
} Activation;

#define ACTIVATION_OVER_BUDGET_TEXT                                                                \
    "validation failed due to running out of cost budget, no further validation rules will be run"

// Starts with the whole budget of `role`. `policy` may be NULL if no expression reads `variables`.
void activation_init(Activation *scope, EvalContext *context, const Policy *policy,
                     const EvalInputs *subject, ExpressionRole role);

// The value, or an error with CEL's own text.
Value activation_run_bare(Activation *scope, const Expression *expression);

// The same, but an error quotes the expression, as the API server's does.
Value activation_run(Activation *scope, const Expression *expression);

typedef struct {
    bool hold;
    const NamedExpression *unmet; // the first that is false, if any is
    Str error;                    // if none is false and some failed
    size_t deciding;              // the place of `unmet`, or else of the first that failed
} ConditionsResult;

ConditionsResult conditions_evaluate(EvalContext *context, const NamedExpressionVec *conditions,
                                     const EvalInputs *subject);
