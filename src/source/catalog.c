#include "source/catalog.h"

#include "data/build.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "policy/tenancy.h"
#include "source/adopted.h"
#include "source/catalog_ids.h"
#include "source/exclusions.h"

#include <stdlib.h>

typedef struct {
    Arena *arena;
    const CatalogInput *input;
    Catalog *catalog;
    PolicyOptions options;
    NodeVec documents;
    MapBuilder by_document; // to an index in the catalog's sources
    MapBuilder by_file;     // likewise, from the address of the Source that a span points at
} CatalogLoader;

// A full arena is noticed at the end of catalog_load.
static void add_problem(CatalogLoader *loader, SourceProblem problem) {
    (void)VEC_PUSH(loader->arena, &loader->catalog->problems, problem);
}

static SourceProblem make_problem(const CatalogLoader *loader, const CatalogSource *entry,
                                  bool is_error, const Diag *diag) {
    SourceProblem problem = {entry->source.ref, is_error, *diag};
    if (source_is_adopted(problem.source) && entry->documents.len > 0)
        adopted_name_field(loader->arena, entry->documents.items[0], &problem.diag);
    return problem;
}

static bool is_from_flags(const CatalogSource *entry) {
    return entry->key.len == 0;
}

static const CatalogSource *source_at(const Catalog *catalog, Value index) {
    return value_exists(index) ? &catalog->sources.items[index.integer] : NULL;
}

// ---- One source ----

static const CatalogSource *previous_source(const CatalogLoader *loader, Str key) {
    const Catalog *previous = loader->input->previous;
    return previous ? source_at(previous, value_get(previous->sources_by_key, key)) : NULL;
}

static Value last_good_content(const CatalogLoader *loader, Str key) {
    const CatalogSource *found = previous_source(loader, key);
    return found ? found->source.content : NO_VALUE;
}

static bool has_compiled_before(const CatalogLoader *loader, const CatalogSource *entry) {
    const CatalogSource *found = previous_source(loader, entry->key);
    return found && !found->is_partial && !found->has_unsupported && found->documents.len > 0 &&
           value_exists(found->source.content) &&
           value_equal(found->source.content, entry->source.content) &&
           loader->input->previous->config.options.release == loader->options.release;
}

static bool is_tolerated(const CatalogLoader *loader, const SkippedPolicy *skipped) {
    return skipped->cause.code == DIAG_UNSUPPORTED && loader->catalog->config.skips_unsupported;
}

// What came of reading one version of a source.
typedef struct {
    CatalogSource entry;
    DiagVec errors, warnings;
    bool is_usable; // although entry.is_partial may be set
} SourceTrial;

// Takes the documents that have an error out of the trial's entry, and notes why. A document that
// is only to be skipped stays, so that the whole set can tell why its bindings have no policy. So
// does that of an adopted object, which has no other documents to save.
static void drop_failures(CatalogLoader *loader, const SkippedPolicyVec *failures, Arena *scratch,
                          SourceTrial *trial) {
    MapBuilder dropped = {.arena = scratch};
    for (size_t i = 0; i < failures->len && trial->is_usable; i++) {
        const SkippedPolicy *failure = &failures->items[i];
        trial->entry.has_unsupported |= is_tolerated(loader, failure);
        if (failure->lacks_policy || is_tolerated(loader, failure))
            continue;
        (void)VEC_PUSH(loader->arena, &trial->errors, skipped_policy_diag(scratch, failure, true));
        if (!source_is_adopted(trial->entry.source.ref))
            map_put(&dropped, policy_document_address(failure->document), value_bool(true));
        trial->entry.is_partial = true;
        trial->is_usable = !policy_dialect_of(failure->document.value)->is_in_tree;
    }
    NodeVec *documents = &trial->entry.documents;
    size_t kept = 0;
    for (size_t i = 0; i < documents->len; i++)
        if (!value_exists(map_find(&dropped, policy_document_address(documents->items[i]))))
            documents->items[kept++] = documents->items[i];
    documents->len = kept;
}

