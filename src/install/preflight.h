// install/preflight.h: loads the policy ConfigMaps with the server's own code before any of them is
// written, to find out what the server would do with them. It does no I/O.
#pragma once

#include "install/cluster.h"
#include "source/catalog.h"

typedef struct {
    Catalog before; // as the installation is; it has no policies if there is no installation
    Catalog after;  // as it will be, with the user's own ConfigMaps and the adopted objects
    Value wanted;   // the installer's policy ConfigMaps, as a map by name
} Preflight;

// `config_maps` is a list of NAME-config and the policy ConfigMaps that are to be applied.
MUST_USE bool preflight_load(Arena *arena, InstallId id, Value config_maps,
                             const InstallCluster *cluster, Preflight *out, Diag *diag);

// Fails if the namespace holds another installation, or if the server would refuse one of the
// wanted ConfigMaps, for example because a user's own ConfigMap defines a policy of the same name.
// Appends every other problem that the server would report to *warnings, unless it is there
// already, and likewise the warnings of install/exposure.h for all the policies that it would load.
MUST_USE bool preflight_check(Arena *arena, const Installation *installation,
                              const InstallCluster *cluster, const Preflight *preflight,
                              DiagVec *warnings, Diag *diag);

// Fails if a policy ConfigMap has a name that the controller needs. The server would refuse it once
// the controller is installed.
MUST_USE bool preflight_check_controller_names(InstallId id, const InstallCluster *cluster,
                                               Diag *diag);

// Fails if the installation is to enforce while an adopted policy would not run, unless such
// policies are to be skipped. preflight_check has warned of each.
MUST_USE bool preflight_check_adopted(const Installation *installation, const Preflight *preflight,
                                      Diag *diag);

// Reorders the manifests. When a policy or a binding moves from one ConfigMap to another, the
// destination is written before the other policy ConfigMaps, so the policy stays enforced and is
// never taken for deleted. So is a ConfigMap that gains an exception. The caller checks the arena.
Value preflight_order(Arena *arena, InstallId id, const Preflight *preflight, Value manifests);

// Warns of each Namespace that another engine would leave out for a label which usher ignores.
MUST_USE bool preflight_warn_of_labels(const InstallTarget *target,
                                       const Installation *installation, const PolicySet *set,
                                       DiagVec *warnings, Diag *diag);
