// policy/tenancy.h: what a namespaced policy may do in a cluster. Pure.
//
// A tenant may write such a policy, and usher carries it out with usher's own permissions. A stored
// object does not show who wrote it. So these rules keep the policy to what the ClusterRole `edit`
// allows, whoever wrote it, and the validator also reviews the access of each author that it sees.
#pragma once

#include "policy/background.h"

typedef enum {
    TENANCY_WRITABLE, // a built-in kind that tenants usually write
    TENANCY_READABLE, // one that they usually only read
    TENANCY_CUSTOM,   // a custom resource, of which usher knows nothing
    TENANCY_RESERVED, // any other, and any wildcard that may cover such a kind
} TenancyClass;

TenancyClass tenancy_class_of(const PolicyAccess *access);

bool tenancy_covers_secrets(const PolicyAccess *access);

// Whether the API server fills this object with the credentials of a ServiceAccount.
bool tenancy_is_token(Value object);

// Fails if the policy is namespaced, and writes in the background what no such policy may.
MUST_USE bool tenancy_check_background(const Policy *policy, Diag *diag);

// For a policy that a tenant may have written. Fails if it mutates at admission what no tenant may
// write, or if it could copy the data of a Secret into an object of another kind.
MUST_USE bool tenancy_check_adopted(Arena *arena, const Policy *policy, Diag *diag);

// Appends the permissions with which the author could do by hand what the policy does. It appends
// nothing for a policy that is not namespaced. False if the arena is full.
MUST_USE bool tenancy_add_author_accesses(Arena *arena, const Policy *policy, PolicyAccessVec *out);
