// install/manifests.h: every object of an installation, in the order in which to apply them.
//
// The manifests depend only on the arguments: not on a clock, randomness, a secret or a cluster.
// Most are written in deploy/chart/objects, which the Helm chart uses too. This module computes the
// variables of those templates, and adds the Namespace and the policies.
#pragma once

#include "install/rights.h"

// *out is a list of NAME-config and the policy ConfigMaps.
MUST_USE bool manifests_config_maps(Arena *arena, const Installation *installation,
                                    const LoadedPolicies *loaded, Value *out, Diag *diag);

// What manifests_make adds the other objects to.
typedef struct {
    Value config_maps, params, crds; // lists
    InstallRights rights;
} ManifestParts;

// *out is a list.
MUST_USE bool manifests_make(Arena *arena, const Installation *installation,
                             const ManifestParts *parts, Value *out, Diag *diag);

// Picks the ServiceAccounts, their roles and their bindings from the manifests.
Value manifests_rbac(Arena *arena, Value manifests);

// Writes the manifests as YAML documents.
void manifests_write(Buf *out, Value manifests);
