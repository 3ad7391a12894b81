// install/policy_objects.h: the ConfigMaps and params that carry the chosen policies into a
// cluster.
#pragma once

#include "install/installation.h"

// The API server's limit for the data of a ConfigMap.
#define CONFIG_MAP_MAX_BYTES MIB

// A list of ConfigMaps: one for each pack and then one for each policy file, by name.
// A file is copied as it was written, so that the server's errors give the user's line numbers. If
// the file also holds other objects, which may be secret, or policies that were skipped, only the
// policies and bindings that usher runs are copied.
MUST_USE bool policy_objects_config_maps(Arena *arena, const Installation *installation,
                                         const LoadedPolicies *loaded, Value *out, Diag *diag);

// The same for the packs alone. Their settings must have been checked by loading them.
MUST_USE bool policy_objects_pack_config_maps(Arena *arena, const Installation *installation,
                                              Value *out, Diag *diag);

// A list of the params in the policy files, with the installation's labels added. Every other
// object in those files gets a warning. `known` is the cluster's kinds, or NULL.
MUST_USE bool policy_objects_params(Arena *arena, InstallId id, const LoadedPolicies *loaded,
                                    const KindInfoVec *known, Value *out, DiagVec *warnings,
                                    Diag *diag);