static void compile_alone(CatalogLoader *loader, SourceTrial *trial) {
    Arena scratch = arena_make(arena_available(loader->arena));
    PolicyOptions options = loader->options;
    options.is_partial = true;
    const PolicySet *set;
    Diag diag = {0};
    trial->is_usable =
        policy_set_load(&scratch, &trial->entry.documents, &options, &set, &(DiagVec){0}, &diag);
    if (trial->is_usable && source_is_adopted(trial->entry.source.ref))
        for (size_t i = 0; trial->is_usable && i < policy_set_count(set); i++)
            trial->is_usable = tenancy_check_adopted(&scratch, policy_set_at(set, i), &diag);
    if (trial->is_usable)
        drop_failures(loader, policy_set_skipped(set), &scratch, trial);
    else
        (void)VEC_PUSH(loader->arena, &trial->errors, diag);
    // A candidate is checked with less memory than a real load has. So if the memory runs out, the
    // check has failed, and the candidate is not to blame.
    if (scratch.exhausted && trial->entry.is_candidate)
        loader->arena->exhausted = true;
    arena_free(&scratch);
}

static SourceTrial try_content(CatalogLoader *loader, const CatalogSource *entry, Value content) {
    SourceTrial trial = {
        .entry = {.source = entry->source, .key = entry->key, .is_candidate = entry->is_candidate}};
    PolicySource *source = &trial.entry.source;
    source->content = value_copy(loader->arena, content);
    Diag diag = {0};
    trial.is_usable = source->read(loader->arena, &loader->catalog->config, source,
                                   &trial.entry.documents, &trial.warnings, &diag);
    if (!trial.is_usable)
        (void)VEC_PUSH(loader->arena, &trial.errors, diag);
    else if (!has_compiled_before(loader, &trial.entry))
        compile_alone(loader, &trial);
    return trial;
}

// `content` is the version that has the error. Returns false, and changes nothing, if there is no
// other version.
static bool use_last_good(CatalogLoader *loader, CatalogSource *entry, Value content) {
    Value last_good = last_good_content(loader, entry->key);
    if (!value_exists(last_good) || value_equal(last_good, content))
        return false;
    SourceTrial trial = try_content(loader, entry, last_good);
    trial.is_usable &= !(trial.entry.is_partial && source_is_adopted(entry->source.ref));
    if (trial.is_usable)
        *entry = trial.entry;
    return trial.is_usable;
}

// An entry with no content yet.
static CatalogSource copy_source(CatalogLoader *loader, const PolicySource *source) {
    Arena *arena = loader->arena;
    CatalogSource entry = {.source = *source};
    entry.source.ref = kube_object_ref_copy(arena, source->ref);
    entry.source.created_at = str_copy(arena, source->created_at);
    entry.source.content = NO_VALUE;
    entry.key = source_key(arena, entry.source.ref);
    entry.is_candidate = str_eq(entry.key, loader->input->candidate);
    return entry;
}

static CatalogSource read_source(CatalogLoader *loader, const PolicySource *source) {
    CatalogSource entry = copy_source(loader, source);
    SourceTrial trial = try_content(loader, &entry, source->content);
    for (size_t i = 0; i < trial.errors.len; i++)
        add_problem(loader, make_problem(loader, &trial.entry, true, &trial.errors.items[i]));
    for (size_t i = 0; trial.is_usable && i < trial.warnings.len; i++)
        add_problem(loader, make_problem(loader, &trial.entry, false, &trial.warnings.items[i]));
    bool is_invalid = !trial.is_usable || trial.entry.is_partial;
    if (!(is_invalid && use_last_good(loader, &entry, source->content)) && trial.is_usable)
        entry = trial.entry;
    entry.is_invalid = is_invalid;
    return entry;
}

// ---- Kinds that could not be listed ----

// The source that stands for the unread kind of this key, or NULL.
static const CatalogSource *find_unread(const Catalog *catalog, Str key) {
    Str kind, group, rest, ignored;
    if (catalog->unread.len == 0 || !str_cut(key, '/', &kind, &rest))
        return NULL;
    str_cut(kind, '.', &ignored, &group);
    Str prefixes[] = {str_slice(key, 0, str_find_last_char(key, '/')), kind, group};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        Value index = value_get(catalog->unread_by_prefix, prefixes[i]);
        if (value_exists(index))
            return &catalog->unread.items[index.integer];
    }
    return NULL;
}

