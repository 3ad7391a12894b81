// cli/audit/fix_plan.h: what `usher audit --fix` is about to do, for the user to agree to.
#pragma once

#include "scan/plan.h"
#include "scan/tally.h"

// It grows with the resources and namespaces, and not with the objects.
typedef struct {
    Arena *arena;
    ScanTally tally; // by resource: the objects that would change, in excluded namespaces too
    size_t changes;  // those that will be made
    StrVec policies; // that make them
    Buf samples;
    Str sampled_resource;
    StrVec sampled_shapes; // of that resource
} AuditFixPlan;

AuditFixPlan audit_fix_plan_make(Arena *arena);

// Keeps nothing of `result`.
void audit_fix_plan_add(AuditFixPlan *plan, Arena *scratch, const ScanTarget *target,
                        const ScanResult *result);

// `context` is that of the kubeconfig, or empty. `set` has the notices.
void audit_fix_plan_write(Buf *out, const AuditFixPlan *plan, const PolicySet *set, Str context,
                          uint64_t per_second);
