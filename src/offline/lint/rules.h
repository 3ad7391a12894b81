// offline/lint/rules.h: what the resources that rules name are, and which of them do not exist.
#pragma once

#include "data/node.h"
#include "k8s/match.h"
#include "k8s/schema/outline.h"

// Of the objects of one kind.
Outline rules_outline_of_kind(Arena *arena, const ClusterView *view, Gvk kind);

// Of the objects that the rules take in.
Outline rules_outline(Arena *arena, const ClusterView *view, MatchRules rules);

// `resources` is a policy's matchConstraints or a binding's matchResources.
void rules_check(Arena *arena, const ClusterView *view, Node resources, DiagVec *warnings);
