// policy/run/scope.h: runs a policy's expressions against one request: gives them their inputs,
// which are built only when read, remembers variables, and keeps the cost budget.
//
// Everything here belongs to one request on one thread, and lives in that request's arena.
#pragma once

#include "policy/admit.h"
#include "policy/trace.h"

// Why there can be no ordinary verdict. Once it is set, results mean nothing.
typedef enum {
    HALT_NONE,
    HALT_NO_NAMESPACE,
    HALT_FAILED,
} Halt;

// What all the policies of one request share. It must not move once it has been set up.
typedef struct {
    Arena *arena;
    Matcher matcher;
    CelHost host;
    Halt halt;
    Str halt_error;
    uint64_t work;                 // the cost and the steps of all expressions so far
    Value request_value;           // in the request's own version, once it has been built
    const TraceObserver *observer; // may be NULL
} Context;

void context_init(Context *context, Arena *arena, const Request *request, const ClusterView *view);

// Keeps the first reason.
void context_halt(Context *context, Halt halt, Str error);

static inline bool context_is_halted(const Context *context) {
    return context->halt != HALT_NONE || context->arena->exhausted;
}

// Tells the observer of the TraceEvent with these members. They are not evaluated if there is none.
#define TRACE(context, ...)                                                                        \
    ((context)->observer ? context_trace(context, (TraceEvent){__VA_ARGS__}) : (void)0)

// Once the context has halted, nothing is told.
void context_trace(const Context *context, TraceEvent event);

// Whether the evaluation reached a verdict. A missing Namespace does: the verdict is a denial.
MUST_USE bool context_result(const Context *context, Diag *diag);

// What one run of a policy looks at.
typedef struct Subject {
    Gvr resource; // as matched
    Gvk kind;
    Value object, old_object, params; // null if there is none
} Subject;

// Expressions that share a budget and the values of variables.
typedef struct {
    const CelType *type; // makes a Scope the value of `variables`
    Context *context;
    const Policy *policy;
    const Subject *subject;
    Role role;
    Value inputs[INPUT_COUNT];
    Value *variables;
    size_t depth, nesting;
    uint64_t budget, cost;
    bool spent; // the budget ran out, so results mean nothing
} Scope;

#define SCOPE_SPENT_TEXT                                                                           \
    "validation failed due to running out of cost budget, no further validation rules will be run"

// Starts with the whole budget of `role`. `policy` may be NULL if no expression reads `variables`.
void scope_begin(Scope *scope, Context *context, const Policy *policy, const Subject *subject,
                 Role role);

// The value, or an error with CEL's own text.
Value scope_run_bare(Scope *scope, const Expression *expression);

// The same, but an error quotes the expression, as the API server's does.
Value scope_run(Scope *scope, const Expression *expression);

typedef struct {
    bool hold;
    const NamedExpression *unmet; // the first that is false, if any is
    Str error;                    // if none is false and some failed
    size_t deciding;              // the place of `unmet`, or else of the first that failed
} Conditions;

Conditions scope_run_conditions(Context *context, const NamedExpressionVec *conditions,
                                const Subject *subject);
