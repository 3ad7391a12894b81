// report/junit.h: writes JUnit XML, as Jenkins, GitLab and the reporters of GitHub Actions read it.
// Texts may have any bytes (report/markup.h), and are copied as they are added.
#pragma once

#include "base/buf.h"

typedef enum {
    JUNIT_PASSED,
    JUNIT_FAILURE, // it ran, and the outcome was wrong
    JUNIT_ERROR,   // it could not be run
    JUNIT_SKIPPED,
    JUNIT_OUTCOME_COUNT,
} JunitOutcome;

// Members that are empty or zero are left out, except `name` and `classname`.
typedef struct {
    Str name, classname;
    Str file;
    size_t line;
    JunitOutcome outcome;
    Str message, details; // unless the case passed: a summary, and the full text
    Str output;           // <system-out>
} JunitCase;

// Start from {0}. It holds heap memory until junit_finish.
typedef struct {
    Buf suites;     // the XML of the finished suites
    Buf suite_name; // of the open suite
    Buf cases;
    bool suite_is_open;
    size_t in_suite[JUNIT_OUTCOME_COUNT], in_all[JUNIT_OUTCOME_COUNT];
} Junit;

// Also ends the open suite, if there is one.
void junit_begin_suite(Junit *junit, Str name);

// Adds to the open suite. If no suite is open, begins a suite named after the case's classname.
void junit_add(Junit *junit, const JunitCase *test);

// Appends the document to `out`, which is marked as failed if memory ran out, and frees `junit`.
void junit_finish(Junit *junit, Str name, Buf *out);
