// controller/permissions/check.h: asks the API server whether usher, or the author of a policy, has
// the RBAC permissions that policies need. Results live in the arena, which the caller checks.
#pragma once

#include "facts/resolver.h"
#include "kube/group.h"
#include "policy/background.h"
#include "source/usher_config.h"

typedef struct {
    Value rule;         // an RBAC PolicyRule for one resource
    Str namespace_name; // empty for all namespaces

    // Set by permissions_review.
    bool is_denied;  // at least one of the rule's verbs is not allowed
    bool is_unknown; // a review has failed
} Permission;

typedef VEC(Permission) PermissionVec;

// The name of the one object that the permission is for, or absent.
static inline Value permission_object_name(const Permission *permission) {
    return value_at(value_field(permission->rule, "resourceNames"), 0);
}

// The result keeps no pointer into `needs` or `config`.
PermissionVec permissions_needed(Arena *arena, const FactResolver *facts, const PolicyNeeds *needs,
                                 const UsherConfig *config);

// Likewise for the rules that grant these accesses.
PermissionVec permissions_of_accesses(Arena *arena, const FactResolver *facts,
                                      const PolicyAccessVec *accesses);

// Sends an access review for each verb. `user` is the userInfo of a request, or absent for usher
// itself. The outcomes are there once the group is done.
void permissions_review(KubeGroup *group, Arena *arena, Value user, PermissionVec *permissions);

// "create, delete on configmaps in the namespace shop".
Str permission_text(Arena *arena, const Permission *permission);

#define PERMISSION_WARNING_LEAD "this policy needs a permission that usher lacks: "

// The warning about a missing permission: that lead, and the rule to add.
Str permission_warning(Arena *arena, const Permission *permission);
