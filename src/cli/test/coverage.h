// cli/test/coverage.h: what the tests have made each validation and mutation do. A policy that
// several suites load, by whatever path and with whatever settings, counts once.
#pragma once

#include "data/build.h"
#include "policy/trace.h"

typedef enum {
    RULE_UNREACHED,
    RULE_REACHED,   // it ran, but never was false or changed the object
    RULE_TRIGGERED, // it has done so
} RuleState;

typedef struct {
    Str policy, file;
    size_t line;
    size_t index; // in the policy's validations or mutations
    bool is_mutation;
    RuleState state;
} Rule;

// Keeps no pointer into a policy set.
typedef struct {
    Arena *arena;
    VEC(Rule) rules;
    // From a policy's identity, and from the address of its latest copy, to its first rule.
    MapBuilder by_identity, by_address;
} Coverage;

Coverage coverage_make(Arena *arena);

// Call it for each set before that is observed. False if the arena is full.
MUST_USE bool coverage_add(Coverage *coverage, const PolicySet *set);

// For a TraceObserver whose `self` is a Coverage.
void coverage_observe(void *coverage, const TraceEvent *event);

// The number of rules that have got at least that far.
size_t coverage_count(const Coverage *coverage, RuleState least);
