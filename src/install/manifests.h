// install/manifests.h: every object of an installation, in the order in which to apply them.
// They depend on nothing but the arguments: no clock, no randomness, no secret and no cluster.
// deploy/chart/templates holds the same objects, and a test keeps the two equal.
#pragma once

#include "install/installation.h"

#define REGISTRATION_API "admissionregistration.k8s.io/v1"
#define RBAC_API "rbac.authorization.k8s.io/v1"

// *out is a list. `known` is the cluster's kinds, or NULL; without them the resource of a custom
// param kind is guessed, with a warning.
MUST_USE bool manifests_make(Arena *arena, const Installation *installation,
                             const LoadedPolicies *loaded, const KindInfoVec *known, Value *out,
                             DiagVec *warnings, Diag *diag);

// Those of them that are the ServiceAccount, its roles and their bindings.
Value manifests_rbac(Arena *arena, Value manifests);

// As YAML documents.
void manifests_write(Buf *out, Value manifests);
