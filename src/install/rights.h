// install/rights.h: the permissions that an installation's policies and settings call for, beyond
// the fixed ones in deploy/chart/objects. They follow from the text of the policies. Pure.
#pragma once

#include "install/cluster.h"
#include "source/catalog.h"

// Each is a map as kube_rules_of_accesses gives it.
typedef struct {
    Value server;
    Value controller; // absent if nothing needs the controller
} InstallRights;

typedef struct {
    const Installation *installation;
    const InstallCluster *cluster;
    const PolicySet *chosen;       // the policies of --policy and --pack
    const Catalog *before, *after; // as in install/preflight.h
} RightsInput;

// Warns of each guessed resource, of each Role that has no namespace to go into, and of each sort
// of wide permission that the controller gets. Fails only if the arena is full.
MUST_USE bool rights_derive(Arena *arena, const RightsInput *input, InstallRights *out,
                            DiagVec *warnings, Diag *diag);

// The Helm values that grant them: {rbac: {policyRules: [...], controllerRules: [...]}}.
Value rights_as_values(Arena *arena, const InstallRights *rights);

// Splits "jobs.batch" into its API group and its resource, which goes into `kind`.
static inline Gvk rights_split_resource(Str name) {
    Gvk gvk = {.version = STR("*")};
    str_cut(name, '.', &gvk.kind, &gvk.group);
    return gvk;
}
