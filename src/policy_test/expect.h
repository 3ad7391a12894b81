// policy_test/expect.h: holds what admission did against what a test expects.
#pragma once

#include "cli/flags/request.h"
#include "policy_test/suite.h"

// An expectation that was not met. Both texts are safe for a terminal.
typedef struct {
    size_t line;
    Str summary;
    Str details; // whole lines, each indented; may be empty
} TestFailure;

typedef VEC(TestFailure) TestFailureVec;

// Appends to *out, in `arena`. Fails if the expectations themselves are at fault.
MUST_USE bool expect_check(Arena *arena, const TestSuite *suite, Node test,
                           const PreviewResult *result, TestFailureVec *out, Diag *diag);

// `again` is the result of admitting the object that the test's request gave.
void expect_idempotent(Arena *arena, const TestSuite *suite, const PreviewResult *again,
                       TestFailureVec *out);
