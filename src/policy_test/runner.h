// policy_test/runner.h: finds tests and runs them. What cannot be run is reported on standard error
// and recorded, and stops nothing else.
#pragma once

#include "cel/lib/regex_engine.h"
#include "policy_test/results.h"

typedef struct {
    PolicyOptions policy;
    DryRunOptions shape; // what a test may leave out
    const Regex *names;  // of the tests to run; NULL for all
    bool traces;
} TestOptions;

// `paths` are files, folders, or "-". Set out->coverage first: the results go in its arena.
void runner_run(const StrVec *paths, const TestOptions *options, TestResults *out);

// For a failure that belongs to no test.
void runner_report_error(TestResults *results, Str file, const Diag *diag);
