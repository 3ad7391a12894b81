// policy/needs.h: works out what a set's policies need to know about the cluster.
#pragma once

#include "policy/policy.h"

// Adds what the policy, its bindings and their exceptions need. `selectors` are those of the set,
// and may be NULL.
// `known` indexes the watches so far: it starts empty, in the set's arena. False if that is full.
MUST_USE bool policy_needs_add(MapBuilder *known, PolicyNeeds *needs,
                               const MatchCriteria *selectors, const Policy *policy);

// Adds the watches with which a continuous audit judges workloads' templates, if the policy
// validates new pods.
MUST_USE bool policy_needs_add_templates(MapBuilder *known, PolicyNeeds *needs,
                                         const Policy *policy);
