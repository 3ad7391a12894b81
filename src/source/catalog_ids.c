#include "source/catalog_ids.h"

#include "data/build.h"
#include "policy/dialect/dialect.h"
#include "policy/mode.h"

static Str id_of(Arena *arena, Str policy, Str binding) {
    return str_format(arena, "%.*s/%.*s", STR_ARG(policy), STR_ARG(binding));
}

// Two parts of a document may have one name, as when the names of copies are cut short.
static Str unique_id(const MapBuilder *taken, BoundPolicy bound) {
    Arena *arena = taken->arena;
    const PolicyBinding *binding = bound.binding;
    Str id = id_of(arena, bound.policy->key,
                   binding->type->is_binding ? policy_document_key(arena, binding->document.value)
                                             : binding->key);
    while (id.len > 0 && value_exists(map_find(taken, value_string(id))))
        id = str_format(arena, "%.*s#%zu", STR_ARG(id), bound.policy->part);
    return id;
}

static void index_bindings(Arena *arena, Catalog *catalog) {
    MapBuilder by_id[ADMISSION_PHASE_COUNT] = {{.arena = arena}, {.arena = arena}};
    for (size_t i = 0; i < policy_set_count(catalog->set); i++) {
        const Policy *policy = policy_set_at(catalog->set, i);
        MapBuilder *ids = &by_id[policy_kind_phase(policy->kind)];
        for (size_t j = 0; policy_acts_at_admission(policy) && j < policy->binding_count; j++) {
            BoundPolicy bound = {policy, &policy->bindings[j]};
            // A binding may ask to act only in audits, and then needs no webhook.
            if (policy->kind == POLICY_VALIDATING && !bound.binding->actions)
                continue;
            Str id = unique_id(ids, bound);
            catalog->has_other_engines |= bound.binding->workloads != WORKLOADS_OFF;
            map_put(ids, value_string(id), value_int((int64_t)catalog->bound.len));
            (void)VEC_PUSH(arena, &catalog->bound, bound);
            (void)VEC_PUSH(arena, &catalog->bound_ids, id);
        }
    }
    for (size_t phase = 0; phase < ADMISSION_PHASE_COUNT; phase++)
        catalog->bound_by_id[phase] = map_finish(&by_id[phase]);
}

static void index_definitions(Arena *arena, Catalog *catalog, const NodeVec *documents) {
    MapBuilder defined[ADMISSION_PHASE_COUNT] = {{.arena = arena}, {.arena = arena}};
    for (size_t i = 0; i < documents->len; i++) {
        Node document = documents->items[i];
        const PolicyDocumentType *type = policy_document_type_of(document.value);
        const CatalogSource *entry = catalog_source_of(arena, catalog, document);
        if (!type || !entry || entry->is_invalid)
            continue;
        catalog->has_other_engines |=
            !type->dialect->is_in_tree || policy_document_warns(document.value);
        if (type->is_exception)
            continue;
        Str key = policy_document_key(arena, document.value);
        Str id = type->is_binding ? id_of(arena, STR(""), key) : id_of(arena, key, STR(""));
        // Another engine's document may have parts in both phases, and its key names its kind.
        for (AdmissionPhase phase = 0; phase < ADMISSION_PHASE_COUNT; phase++)
            if (phase == policy_kind_phase(type->kind) || !type->dialect->is_in_tree)
                map_put(&defined[phase], value_string(id),
                        value_bool(policy_type_binds_itself(type)));
    }
    for (size_t phase = 0; phase < ADMISSION_PHASE_COUNT; phase++)
        catalog->defined[phase] = map_finish(&defined[phase]);
}

void catalog_index_ids(Arena *arena, Catalog *catalog, const NodeVec *documents) {
    index_bindings(arena, catalog);
    index_definitions(arena, catalog, documents);
}

// No key has a '/', so a binding that is called "templates" has no such id.
bool catalog_id_is_for_templates(Str id) {
    return str_take_suffix(&id, STR(CATALOG_TEMPLATES_SUFFIX)) &&
           str_find_char(id, '/') != STR_NPOS;
}

static Str bound_id(Str id) {
    return catalog_id_is_for_templates(id) ? str_slice(id, 0, str_find_last_char(id, '/')) : id;
}

CatalogDefinition catalog_definition(Arena *arena, const Catalog *catalog, AdmissionPhase phase,
                                     Str id) {
    Str policy, binding;
    str_cut(bound_id(id), '/', &policy, &binding);
    Value defined = catalog->defined[phase];
    Value binds_itself = value_get(defined, id_of(arena, policy, STR("")));
    return (CatalogDefinition){
        value_exists(binds_itself),
        value_is_true(binds_itself) ||
            value_exists(value_get(defined, id_of(arena, STR(""), binding)))};
}

Str catalog_describe_id(Arena *arena, Str id) {
    Str policy, binding;
    str_cut(bound_id(id), '/', &policy, &binding);
    return binding.len > 0 ? str_format(arena, "policy '%.*s' with binding '%.*s'", STR_ARG(policy),
                                        STR_ARG(binding))
                           : str_format(arena, "policy '%.*s'", STR_ARG(policy));
}

const BoundPolicy *catalog_find(const Catalog *catalog, AdmissionPhase phase, Str id) {
    Value index = value_get(catalog->bound_by_id[phase], bound_id(id));
    return value_exists(index) ? &catalog->bound.items[index.integer] : NULL;
}
