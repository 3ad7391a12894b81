// policy_test/runner.h: finds tests and runs them. A file or test that cannot be run is reported
// and recorded, and the others still run.
#pragma once

#include "cel/lib/regex_engine.h"
#include "policy_test/results.h"

typedef struct {
    PolicyOptions policy;
    DryRunOptions request; // the defaults for what a test leaves out
    const Regex *names;    // of the tests to run; NULL for all
    bool traces;
} TestOptions;

// `paths` are files, folders, or "-". First set out->coverage, whose arena holds the
// results, and the two callbacks.
void runner_run(const StrVec *paths, const TestOptions *options, TestResults *out);

// For a failure that belongs to no test.
void runner_report_error(TestResults *results, Str file, const Diag *diag);
