#include "install/preflight.h"

#include "data/build.h"
#include "install/exposure.h"
#include "policy/dialect/dialect.h"
#include "source/catalog.h"
#include "source/config_map.h"

static bool load(Arena *arena, CatalogInput *input, Value config_maps,
                 const PolicySourceVec *adopted, Catalog *out, Diag *diag) {
    input->sources = config_map_sources(arena, input->config.name, config_maps);
    for (size_t i = 0; i < adopted->len; i++)
        if (!VEC_PUSH(arena, &input->sources, adopted->items[i]))
            return diag_no_memory(diag);
    return catalog_load(arena, input, out, diag);
}

// The policy ConfigMaps among the manifests, as a map by name.
static Value wanted_by_name(Arena *arena, InstallId id, Value manifests) {
    MapBuilder wanted = {.arena = arena};
    for (size_t i = 0; i < value_item_count(manifests); i++)
        if (install_is_policy(id, manifests.items[i]))
            map_put(&wanted, value_path(manifests.items[i], "metadata.name"), manifests.items[i]);
    return map_finish(&wanted);
}

static Value config_maps_after_apply(Arena *arena, InstallId id, Value wanted, Value present) {
    ListBuilder all = {.arena = arena};
    for (size_t i = 0; i < value_item_count(present); i++) {
        Value object = present.items[i];
        if (!install_may_prune(id, object) &&
            !value_exists(value_find(wanted, value_path(object, "metadata.name"))))
            list_add(&all, object);
    }
    for (size_t i = 0; i < value_member_count(wanted); i++)
        list_add(&all, value_with_path(arena, wanted.members[i].value, "metadata.creationTimestamp",
                                       value_cstr(SOURCE_NOT_YET_CREATED)));
    return list_finish(&all);
}

bool preflight_load(Arena *arena, InstallId id, Value config_maps, const InstallCluster *cluster,
                    Preflight *out, Diag *diag) {
    out->wanted = wanted_by_name(arena, id, config_maps);
    CatalogInput before = {.config = cluster->config}, after = {0};
    if (!usher_config_read(arena, id.name, id.namespace_name, install_config_data(id, config_maps),
                           &after.config, diag))
        return false;
    if (!value_exists(before.config.data))
        before.config = after.config;
    return load(arena, &before, cluster->config_maps, &cluster->adopted_before, &out->before,
                diag) &&
           load(arena, &after,
                config_maps_after_apply(arena, id, out->wanted, cluster->config_maps),
                &cluster->adopted, &out->after, diag);
}

static bool is_repeated(const DiagVec *warnings, size_t count, const Diag *diag) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(warnings->items[i].message, diag->message) == 0)
            return true;
    return false;
}

// A server loads every policy ConfigMap in its namespace, so two installations in one namespace
// would both run all of the policies.
static bool check_no_other_installation(InstallId id, Value present, Diag *diag) {
    for (size_t i = 0; i < value_item_count(present); i++) {
        Value object = present.items[i];
        Str other = install_label(object, LABEL_INSTANCE);
        if (str_eq(other, id.name) || !usher_is_config(other, object) ||
            install_label(object, USHER_NAMESPACE_LABEL).len == 0)
            continue;
        diag_set_fix(diag, "to upgrade it, give --name %.*s; else choose another namespace with -n",
                     STR_ARG(other));
        return diag_fail(diag, NO_SPAN, "%.*s already holds the installation %.*s",
                         STR_ARG(id.namespace_name), STR_ARG(other));
    }
    return true;
}

bool preflight_check_controller_names(InstallId id, const InstallCluster *cluster, Diag *diag) {
    Value present = cluster->config_maps;
    for (size_t i = 0; i < value_item_count(present); i++) {
        Value object = present.items[i];
        if (!usher_is_controller_config_map(id.name, object) ||
            !usher_is_policy_config_map(id.name, object))
            continue;
        diag_set_fix(diag, "move its policies to a ConfigMap of another name, and delete it");
        return diag_fail(diag, NO_SPAN,
                         "the ConfigMap %.*s holds policies, and its name is the controller's",
                         STR_ARG(object_name(object)));
    }
    return true;
}

bool preflight_check(Arena *arena, const Installation *installation, const InstallCluster *cluster,
                     const Preflight *preflight, DiagVec *warnings, Diag *diag) {
    const Catalog *catalog = &preflight->after;
    if (!check_no_other_installation(installation->id, cluster->config_maps, diag))
        return false;
    size_t earlier = warnings->len;
    for (size_t i = 0; i < catalog->problems.len; i++) {
        const SourceProblem *problem = &catalog->problems.items[i];
        if (problem->is_error && !source_is_adopted(problem->source) &&
            value_exists(value_get(preflight->wanted, problem->source.name))) {
            *diag = problem->diag;
            return false;
        }
        if (!is_repeated(warnings, earlier, &problem->diag) &&
            !VEC_PUSH(arena, warnings, problem->diag))
            return diag_no_memory(diag);
    }
    DiagVec exposed = {0};
    if (!exposure_warn(arena, installation, catalog->set, &exposed, diag))
        return false;
    for (size_t i = 0; i < exposed.len; i++)
        if (!is_repeated(warnings, earlier, &exposed.items[i]) &&
            !VEC_PUSH(arena, warnings, exposed.items[i]))
            return diag_no_memory(diag);
    return true;
}

