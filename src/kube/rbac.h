// kube/rbac.h: builds the RBAC rules that usher's ServiceAccount needs to evaluate a set of
// policies.
#pragma once

#include "policy/set.h"

// The rules that `serve` needs for these policies, in a fixed order. *out maps a namespace to a
// list of rules. The first key is "", with the rules of the ClusterRole. The other keys are the
// namespaces that a binding or a lookup names, each with the rules of a Role. Discovery and OpenAPI
// need no rule, because every authenticated user may read them.
//
// A kind's resource name comes from the built-in table, or else from `known` (discovery or CRDs;
// may be NULL). If neither has the kind, the name is guessed and the kind is appended to *guessed.
MUST_USE bool kube_rules_by_namespace(Arena *arena, const PolicyNeeds *needs,
                                      const KindInfoVec *known, Value *out, KindInfoVec *guessed);
