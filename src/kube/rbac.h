// kube/rbac.h: the RBAC rules that usher needs, for its roles and for messages.
#pragma once

#include "policy/set.h"

// A PolicyRule. `resources` and `verbs` are joined by commas.
Value kube_rule(Arena *arena, Str group, Str resources, const char *verbs);

// Advice for one who lacks a rule: "grant usher the RBAC rule {apiGroups: [...], ...}".
Str kube_rule_advice(Arena *arena, Str group, Str resource, const char *verbs);

// The rules that facts/resolver.h needs for these policies, in a fixed order: a map from each
// namespace that a binding or a lookup names to the rules of a Role there, with those of the
// ClusterRole first, under "". Discovery and OpenAPI need none: every authenticated user may read
// them.
//
// A kind's resource comes from the built-in table, then from `known` (discovery, or CRDs; may be
// NULL). Failing those it is guessed, and the kind is appended to *guessed.
MUST_USE bool kube_rules_by_namespace(Arena *arena, const PolicyNeeds *needs,
                                      const KindInfoVec *known, Value *out, KindInfoVec *guessed);
