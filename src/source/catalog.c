#include "source/catalog.h"

#include "data/build.h"
#include "source/config_map.h"
#include "source/exclusions.h"
#include "source/well_known.h"

#include <stdlib.h>

typedef struct {
    Value object;
    Str name;
    bool is_newcomer, is_broken;
    NodeVec documents;
} Shelf;

typedef struct {
    Arena *arena;
    const CatalogInput *input;
    Catalog *catalog;
    VEC(Shelf) shelves;
    NodeVec documents;
    MapBuilder good, broken, homes, installers;
    MapBuilder files; // from the address of a Source to the name of its ConfigMap
} Loader;

// A full arena is noticed at the end.
static void remark(Loader *loader, Str config_map, bool is_error, const Diag *diag) {
    (void)VEC_PUSH(loader->arena, &loader->catalog->problems,
                   (SourceProblem){config_map, is_error, *diag});
}

static Value file_key(Span span) {
    return value_int((int64_t)(intptr_t)span.source);
}

static Str title_of(Arena *arena, Str kind, Str name) {
    return str_format(arena, "%.*s '%.*s'", STR_ARG(kind), STR_ARG(name));
}

// ---- One ConfigMap ----

static bool compiles(const Loader *loader, Str name, Value data, const NodeVec *documents,
                     Diag *diag) {
    const Catalog *previous = loader->input->previous;
    const PolicyOptions *options = &loader->catalog->config.options;
    if (previous && previous->config.options.release == options->release &&
        value_equal(value_get(previous->good, name), data))
        return true;
    Arena scratch = arena_make(arena_available(loader->arena));
    const PolicySet *set;
    bool compiled = policy_set_load(&scratch, documents, options, &set, &(DiagVec){0}, diag);
    // The guard has less memory than a load has, so running out says nothing against a newcomer.
    if (scratch.exhausted && str_eq(name, loader->input->newcomer))
        loader->arena->exhausted = true;
    arena_free(&scratch);
    return compiled;
}

static bool try_data(Loader *loader, Shelf *shelf, Value data, DiagVec *warnings, Diag *diag) {
    NodeVec documents = {0};
    data = value_member_count(data) > 0 ? value_copy(loader->arena, data) : value_empty_map();
    if (!config_map_read(loader->arena, &loader->catalog->config, shelf->name, data, &documents,
                         warnings, diag) ||
        !compiles(loader, shelf->name, data, &documents, diag))
        return false;
    shelf->documents = documents;
    map_put(&loader->good, value_string(shelf->name), data);
    return true;
}

static bool check_is_text(Value config_map, Diag *diag) {
    Value binary = value_field(config_map, "binaryData");
    if (value_member_count(binary) == 0)
        return true;
    diag_set_fix(diag, "save the file as UTF-8");
    return diag_fail(diag, NO_SPAN, "the key '%.*s' is in binaryData, but policies are in data",
                     STR_ARG(value_str(binary.members[0].key)));
}

static void read_shelf(Loader *loader, Shelf *shelf) {
    DiagVec warnings = {0};
    Diag diag = {0};
    if (check_is_text(shelf->object, &diag) &&
        try_data(loader, shelf, value_field(shelf->object, "data"), &warnings, &diag)) {
        for (size_t i = 0; i < warnings.len; i++)
            remark(loader, shelf->name, false, &warnings.items[i]);
        return;
    }
    remark(loader, shelf->name, true, &diag);
    shelf->is_broken = true;
    map_put(&loader->broken, value_string(shelf->name), value_bool(true));
    const Catalog *previous = loader->input->previous;
    Value last_good = previous ? value_get(previous->good, shelf->name) : NO_VALUE;
    if (value_exists(last_good))
        try_data(loader, shelf, last_good, &warnings, &diag);
}

// ---- All of them ----

static bool find_shelves(Loader *loader) {
    Value objects = loader->input->config_maps;
    for (size_t i = 0; i < value_item_count(objects); i++) {
        if (!usher_is_policy_config_map(loader->catalog->config.name, objects.items[i]))
            continue;
        Str name = str_copy(loader->arena, value_text(objects.items[i], "metadata.name"));
        Shelf shelf = {objects.items[i], name, str_eq(name, loader->input->newcomer)};
        read_shelf(loader, &shelf);
        if (!VEC_PUSH(loader->arena, &loader->shelves, shelf))
            return false;
    }
    return true;
}

// Last good versions come last, since only some replicas have them.
static int compare_shelves(const void *left, const void *right) {
    const Shelf *a = left, *b = right;
    if (a->is_broken != b->is_broken)
        return a->is_broken - b->is_broken;
    if (a->is_newcomer != b->is_newcomer)
        return a->is_newcomer - b->is_newcomer;
    int order = str_compare(value_text(a->object, "metadata.creationTimestamp"),
                            value_text(b->object, "metadata.creationTimestamp"));
    return order ? order : str_compare(a->name, b->name);
}

