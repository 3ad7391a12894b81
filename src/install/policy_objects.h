// install/policy_objects.h: the chosen policies, as the objects that carry them into a cluster.
#pragma once

#include "install/installation.h"

// The API server's limit for the data of a ConfigMap.
#define CONFIG_MAP_MAX_BYTES MIB

// A list of ConfigMaps: one for each pack and then one for each policy file, by name.
//
// A file goes in as it was written, so that the server's errors give its own lines. Of one that
// also holds other objects, which may be secret, only the policies and bindings go in.
MUST_USE bool policy_objects_config_maps(Arena *arena, const Installation *installation,
                                         const LoadedPolicies *loaded, Value *out, Diag *diag);

// A list of those objects beside the policies that are params, marked as the installation's.
// Each of the others is named in a warning. `known` is the cluster's kinds, or NULL.
MUST_USE bool policy_objects_params(Arena *arena, InstallId id, const LoadedPolicies *loaded,
                                    const KindInfoVec *known, Value *out, DiagVec *warnings,
                                    Diag *diag);

// Looks in the built-in table, and then in `known`, which may be NULL.
MUST_USE bool policy_objects_find_kind(Gvk gvk, const KindInfoVec *known, KindInfo *out);
