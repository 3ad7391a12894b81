#include "kube/rbac.h"

#include "data/build.h"

#include <stdlib.h>

typedef struct {
    Str group, resource;
    const char *verbs;
} Grant;

typedef VEC(Grant) GrantVec;

Value kube_rule(Arena *arena, Str group, Str resource, const char *verbs) {
    ListBuilder list = {.arena = arena};
    for (Str rest = str_from(verbs), verb; str_next_part(&rest, ',', &verb);)
        list_add(&list, value_string(verb));
    return MAP_OF(arena, FIELD("apiGroups", LIST_OF(arena, value_string(group))),
                  FIELD("resources", LIST_OF(arena, value_string(resource))),
                  FIELD("verbs", list_finish(&list)));
}

// YAML with no double quote, which a log line would escape.
Str kube_rule_advice(Arena *arena, Str group, Str resource, const char *verbs) {
    return str_format(arena,
                      "grant usher the RBAC rule {apiGroups: ['%.*s'], resources: [%.*s], "
                      "verbs: [%s]}",
                      STR_ARG(group), STR_ARG(resource), verbs);
}

static int compare_grants(const void *left, const void *right) {
    const Grant *a = left, *b = right;
    int order = str_compare(a->group, b->group);
    return order ? order : str_compare(a->resource, b->resource);
}

static bool grant(Arena *arena, GrantVec *grants, Grant wanted) {
    for (size_t i = 0; i < grants->len; i++) {
        if (compare_grants(&grants->items[i], &wanted) == 0)
            return true;
    }
    return VEC_PUSH(arena, grants, wanted);
}

static KindInfo resolve(Arena *arena, Gvk gvk, const KindInfoVec *known) {
    KindInfo info;
    if (kinds_builtin(gvk, &info))
        return info;
    for (size_t i = 0; known && i < known->len; i++) {
        if (gvk_eq(known->items[i].gvk, gvk))
            return known->items[i];
    }
    return kinds_guess(arena, gvk);
}

bool kube_rules_for_needs(Arena *arena, const PolicyNeeds *needs, const KindInfoVec *known,
                          Value *out, KindInfoVec *guessed) {
    static const Grant namespaces = {STR_INIT(""), STR_INIT("namespaces"), "get,list,watch"};
    static const Grant reviews = {STR_INIT("authorization.k8s.io"),
                                  STR_INIT("subjectaccessreviews"), "create"};
    GrantVec grants = {0};
    if ((needs->namespaces.len && !grant(arena, &grants, namespaces)) ||
        (needs->authorizer.len && !grant(arena, &grants, reviews)))
        return false;
    for (size_t i = 0; i < needs->param_kinds.len; i++) {
        KindInfo info = resolve(arena, needs->param_kinds.items[i], known);
        if ((info.guessed && !VEC_PUSH(arena, guessed, info)) ||
            !grant(arena, &grants, (Grant){info.gvk.group, info.resource, "list,watch"}))
            return false;
    }
    if (grants.len)
        qsort(grants.items, grants.len, sizeof *grants.items, compare_grants);
    ListBuilder rules = {.arena = arena};
    for (size_t i = 0; i < grants.len; i++) {
        const Grant *item = &grants.items[i];
        list_add(&rules, kube_rule(arena, item->group, item->resource, item->verbs));
    }
    *out = list_finish(&rules);
    return !arena->exhausted;
}