bool preflight_check_adopted(const Installation *installation, const Preflight *preflight,
                             Diag *diag) {
    if (installation->warn_only || installation->policies.options.skipping != POLICY_SKIP_NOTHING)
        return true;
    const SourceProblemVec *problems = &preflight->after.problems;
    const KubeObjectRef *first = NULL, *last = NULL;
    size_t count = 0;
    for (size_t i = 0; i < problems->len; i++) {
        const SourceProblem *problem = &problems->items[i];
        if (!problem->is_error || !source_is_adopted(problem->source))
            continue;
        count += !last || !str_eq(last->uid, problem->source.uid);
        last = &problem->source;
        first = first ? first : last;
    }
    if (!first)
        return true;
    diag_set_fix(diag,
                 "see the warnings above; go on with --mode warn while you correct or replace "
                 "them, or with --skip-unsupported to enforce without them");
    if (count == 1)
        return diag_fail(diag, NO_SPAN,
                         "usher would not run the %.*s '%.*s', so nothing was installed",
                         STR_ARG(first->kind), STR_ARG(first->name));
    return diag_fail(diag, NO_SPAN,
                     "usher would not run %zu of the adopted objects, so nothing was installed",
                     count);
}

// NULL if no bound policy is of an engine that has such a label.
static const EngineExclusions *engine_with_label(const PolicySet *set) {
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        const EngineExclusions *engine = policy->type->dialect->exclusions;
        if (engine && engine->ignored_label && policy->binding_count > 0)
            return engine;
    }
    return NULL;
}

bool preflight_warn_of_labels(const InstallTarget *target, const Installation *installation,
                              const PolicySet *set, DiagVec *warnings, Diag *diag) {
    const EngineExclusions *engine = engine_with_label(set);
    if (!engine || installation->ignores_engine_exclusions)
        return true;
    Value labelled;
    if (!kube_session_list(target->session, target->arena,
                           kube_target("v1", "namespaces", STR(""), STR("")),
                           str_from(engine->ignored_label), &labelled, diag))
        return false;
    for (size_t i = 0; i < value_item_count(labelled); i++) {
        Str name = object_name(labelled.items[i]);
        if (engine_exclusions_has_namespace(engine, name) ||
            str_eq(name, installation->id.namespace_name) ||
            str_vec_has(&installation->policies.options.excluded_namespaces, name))
            continue;
        Diag warning = {0};
        diag_set(&warning, NO_SPAN,
                 "%s leaves out the namespace %.*s for its label %s, but usher enforces there",
                 engine->engine, STR_ARG(name), engine->ignored_label);
        diag_set_fix(&warning, "to leave it out, add --exclude-namespace %.*s", STR_ARG(name));
        if (!VEC_PUSH(target->arena, warnings, warning))
            return diag_no_memory(diag);
    }
    return true;
}

static void note_move(MapBuilder *destinations, const Catalog *before, const Catalog *after,
                      Node document) {
    Str from = catalog_source_key(destinations->arena, before, document);
    Str to = catalog_source_key(destinations->arena, after, document);
    if (from.len && !str_eq(from, to))
        map_put(destinations, value_string(to), value_bool(true));
}

static void note_exceptions(MapBuilder *destinations, const Catalog *before, const Catalog *after,
                            const PolicyBinding *binding) {
    for (size_t i = 0; i < binding->exceptions.len; i++) {
        Node document = binding->exceptions.items[i]->own.document;
        Str to = catalog_source_key(destinations->arena, after, document);
        if (!str_eq(catalog_source_key(destinations->arena, before, document), to))
            map_put(destinations, value_string(to), value_bool(true));
    }
}

// A map whose keys name the ConfigMaps that a policy or a binding moves into, and then those that
// gain an exception. A new policy would otherwise deny, for a moment, what is to be excused.
static Value find_destinations(Arena *arena, const Catalog *before, const Catalog *after) {
    MapBuilder destinations = {.arena = arena};
    for (size_t i = 0; i < after->bound.len; i++) {
        note_move(&destinations, before, after, after->bound.items[i].policy->document);
        note_move(&destinations, before, after, after->bound.items[i].binding->document);
    }
    for (size_t i = 0; i < policy_set_count(after->set); i++)
        if (policy_set_at(after->set, i)->background)
            note_move(&destinations, before, after, policy_set_at(after->set, i)->document);
    for (size_t i = 0; i < after->bound.len; i++)
        note_exceptions(&destinations, before, after, after->bound.items[i].binding);
    return map_finish(&destinations);
}

Value preflight_order(Arena *arena, InstallId id, const Preflight *preflight, Value manifests) {
    Value destinations = find_destinations(arena, &preflight->before, &preflight->after);
    ListBuilder ordered = {.arena = arena};
    bool placed = false;
    for (size_t i = 0; i < value_item_count(manifests); i++) {
        Value object = manifests.items[i];
        bool holds_policies = install_is_policy(id, object);
        for (size_t j = 0; holds_policies && !placed && j < value_member_count(destinations); j++)
            if (value_exists(value_find(preflight->wanted, destinations.members[j].key)))
                list_add(&ordered, value_find(preflight->wanted, destinations.members[j].key));
        placed = placed || holds_policies;
        if (!holds_policies ||
            !value_exists(value_find(destinations, value_path(object, "metadata.name"))))
            list_add(&ordered, object);
    }
    return list_finish(&ordered);
}
