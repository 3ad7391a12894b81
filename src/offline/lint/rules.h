// offline/lint/rules.h: what the resources that rules name are, and which of them do not exist.
#pragma once

#include "data/node.h"
#include "k8s/match.h"
#include "k8s/schema/type_union.h"

// Of the objects of one kind.
TypeUnion lint_kind_outline(Arena *arena, const ClusterView *view, Gvk kind);

// Of the objects that the rules take in.
TypeUnion lint_rules_outline(Arena *arena, const ClusterView *view, MatchRules rules);

// `resources` is a policy's matchConstraints or a binding's matchResources.
void lint_rules(Arena *arena, const ClusterView *view, Node resources, DiagVec *warnings);
