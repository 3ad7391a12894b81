// install/prepare.h: works out what to install, and checks it. It does no I/O.
#pragma once

#include "install/manifests.h"
#include "install/preflight.h"

typedef struct {
    const PolicySet *chosen; // the policies of --policy and --pack
    Preflight preflight;     // all policies, before and after
    InstallRights rights;
    // In the order in which to apply them. With a cluster they include the CRDs of install/crds.h.
    Value manifests;
} InstallPrepared;

// Appends its warnings to loaded->warnings, also if it fails.
MUST_USE bool install_prepare(Arena *arena, const Installation *installation,
                              LoadedPolicies *loaded, const InstallCluster *cluster,
                              InstallPrepared *out, Diag *diag);

// The same with no cluster, but sets only `rights`, and warns only of what concerns those.
MUST_USE bool install_prepare_rights(Arena *arena, const Installation *installation,
                                     LoadedPolicies *loaded, InstallRights *out, Diag *diag);
