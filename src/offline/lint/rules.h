// offline/lint/rules.h: finds the types of the resources that rules name, and warns of resources
// that do not exist.
#pragma once

#include "data/node.h"
#include "k8s/match.h"
#include "k8s/schema/type_union.h"

// The type of the objects of one kind.
TypeUnion lint_kind_types(Arena *arena, const ClusterView *view, Gvk kind);

// The types of all objects that the rules match.
// Rules that were made from kinds have the group "*" where the policy wrote a bare kind such as
// Pod, and with `are_of_kinds` that stands for the built-in one.
TypeUnion lint_rules_types(Arena *arena, const ClusterView *view, MatchRules rules,
                           bool are_of_kinds);

// `resources` is a policy's matchConstraints or a binding's matchResources.
void lint_rules(Arena *arena, const ClusterView *view, Node resources, DiagVec *warnings);
