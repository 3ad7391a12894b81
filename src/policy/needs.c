#include "policy/needs.h"

#include "data/json.h"
#include "k8s/lookup.h"
#include "k8s/workload.h"
#include "policy/workloads.h"

static void note_need(Str *need, bool is_needed, const Policy *policy) {
    if (is_needed && need->len == 0)
        *need = policy->name;
}

bool policy_watch_covers(PolicyWatch wide, PolicyWatch narrow) {
    return gvk_eq(wide.gvk, narrow.gvk) && wide.is_plural == narrow.is_plural &&
           str_eq(wide.label_selector, narrow.label_selector) &&
           (wide.namespace_name.len == 0 || str_eq(wide.namespace_name, narrow.namespace_name));
}

// A watch is kept even if a wider one covers it, since usher may have permission for only the
// narrow one.
static bool note_watch(MapBuilder *known, PolicyNeeds *needs, PolicyWatch wanted) {
    Arena *arena = known->arena;
    Value parts = LIST_OF(arena, value_string(wanted.gvk.group), value_string(wanted.gvk.version),
                          value_string(wanted.gvk.kind), value_bool(wanted.is_plural),
                          value_string(wanted.namespace_name), value_string(wanted.label_selector));
    Value key = value_string(json_text(arena, parts));
    if (arena->exhausted)
        return false;
    if (value_exists(map_find(known, key)))
        return true;
    map_put(known, key, value_null());
    return VEC_PUSH(arena, &needs->watches, wanted);
}

static bool note_param_kind(MapBuilder *known, PolicyNeeds *needs, const Policy *policy) {
    note_need(&needs->params, true, policy);
    for (size_t i = 0; i < policy->binding_count; i++) {
        const PolicyParamRef *ref = &policy->bindings[i].param_ref;
        if (ref->given &&
            !note_watch(known, needs, (PolicyWatch){policy->param_kind, ref->namespace_name}))
            return false;
    }
    for (size_t i = 0; i < needs->param_kinds.len; i++)
        if (gvk_eq(needs->param_kinds.items[i], policy->param_kind))
            return true;
    return VEC_PUSH(known->arena, &needs->param_kinds, policy->param_kind);
}

static bool note_lookup(MapBuilder *known, PolicyNeeds *needs, const Policy *policy,
                        const CelLookup *lookup) {
    PolicyWatch wanted = {.gvk = lookup_kind(lookup),
                          .namespace_name = lookup->namespace_name,
                          .label_selector = lookup->selector_text,
                          .is_confined = policy->namespace_name.len > 0};
    wanted.is_plural = wanted.gvk.kind.len == 0;
    if (wanted.is_plural)
        wanted.gvk.kind = lookup->resource;
    if (needs->lookups.len == 0)
        needs->lookup_kind = wanted.gvk;
    note_need(&needs->lookups, true, policy);
    KindInfo builtin;
    if (wanted.is_confined && kinds_builtin(wanted.gvk, &builtin) && !builtin.namespaced)
        return true;
    if (wanted.is_confined)
        wanted.namespace_name = policy->namespace_name;
    // Such a lookup fetches the request's Namespace if the cache lacks it.
    note_need(&needs->namespaces,
              lookup->acts_as_request && lookup->by_name && gvk_eq(wanted.gvk, NAMESPACE_KIND),
              policy);
    return note_watch(known, needs, wanted);
}

static bool note_pull_secrets(MapBuilder *known, PolicyNeeds *needs,
                              const PullSecretRefVec *secrets) {
    for (size_t i = 0; i < secrets->len; i++) {
        PullSecretRef secret = secrets->items[i];
        Value key = value_string(str_format(known->arena, "Secret %.*s/%.*s",
                                            STR_ARG(secret.namespace_name), STR_ARG(secret.name)));
        if (!value_exists(map_find(known, key)) &&
            !VEC_PUSH(known->arena, &needs->pull_secrets, secret))
            return false;
        map_put(known, key, value_null());
    }
    return true;
}

// Notes what the functions that the policy calls ask of the cluster.
static bool note_calls(MapBuilder *known, PolicyNeeds *needs, const Policy *policy) {
    note_need(&needs->authorizer,
              policy->reads & (1u << INPUT_AUTHORIZER | 1u << INPUT_REQUEST_RESOURCE), policy);
    for (size_t i = 0; i < policy->lookups.len; i++)
        if (!note_lookup(known, needs, policy, &policy->lookups.items[i]))
            return false;
    note_need(&needs->images, policy->reads & EXPRESSION_READS_IMAGES, policy);
    return note_pull_secrets(known, needs, &policy->pull_secrets) &&
           note_pull_secrets(known, needs, &policy->signature_secrets);
}

static bool note_exceptions(MapBuilder *known, PolicyNeeds *needs, const PolicyBinding *binding) {
    for (size_t i = 0; i < binding->exceptions.len; i++) {
        const Policy *own = &binding->exceptions.items[i]->own;
        note_need(&needs->namespaces, own->reads & (1u << INPUT_NAMESPACE_OBJECT), own);
        if (!note_calls(known, needs, own))
            return false;
    }
    return true;
}

bool policy_needs_add(MapBuilder *known, PolicyNeeds *needs, const MatchCriteria *selectors,
                      const Policy *policy) {
    if (policy->binding_count == 0)
        return true;
    bool reads_namespace = (policy->reads & (1u << INPUT_NAMESPACE_OBJECT)) ||
                           match_reads_namespace(&policy->match) ||
                           (selectors && match_reads_namespace(selectors));
    bool has_params = false;
    for (size_t i = 0; i < policy->binding_count; i++) {
        reads_namespace = reads_namespace || policy->bindings[i].reads_namespace ||
                          match_reads_namespace(&policy->bindings[i].match);
        has_params = has_params || policy->bindings[i].param_ref.given;
        note_need(&needs->templates, policy->bindings[i].workloads != WORKLOADS_OFF, policy);
        if (!note_exceptions(known, needs, &policy->bindings[i]))
            return false;
    }
    note_need(&needs->namespaces, reads_namespace, policy);
    for (size_t i = 0; i < policy->mutations.len; i++)
        note_need(&needs->schemas, !policy->mutations.items[i].is_json_patch, policy);
    has_params = has_params && policy->param_kind.kind.len > 0;
    return (!has_params || note_param_kind(known, needs, policy)) &&
           note_calls(known, needs, policy);
}

bool policy_needs_add_templates(MapBuilder *known, PolicyNeeds *needs, const Policy *policy) {
    bool has_pods = false;
    for (size_t i = 0; policy->kind == POLICY_VALIDATING && i < policy->binding_count; i++)
        has_pods |= bound_matches_creation((BoundPolicy){policy, &policy->bindings[i]}, "", "pods");
    for (size_t i = 0; has_pods && i < POD_DEFAULT_KIND_COUNT; i++)
        if (!note_watch(known, needs, (PolicyWatch){pod_default_kinds[i]}))
            return false;
    return true;
}
