// audit/background.h: previews what the controller would create, update and delete in the cluster
// as it is now. Each policy is previewed alone. It blocks, and writes nothing.
#pragma once

#include "controller/background/preview.h"

// Previews those of `policies` that have background work, and then the TTL label. `shared_names` is
// as in ScanPlan. False if the preview was stopped, or if `arena` is full.
MUST_USE bool audit_background(Arena *arena, const BackgroundPreviewInput *input,
                               const BoundPolicyVec *policies, Value shared_names,
                               ScanWorkVec *out);

// The policies of the set that have background work.
BoundPolicyVec audit_background_policies(Arena *arena, const PolicySet *set);

// Removes the skips of such policies, since the preview checks those.
void audit_background_drop_skips(ScanSkipVec *skips);

// The settings that are flags of the controller's process.
typedef struct {
    StrVec ttl_resources;
    size_t max_deletions;
} ControllerFlags;

// Reads them from an installation's Deployment. *out gets the defaults if there is none. Fails only
// if that cannot be read and the installation shows that it has a controller.
MUST_USE bool audit_read_controller_flags(Arena *arena, KubeSession *session,
                                          const UsherConfig *config, ControllerFlags *out,
                                          Diag *diag);
