// policy/eval/context.h: what all the policies that are evaluated for one request share: the view
// of the cluster, the limit on work, the observer, and the reason why evaluation had to halt.
//
// Everything here belongs to one request on one thread, and lives in that request's arena.
#pragma once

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

// Adds the cost and the steps of one expression to the request's total, and halts past the limit.
void context_count_work(EvalContext *context, const CelEval *eval);
