// scan/comparison.h: compares the verdicts of an audit with those that an adopted engine has
// recorded in its own audit, in policy reports or in the status of its objects.
//
// A verdict is whether one object fails one validating policy, whatever the action. First add the
// engine's records, then each of usher's results, and then finish. Pure; it keeps one key for each
// recorded verdict, in its arena, which the caller checks.
#pragma once

#include "data/build.h"
#include "policy/dialect/engines.h"
#include "policy/policy.h"
#include "scan/result.h"

typedef struct {
    Arena *arena;
    Str namespace_name; // empty for the whole cluster

    size_t agreed;
    size_t unknown;          // usher's failures of which the engine has no record either way
    ListBuilder differences; // maps, as docs/audit.md describes them for `comparison`

    // Private. Policies are named as in reports, and a constraint as TEMPLATE/NAME.
    MapBuilder running;  // the policies that usher runs in an audit
    MapBuilder recorded; // a key for each verdict, to `false` for a pass and to a map for a failure
    MapBuilder complete; // the policies for which the engine has listed every failure
} Comparison;

Comparison comparison_make(Arena *arena, const PolicySet *set, Str namespace_name);

// Takes a PolicyReport or the like, of which only the engine's own results count.
void comparison_add_report(Comparison *comparison, Arena *scratch, const PolicyEngine *engine,
                           Value report);

// Takes any adopted object, with its status.
void comparison_add_status(Comparison *comparison, Arena *scratch, Value object);

// Whether the engines have recorded any verdict of a policy that usher runs.
bool comparison_has_records(const Comparison *comparison);

void comparison_add_result(Comparison *comparison, Arena *scratch, const ScanResult *result);

// Adds a difference for each recorded failure of an object that usher did not judge.
void comparison_finish(Comparison *comparison);
