#include "install/preflight.h"

#include "data/build.h"
#include "source/catalog.h"

// Of two ConfigMaps with one policy, the server prefers the older.
#define NOT_YET_CREATED "9999"

static bool is_at_home(InstallId id, Value object) {
    return str_eq(value_text(object, "metadata.namespace"), id.namespace_name);
}

static bool is_policy(InstallId id, Value object) {
    return is_at_home(id, object) && usher_is_policy_config_map(id.name, object);
}

static bool load(Arena *arena, InstallId id, Value manifests, Value config_maps, Catalog *out,
                 Diag *diag) {
    Value data = NO_VALUE;
    for (size_t i = 0; i < value_item_count(manifests); i++)
        if (is_at_home(id, manifests.items[i]) && usher_is_config(id.name, manifests.items[i]))
            data = value_field(manifests.items[i], "data");
    CatalogInput input = {.config_maps = config_maps};
    return usher_config_read(arena, id.name, id.namespace_name, data, &input.config, diag) &&
           catalog_load(arena, &input, out, diag);
}

// A map from its name to each policy ConfigMap of the manifests.
static Value wanted_by_name(Arena *arena, InstallId id, Value manifests) {
    MapBuilder wanted = {.arena = arena};
    for (size_t i = 0; i < value_item_count(manifests); i++)
        if (is_policy(id, manifests.items[i]))
            map_put(&wanted, value_path(manifests.items[i], "metadata.name"), manifests.items[i]);
    return map_finish(&wanted);
}

static Value afterwards(Arena *arena, InstallId id, Value wanted, Value present) {
    ListBuilder all = {.arena = arena};
    for (size_t i = 0; i < value_item_count(present); i++) {
        Value object = present.items[i];
        if (!install_may_prune(id, object) &&
            !value_exists(value_find(wanted, value_path(object, "metadata.name"))))
            list_add(&all, object);
    }
    for (size_t i = 0; i < value_member_count(wanted); i++)
        list_add(&all, value_with_path(arena, wanted.members[i].value, "metadata.creationTimestamp",
                                       value_cstr(NOT_YET_CREATED)));
    return list_finish(&all);
}

static bool is_said(const DiagVec *warnings, size_t count, const Diag *diag) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(warnings->items[i].message, diag->message) == 0)
            return true;
    return false;
}

// A server takes every policy in its namespace, so two would each apply them all.
static bool check_alone(InstallId id, Value present, Diag *diag) {
    for (size_t i = 0; i < value_item_count(present); i++) {
        Value object = present.items[i], labels = value_path(object, "metadata.labels");
        Str other = value_str(value_field(labels, LABEL_INSTANCE));
        if (str_eq(other, id.name) || !usher_is_config(other, object) ||
            !value_exists(value_field(labels, USHER_NAMESPACE_LABEL)))
            continue;
        diag_set_fix(diag, "to upgrade it, give --name %.*s; else choose another namespace with -n",
                     STR_ARG(other));
        return diag_fail(diag, NO_SPAN, "%.*s already holds the installation %.*s",
                         STR_ARG(id.namespace_name), STR_ARG(other));
    }
    return true;
}

bool preflight_check(Arena *arena, InstallId id, Value manifests, Value present, DiagVec *warnings,
                     Diag *diag) {
    Value wanted = wanted_by_name(arena, id, manifests);
    Catalog catalog;
    if (!check_alone(id, present, diag) ||
        !load(arena, id, manifests, afterwards(arena, id, wanted, present), &catalog, diag))
        return false;
    size_t earlier = warnings->len;
    for (size_t i = 0; i < catalog.problems.len; i++) {
        const SourceProblem *remark = &catalog.problems.items[i];
        if (remark->is_error && value_exists(value_get(wanted, remark->config_map))) {
            *diag = remark->diag;
            return false;
        }
        if (!is_said(warnings, earlier, &remark->diag) && !VEC_PUSH(arena, warnings, remark->diag))
            return diag_no_memory(diag);
    }
    return true;
}

// A map from the name of each ConfigMap that takes something over.
static Value find_takers(Arena *arena, const Catalog *before, const Catalog *after) {
    MapBuilder takers = {.arena = arena};
    for (size_t i = 0; i < after->bound.len; i++) {
        BoundPolicy bound = after->bound.items[i];
        for (int is_binding = 0; is_binding < 2; is_binding++) {
            Str name = is_binding ? bound.binding->name : bound.policy->name;
            Str from = catalog_home(arena, before, bound.policy->mutating, is_binding, name);
            Str to = catalog_home(arena, after, bound.policy->mutating, is_binding, name);
            if (from.len && !str_eq(from, to))
                map_put(&takers, value_string(to), value_bool(true));
        }
    }
    return map_finish(&takers);
}

bool preflight_order(Arena *arena, InstallId id, Value manifests, Value present, Value *out,
                     Diag *diag) {
    Value wanted = wanted_by_name(arena, id, manifests);
    Catalog before, after;
    if (!load(arena, id, manifests, present, &before, diag) ||
        !load(arena, id, manifests, afterwards(arena, id, wanted, NO_VALUE), &after, diag))
        return false;
    Value takers = find_takers(arena, &before, &after);
    ListBuilder ordered = {.arena = arena};
    bool placed = false;
    for (size_t i = 0; i < value_item_count(manifests); i++) {
        Value object = manifests.items[i];
        bool holds_policies = is_policy(id, object);
        for (size_t j = 0; holds_policies && !placed && j < value_member_count(takers); j++)
            list_add(&ordered, value_find(wanted, takers.members[j].key));
        placed = placed || holds_policies;
        if (!holds_policies ||
            !value_exists(value_find(takers, value_path(object, "metadata.name"))))
            list_add(&ordered, object);
    }
    *out = list_finish(&ordered);
    return !arena->exhausted || diag_no_memory(diag);
}
