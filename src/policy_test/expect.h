// policy_test/expect.h: compares the result of admission with what a test expects.
#pragma once

#include "offline/preview.h"
#include "policy_test/suite.h"

// An expectation that was not met. Both texts are safe for a terminal.
typedef struct {
    size_t line;
    Str summary;
    Str details; // whole lines, each indented; may be empty
} TestFailure;

typedef VEC(TestFailure) TestFailureVec;

// Appends each unmet expectation to *out, in `arena`. Fails if an expectation is itself invalid.
MUST_USE bool expect_check(Arena *arena, const TestSuite *suite, Node test,
                           const PreviewResult *result, TestFailureVec *out, Diag *diag);

// `again` is the result of admitting the mutated object a second time.
void expect_idempotent(Arena *arena, const TestSuite *suite, const PreviewResult *again,
                       TestFailureVec *out);