static void add_unread_kinds(CatalogLoader *loader) {
    Arena *arena = loader->arena;
    Catalog *catalog = loader->catalog;
    MapBuilder by_prefix = {.arena = arena};
    for (size_t i = 0; i < loader->input->unread.len; i++) {
        const UnreadKind *unread = &loader->input->unread.items[i];
        Str tenant = unread->namespace_name;
        KubeObjectRef whole = {.api_version = str_concat(arena, unread->group, STR("/")),
                               .kind = unread->kind};
        CatalogSource entry =
            copy_source(loader, &(PolicySource){.ref = tenant.len ? unread->object : whole});
        add_problem(loader, (SourceProblem){entry.source.ref, unread->is_needed || tenant.len > 0,
                                            unread->error});
        entry.source.ref.name = STR("");
        entry.is_invalid = true;
        entry.is_unread = tenant.len == 0;
        catalog->lacks_a_kind |= unread->is_needed;
        Str prefix = str_format(arena, "%.*s%s%.*s%s%.*s", STR_ARG(unread->kind),
                                unread->kind.len ? "." : "", STR_ARG(unread->group),
                                tenant.len ? "/" : "", STR_ARG(tenant));
        if (VEC_PUSH(arena, &catalog->unread, entry))
            map_put(&by_prefix, value_string(prefix), value_int((int64_t)catalog->unread.len - 1));
    }
    catalog->unread_by_prefix = map_finish(&by_prefix);
}

// `read` has the keys of the sources that were listed, as some kinds of an unread group may be.
static void keep_unread_sources(CatalogLoader *loader, const MapBuilder *read) {
    const Catalog *previous = loader->input->previous;
    for (size_t i = 0; previous && i < previous->sources.len; i++) {
        const CatalogSource *old = &previous->sources.items[i];
        const CatalogSource *kind = find_unread(loader->catalog, old->key);
        if (!kind || value_exists(map_find(read, value_string(old->key))))
            continue;
        CatalogSource entry = copy_source(loader, &old->source);
        use_last_good(loader, &entry, NO_VALUE);
        entry.is_invalid = true;
        entry.is_unread = kind->is_unread;
        (void)VEC_PUSH(loader->arena, &loader->catalog->sources, entry);
    }
}

// ---- Which sources to read ----

// What the candidate has that could concern a source of self-contained policies.
typedef struct {
    MapBuilder titles;
    MapBuilder excused; // the names of the policies that its exceptions refer to
} CandidateLinks;

static void note_links(CandidateLinks *links, const NodeVec *documents) {
    for (size_t i = 0; i < documents->len; i++) {
        Value document = documents->items[i].value;
        const PolicyDocumentType *type = policy_document_type_of(document);
        Value refs = value_path(document, "spec.policyRefs");
        for (size_t j = 0; type && type->is_exception && j < value_item_count(refs); j++)
            map_put(&links->excused, value_string(value_text(refs.items[j], "name")),
                    value_bool(true));
        map_put(&links->titles, value_string(policy_document_title(links->titles.arena, document)),
                value_bool(true));
    }
}

static bool has_link(Arena *arena, const CandidateLinks *links, const NodeVec *documents) {
    for (size_t i = 0; i < documents->len; i++) {
        Value document = documents->items[i].value;
        const PolicyDocumentType *type = policy_document_type_of(document);
        Value title = value_string(policy_document_title(arena, document));
        if (!type || !policy_type_binds_itself(type) ||
            value_exists(map_find(&links->titles, title)) ||
            value_exists(map_find(&links->excused, value_string(object_name(document)))))
            return true;
    }
    return false;
}

// Every write is checked, so an upgrade of hundreds of sources must not compile them all each time.
static bool is_unrelated(const CatalogLoader *loader, const CandidateLinks *links,
                         const PolicySource *source) {
    const CatalogSource *known = previous_source(loader, source_key(loader->arena, source->ref));
    if (known && has_link(loader->arena, links, &known->documents))
        return false;
    if (known && value_equal(known->source.content, source->content))
        return true;
    Arena scratch = arena_make(arena_available(loader->arena));
    NodeVec documents = {0};
    bool result = source->read(&scratch, &loader->catalog->config, source, &documents,
                               &(DiagVec){0}, &(Diag){0}) &&
                  !has_link(&scratch, links, &documents) && !scratch.exhausted;
    arena_free(&scratch);
    return result;
}

