// cli/audit/plan.h: what `usher audit --fix` is about to do, for the user to agree to.
#pragma once

#include "audit/scope.h"
#include "audit/tally.h"

// It grows with the resources and namespaces, and not with the objects.
typedef struct {
    Arena *arena;
    AuditTally tally; // by resource: the objects that would change, in excluded namespaces too
    size_t changes;   // those that will be made
    StrVec policies;  // that make them
    Buf samples;
    Str sampled_resource;
    StrVec sampled_shapes; // of that resource
} AuditPlan;

AuditPlan audit_plan_make(Arena *arena);

// Keeps nothing of `result`.
void audit_plan_add(AuditPlan *plan, Arena *scratch, const AuditTarget *target,
                    const AuditResult *result);

// `context` is that of the kubeconfig, or empty. `set` has the notices.
void audit_plan_write(Buf *out, const AuditPlan *plan, const PolicySet *set, Str context,
                      uint64_t per_second);
