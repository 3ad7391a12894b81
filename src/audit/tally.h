// audit/tally.h: counts of objects, by a name and a namespace. The name is a policy's or a kind's.
// It grows with those, and not with the objects. Pure.
#pragma once

#include "audit/result.h"
#include "data/build.h"

// An object counts once for each effect that it has.
typedef struct {
    size_t objects;
    size_t effects[AUDIT_EFFECT_COUNT];
} AuditCounts;

typedef struct {
    Str name, namespace_name;
    bool excluded;
    AuditCounts counts;
} AuditRow;

// Start from {.places.arena = arena}, and check that arena at the end.
typedef struct {
    MapBuilder places;
    VEC(AuditRow) rows;
} AuditTally;

// `effects` has 1 << AuditEffect for each.
void audit_counts_add(AuditCounts *counts, unsigned effects);

// Counts the object in the row of `name` and its namespace. Keeps nothing of the arguments.
void audit_tally_add(AuditTally *tally, Arena *scratch, Str name, const AuditResult *result,
                     unsigned effects);

// Counts the object for each of the policies that have an outcome for it.
void audit_tally_add_policies(AuditTally *tally, Arena *scratch, const AuditResult *result);

// Whether anything was counted in that row.
bool audit_tally_has(const AuditTally *tally, Arena *scratch, Str name, const AuditResult *result);

// By name and namespace. Nothing may be added afterwards.
void audit_tally_sort(AuditTally *tally);
