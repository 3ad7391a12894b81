// rollout/impact.h: audits the stored objects with only the policies that a change touches, as if
// those were enforced. It blocks, and writes nothing to the cluster.
#pragma once

#include "audit/background.h"
#include "audit/scan.h"
#include "rollout/changes.h"

// The bound policies of `after` that have a changed document, or that have lost an exception. They
// are in the order of the set.
BoundPolicyVec impact_find_bound(Arena *arena, const Inventory *after,
                                 const PolicyChangeVec *changes);

typedef struct {
    ScanCounts counts; // of the objects outside the excluded namespaces
    StrVec examples;   // the first objects with a finding, each in lines that are safe to print
    size_t findings;   // how many objects have one
    DiagVec errors;    // what could not be checked
    ScanSkipVec skips;
    ScanWorkVec work;     // what the controller would do
    StrVec work_examples; // each is one line
    bool has_targets;     // there was some kind to list
} Impact;

// *out lives in `arena`.
MUST_USE bool impact_measure(Arena *arena, FactCluster *cluster, const Catalog *catalog,
                             const BoundPolicyVec *bound, Impact *out, Diag *diag);

void impact_write(Buf *out, Arena *scratch, const Impact *impact);
