// rollout/permissions.h: asks the API server which permissions an installation lacks for a policy.
// Every call blocks, and its results live in the target's arena.
#pragma once

#include "install/target.h"
#include "rollout/inventory.h"

// Start from {.target = target}.
typedef struct {
    const InstallTarget *target;
    Diag failure; // why some permissions could not be checked; its message is empty otherwise

    // Private.
    bool has_accounts;
    Value server, controller; // the ServiceAccounts' names; null for no such Deployment
    MapBuilder answers;
} PermissionChecker;

// A sentence, with the rule to add, for each permission that the bound policies need and lack. One
// also says if they need the controller and there is none. A server that does not run as the
// Deployment NAME is not checked.
StrVec permission_checker_find(PermissionChecker *checker, const Catalog *catalog,
                               const BoundPolicyVec *bound);
