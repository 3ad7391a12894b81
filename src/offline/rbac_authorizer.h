// offline/rbac_authorizer.h: answers access reviews from Roles, ClusterRoles and their bindings, as
// the API server's RBAC authorizer does. Where several bindings allow, the reason names the first
// by name. An RbacAuthorizer is immutable, so threads may share it.
#pragma once

#include "data/value.h"

// Each is a list, ordered by namespace and name.
typedef struct {
    Value roles, role_bindings, cluster_roles, cluster_role_bindings;
} RbacObjects;

typedef struct RbacAuthorizer RbacAuthorizer;

// Lives in `arena` and points into the objects. NULL if the arena is full.
const RbacAuthorizer *rbac_build(Arena *arena, const RbacObjects *objects);

// The `status` for the `spec` of a SubjectAccessReview. If access is not allowed, the roles that
// were bound to the user but are not among the objects are described in *missing_roles.
Value rbac_review(Arena *arena, const RbacAuthorizer *rbac, Value spec, Str *missing_roles);
