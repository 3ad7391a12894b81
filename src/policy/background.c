#include "policy/background.h"

#include "k8s/lookup.h"
#include "policy/needs.h"

Value policy_verb_list(Arena *arena, unsigned verbs) {
    static const char *const names[] = {"get",    "list",  "watch", "create",
                                        "update", "patch", "delete"};
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (verbs & 1u << i)
            list_add(&list, value_cstr(names[i]));
    return list_finish(&list);
}

const char *policy_propagation_named(Str name) {
    static const char *const names[] = {"Foreground", "Background", "Orphan"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (str_is(name, names[i]))
            return names[i];
    return NULL;
}

static bool part_matches(Str pattern, Str part) {
    return str_is(pattern, "*") || str_eq(pattern, part);
}

bool policy_access_has_kind(const PolicyAccess *access, const KindInfo *kind) {
    if (access->is_confined && !kind->namespaced)
        return false;
    if (!access->is_plural)
        return gvk_eq(access->gvk, kind->gvk);
    return part_matches(access->gvk.group, kind->gvk.group) &&
           part_matches(access->gvk.version, kind->gvk.version) &&
           part_matches(access->gvk.kind, kind->resource);
}

unsigned policy_trigger_operations(const Policy *policy) {
    unsigned operations = 0;
    for (size_t i = 0; i < policy->match.rules.len; i++)
        operations |= policy->match.rules.items[i].operations;
    if (!policy->skips_admission)
        return operations;
    return policy->skips_background ? 0 : operations & 1u << OPERATION_CREATE;
}

bool policy_may_write(const Policy *policy, PolicyAccessRole role, const KindInfo *kind,
                      Str namespace_name) {
    for (size_t i = 0; policy->background && i < policy->background->accesses.len; i++) {
        const PolicyAccess *access = &policy->background->accesses.items[i];
        if (access->role == role && (access->verbs & ~(unsigned)VERBS_TO_READ) &&
            policy_access_has_kind(access, kind) &&
            (!kind->namespaced || access->namespace_name.len == 0 ||
             str_eq(access->namespace_name, namespace_name)))
            return true;
    }
    return false;
}

// ---- Collecting ----

static bool is_same_set(const PolicyAccess *a, const PolicyAccess *b) {
    return a->role == b->role && gvk_eq(a->gvk, b->gvk) && a->is_plural == b->is_plural &&
           str_eq(a->subresource, b->subresource) && str_eq(a->namespace_name, b->namespace_name) &&
           a->is_confined == b->is_confined;
}

// Only the latest accesses are searched for a repeat, so that a long list takes linear time.
#define MAX_MERGE_DISTANCE 256

static bool merge(Arena *arena, PolicyAccess access, PolicyAccessVec *out) {
    for (size_t i = out->len - size_min(out->len, MAX_MERGE_DISTANCE); i < out->len; i++) {
        if (is_same_set(&out->items[i], &access)) {
            out->items[i].verbs |= access.verbs;
            return true;
        }
    }
    return VEC_PUSH(arena, out, access);
}

bool policy_access_add(Arena *arena, const Policy *policy, PolicyAccess access,
                       PolicyAccessVec *out) {
    access.is_confined = policy->namespace_name.len > 0;
    if (access.is_confined)
        access.namespace_name = policy->namespace_name;
    KindInfo builtin;
    Gvk gvk = access.gvk;
    if (access.is_plural && kinds_builtin_resource(gvk.group, gvk.version, gvk.kind, &builtin)) {
        access.gvk = builtin.gvk;
        access.is_plural = false;
    }
    if (!access.is_plural && kinds_builtin(access.gvk, &builtin) && !builtin.namespaced) {
        if (access.is_confined)
            return true;
        access.namespace_name = STR("");
    }
    return merge(arena, access, out);
}

// `resource` is as a rule has it. "RESOURCE/*" stands for the object itself too. Any other
// subresource counts only for a target that is patched, whose object is still read whole.
static bool add_resource(Arena *arena, const Policy *policy, Str resource, PolicyAccess access,
                         PolicyAccessVec *out) {
    Str subresource;
    if (!str_cut(resource, '/', &access.gvk.kind, &subresource) || str_is(subresource, "*"))
        return policy_access_add(arena, policy, access, out);
    if (!(access.verbs & VERB_PATCH))
        return true;
    PolicyAccess part = access;
    part.subresource = subresource;
    part.verbs = VERB_PATCH;
    access.verbs = VERBS_TO_READ;
    return policy_access_add(arena, policy, access, out) &&
           policy_access_add(arena, policy, part, out);
}

static bool add_rule(Arena *arena, const Policy *policy, const MatchRule *rule, PolicyAccess access,
                     PolicyAccessVec *out) {
    access.is_plural = true;
    for (size_t g = 0; g < value_item_count(rule->groups); g++) {
        access.gvk.group = value_str(rule->groups.items[g]);
        for (size_t v = 0; v < value_item_count(rule->versions); v++) {
            access.gvk.version = value_str(rule->versions.items[v]);
            for (size_t r = 0; r < value_item_count(rule->resources); r++)
                if (!add_resource(arena, policy, value_str(rule->resources.items[r]), access, out))
                    return false;
        }
    }
    return true;
}

bool policy_access_add_rules(Arena *arena, const Policy *policy, MatchRules rules,
                             PolicyAccess access, PolicyAccessVec *out) {
    for (size_t i = 0; i < rules.len; i++)
        if (rules.items[i].operations && !add_rule(arena, policy, &rules.items[i], access, out))
            return false;
    return true;
}

PolicyAccess policy_access_of_lookup(const CelLookup *lookup, PolicyAccessRole role) {
    PolicyAccess access = {role, .gvk = lookup_kind(lookup),
                           .namespace_name = lookup->namespace_name};
    access.is_plural = access.gvk.kind.len == 0;
    if (access.is_plural)
        access.gvk.kind = lookup->resource;
    return access;
}

bool policy_add_background_needs(MapBuilder *known, PolicyNeeds *needs, const PolicySet *set,
                                 const Policy *policy) {
    const PolicyExisting *existing = policy->background ? policy->background->existing : NULL;
    if (!policy_needs_add(known, needs, policy_set_selectors(set), policy))
        return false;
    if (!existing)
        return true;
    Policy on_targets = *policy;
    on_targets.match = existing->match;
    on_targets.reads = existing->reads;
    on_targets.lookups = existing->lookups;
    return policy_needs_add(known, needs, NULL, &on_targets);
}

bool policy_add_accesses(Arena *arena, const PolicySet *set, const Policy *policy,
                         PolicyAccessVec *out) {
    static const PolicyAccess reviews = {
        ACCESS_LOOKUP,
        VERB_CREATE,
        {STR_INIT("authorization.k8s.io"), STR_INIT("v1"), STR_INIT("SubjectAccessReview")}};
    if (!policy->background)
        return true;
    PolicyNeeds needs = {0};
    // The controller reads Namespaces in any case, to pass over those that are being deleted.
    bool has_room =
        policy_add_background_needs(&(MapBuilder){.arena = arena}, &needs, set, policy) &&
        merge(arena, (PolicyAccess){ACCESS_LOOKUP, VERBS_TO_READ, NAMESPACE_KIND}, out) &&
        (needs.authorizer.len == 0 || merge(arena, reviews, out));
    for (size_t i = 0; has_room && i < needs.watches.len; i++) {
        PolicyWatch watch = needs.watches.items[i];
        has_room = merge(arena,
                         (PolicyAccess){.role = ACCESS_LOOKUP,
                                        .verbs = VERB_LIST | VERB_WATCH,
                                        .gvk = watch.gvk,
                                        .is_plural = watch.is_plural,
                                        .namespace_name = watch.namespace_name,
                                        .is_confined = watch.is_confined},
                         out);
    }
    for (size_t i = 0; has_room && i < policy->background->accesses.len; i++)
        has_room = merge(arena, policy->background->accesses.items[i], out);
    return has_room;
}
