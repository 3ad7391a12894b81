// policy_test/failure.h: an expectation that was not met, in any format of test file.
// Nothing here reports a full arena, so the caller checks for that at the end.
#pragma once

#include "data/node.h"

// Both texts are safe for a terminal.
typedef struct {
    size_t line; // in the test file
    Str summary;
    Str details; // whole lines, each indented; may be empty
} TestFailure;

typedef struct {
    Arena *arena;
    VEC(TestFailure) list;
} TestFailures;

// Ends the summary of a failure whose details come from test_difference.
#define TEST_LEGEND " (- expected, + actual)"

// `at` is the expectation in the test file.
PRINTF_LIKE(4, 5)
void test_failure_add(TestFailures *failures, Node at, Str details, const char *format, ...);

// These two make the details of a failure.
Str test_indented(Arena *arena, Str text);
Str test_difference(Arena *arena, Value expected, Value actual);
