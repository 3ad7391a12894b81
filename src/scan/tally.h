// scan/tally.h: counts of objects, by a name and a namespace. The name is a policy's or a kind's.
// It grows with those, and not with the objects. Pure.
#pragma once

#include "data/build.h"
#include "scan/result.h"

// An object counts once for each effect that it has.
typedef struct {
    size_t objects;
    size_t effects[SCAN_EFFECT_COUNT];
} ScanCounts;

typedef struct {
    Str name, namespace_name;
    bool excluded;
    ScanCounts counts;
} ScanTallyRow;

// Start from {.places.arena = arena}, and check that arena at the end.
typedef struct {
    MapBuilder places;
    VEC(ScanTallyRow) rows;
} ScanTally;

// `effects` has 1 << ScanEffect for each.
void scan_counts_add(ScanCounts *counts, unsigned effects);

// Counts the object in the row of `name` and its namespace. Keeps nothing of the arguments.
void scan_tally_add(ScanTally *tally, Arena *scratch, Str name, const ScanResult *result,
                    unsigned effects);

// Counts the object for each of the policies that have an outcome for it.
void scan_tally_add_policies(ScanTally *tally, Arena *scratch, const ScanResult *result);

// Whether anything was counted in that row.
bool scan_tally_has(const ScanTally *tally, Arena *scratch, Str name, const ScanResult *result);

// By name and namespace. Nothing may be added afterwards.
void scan_tally_sort(ScanTally *tally);
