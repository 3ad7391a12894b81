// cli/test/expect.h: holds what admission did against what a test expects.
#pragma once

#include "cli/preview.h"
#include "cli/test/suite.h"

// An expectation that was not met. Both texts are safe for a terminal.
typedef struct {
    size_t line;
    Str summary;
    Str details; // whole lines, each indented; may be empty
} Miss;

typedef VEC(Miss) MissVec;

// Appends to *out, in `arena`. Fails if the expectations themselves are at fault.
MUST_USE bool expect_check(Arena *arena, const Suite *suite, Node test, const Result *result,
                           MissVec *out, Diag *diag);

// `again` is the result of admitting the object that the test's request gave.
void expect_idempotent(Arena *arena, const Suite *suite, const Result *again, MissVec *out);
