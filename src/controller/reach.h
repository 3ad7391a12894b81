// controller/reach.h: what usher is never called for, whatever a policy says. Pure.
#pragma once

#include "policy/policy.h"
#include "source/config.h"

// Whether nothing in this API group is ever registered.
bool reach_excludes_group(const ClusterConfig *config, Str group);

// Whether a rule of a webhook takes in, through the group "*", something that must not be called.
bool reach_is_too_wide(const ClusterConfig *config, Value rule);

// The matchCondition that makes up for such a rule.
Value reach_condition(Arena *arena, const ClusterConfig *config);

// Appends a warning for each place where a bound policy names something out of reach, and one
// if it could keep nodes from joining.
void reach_warn(Arena *arena, const ClusterConfig *config, const Policy *policy, DiagVec *out);
