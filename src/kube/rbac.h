// kube/rbac.h: the RBAC rules that usher needs, for a ClusterRole and for messages.
#pragma once

#include "policy/set.h"

// A PolicyRule. `verbs` are joined by commas.
Value kube_rule(Arena *arena, Str group, Str resource, const char *verbs);

// Advice for one who lacks a rule: "grant usher the RBAC rule {apiGroups: [...], ...}".
Str kube_rule_advice(Arena *arena, Str group, Str resource, const char *verbs);

// The rules that kube/live.h needs for these policies, as one ClusterRole's, in a fixed order.
// Discovery and OpenAPI need none: every authenticated user may read them.
//
// A kind's resource comes from the built-in table, then from `known` (discovery, or CRDs; may be
// NULL). Failing those it is guessed, and the kind is appended to *guessed.
MUST_USE bool kube_rules_for_needs(Arena *arena, const PolicyNeeds *needs, const KindInfoVec *known,
                                   Value *out, KindInfoVec *guessed);

// The same rights, narrowed to the namespaces that bindings name for their params: a map from a
// namespace to the rules of a Role there, with those of the ClusterRole under "".
MUST_USE bool kube_rules_by_namespace(Arena *arena, const PolicyNeeds *needs,
                                      const KindInfoVec *known, Value *out, KindInfoVec *guessed);
