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
    bool allows_mixed_literals;
    const CelLibrary *const *libraries; // NULL for cel_native_libraries
} CelCase;

#define CEL_FREE UINT64_MAX

// Runs every row, prints each that fails, and fails the test if any did. `host` may be NULL.
void expect_cel_cases(const CelCase *cases, size_t count, const CelHost *host);

// Like expect_cel_cases, with `libraries` for the rows that name none.
void expect_cel_cases_in(const CelLibrary *const *libraries, const CelCase *cases, size_t count,
                         const CelHost *host);

// Kubernetes' libraries, and those of Kyverno that need no cluster.
extern const CelLibrary *const test_kyverno_libraries[];

#define EXPECT_KYVERNO_CEL(cases)                                                                  \
    expect_cel_cases_in(test_kyverno_libraries, (cases), COUNT_OF(cases), NULL)
#define EXPECT_CEL(cases) expect_cel_cases((cases), COUNT_OF(cases), NULL)
