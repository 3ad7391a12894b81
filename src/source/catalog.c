#include "source/catalog.h"

#include "data/build.h"
#include "policy/dialect/dialect.h"
#include "source/exclusions.h"

#include <stdlib.h>

typedef struct {
    Arena *arena;
    const CatalogInput *input;
    Catalog *catalog;
    NodeVec documents;
    MapBuilder by_document; // to an index in the catalog's sources
    MapBuilder by_file;     // likewise, from the address of the Source that a span points at
} CatalogLoader;

// A full arena is noticed at the end of catalog_load.
static void add_problem(CatalogLoader *loader, KubeObjectRef ref, bool is_error, const Diag *diag) {
    (void)VEC_PUSH(loader->arena, &loader->catalog->problems,
                   (SourceProblem){ref, is_error, *diag});
}

static const CatalogSource *source_at(const Catalog *catalog, Value index) {
    return value_exists(index) ? &catalog->sources.items[index.integer] : NULL;
}

static Value file_key(Span span) {
    return value_int((int64_t)(intptr_t)span.source);
}

static Str document_title(Arena *arena, Str kind, Str name) {
    return str_format(arena, "%.*s '%.*s'", STR_ARG(kind), STR_ARG(name));
}

// ---- One source ----

static Value last_good_content(const CatalogLoader *loader, Str key) {
    const Catalog *previous = loader->input->previous;
    const CatalogSource *found =
        previous ? source_at(previous, value_get(previous->sources_by_key, key)) : NULL;
    return found ? found->source.content : NO_VALUE;
}

static bool compiles_alone(const CatalogLoader *loader, const CatalogSource *entry, Diag *diag) {
    const PolicyOptions *options = &loader->catalog->config.options;
    Value last_good = last_good_content(loader, entry->key);
    if (value_exists(last_good) && value_equal(last_good, entry->source.content) &&
        loader->input->previous->config.options.release == options->release)
        return true;
    Arena scratch = arena_make(arena_available(loader->arena));
    const PolicySet *set;
    bool compiled =
        policy_set_load(&scratch, &entry->documents, options, &set, &(DiagVec){0}, diag);
    // A candidate is checked with less memory than a real load has. So if the memory runs out, the
    // check has failed, and the candidate is not to blame.
    if (scratch.exhausted && entry->is_candidate)
        loader->arena->exhausted = true;
    arena_free(&scratch);
    return compiled;
}

// Changes *entry only on success.
static bool try_content(CatalogLoader *loader, CatalogSource *entry, Value content,
                        DiagVec *warnings, Diag *diag) {
    CatalogSource tried = *entry;
    tried.source.content = value_copy(loader->arena, content);
    if (!tried.source.read(loader->arena, &loader->catalog->config, &tried.source, &tried.documents,
                           warnings, diag) ||
        !compiles_alone(loader, &tried, diag))
        return false;
    *entry = tried;
    return true;
}

static CatalogSource read_source(CatalogLoader *loader, const PolicySource *source) {
    Arena *arena = loader->arena;
    CatalogSource entry = {.source = *source};
    KubeObjectRef *ref = &entry.source.ref;
    Str *borrowed[] = {&ref->api_version, &ref->kind, &ref->namespace_name,
                       &ref->name,        &ref->uid,  &entry.source.created_at};
    for (size_t i = 0; i < COUNT_OF(borrowed); i++)
        *borrowed[i] = str_copy(arena, *borrowed[i]);
    entry.source.content = NO_VALUE;
    entry.key = source_key(arena, *ref);
    entry.is_candidate = str_eq(entry.key, loader->input->candidate);

    DiagVec warnings = {0};
    Diag diag = {0};
    if (try_content(loader, &entry, source->content, &warnings, &diag)) {
        for (size_t i = 0; i < warnings.len; i++)
            add_problem(loader, *ref, false, &warnings.items[i]);
        return entry;
    }
    add_problem(loader, *ref, true, &diag);
    entry.is_invalid = true;
    Value last_good = last_good_content(loader, entry.key);
    if (value_exists(last_good))
        try_content(loader, &entry, last_good, &warnings, &diag);
    return entry;
}

// ---- All sources together ----

// The order in which sources get the names that they define. Last good versions come after all
// valid sources, because only some replicas have them and all replicas must agree.
static int compare_sources(const void *left, const void *right) {
    const CatalogSource *a = left, *b = right;
    if (a->is_invalid != b->is_invalid)
        return a->is_invalid - b->is_invalid;
    if (a->is_candidate != b->is_candidate)
        return a->is_candidate - b->is_candidate;
    int order = str_compare(a->source.created_at, b->source.created_at);
    return order ? order : str_compare(a->key, b->key);
}

static void take_document(CatalogLoader *loader, Value index, Node document) {
    const CatalogSource *entry = source_at(loader->catalog, index);
    Node name = node_path(document, "metadata.name");
    Str title =
        document_title(loader->arena, value_text(document.value, "kind"), value_str(name.value));
    const CatalogSource *owner =
        source_at(loader->catalog, map_find(&loader->by_document, value_string(title)));
    if (!owner) {
        map_put(&loader->by_document, value_string(title), index);
        map_put(&loader->by_file, file_key(document.span), index);
        (void)VEC_PUSH(loader->arena, &loader->documents, document);
        return;
    }
    // An upgrade that moves a policy writes the new source before it empties the old one.
    if (entry->is_invalid || (entry->source.is_from_installer && owner->source.is_from_installer))
        return;
    Diag diag = {.fix = "rename one of the two, or remove the other first"};
    diag_set(&diag, name.span, "the %.*s '%.*s' already has a %.*s",
             STR_ARG(owner->source.ref.kind), STR_ARG(owner->source.ref.name), STR_ARG(title));
    add_problem(loader, entry->source.ref, true, &diag);
}

