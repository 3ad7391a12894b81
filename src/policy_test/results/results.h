// policy_test/results/results.h: the results of a run of tests, and their output formats.
#pragma once

#include "policy_test/coverage.h"
#include "policy_test/failure.h"

typedef enum {
    TEST_PASSED,
    TEST_FAILED,
    TEST_BROKEN,  // it could not be run
    TEST_SKIPPED, // its file says so, or --skip-unsupported has left out what it needs
    TEST_STATUS_COUNT,
} TestStatus;

typedef struct {
    Str file;
    size_t line; // may be 0 if there is no name
    Str name;    // empty for a whole file or suite that is broken
    TestStatus status;
    VEC(TestFailure) failures;
    StrVec assumptions; // of a failed test
    Str trace;          // of a failed test, if it was asked for
    Str reason;         // why it is broken, was skipped or passed unchecked, on one line
} TestResult;

// Whether the test passed by the rules of its format, although not all that it expects was checked.
static inline bool results_is_unchecked(const TestResult *test) {
    return test->status == TEST_PASSED && test->reason.len > 0;
}

// All of it lives in the coverage's arena.
typedef struct {
    VEC(TestResult) tests; // in the order of the files
    size_t counts[TEST_STATUS_COUNT];
    size_t unchecked; // of those that passed
    size_t left_out;  // by --run
    Coverage coverage;
    bool requires_coverage;
    // Called as soon as a problem is found, because the Diag points into a file that is then freed.
    void (*on_error)(const Diag *diag);
    void (*on_warning)(const Diag *diag);
} TestResults;

// Coverage is reported only for a full run, since a rule may be covered by a test that was left
// out.
static inline bool results_have_coverage(const TestResults *results) {
    return results->left_out == 0 && results->coverage.rules.len > 0;
}

// The lines that tell why a test failed.
void results_write_failure(Buf *out, const TestResult *test);

// Says in a few words why a rule is not covered. Its state must not be COVERAGE_TRIGGERED.
void results_write_gap(Buf *out, const CoverageRule *rule);

void results_write_text(Buf *out, const TestResults *results, bool verbose);
void results_write_json(Buf *out, const TestResults *results);
void results_write_junit(Buf *out, const TestResults *results);
