#include "kube/rbac.h"

#include "data/build.h"

#include <stdlib.h>

typedef struct {
    Str group, resource;
    const char *verbs;
    Str namespace_name;
} RbacGrant;

typedef VEC(RbacGrant) RbacGrantVec;

static Value split_at_commas(Arena *arena, Str joined) {
    ListBuilder list = {.arena = arena};
    for (Str word; str_next_part(&joined, ',', &word);)
        list_add(&list, value_string(word));
    return list_finish(&list);
}

static Value policy_rule(Arena *arena, const RbacGrant *grant) {
    return MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, value_string(grant->group))),
                  FIELD("resources", LIST_OF(arena, value_string(grant->resource))),
                  FIELD("verbs", split_at_commas(arena, str_from(grant->verbs))));
}

static int compare_grants(const void *left, const void *right) {
    const RbacGrant *a = left, *b = right;
    int order = str_compare(a->namespace_name, b->namespace_name);
    order = order ? order : str_compare(a->group, b->group);
    return order ? order : str_compare(a->resource, b->resource);
}

static bool add_grant(Arena *arena, RbacGrantVec *grants, RbacGrant wanted) {
    for (size_t i = 0; i < grants->len; i++) {
        if (compare_grants(&grants->items[i], &wanted) == 0)
            return true;
    }
    return VEC_PUSH(arena, grants, wanted);
}

static bool note_guess(Arena *arena, KindInfo info, KindInfoVec *guessed) {
    for (size_t i = 0; i < guessed->len; i++) {
        Gvk noted = guessed->items[i].gvk;
        if (str_eq(noted.group, info.gvk.group) && str_eq(noted.kind, info.gvk.kind))
            return true;
    }
    return !info.guessed || VEC_PUSH(arena, guessed, info);
}

// A plural needs no guess. A namespace that a policy gives with it shows that it is namespaced.
static KindInfo resolve_watch(Arena *arena, PolicyWatch watch, const KindInfoVec *known) {
    if (!watch.is_plural)
        return kinds_resolve(arena, watch.gvk, known);
    for (size_t i = 0; known && i < known->len; i++)
        if (kind_has_name(&known->items[i], watch.gvk, true))
            return known->items[i];
    return (KindInfo){.gvk = watch.gvk, .resource = watch.gvk.kind, .namespaced = true};
}

static bool collect_grants(Arena *arena, const PolicyNeeds *needs, const KindInfoVec *known,
                           RbacGrantVec *out, KindInfoVec *guessed) {
    static const RbacGrant namespaces = {STR_INIT(""), STR_INIT("namespaces"), "get,list,watch"};
    static const RbacGrant reviews = {STR_INIT("authorization.k8s.io"),
                                      STR_INIT("subjectaccessreviews"), "create"};
    if ((needs->namespaces.len && !add_grant(arena, out, namespaces)) ||
        (needs->authorizer.len && !add_grant(arena, out, reviews)))
        return false;
    for (size_t i = 0; i < needs->watches.len; i++) {
        PolicyWatch need = needs->watches.items[i];
        KindInfo info = resolve_watch(arena, need, known);
        if (need.is_confined && !info.namespaced)
            continue;
        RbacGrant wanted = {.group = info.gvk.group,
                            .resource = info.resource,
                            .verbs = "list,watch",
                            .namespace_name = info.namespaced ? need.namespace_name : STR("")};
        if (!note_guess(arena, info, guessed) || !add_grant(arena, out, wanted))
            return false;
    }
    if (out->len)
        qsort(out->items, out->len, sizeof *out->items, compare_grants);
    return true;
}

bool kube_rules_by_namespace(Arena *arena, const PolicyNeeds *needs, const KindInfoVec *known,
                             Value *out, KindInfoVec *guessed) {
    RbacGrantVec grants = {0};
    if (!collect_grants(arena, needs, known, &grants, guessed))
        return false;
    MapBuilder roles = {.arena = arena};
    map_set(&roles, "", value_list(NULL, 0));
    // The grants are sorted by namespace, so each role's rules are next to each other.
    for (size_t i = 0; i < grants.len;) {
        Str namespace_name = grants.items[i].namespace_name;
        ListBuilder rules = {.arena = arena};
        for (; i < grants.len && str_eq(grants.items[i].namespace_name, namespace_name); i++)
            list_add(&rules, policy_rule(arena, &grants.items[i]));
        map_put(&roles, value_string(namespace_name), list_finish(&rules));
    }
    *out = map_finish(&roles);
    return !arena->exhausted;
}