static void read_sources(CatalogLoader *loader) {
    Catalog *catalog = loader->catalog;
    for (size_t i = 0; i < loader->input->sources.len; i++)
        (void)VEC_PUSH(loader->arena, &catalog->sources,
                       read_source(loader, &loader->input->sources.items[i]));
    if (catalog->sources.len > 0)
        qsort(catalog->sources.items, catalog->sources.len, sizeof(CatalogSource), compare_sources);
    MapBuilder by_key = {.arena = loader->arena};
    for (size_t i = 0; i < catalog->sources.len; i++) {
        const CatalogSource *entry = &catalog->sources.items[i];
        map_put(&by_key, value_string(entry->key), value_int((int64_t)i));
        for (size_t j = 0; j < entry->documents.len; j++)
            take_document(loader, value_int((int64_t)i), entry->documents.items[j]);
    }
    catalog->sources_by_key = map_finish(&by_key);
    catalog->sources_by_document = map_finish(&loader->by_document);
}

static void index_bindings(Arena *arena, Catalog *catalog, DiagVec *warnings) {
    MapBuilder by_id[ADMISSION_PHASE_COUNT] = {{.arena = arena}, {.arena = arena}};
    for (size_t i = 0; i < policy_set_count(catalog->set); i++) {
        const Policy *policy = policy_set_at(catalog->set, i);
        for (size_t j = 0; policy_acts_at_admission(policy) && j < policy->binding_count; j++) {
            BoundPolicy bound = {policy, &policy->bindings[j]};
            map_put(&by_id[policy_kind_phase(policy->kind)],
                    value_string(catalog_bound_id(arena, bound)),
                    value_int((int64_t)catalog->bound.len));
            (void)VEC_PUSH(arena, &catalog->bound, bound);
        }
        exclusions_warn(arena, &catalog->config, policy, warnings);
    }
    for (size_t phase = 0; phase < ADMISSION_PHASE_COUNT; phase++)
        catalog->bound_by_id[phase] = map_finish(&by_id[phase]);
}

bool catalog_load(Arena *arena, const CatalogInput *input, Catalog *out, Diag *diag) {
    *out = (Catalog){0};
    const UsherConfig *config = &input->config;
    if (!usher_config_read(arena, str_copy(arena, config->name),
                           str_copy(arena, config->namespace_name), value_copy(arena, config->data),
                           &out->config, diag))
        return false;
    CatalogLoader loader = {.arena = arena,
                            .input = input,
                            .catalog = out,
                            .by_document.arena = arena,
                            .by_file.arena = arena};
    read_sources(&loader);
    DiagVec warnings = {0};
    if (!policy_set_load(arena, &loader.documents, &out->config.options, &out->set, &warnings,
                         diag))
        return false;
    index_bindings(arena, out, &warnings);
    KubeObjectRef unknown = {.namespace_name = out->config.namespace_name};
    for (size_t i = 0; i < warnings.len; i++) {
        const CatalogSource *entry =
            source_at(out, map_find(&loader.by_file, file_key(warnings.items[i].span)));
        add_problem(&loader, entry ? entry->source.ref : unknown, false, &warnings.items[i]);
    }
    return !arena->exhausted || diag_no_memory(diag);
}

// ---- Queries ----

bool catalog_lacks_a_source(const Catalog *catalog) {
    for (size_t i = 0; i < catalog->sources.len; i++)
        if (catalog->sources.items[i].is_invalid &&
            !value_exists(catalog->sources.items[i].source.content))
            return true;
    return false;
}

const CatalogSource *catalog_invalid_source(const Catalog *catalog, Str key) {
    const CatalogSource *entry = source_at(catalog, value_get(catalog->sources_by_key, key));
    return entry && entry->is_invalid ? entry : NULL;
}

static const CatalogSource *find_source(Arena *arena, const Catalog *catalog, Str kind, Str name) {
    return source_at(catalog,
                     value_get(catalog->sources_by_document, document_title(arena, kind, name)));
}

const CatalogSource *catalog_source_of(Arena *arena, const Catalog *catalog, Node document) {
    return find_source(arena, catalog, value_text(document.value, "kind"),
                       value_text(document.value, "metadata.name"));
}

Str catalog_source_key(Arena *arena, const Catalog *catalog, Node document) {
    const CatalogSource *entry = catalog_source_of(arena, catalog, document);
    return entry ? entry->key : STR("");
}

bool catalog_defines(Arena *arena, const Catalog *catalog, AdmissionPhase phase, bool is_binding,
                     Str name) {
    for (const PolicyDialect *const *dialect = policy_dialects; *dialect; dialect++) {
        const PolicyDocumentType *type =
            policy_document_type(*dialect, policy_kind_of_phase(phase), is_binding);
        const CatalogSource *entry =
            type ? find_source(arena, catalog, str_from(type->name), name) : NULL;
        if (entry && !entry->is_invalid)
            return true;
    }
    return false;
}

Str catalog_bound_id(Arena *arena, BoundPolicy bound) {
    return str_format(arena, "%.*s/%.*s", STR_ARG(bound.policy->key), STR_ARG(bound.binding->key));
}

const BoundPolicy *catalog_find(const Catalog *catalog, AdmissionPhase phase, Str id) {
    Value index = value_get(catalog->bound_by_id[phase], id);
    return value_exists(index) ? &catalog->bound.items[index.integer] : NULL;
}
