// install/cluster.h: what `usher install` reads from a cluster before it decides what to install.
#pragma once

#include "install/target.h"
#include "source/adopted_list.h"

// Without a cluster, as for --print, it is {0}.
typedef struct {
    const KindInfoVec *kinds;
    Value config_maps;  // a list of those in usher's namespace
    UsherConfig config; // the installed one; its `data` is absent if there is none that is valid
    Value namespaces;   // a list
    // The objects of the engines that the installation adopts now, and of those that it is to
    // adopt.
    PolicySourceVec adopted_before, adopted;
    const PolicySet *native;         // the API server's own policies, if they are to be audited
    PolicyEngineVec running_engines; // those to be adopted that have webhook configurations
} InstallCluster;

// Fails if policies that are to be adopted cannot be listed.
MUST_USE bool install_cluster_read(const InstallTarget *target, const Installation *installation,
                                   InstallCluster *out, DiagVec *warnings, Diag *diag);

// Appends the adopted engines that still have webhook configurations.
MUST_USE bool install_find_running_engines(const InstallTarget *target, const Adoption *adoption,
                                           PolicyEngineVec *out, Diag *diag);

// The `data` of NAME-config in a list of objects, or absent.
Value install_config_data(InstallId id, Value objects);
