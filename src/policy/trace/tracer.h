// policy/trace/tracer.h: an account of what every policy does with one request, and why.
//
// A tracer watches admit, which may be called once for each phase. It has its own memory, budgets
// and view, so it cannot change a verdict. The account is JSON, with a map for each policy, binding
// and param: docs/debugging-policies.md lists the fields. report/trace_text.h writes it for people.
#pragma once

#include "policy/admit.h"

typedef struct Tracer Tracer;

typedef struct {
    // If there are any, only the policies with these names are told of, and those of their
    // expressions that were true are taken apart as well.
    StrVec policies;
} TracerOptions;

// Puts a tracer between admit and the observer that *admit_options may have. `view` must give the
// answers that admit gets, and neither may be pending; it is asked more, and in the tracer's own
// memory. The tracer lasts as long as `arena`, and is NULL if that is full.
Tracer *tracer_start(Arena *arena, const PolicySet *set, const ClusterView *view,
                     const TracerOptions *options, AdmitOptions *admit_options);

// *out is a list that lasts as long as the tracer. Fails if the tracer's memory did not suffice.
MUST_USE bool tracer_finish(Tracer *tracer, const AdmissionRequest *request, Value *out,
                            Diag *diag);