// The label alone will not do, since it comes along when a user copies such a ConfigMap.
static bool is_installers(const Loader *loader, const Shelf *shelf) {
    Value labels = value_path(shelf->object, "metadata.labels");
    Str rest = shelf->name;
    return value_exists(value_field(labels, USHER_NAMESPACE_LABEL)) &&
           str_take_prefix(&rest, loader->catalog->config.name) && str_has_prefix(rest, STR("-"));
}

static void take_document(Loader *loader, const Shelf *shelf, Node document) {
    Node name = node_path(document, "metadata.name");
    Str title = title_of(loader->arena, value_text(document.value, "kind"), value_str(name.value));
    Value home = map_find(&loader->homes, value_string(title));
    if (!value_exists(home)) {
        map_put(&loader->homes, value_string(title), value_string(shelf->name));
        map_put(&loader->files, file_key(document.span), value_string(shelf->name));
        if (is_installers(loader, shelf))
            map_put(&loader->installers, value_string(shelf->name), value_bool(true));
        (void)VEC_PUSH(loader->arena, &loader->documents, document);
    } else if (!shelf->is_broken) {
        Diag diag = {.fix = "rename one of the two, or remove the other first"};
        diag_set(&diag, name.span, "the ConfigMap '%.*s' already has a %.*s",
                 STR_ARG(value_str(home)), STR_ARG(title));
        // An upgrade that moves a policy writes its new home before it empties the old one.
        if (!is_installers(loader, shelf) || !value_exists(map_find(&loader->installers, home)))
            remark(loader, shelf->name, true, &diag);
    }
}

static bool index_bindings(Loader *loader, DiagVec *warnings) {
    Arena *arena = loader->arena;
    Catalog *catalog = loader->catalog;
    MapBuilder places[2] = {{.arena = arena}, {.arena = arena}};
    for (size_t i = 0; i < policy_set_count(catalog->set); i++) {
        const Policy *policy = policy_set_at(catalog->set, i);
        for (size_t j = 0; j < policy->binding_count; j++) {
            const PolicyBinding *binding = &policy->bindings[j];
            map_put(&places[policy->mutating],
                    value_string(catalog_member(arena, policy->name, binding->name)),
                    value_int((int64_t)catalog->bound.len));
            if (!VEC_PUSH(arena, &catalog->bound, (BoundPolicy){policy, binding}))
                return false;
        }
        exclusions_warn(arena, &catalog->config, policy, warnings);
    }
    for (size_t i = 0; i < COUNT_OF(places); i++)
        catalog->places[i] = map_finish(&places[i]);
    return true;
}

static bool load_set(Loader *loader, Diag *diag) {
    Catalog *catalog = loader->catalog;
    if (loader->shelves.len > 0)
        qsort(loader->shelves.items, loader->shelves.len, sizeof(Shelf), compare_shelves);
    for (size_t i = 0; i < loader->shelves.len; i++)
        for (size_t j = 0; j < loader->shelves.items[i].documents.len; j++)
            take_document(loader, &loader->shelves.items[i],
                          loader->shelves.items[i].documents.items[j]);
    DiagVec warnings = {0};
    if (!policy_set_load(loader->arena, &loader->documents, &catalog->config.options, &catalog->set,
                         &warnings, diag))
        return false;
    if (!index_bindings(loader, &warnings))
        return diag_no_memory(diag);
    for (size_t i = 0; i < warnings.len; i++)
        remark(loader, value_str(map_find(&loader->files, file_key(warnings.items[i].span))), false,
               &warnings.items[i]);
    return true;
}

bool catalog_load(Arena *arena, const CatalogInput *input, Catalog *out, Diag *diag) {
    *out = (Catalog){0};
    const UsherConfig *config = &input->config;
    Loader loader = {arena, input, out};
    loader.good.arena = loader.broken.arena = loader.homes.arena = loader.files.arena = arena;
    loader.installers.arena = arena;
    if (!usher_config_read(arena, str_copy(arena, config->name),
                           str_copy(arena, config->namespace_name), value_copy(arena, config->data),
                           &out->config, diag))
        return false;
    if (!find_shelves(&loader))
        return diag_no_memory(diag);
    if (!load_set(&loader, diag))
        return false;
    out->good = map_finish(&loader.good);
    out->broken = map_finish(&loader.broken);
    out->homes = map_finish(&loader.homes);
    return !arena->exhausted || diag_no_memory(diag);
}

// ---- Questions ----

bool catalog_is_invalid(const Catalog *catalog, Str config_map) {
    return value_exists(value_get(catalog->broken, config_map));
}

Str catalog_home(Arena *arena, const Catalog *catalog, bool mutating, bool is_binding, Str name) {
    Str kind = str_format(arena, "%sAdmissionPolicy%s", mutating ? "Mutating" : "Validating",
                          is_binding ? "Binding" : "");
    return value_str(value_get(catalog->homes, title_of(arena, kind, name)));
}

Str catalog_member(Arena *arena, Str policy, Str binding) {
    return str_format(arena, "%.*s/%.*s", STR_ARG(policy), STR_ARG(binding));
}

const BoundPolicy *catalog_find(const Catalog *catalog, bool mutating, Str member) {
    Value place = value_get(catalog->places[mutating], member);
    return value_exists(place) ? &catalog->bound.items[place.integer] : NULL;
}
