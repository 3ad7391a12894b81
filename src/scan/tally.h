// scan/tally.h: counts of objects, by namespace and by the name of a policy or of a resource.
// A tally grows with the number of those names and namespaces, not with the number of objects.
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
    size_t id; // how many rows were added before this row; sorting does not change it
} ScanTallyRow;

// Start from {.index.arena = arena}, and check that arena at the end.
typedef struct {
    MapBuilder index; // from a row's key to its place in `rows`
    VEC(ScanTallyRow) rows;
} ScanTally;

// Counts one object. `effects` is a set, as scan_result_effects gives.
void scan_counts_add(ScanCounts *counts, unsigned effects);

// Likewise for an object that has been counted with the effects `earlier`, unless those are 0.
void scan_counts_add_again(ScanCounts *counts, unsigned earlier, unsigned effects);

// The counts of the row for `name` and the object's namespace, which is added if it is new. They
// are valid until the tally changes. NULL if its arena is full.
ScanCounts *scan_tally_counts(ScanTally *tally, Arena *scratch, Str name, const ScanResult *result);

// Counts the object in that row.
void scan_tally_add(ScanTally *tally, Arena *scratch, Str name, const ScanResult *result,
                    unsigned effects);

// Counts the object for each of the policies that have an outcome for it.
void scan_tally_add_policies(ScanTally *tally, Arena *scratch, const ScanResult *result);

// The row for `name` and the object's namespace, or NULL. It is valid until the tally changes.
const ScanTallyRow *scan_tally_find(const ScanTally *tally, Arena *scratch, Str name,
                                    const ScanResult *result);

// Sorts the rows by name and namespace. Nothing may be added or looked up afterwards.
void scan_tally_sort(ScanTally *tally);
