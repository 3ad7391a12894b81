// kube/rbac.h: builds the RBAC rules that usher's ServiceAccounts need for a set of policies.
#pragma once

#include "policy/background.h"

// Appends what evaluating policies with these needs reads. Discovery and OpenAPI need no rule,
// because every authenticated user may read them.
MUST_USE bool kube_accesses_add_needs(Arena *arena, const PolicyNeeds *needs, PolicyAccessVec *out);

// Appends the kinds that give a pod its defaults, which judging a workload's template reads.
MUST_USE bool kube_accesses_add_pod_defaults(Arena *arena, unsigned verbs, PolicyAccessVec *out);

// The resource of an access. Its name comes from the built-in table, or else from `known`
// (discovery or CRDs; may be NULL). If neither has the kind, the name is guessed.
KindInfo kube_access_resource(Arena *arena, const PolicyAccess *access, const KindInfoVec *known);

// The rules that grant these accesses: one for each resource or named object, in a fixed order.
// *out maps a namespace to a list of rules. The first key is "", with the rules of the ClusterRole.
// The other keys are the namespaces that the accesses name, each with the rules of a Role. Each
// kind whose resource is guessed is appended to *guessed.
MUST_USE bool kube_rules_of_accesses(Arena *arena, const PolicyAccessVec *accesses,
                                     const KindInfoVec *known, Value *out, KindInfoVec *guessed);

// Both steps in one, for `serve`.
MUST_USE bool kube_rules_by_namespace(Arena *arena, const PolicyNeeds *needs,
                                      const KindInfoVec *known, Value *out, KindInfoVec *guessed);
