// source/webhook_rules.h: webhook rules that match every request which a bound policy can match.
// Pure; results live in the arena, which the caller checks.
#pragma once

#include "policy/policy.h"
#include "source/usher_config.h"

// Whether a request must be refused if this bound policy cannot be evaluated.
static inline bool bound_fails_closed(BoundPolicy bound) {
    return bound.policy->fails_closed && !bound.binding->warn_only &&
           (bound.policy->kind == POLICY_MUTATING || (bound.binding->actions & ACTION_DENY));
}

// A list of RuleWithOperations, with the defaults written out. It has the policy's rules, narrowed
// by the binding's, without what source/exclusions.h leaves out. A webhook cannot express
// resourceNames or excludeResourceRules, so usher matches those itself when it is called.
Value webhook_rules_for(Arena *arena, const UsherConfig *config, BoundPolicy bound);

// The rules for creating and updating the workloads of k8s/workload.h.
Value webhook_rules_for_templates(Arena *arena);

// The kinds to which those rules are narrowed, sorted, or absent for any: see MatchCriteria.kinds.
Value webhook_rules_kinds(Arena *arena, BoundPolicy bound);

// A text that says in which API versions the policy wants its objects. The API server converts an
// object to the version of the first rule that matches it. Policies with equal texts can therefore
// share a webhook, and each still gets the version that it asked for.
Str webhook_rules_versions(Arena *arena, const Policy *policy);