static void read_sources(CatalogLoader *loader) {
    CandidateLinks links = {.titles.arena = loader->arena, .excused.arena = loader->arena};
    MapBuilder read = {.arena = loader->arena};
    bool has_candidate = false;
    for (size_t i = 0; i < loader->input->sources.len; i++) {
        const PolicySource *source = &loader->input->sources.items[i];
        if (loader->input->unread.len > 0)
            map_put(&read, value_string(source_key(loader->arena, source->ref)), value_bool(true));
        if (has_candidate && is_unrelated(loader, &links, source))
            continue;
        CatalogSource entry = read_source(loader, source);
        if (entry.is_candidate)
            note_links(&links, &entry.documents);
        has_candidate |= entry.is_candidate;
        (void)VEC_PUSH(loader->arena, &loader->catalog->sources, entry);
    }
    add_unread_kinds(loader);
    keep_unread_sources(loader, &read);
    if (loader->input->documents.len > 0)
        (void)VEC_PUSH(loader->arena, &loader->catalog->sources,
                       (CatalogSource){.documents = loader->input->documents});
}

// ---- All sources together ----

// The order in which sources get the names that they define. Last good versions come after all
// valid sources, because only some replicas have them and all replicas must agree. A tenant may
// write adopted objects, so those never take a name from a ConfigMap.
static int compare_sources(const void *left, const void *right) {
    const CatalogSource *a = left, *b = right;
    if (a->is_invalid != b->is_invalid)
        return a->is_invalid - b->is_invalid;
    if (source_is_adopted(a->source.ref) != source_is_adopted(b->source.ref))
        return source_is_adopted(a->source.ref) ? 1 : -1;
    if (a->source.is_applied != b->source.is_applied)
        return a->source.is_applied - b->source.is_applied;
    if (a->is_candidate != b->is_candidate)
        return a->is_candidate - b->is_candidate;
    int order = str_compare(a->source.created_at, b->source.created_at);
    return order ? order : str_compare(a->key, b->key);
}

static void take_document(CatalogLoader *loader, Value index, Node document) {
    const CatalogSource *entry = source_at(loader->catalog, index);
    Node name = node_path(document, "metadata.name");
    Str title = policy_document_title(loader->arena, document.value);
    const CatalogSource *owner =
        source_at(loader->catalog, map_find(&loader->by_document, value_string(title)));
    // The title of a kind that usher does not run has no namespace, so it may well repeat.
    bool is_adopted = source_is_adopted(entry->source.ref);
    if (!owner || (is_adopted && !policy_document_type_of(document.value))) {
        map_put(&loader->by_document, value_string(title), index);
        map_put(&loader->by_file, span_source_key(document.span), index);
        (void)VEC_PUSH(loader->arena, &loader->documents, document);
        return;
    }
    // An upgrade that moves a policy writes the new source before it empties the old one.
    if (entry->is_invalid || (entry->source.is_from_installer && owner->source.is_from_installer))
        return;
    Diag diag = {.fix = "rename one of the two, or remove the other first"};
    if (is_from_flags(owner))
        diag_set(&diag, name.span, "the policies of --policy and --pack already have a %.*s",
                 STR_ARG(title));
    else
        diag_set(&diag, name.span, "the %.*s '%.*s' already has a %.*s",
                 STR_ARG(owner->source.ref.kind), STR_ARG(owner->source.ref.name), STR_ARG(title));
    // A policy that was tried out with `usher policy apply` moves to its final place with no gap.
    bool gives_way = entry->source.is_applied && !owner->source.is_applied;
    if (gives_way)
        diag_set_fix(&diag, "that one is in force, so remove this copy from the ConfigMap %.*s",
                     STR_ARG(entry->key));
    // A policy that moves from a ConfigMap to an object is in both for a moment.
    SourceProblem problem = make_problem(loader, entry, !gives_way, &diag);
    problem.awaits_other_source = is_adopted;
    add_problem(loader, problem);
}

