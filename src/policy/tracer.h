// policy/tracer.h: an account of what every policy does with one request, and why.
//
// It calls admit once more and watches, so it cannot change the verdict that the caller has.
// The account is JSON, with a map for each policy, binding and param: docs/debugging-policies.md
// lists the fields. cli/trace_text.h writes it for people.
#pragma once

#include "policy/admit.h"

typedef struct {
    // If there are any, only the policies with these names are told of, and those of their
    // expressions that were true are taken apart as well.
    StrVec policies;
} TraceOptions;

// The arguments are those that admit was given; the view may be asked more than it was then.
// *out is a list that lives in `arena`. Fails where admit does not give ADMIT_DONE.
MUST_USE bool tracer_run(Arena *arena, const PolicySet *set, const Request *request,
                         const ClusterView *view, const AdmitOptions *admit_options,
                         const TraceOptions *options, Value *out, Diag *diag);
