#include "install/other_plurals.h"

#include "k8s/name_list.h"
#include "policy/dialect/dialect.h"
#include "policy/dialect/kind_rules.h"

static bool lists_resource(const Policy *policy, Str group, Str resource) {
    for (size_t i = 0; i < policy->match.rules.len; i++) {
        const MatchRule *rule = &policy->match.rules.items[i];
        if (name_list_matches(rule->groups, group) && name_list_has(rule->resources, resource))
            return true;
    }
    return false;
}

// Only a dialect with a `match` of its own names kinds. The others name the resources themselves.
static bool misses(const Policy *policy, const KindInfo *info, Str builtin) {
    Str group = info->gvk.group;
    return policy->type->dialect->match && policy_acts_at_admission(policy) &&
           lists_resource(policy, group, builtin) && !lists_resource(policy, group, STR("*"));
}

bool other_plurals_warn(Arena *arena, const PolicySet *set, const KindInfoVec *served, DiagVec *out,
                        Diag *diag) {
    MapBuilder warned = {.arena = arena};
    for (size_t i = 0; i < served->len; i++) {
        const KindInfo *info = &served->items[i];
        const Str *builtin =
            kind_pattern_resource((KindPattern){.group = STR("*"), .kind = info->gvk.kind});
        if (!builtin || str_eq(*builtin, info->resource))
            continue;
        for (size_t j = 0; j < policy_set_count(set); j++) {
            const Policy *policy = policy_set_at(set, j);
            if (!misses(policy, info, *builtin))
                continue;
            Str entry =
                str_format(arena, "%.*s/*/%.*s", STR_ARG(info->gvk.group), STR_ARG(info->gvk.kind));
            Value pair = value_string(str_concat(arena, entry, policy->key));
            if (value_exists(map_find(&warned, pair)))
                continue;
            map_put(&warned, pair, value_null());
            Diag warning = {0};
            diag_set(&warning, node_path(policy->document, "metadata.name").span,
                     "the policy '%.*s' is not enforced on %.*s.%.*s, whose kind is %.*s too",
                     STR_ARG(policy->name), STR_ARG(info->resource), STR_ARG(info->gvk.group),
                     STR_ARG(info->gvk.kind));
            diag_set_fix(&warning, "to enforce it there, add %.*s to its kinds", STR_ARG(entry));
            if (!VEC_PUSH(arena, out, warning))
                return diag_no_memory(diag);
        }
    }
    return !arena->exhausted || diag_no_memory(diag);
}
