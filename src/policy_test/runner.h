// policy_test/runner.h: finds test files, and gives each document to its format. A file or test
// that cannot be run is reported and recorded, and the others still run.
#pragma once

#include "policy_test/run.h"

// `paths` are files, folders, or "-". First set out->coverage, whose arena holds the
// results, and the two callbacks.
void runner_run(const StrVec *paths, const TestOptions *options, TestResults *out);
