// policy_test/expect.h: compares the result of admission with what a PolicyTest expects.
#pragma once

#include "offline/preview.h"
#include "policy_test/failure.h"
#include "policy_test/suite.h"

// Appends each unmet expectation to *out. Fails if an expectation is itself invalid.
MUST_USE bool expect_check(const TestSuite *suite, Node test, const PreviewResult *result,
                           TestFailures *out, Diag *diag);

// `again` is the result of admitting the mutated object a second time.
void expect_idempotent(const TestSuite *suite, const PreviewResult *again, TestFailures *out);
