// support/cel.h: tests of CEL are table rows.
#pragma once

#include "cel/libraries.h"
#include "cel/program.h"
#include "support/test.h"

// Give one of `want`, `error` and `refused`.
typedef struct {
    const char *expression;
    const char *want;    // the result as JSON
    const char *error;   // the whole text of the runtime error
    const char *refused; // part of the compile error
    uint64_t cost;       // checked unless 0; CEL_FREE for a cost of 0
    const char *object;  // JSON for the variable `object`
    uint64_t steps_left; // unless 0, stands in for CEL_STEP_LIMIT
    int release;
    bool mutation;
    const CelLibrary *const *libraries; // NULL for cel_native_libraries
} CelCase;

#define CEL_FREE UINT64_MAX

// Runs every row, prints each that fails, and fails the test if any did. `host` may be NULL.
void expect_cel_cases(const CelCase *cases, size_t count, const CelHost *host);

#define EXPECT_CEL(cases) expect_cel_cases((cases), COUNT_OF(cases), NULL)
