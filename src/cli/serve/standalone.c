#include "cli/serve/standalone.h"

#include "host/log.h"
#include "policy/policy.h"

static bool has_kind(const LoadedPolicies *policies, Str kind) {
    for (size_t i = 0; i < policies->objects.len; i++)
        if (str_eq(value_text(policies->objects.items[i].value, "kind"), kind))
            return true;
    return false;
}

static bool refuse(Diag *diag, Str policy, const char *need, Str objects) {
    diag_set_fix(diag,
                 "pass --kubeconfig FILE, or --with PATH, a file or folder that holds the %.*s "
                 "objects (--with /dev/null if there are none)",
                 STR_ARG(objects));
    return diag_fail(diag, NO_SPAN, "policy '%.*s' needs %s, and there is no cluster to ask",
                     STR_ARG(policy), need);
}

bool standalone_check_needs(const LoadedPolicies *policies, const PolicyFiles *files, Diag *diag) {
    const PolicyNeeds *needs = policy_set_needs(policies->set);
    if (files->with_paths.len > 0)
        return true;
    if (needs->lookups.len > 0)
        return refuse(diag, needs->lookups, "lookups", needs->lookup_kind.kind);
    if (needs->namespaces.len > 0 && !has_kind(policies, STR("Namespace")))
        return refuse(diag, needs->namespaces, "Namespace labels", STR("Namespace"));
    if (needs->authorizer.len > 0 && !has_kind(policies, STR("RoleBinding")) &&
        !has_kind(policies, STR("ClusterRoleBinding")))
        return refuse(diag, needs->authorizer, "the authorizer", STR("RBAC"));
    for (size_t i = 0; i < needs->param_kinds.len; i++) {
        Str kind = needs->param_kinds.items[i].kind;
        if (has_kind(policies, kind))
            continue;
        if (needs->param_kinds.len == 1)
            return refuse(diag, needs->params, "params", kind);
        // The policy that `needs->params` names may want another kind, so name no policy.
        refuse(diag, needs->params, "params", kind);
        return diag_fail(diag, NO_SPAN,
                         "a policy needs params of kind %.*s, and there is no cluster to ask",
                         STR_ARG(kind));
    }
    return true;
}

static bool uses_apply_configuration(const Policy *policy) {
    for (size_t i = 0; i < policy->mutations.len; i++)
        if (!policy->mutations.items[i].is_json_patch)
            return policy->binding_count > 0 && policy_acts_at_admission(policy);
    return false;
}

static void warn_of_rule(Arena *arena, const LoadedPolicies *policies, const Policy *policy,
                         const MatchRule *rule) {
    FileView state = {.cluster = policies->cluster};
    ClusterView view = file_view(&state);
    for (size_t i = 0; i < value_item_count(rule->resources); i++) {
        Str resource, subresource;
        str_cut(value_str(rule->resources.items[i]), '/', &resource, &subresource);
        bool is_known = str_is(resource, "*");
        for (size_t j = 0; !is_known && j < value_item_count(rule->groups); j++) {
            Str group = value_str(rule->groups.items[j]);
            KindInfoVec versions = {0};
            Fact fact = view.versions(view.self, arena, group, resource, &versions);
            is_known = str_is(group, "*") || fact.state == FACT_KNOWN;
        }
        if (!is_known)
            LOG(LOG_WARN,
                "with no schema, an ApplyConfiguration replaces lists that it should merge",
                log_str("policy", policy->name), log_str("resource", resource),
                log_cstr("fix",
                         "give the CustomResourceDefinition in --with, or pass --kubeconfig"));
    }
}

void standalone_warn_of_missing_schemas(Arena *arena, const LoadedPolicies *policies) {
    const PolicySet *set = policies->set;
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        for (size_t j = 0; uses_apply_configuration(policy) && j < policy->match.rules.len; j++)
            warn_of_rule(arena, policies, policy, &policy->match.rules.items[j]);
    }
}

void standalone_warn_of_background_work(const PolicySet *set) {
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (policy->background && !policy->is_copy)
            LOG(LOG_WARN, "a server creates, changes and deletes no stored object",
                log_str("policy", policy->name),
                log_cstr("fix", "also run `usher controller` with this policy"));
    }
}
