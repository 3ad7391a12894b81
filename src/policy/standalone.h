// policy/standalone.h: compiles and runs one expression outside any policy. It sees what a
// validation sees, and may also build Object{} and JSONPatch{}.
#pragma once

#include "policy/admit.h"
#include "policy/dialect/dialect.h"

typedef struct {
    const Source *source; // the expression; a compile error points into it
    const AdmissionRequest *request;
    Value params;                 // if absent, `params` is not declared
    int release;                  // as in PolicyOptions
    const PolicyDialect *dialect; // one that has a `name`; NULL for the native one
} StandaloneExpression;

typedef struct {
    Value value; // as JSON; absent after a runtime error
    Str error;   // the text of a runtime error
    uint64_t cost;
} StandaloneResult;

// A runtime error is a result. The call fails if the expression does not compile, the Namespace
// cannot be read, the view is pending or the arena is full.
MUST_USE bool standalone_evaluate(Arena *arena, const StandaloneExpression *input,
                                  const ClusterView *view, StandaloneResult *out, Diag *diag);
