// cli/audit/fix_plan.h: what `usher audit --fix` is about to do, for the user to agree to.
#pragma once

#include "scan/plan.h"
#include "scan/tally.h"

// A plan grows with the number of resources and namespaces, not with the number of objects.
typedef struct {
    Arena *arena;
    ScanTally tally; // by resource: the objects that would change, in excluded namespaces too
    size_t changes;  // how many objects will be patched
    StrVec policies; // the policies that change those objects
    Buf samples;
    Str sampled_resource;
    StrVec sampled_shapes; // the shapes of the patches sampled for that resource
} AuditFixPlan;

AuditFixPlan audit_fix_plan_make(Arena *arena);

// Keeps no pointer into `result`.
void audit_fix_plan_add(AuditFixPlan *plan, Arena *scratch, const ScanTarget *target,
                        const ScanResult *result);

// `context` is the kubeconfig's context, or empty. The notices come from the policies in `set`.
void audit_fix_plan_write(Buf *out, const AuditFixPlan *plan, const PolicySet *set, Str context,
                          uint64_t per_second);
