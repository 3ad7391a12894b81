// policy_test/coverage.h: records which validations and mutations the tests have reached and
// triggered. A policy counts once, even if several suites load it by different paths or with
// different settings. Its copies for workloads count as the policy itself.
#pragma once

#include "data/build.h"
#include "policy/observer.h"

typedef enum {
    COVERAGE_UNREACHED,
    COVERAGE_REACHED,   // it ran, but never was false or changed the object
    COVERAGE_TRIGGERED, // it was false, or changed the object
} CoverageState;

typedef struct {
    Str policy, file;
    size_t line;
    size_t index; // in the policy's validations or mutations
    bool is_mutation;
    CoverageState state;
} CoverageRule;

// Keeps no pointer into a policy set.
typedef struct {
    Arena *arena;
    VEC(CoverageRule) rules;
    // Both give the index of a policy's first rule: one by the policy's file and name, and one by
    // the address at which it was last loaded.
    MapBuilder by_identity, by_address;
} Coverage;

Coverage coverage_make(Arena *arena);

// Call this for each policy set before evaluating it with the observer. False if the arena is full.
MUST_USE bool coverage_add(Coverage *coverage, const PolicySet *set);

// For a PolicyObserver whose `self` is a Coverage.
void coverage_observe(void *coverage, const PolicyEvent *event);

// The number of rules whose state is at least `least`.
size_t coverage_count(const Coverage *coverage, CoverageState least);
