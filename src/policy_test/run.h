// policy_test/run.h: one run of `usher test`, and what every format of test file does with it:
// selecting tests, loading policies, running admission and recording results.
//
// A format goes through its tests like this:
//
//     if (!test_run_selects(run, name))
//         continue;
//     TestCase test = test_run_begin(run, suite, node, name);
//     test_run_end(run, &test, run_one(run, &test, &diag) ? NULL : &diag);
#pragma once

#include "cel/lib/regex/engine.h"
#include "offline/preview.h"
#include "policy_test/results/results.h"
#include "policy_test/suite.h"
#include "source/files.h"

typedef struct {
    PolicyOptions policy;
    DryRunOptions request; // the defaults for what a test leaves out
    const Regex *names;    // of the tests to run; NULL for all
    bool traces;
    PreviewRegistries registries;
} TestOptions;

typedef struct {
    const TestOptions *options;
    TestResults *results;
    Arena file, test;  // reset after each file, and by test_run_end
    MapBuilder warned; // the warnings given: many suites may load the same policy
} TestRun;

// One test while it runs. It has passed unless it ends with a failure or a reason to skip it.
typedef struct {
    Str file, name;
    size_t line;
    TestFailures failures; // in the run's `test` arena
    Str skipped;           // why it was not run
    Str unchecked;         // why it proves less than it says, if it passes
    StrVec assumptions;    // these two are kept only if it fails
    Str trace;
} TestCase;

// Whether --run selects the test. One that it does not is counted as left out.
bool test_run_selects(TestRun *run, Str name);

// `written` is the test in its file.
TestCase test_run_begin(TestRun *run, const TestSuite *suite, Node written, Str name);

// Records a copy of the test's result. `error` says why it could not be run, or is NULL.
void test_run_end(TestRun *run, const TestCase *test, const Diag *error);

// For a failure that belongs to no test.
void test_report_error(TestResults *results, Str file, const Diag *diag);

// Gives each warning once in the whole run.
void test_run_warn(TestRun *run, const DiagVec *warnings);

// Call this once for policies that have been loaded, before a test uses them. It lints them, gives
// their warnings, and adds them to the coverage.
MUST_USE bool test_run_add_policies(TestRun *run, LoadedPolicies *policies, Diag *diag);

PreviewSetup test_run_setup(const TestRun *run, const LoadedPolicies *policies);

// Runs admission as preview_document does, in the `test` arena. What it reaches counts for the
// coverage, and its assumptions become the test's.
MUST_USE bool test_run_admit(TestRun *run, TestCase *test, const LoadedPolicies *policies,
                             Node object, DryRunOptions options, PreviewResult *out, Diag *diag);

// If the test has failed and --trace was given, runs admission again to set the test's trace.
// `in_depth` also breaks down the expressions that were true, for a denial that did not happen.
MUST_USE bool test_run_trace(TestRun *run, TestCase *test, const LoadedPolicies *policies,
                             Node object, DryRunOptions options, bool in_depth, Diag *diag);

// A request that a format has made itself, with the policies and the cluster that it meets.
typedef struct {
    const PolicySet *set;
    const AdmissionRequest *request;
    const ClusterView *view;
} TestReview;

// Like test_run_admit and test_run_trace, but only the validating phase runs, on the request as it
// is.
MUST_USE bool test_run_validate(TestRun *run, TestReview review, Verdict *out, Diag *diag);
MUST_USE bool test_run_trace_validation(TestRun *run, TestCase *test, TestReview review,
                                        Diag *diag);