static void take_documents(CatalogLoader *loader) {
    Catalog *catalog = loader->catalog;
    if (catalog->sources.len > 0)
        qsort(catalog->sources.items, catalog->sources.len, sizeof(CatalogSource), compare_sources);
    MapBuilder by_key = {.arena = loader->arena};
    loader->by_document = loader->by_file = by_key;
    loader->documents = (NodeVec){0};
    for (size_t i = 0; i < catalog->sources.len; i++) {
        const CatalogSource *entry = &catalog->sources.items[i];
        map_put(&by_key, value_string(entry->key), value_int((int64_t)i));
        for (size_t j = 0; j < entry->documents.len; j++)
            take_document(loader, value_int((int64_t)i), entry->documents.items[j]);
    }
    catalog->sources_by_key = map_finish(&by_key);
    catalog->sources_by_document = map_finish(&loader->by_document);
}

// ---- Bindings that do not fit a policy in another source ----

static CatalogSource *source_of_document(const CatalogLoader *loader, Node document) {
    Value index = map_find(&loader->by_file, span_source_key(document.span));
    return value_exists(index) ? &loader->catalog->sources.items[index.integer] : NULL;
}

static bool conflicts_with_policy(const CatalogLoader *loader, const SkippedPolicy *skipped) {
    return !skipped->lacks_policy && !is_tolerated(loader, skipped);
}

// An installer that changes a policy together with its bindings has to write one of them first.
static SourceProblem problem_of(const CatalogLoader *loader, const CatalogSource *entry,
                                const SkippedPolicy *skipped) {
    bool is_error = !is_tolerated(loader, skipped);
    Diag diag = skipped_policy_diag(loader->arena, skipped, is_error);
    SourceProblem problem = make_problem(loader, entry, is_error, &diag);
    problem.awaits_other_source = skipped->lacks_policy || entry->source.is_from_installer;
    return problem;
}

// Gives the sources of such bindings their last good versions. Returns the errors of those that had
// one.
static SourceProblemVec revert_conflicting_sources(CatalogLoader *loader) {
    SourceProblemVec errors = {0};
    MapBuilder tried = {.arena = loader->arena};
    const SkippedPolicyVec *all = policy_set_skipped(loader->catalog->set);
    for (size_t i = 0; i < all->len; i++) {
        CatalogSource *entry = source_of_document(loader, all->items[i].document);
        if (!entry || entry->is_invalid || !conflicts_with_policy(loader, &all->items[i]) ||
            value_exists(map_find(&tried, value_string(entry->key))))
            continue;
        map_put(&tried, value_string(entry->key), value_bool(true));
        SourceProblem error = problem_of(loader, entry, &all->items[i]);
        entry->is_invalid = use_last_good(loader, entry, entry->source.content);
        if (entry->is_invalid)
            (void)VEC_PUSH(loader->arena, &errors, error);
    }
    return errors;
}

static void report_skipped(CatalogLoader *loader) {
    const SkippedPolicyVec *all = policy_set_skipped(loader->catalog->set);
    for (size_t i = 0; i < all->len; i++) {
        CatalogSource *entry = source_of_document(loader, all->items[i].document);
        // An adopted object that fails on its own has been reported already. So have the policies
        // from flags that are only skipped.
        if (!entry || (entry->is_partial && source_is_adopted(entry->source.ref)) ||
            (is_from_flags(entry) && is_tolerated(loader, &all->items[i])))
            continue;
        if (conflicts_with_policy(loader, &all->items[i]))
            entry->is_invalid = entry->is_partial = true;
        add_problem(loader, problem_of(loader, entry, &all->items[i]));
    }
}

static bool compile_together(CatalogLoader *loader, DiagVec *warnings, Diag *diag) {
    warnings->len = 0;
    take_documents(loader);
    return policy_set_load(loader->arena, &loader->documents, &loader->options,
                           &loader->catalog->set, warnings, diag);
}

