// install/manifests.h: every object of an installation, in the order in which to apply them.
//
// The manifests depend only on the arguments: not on a clock, randomness, a secret or a cluster.
// Most are written in deploy/chart/objects, which the Helm chart uses too. This module computes the
// variables of those templates, and adds the Namespace and the policies.
#pragma once

#include "install/installation.h"

// *out is a list. `known` is the cluster's kinds, or NULL; without them the resource of a custom
// kind is guessed, with a warning.
MUST_USE bool manifests_make(Arena *arena, const Installation *installation,
                             const LoadedPolicies *loaded, const KindInfoVec *known, Value *out,
                             DiagVec *warnings, Diag *diag);

// Picks the ServiceAccount, its roles and their bindings from the manifests.
Value manifests_rbac(Arena *arena, Value manifests);

// The Helm values that grant what the policies need: {rbac: {policyRules: [...]}}.
MUST_USE bool manifests_rbac_values(Arena *arena, const PolicySet *set, Value *out,
                                    DiagVec *warnings, Diag *diag);

// Writes the manifests as YAML documents.
void manifests_write(Buf *out, Value manifests);
