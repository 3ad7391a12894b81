// controller/permissions/check.h: asks the API server whether usher has the RBAC permissions that
// policies need. Results live in the arena, which the caller checks.
#pragma once

#include "facts/resolver.h"
#include "kube/group.h"

typedef struct {
    Value rule;         // an RBAC PolicyRule for one resource
    Str namespace_name; // empty for all namespaces

    // Set by permissions_review.
    bool is_denied;  // usher lacks at least one of the rule's verbs
    bool is_unknown; // a review has failed
} Permission;

typedef VEC(Permission) PermissionVec;

// The result keeps no pointer into `needs`.
PermissionVec permissions_needed(Arena *arena, const FactResolver *facts, const PolicyNeeds *needs);

// Sends a SelfSubjectAccessReview for each verb. The outcomes are there once the group is done.
void permissions_review(KubeGroup *group, Arena *arena, PermissionVec *permissions);

#define PERMISSION_WARNING_LEAD "this policy needs a permission that usher lacks: "

// The warning about a missing permission: that lead, and the rule to add.
Str permission_warning(Arena *arena, const Permission *permission);
