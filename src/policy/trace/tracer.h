// policy/trace/tracer.h: builds the trace of one request: what every policy did with it, and why.
//
// A tracer is a PolicyObserver of admit, which may be called once for each phase. The tracer has
// its own memory, budgets and view, so it cannot change a verdict. The trace is JSON, with an entry
// for each policy, binding and param; docs/debugging-policies.md lists the fields.
#pragma once

#include "policy/admit.h"

typedef struct Tracer Tracer;

typedef struct {
    // If this is not empty, only the policies with these names are traced, and even their true
    // expressions are broken down.
    StrVec policies;
} TracerOptions;

// Makes a tracer the observer in *admit_options. It passes events on to the observer that was
// there. `view` must give the same answers that admit gets, and neither view may be pending. The
// tracer asks `view` further questions, with its own arena. The tracer lasts as long as `arena`,
// and is NULL if that is full.
Tracer *tracer_start(Arena *arena, const PolicySet *set, const ClusterView *view,
                     const TracerOptions *options, AdmitOptions *admit_options);

// *out is a list that lasts as long as the tracer. Fails if the tracer's memory did not suffice.
MUST_USE bool tracer_finish(Tracer *tracer, const AdmissionRequest *request, Value *out,
                            Diag *diag);
