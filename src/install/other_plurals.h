// install/other_plurals.h: warns of custom kinds that a policy names, and that its webhook is not
// called for. A built-in kind's name is registered by the built-in plural in every API group
// (policy/dialect/kind_rules.h), and a CRD may give that name another plural. Pure.
#pragma once

#include "policy/set.h"

// `served` are the kinds of the cluster. Fails only if the arena is full.
MUST_USE bool other_plurals_warn(Arena *arena, const PolicySet *set, const KindInfoVec *served,
                                 DiagVec *out, Diag *diag);
