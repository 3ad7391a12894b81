// report/junit.h: writes JUnit XML, as Jenkins, GitLab and the reporters of GitHub Actions read it.
//
// The result is well-formed XML 1.0 whatever bytes are given: what XML cannot hold is spelt as an
// escape, such as \x1b. Texts are copied as they are added.
#pragma once

#include "base/buf.h"

typedef enum {
    JUNIT_PASSED,
    JUNIT_FAILURE, // it ran, and the outcome was wrong
    JUNIT_ERROR,   // it could not be run
    JUNIT_SKIPPED,
    JUNIT_OUTCOME_COUNT,
} JunitOutcome;

// What is empty or zero is left out, but for the two names.
typedef struct {
    Str name, classname;
    Str file;
    size_t line;
    JunitOutcome outcome;
    Str message, details; // of an outcome other than JUNIT_PASSED: a summary, and the whole story
    Str output;           // <system-out>
} JunitCase;

// Start from {0}. It holds heap memory until junit_finish.
typedef struct {
    Buf suites;     // those that are complete
    Buf suite_name; // of the open one
    Buf cases;
    bool suite_is_open;
    size_t in_suite[JUNIT_OUTCOME_COUNT], in_all[JUNIT_OUTCOME_COUNT];
} Junit;

// Ends the suite before, if there is one.
void junit_begin_suite(Junit *junit, Str name);

// Adds to the open suite. If there is none, it begins one that is named after the case's class.
void junit_add(Junit *junit, const JunitCase *test);

// Appends the document to `out`, which is marked as failed if memory ran out, and frees `junit`.
void junit_finish(Junit *junit, Str name, Buf *out);
