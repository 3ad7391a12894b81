// explain/group.h: the policies that one webhook of usher's runs. Such a webhook is named after a
// digest, so explain shows its policies instead, and evaluates them to say what each one does.
#pragma once

#include "policy/admit.h"
#include "policy/dialect/dialect.h"
#include "source/usher_config.h"

typedef struct {
    Str name, kind, binding; // the last two may be empty
    BoundPolicy bound;       // NULLs if the policy is known only by name
    Str unloaded;            // then this says why
    bool is_for_templates;   // it judges the pod templates of workloads
} ExplainMember;

typedef struct {
    VEC(ExplainMember) members; // in the order in which they run
    const PolicySet *set;       // has all that are loaded
    BoundPolicyVec first;       // these run before the members, which see their changes
    AdmitOptions options;
    const UsherConfig *config; // of the installation; may be NULL
} ExplainGroup;

static inline ExplainMember explain_member_of(BoundPolicy bound) {
    return (ExplainMember){.name = bound.policy->name,
                           .kind = str_from(bound.policy->type->name),
                           .binding = bound.binding->name,
                           .bound = bound};
}
