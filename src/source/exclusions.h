// source/exclusions.h: what usher is never called for, whatever a policy says. Pure.
#pragma once

#include "policy/policy.h"
#include "source/usher_config.h"

// Whether nothing in this API group is ever registered.
bool exclusions_has_group(const UsherConfig *config, Str group);

// Whether a rule of a webhook takes in, through the group "*", something that must not be called.
bool exclusions_overlap_rule(const UsherConfig *config, Value rule);

// The matchCondition that makes up for such a rule.
Value exclusions_match_condition(Arena *arena, const UsherConfig *config);

// Appends a warning for each place where a bound policy names something out of reach, and one
// if it could keep nodes from joining.
void exclusions_warn(Arena *arena, const UsherConfig *config, const Policy *policy, DiagVec *out);
