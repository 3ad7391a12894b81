// policy_test/format.h: a format of test file. `usher test` runs its own, and those of the engines
// whose policies it runs, so that a team's tests need no rewriting.
//
// To add a format, define its row with the functions of policy_test/run.h, and list it in runner.c.
#pragma once

#include "policy_test/run.h"
#include "policy_test/suite.h"

typedef struct {
    // Whether a document is a test, or looks so much like one that it must not be skipped.
    bool (*claims)(Node document);
    // Whether a file that cannot be parsed was meant to hold such tests.
    bool (*claims_broken)(const Source *file);
    // Records a result for each test of the document, or an error for all of it.
    void (*run)(TestRun *run, const TestSuite *suite);
} TestFormat;

extern const TestFormat policy_test_format;
extern const TestFormat kyverno_test_format;
extern const TestFormat gator_test_format;

// Whether a file that cannot be parsed was meant to hold tests. `error` is what reading it gave.
bool test_format_claims_broken(const Diag *error);
