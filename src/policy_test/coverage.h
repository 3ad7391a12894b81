// policy_test/coverage.h: what the tests have made each validation and mutation do. A policy that
// several suites load, by whatever path and with whatever settings, counts once.
#pragma once

#include "data/build.h"
#include "policy/observer.h"

typedef enum {
    COVERAGE_UNREACHED,
    COVERAGE_REACHED,   // it ran, but never was false or changed the object
    COVERAGE_TRIGGERED, // it has done so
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
    // From a policy's identity, and from the address of its latest copy, to its first rule.
    MapBuilder by_identity, by_address;
} Coverage;

Coverage coverage_make(Arena *arena);

// Call it for each set before that is observed. False if the arena is full.
MUST_USE bool coverage_add(Coverage *coverage, const PolicySet *set);

// For a PolicyObserver whose `self` is a Coverage.
void coverage_observe(void *coverage, const PolicyEvent *event);

// The number of rules that have got at least that far.
size_t coverage_count(const Coverage *coverage, CoverageState least);
