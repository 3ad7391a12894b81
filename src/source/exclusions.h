// source/exclusions.h: the API groups and namespaces that usher never registers a webhook for,
// whatever a policy says. Pure.
#pragma once

#include "policy/dialect/engine_exclusions.h"
#include "policy/policy.h"
#include "source/usher_config.h"

// Why the whole API group is excluded, or NULL if it is not.
const char *exclusions_group_reason(const UsherConfig *config, Str group);

bool exclusions_has_group(const UsherConfig *config, Str group);

// Whether a webhook's rule matches an excluded resource through the API group "*".
bool exclusions_overlap_rule(const UsherConfig *config, Value rule);

// The matchCondition that keeps a webhook with such a rule from being called for those resources.
Value exclusions_match_condition(Arena *arena, const UsherConfig *config);

// What the installation also leaves out for this policy, because its own engine would. May be NULL.
const EngineExclusions *exclusions_of_engine(const UsherConfig *config, const Policy *policy);

// Appends a warning for each place where a policy or a binding names something that is excluded.
// Also warns of each policy that could keep new nodes from joining the cluster.
void exclusions_warn(Arena *arena, const UsherConfig *config, const PolicySet *set, DiagVec *out);
