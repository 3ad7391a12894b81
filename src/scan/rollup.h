// scan/rollup.h: lists the findings of pods, ReplicaSets and Jobs under their workloads, each once.
//
// Give it the results in the order of a plan's targets, in which an object comes before its owner.
// It keeps one copy of the findings of each controller's objects until that controller comes. So
// its memory grows with the number of workloads that fail, and never with the number of pods. Past
// SCAN_ROLLUP_MEMORY it takes nothing new, and objects keep their own findings.
//
// Only what validations find is moved. A change belongs to the object that would be patched. Pure.
#pragma once

#include "data/build.h"
#include "scan/result.h"

#define SCAN_ROLLUP_MEMORY (16 * MIB)

typedef struct ScanGroup ScanGroup;

// Start from {0}. It must not move once it has been used.
typedef struct {
    Arena arena;
    MapBuilder index; // from a controller's key to its group
    VEC(ScanGroup *) groups;
    bool is_settled; // no more ReplicaSets or Jobs will come
    size_t next_left;
} ScanRollup;

// Adds to *result the findings of the objects that `object` controls. If it has a controller
// itself, moves its findings there. Returns false if that leaves nothing to list or count. *result
// is valid as long as `scratch` and the rollup are.
bool scan_rollup_add(ScanRollup *rollup, Arena *scratch, Value object, ScanResult *result);

// After the last object: gives a result for each workload that has findings but has not come, since
// it is gone, of a kind that was not listed, or not readable. False after the last.
bool scan_rollup_next_left(ScanRollup *rollup, ScanResult *out);

// Whether memory ran out, so that findings have been lost.
static inline bool scan_rollup_has_failed(const ScanRollup *rollup) {
    return rollup->arena.exhausted;
}

void scan_rollup_free(ScanRollup *rollup);
