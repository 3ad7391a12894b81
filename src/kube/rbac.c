#include "kube/rbac.h"

#include "data/build.h"
#include "k8s/workload.h"

#include <stdlib.h>

typedef struct {
    Str namespace_name, group, resource, name;
    unsigned verbs;
} RbacGrant;

typedef VEC(RbacGrant) RbacGrantVec;

bool kube_accesses_add_pod_defaults(Arena *arena, unsigned verbs, PolicyAccessVec *out) {
    for (size_t i = 0; i < POD_DEFAULT_KIND_COUNT; i++)
        if (!VEC_PUSH(arena, out, (PolicyAccess){ACCESS_LOOKUP, verbs, pod_default_kinds[i]}))
            return false;
    return true;
}

bool kube_accesses_add_needs(Arena *arena, const PolicyNeeds *needs, PolicyAccessVec *out) {
    static const PolicyAccess namespaces = {
        ACCESS_LOOKUP, VERBS_TO_READ, {STR_INIT(""), STR_INIT("v1"), STR_INIT("Namespace")}};
    static const PolicyAccess reviews = {
        ACCESS_LOOKUP,
        VERB_CREATE,
        {STR_INIT("authorization.k8s.io"), STR_INIT("v1"), STR_INIT("SubjectAccessReview")}};
    if ((needs->namespaces.len && !VEC_PUSH(arena, out, namespaces)) ||
        (needs->authorizer.len && !VEC_PUSH(arena, out, reviews)) ||
        (needs->templates.len && !kube_accesses_add_pod_defaults(arena, VERB_LIST, out)))
        return false;
    for (size_t i = 0; i < needs->watches.len; i++) {
        PolicyWatch watch = needs->watches.items[i];
        if (!VEC_PUSH(arena, out,
                      (PolicyAccess){.role = ACCESS_LOOKUP,
                                     .verbs = VERB_LIST | VERB_WATCH,
                                     .gvk = watch.gvk,
                                     .is_plural = watch.is_plural,
                                     .namespace_name = watch.namespace_name,
                                     .is_confined = watch.is_confined}))
            return false;
    }
    return true;
}

// A plural needs no guess. A namespace that a policy gives with it shows that it is namespaced.
KindInfo kube_access_resource(Arena *arena, const PolicyAccess *access, const KindInfoVec *known) {
    if (!access->is_plural)
        return kinds_resolve(arena, access->gvk, known);
    for (size_t i = 0; known && i < known->len; i++)
        if (kind_has_name(&known->items[i], access->gvk, true))
            return known->items[i];
    return (KindInfo){.gvk = access->gvk, .resource = access->gvk.kind, .namespaced = true};
}

static int compare_grants(const void *left, const void *right) {
    const RbacGrant *a = left, *b = right;
    int order = str_compare(a->namespace_name, b->namespace_name);
    order = order ? order : str_compare(a->group, b->group);
    order = order ? order : str_compare(a->resource, b->resource);
    return order ? order : str_compare(a->name, b->name);
}

static bool note_guess(Arena *arena, KindInfo info, KindInfoVec *guessed) {
    for (size_t i = 0; info.guessed && i < guessed->len; i++) {
        Gvk noted = guessed->items[i].gvk;
        if (str_eq(noted.group, info.gvk.group) && str_eq(noted.kind, info.gvk.kind))
            return true;
    }
    return !info.guessed || VEC_PUSH(arena, guessed, info);
}

static bool collect_grants(Arena *arena, const PolicyAccessVec *accesses, const KindInfoVec *known,
                           RbacGrantVec *out, KindInfoVec *guessed) {
    for (size_t i = 0; i < accesses->len; i++) {
        const PolicyAccess *access = &accesses->items[i];
        KindInfo info = kube_access_resource(arena, access, known);
        if (access->is_confined && !info.namespaced)
            continue;
        RbacGrant grant = {.namespace_name = info.namespaced ? access->namespace_name : STR(""),
                           .group = info.gvk.group,
                           .resource = info.resource,
                           .name = access->name,
                           .verbs = access->verbs};
        if (access->subresource.len)
            grant.resource = str_format(arena, "%.*s/%.*s", STR_ARG(info.resource),
                                        STR_ARG(access->subresource));
        if (!note_guess(arena, info, guessed) || !VEC_PUSH(arena, out, grant))
            return false;
    }
    if (out->len)
        qsort(out->items, out->len, sizeof *out->items, compare_grants);
    return true;
}

// Makes one rule of the grant at *at and of those after it that are for the same resource. The
// verbs are in alphabetical order, as the chart has them once it has merged its rules.
static Value next_rule(Arena *arena, const RbacGrantVec *grants, size_t *at) {
    RbacGrant grant = grants->items[*at];
    for (; *at < grants->len && compare_grants(&grant, &grants->items[*at]) == 0; ++*at)
        grant.verbs |= grants->items[*at].verbs;
    Value listed = policy_verb_list(arena, grant.verbs);
    StrVec verbs = {0};
    for (size_t i = 0; i < value_item_count(listed); i++)
        (void)VEC_PUSH(arena, &verbs, value_str(listed.items[i]));
    str_sort(verbs.items, verbs.len);
    return MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, value_string(grant.group))),
                  FIELD("resources", LIST_OF(arena, value_string(grant.resource))),
                  FIELD("verbs", value_string_list(arena, &verbs)),
                  FIELD("resourceNames",
                        grant.name.len ? LIST_OF(arena, value_string(grant.name)) : NO_VALUE));
}

bool kube_rules_of_accesses(Arena *arena, const PolicyAccessVec *accesses, const KindInfoVec *known,
                            Value *out, KindInfoVec *guessed) {
    RbacGrantVec grants = {0};
    if (!collect_grants(arena, accesses, known, &grants, guessed))
        return false;
    MapBuilder roles = {.arena = arena};
    map_set(&roles, "", value_list(NULL, 0));
    // The grants are sorted by namespace, so each role's rules are next to each other.
    for (size_t i = 0; i < grants.len;) {
        Str namespace_name = grants.items[i].namespace_name;
        ListBuilder rules = {.arena = arena};
        while (i < grants.len && str_eq(grants.items[i].namespace_name, namespace_name))
            list_add(&rules, next_rule(arena, &grants, &i));
        map_put(&roles, value_string(namespace_name), list_finish(&rules));
    }
    *out = map_finish(&roles);
    return !arena->exhausted;
}

bool kube_rules_by_namespace(Arena *arena, const PolicyNeeds *needs, const KindInfoVec *known,
                             Value *out, KindInfoVec *guessed) {
    PolicyAccessVec accesses = {0};
    return kube_accesses_add_needs(arena, needs, &accesses) &&
           kube_rules_of_accesses(arena, &accesses, known, out, guessed);
}