// Compiles a second time if the first shows that some source needs its last good version.
static bool load_set(CatalogLoader *loader, DiagVec *warnings, Diag *diag) {
    SourceProblemVec *problems = &loader->catalog->problems;
    size_t problem_count = problems->len;
    if (!compile_together(loader, warnings, diag))
        return false;
    SourceProblemVec errors = revert_conflicting_sources(loader);
    if (errors.len > 0) {
        problems->len = problem_count;
        for (size_t i = 0; i < errors.len; i++)
            (void)VEC_PUSH(loader->arena, problems, errors.items[i]);
        if (!compile_together(loader, warnings, diag))
            return false;
    }
    report_skipped(loader);
    return true;
}

static Value warning_key(Arena *arena, const Diag *warning) {
    return value_string(str_format(arena, "%p %zu %s", (const void *)warning->span.source,
                                   warning->span.start, warning->message));
}

static void report_warnings(CatalogLoader *loader, const DiagVec *warnings) {
    Arena *arena = loader->arena;
    MapBuilder reported = {.arena = arena};
    for (size_t i = 0; i < loader->input->reported.len; i++)
        map_put(&reported, warning_key(arena, &loader->input->reported.items[i]), value_bool(true));
    CatalogSource unknown = {.source.ref.namespace_name = loader->catalog->config.namespace_name};
    for (size_t i = 0; i < warnings->len; i++) {
        const Diag *warning = &warnings->items[i];
        const CatalogSource *entry =
            source_at(loader->catalog, map_find(&loader->by_file, span_source_key(warning->span)));
        if (reported.len == 0 || !value_exists(map_find(&reported, warning_key(arena, warning))))
            add_problem(loader, make_problem(loader, entry ? entry : &unknown, false, warning));
    }
}

bool catalog_load(Arena *arena, const CatalogInput *input, Catalog *out, Diag *diag) {
    *out = (Catalog){0};
    const UsherConfig *config = &input->config;
    if (!usher_config_read(arena, str_copy(arena, config->name),
                           str_copy(arena, config->namespace_name), value_copy(arena, config->data),
                           &out->config, diag))
        return false;
    if (input->options) {
        out->config.options = *input->options;
        out->config.skips_unsupported |= input->options->skipping == POLICY_SKIP_UNSUPPORTED;
    }
    CatalogLoader loader = {
        .arena = arena, .input = input, .catalog = out, .options = out->config.options};
    loader.options.skipping = POLICY_SKIP_ANY;
    loader.options.is_partial = false;
    if (!input->options)
        loader.options.is_for_cluster = true;
    read_sources(&loader);
    DiagVec warnings = {0};
    if (!load_set(&loader, &warnings, diag))
        return false;
    catalog_index_ids(arena, out, &loader.documents);
    out->documents = loader.documents;
    if (!input->options)
        exclusions_warn(arena, &out->config, out->set, &warnings);
    report_warnings(&loader, &warnings);
    return !arena->exhausted || diag_no_memory(diag);
}

// ---- Queries ----

bool catalog_lacks_a_source(const Catalog *catalog) {
    for (size_t i = 0; i < catalog->sources.len; i++) {
        const CatalogSource *entry = &catalog->sources.items[i];
        if (entry->is_partial || (entry->is_invalid && !value_exists(entry->source.content)))
            return true;
    }
    return catalog->lacks_a_kind;
}

const CatalogSource *catalog_invalid_source(const Catalog *catalog, Str key) {
    const CatalogSource *entry = source_at(catalog, value_get(catalog->sources_by_key, key));
    if (!entry)
        return find_unread(catalog, key);
    return entry->is_invalid ? entry : NULL;
}

bool catalog_is_unread(const Catalog *catalog, Str key) {
    const CatalogSource *entry = catalog_invalid_source(catalog, key);
    return entry && entry->is_unread;
}

const CatalogSource *catalog_source_of(Arena *arena, const Catalog *catalog, Node document) {
    return source_at(catalog, value_get(catalog->sources_by_document,
                                        policy_document_title(arena, document.value)));
}

Str catalog_source_key(Arena *arena, const Catalog *catalog, Node document) {
    const CatalogSource *entry = catalog_source_of(arena, catalog, document);
    return entry ? entry->key : STR("");
}
