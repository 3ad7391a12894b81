// policy/eval/run.h: one call of admit: its two phases, and the results that they record.
// Nothing here reports a full arena, since admit checks for that at the end.
#pragma once

#include "policy/admit.h"
#include "policy/dialect/dialect.h"
#include "policy/eval/memory_share.h"
#include "policy/eval/select.h"

typedef struct ExceptionContext ExceptionContext; // see policy/eval/exceptions.c

// What some of a request's bindings have used of their own limits: see policy/eval/limits.c.
typedef struct {
    MemoryShare *memory; // NULL until one of them runs
    uint64_t work;
} EvalUsage;

typedef struct {
    EvalContext context;
    ExceptionContext *exception_context; // NULL until an exception's condition runs
    EvalUsage tenants, warners, warning_tenants;
    const PolicySet *set;
    const AdmitOptions *options;
    PolicyResultVec results;
    bool is_denied;     // by one of the results
    bool has_nil_lists; // as in PolicyMutationTarget
} EvalRun;

// Leaves the new object in the context's matcher.
void run_mutations(EvalRun *run);

// Runs the policies of a kind that does not mutate.
void run_evaluations(EvalRun *run, PolicyKind kind);

// Tries the binding's exceptions. Returns true if one excuses the request, so that the policy must
// not run. Otherwise sets the binding's `exceptions` input. `is_repeat` records no results.
bool run_exceptions(EvalRun *run, MatchedBinding *matched, bool is_repeat);

typedef void BindingRunner(void *self, MatchedBinding *matched);

// Calls `runner`. If a Namespaced policy or a binding in warn mode needs too much work or memory in
// it, all that it has done is replaced by one error. The binding's exceptions must have been tried
// before.
void run_within_limits(EvalRun *run, MatchedBinding *matched, BindingRunner *runner, void *self);

// Appends a result of the binding. The caller sets what was found; this adds the names, asks the
// dialect for the actions, and links the result to the binding's previous one.
void run_record(EvalRun *run, MatchedBinding *matched, PolicyResult result);
