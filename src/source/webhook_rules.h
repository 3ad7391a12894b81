// source/webhook_rules.h: the rules of a webhook that take in all that a bound policy can match.
// Pure; results live in the arena, which the caller checks.
#pragma once

#include "policy/policy.h"
#include "source/usher_config.h"

// Whether a request that cannot be judged is to be refused.
static inline bool bound_fails_closed(BoundPolicy bound) {
    return bound.policy->fails_closed &&
           (bound.policy->mutating || (bound.binding->actions & ACTION_DENY));
}

// A list of RuleWithOperations, with the defaults written out: the policy's rules, narrowed by the
// binding's, less what is out of reach. Names and excluded rules are left to usher's own matching.
Value webhook_rules_for(Arena *arena, const UsherConfig *config, BoundPolicy bound);

// The API server converts an object to the version of the first rule that takes it in. Policies
// whose texts here are equal can share an entry, and each still gets the version that it asked for.
Str webhook_rules_versions(Arena *arena, const Policy *policy);
