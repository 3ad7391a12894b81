// controller/background/served.h: the kinds that a background policy's text names, as the cluster
// serves them. Pure.
#pragma once

#include "kube/discovery.h"
#include "policy/background.h"
#include "source/usher_config.h"

// Objects may be large, and a whole page of them is in memory at once.
#define SERVED_PAGE_SIZE 100

// The objects of one resource that a policy reads or writes.
typedef struct {
    KindInfo kind;
    Str namespace_name; // empty for all
    Str subresource;    // as in PolicyAccess
} ServedKind;

typedef VEC(ServedKind) ServedKindVec;

// Has each resource in one version, and none that an installation excludes, unless the policy
// generates it. For ACCESS_TARGET it has only those that the policy writes. The result shares
// nothing with its inputs, and the caller checks the arena.
ServedKindVec served_kinds(Arena *arena, const KubeDiscovery *discovery, const UsherConfig *config,
                           const Policy *policy, PolicyAccessRole role);

// Fails, naming it, if the policy may match objects in this role of an API that did not answer
// discovery, or if the cluster serves nothing that it matches.
MUST_USE bool served_check(const KubeDiscovery *discovery, const Policy *policy,
                           PolicyAccessRole role, const ServedKindVec *served, Diag *diag);

// The label selector with which to list or watch the objects that may meet the criteria.
Str served_selector(Arena *arena, const MatchCriteria *criteria);

// The preferred version of a resource that is named as kubectl names it: "jobs.batch", or "pods".
// NULL if the cluster does not serve it.
const KubeResource *served_resource(const KubeDiscovery *discovery, Str name);
