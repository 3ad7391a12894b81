#include "doctor/evidence/policies.h"

#include "data/build.h"
#include "policy/dialect/native/native.h"

static bool add_binding(Arena *arena, const DoctorEvidence *evidence, DoctorPolicy *policy,
                        const PolicyBinding *spec) {
    DoctorBinding binding = {*spec, .criteria = policy->spec.match};
    MatchCriteria *both = &binding.criteria;
    both->namespace_selector =
        selector_intersect(arena, both->namespace_selector, spec->match.namespace_selector);
    both->object_selector =
        selector_intersect(arena, both->object_selector, spec->match.object_selector);
    policy->examined = policy->examined || evidence_asks_about(evidence, spec->name);
    return VEC_PUSH(arena, &policy->bindings, binding);
}

static bool read_kind(Arena *arena, DoctorEvidence *evidence, PolicyKind kind) {
    Value policies = evidence->policy_lists[kind].value,
          bindings = evidence->binding_lists[kind].value;
    MapBuilder indexes = {.arena = arena};
    for (size_t i = 0; i < value_item_count(policies); i++) {
        DoctorPolicy policy = {.examined =
                                   evidence_asks_about(evidence, object_name(policies.items[i]))};
        if (!native_read_policy_unchecked(arena, node_make(policies.items[i], NULL), kind,
                                          &policy.spec) ||
            !VEC_PUSH(arena, &evidence->policies, policy))
            return false;
        map_put(&indexes, value_string(policy.spec.name),
                value_int((int64_t)evidence->policies.len - 1));
    }
    for (size_t i = 0; i < value_item_count(bindings); i++) {
        PolicyBinding spec;
        if (!native_read_binding_unchecked(arena, node_make(bindings.items[i], NULL), kind, &spec))
            return false;
        Value index = map_find(&indexes, value_string(spec.policy_name));
        bool added =
            value_exists(index) && evidence->policies.items
                ? add_binding(arena, evidence, &evidence->policies.items[index.integer], &spec)
                : VEC_PUSH(arena, &evidence->orphan_bindings, spec);
        if (!added)
            return false;
    }
    return true;
}

bool doctor_read_policies(Arena *arena, DoctorEvidence *evidence) {
    return read_kind(arena, evidence, POLICY_MUTATING) &&
           read_kind(arena, evidence, POLICY_VALIDATING);
}
