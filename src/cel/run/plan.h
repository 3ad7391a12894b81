// cel/run/plan.h: turns a checked tree into executable steps, and precomputes whatever does not
// depend on the input. Private to cel/.
#pragma once

#include "cel/program.h"
#include "cel/run/step.h"

// Fails where the API server cannot build a program: on a constant conversion that fails, a bad
// constant pattern or a constant key of an impossible type.
MUST_USE bool cel_plan(Arena *arena, const CelEnv *env, const CelExpr *root, const CelStep **out,
                       Diag *diag);
