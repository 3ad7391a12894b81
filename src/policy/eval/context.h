// policy/eval/context.h: what all the policies that are evaluated for one request share: the view
// of the cluster, the limit on work, the observer, and the reason why evaluation had to halt.
//
// Everything here belongs to one request on one thread, and lives in that request's arena.
#pragma once

#include "policy/observer.h"

// Why evaluation had to halt. The results that are recorded after that mean nothing.
typedef enum {
    HALT_NONE,
    HALT_NO_NAMESPACE,
    HALT_FAILED,
} EvalHalt;

// A context points to itself, so it must not be moved or copied after context_init.
typedef struct {
    Arena *arena;
    Matcher matcher;
    CelHost host;
    size_t nonce_count;
    EvalHalt halt;
    Str halt_error;
    const Policy *policy; // the one whose expression is running; NULL if that is in no policy
    uint64_t work;        // the cost and the steps of all policies' expressions so far
    uint64_t work_limit;
    Value request_value;             // CEL's `request`, cached for the version that the client used
    const PolicyObserver *observer;  // may be NULL
    const AdmissionRequest *trigger; // as in AdmitOptions
    const PolicySet *set;            // NULL outside admit
    Value memos;                     // a map of what a dialect works out only once for the request
} EvalContext;

void context_init(EvalContext *context, Arena *arena, const AdmissionRequest *request,
                  const ClusterView *view);

// The context in which a CEL function is called. NULL if its host is not a context.
EvalContext *context_of(const CelEval *eval);

// If the context has halted already, the earlier reason stays.
void context_halt(EvalContext *context, EvalHalt halt, Str error);

static inline bool context_is_halted(const EvalContext *context) {
    return context->halt != HALT_NONE || context->arena->exhausted;
}

// Sends the observer a PolicyEvent with these members. Without an observer, the members are not
// evaluated.
#define NOTIFY(context, ...)                                                                       \
    ((context)->observer ? context_notify(context, (PolicyEvent){__VA_ARGS__}) : (void)0)

// Sends nothing once the context has halted.
void context_notify(const EvalContext *context, PolicyEvent event);

// Whether the evaluation reached a verdict. A missing Namespace does: the verdict is a denial.
MUST_USE bool context_result(const EvalContext *context, Diag *diag);

// Adds the cost and the steps of one expression to the request's total, and halts past the limit.
void context_count_work(EvalContext *context, const CelEval *eval);
