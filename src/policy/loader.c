#include "policy/loader.h"

#include "policy/exception_refs.h"
#include "policy/mode.h"
#include "policy/tenancy.h"
#include "policy/workloads.h"

#include <stdlib.h>

typedef struct {
    PolicyReader *reader;
    SkippedPolicyVec *skipped;
    MapBuilder seen; // from the title of each document that was read to its index
} PolicyLoader;

// ---- Documents that do not load ----

Diag skipped_policy_diag(Arena *arena, const SkippedPolicy *skipped, bool is_error) {
    Diag diag = skipped->cause;
    if (diag.code == DIAG_UNSUPPORTED)
        diag_set_code(&diag, DIAG_UNSUPPORTED, diag.span, "usher %s the %.*s: %s",
                      is_error ? "cannot run" : "skips",
                      STR_ARG(policy_document_title(arena, skipped->document.value)), diag.message);
    return diag;
}

// The reader's Diag says why the document failed. Returns whether loading may go on without it.
static bool skip_document(const PolicyLoader *loader, Node document) {
    PolicyReader *reader = loader->reader;
    Diag *diag = reader->diag;
    PolicySkipping skipping = reader->options->skipping;
    bool may_skip = skipping == POLICY_SKIP_ANY ||
                    (skipping == POLICY_SKIP_UNSUPPORTED && diag->code == DIAG_UNSUPPORTED);
    if (reader->arena->exhausted)
        return diag_no_memory(diag);
    if (!diag->span.source)
        diag->span = node_field(document, "kind").span;
    SkippedPolicy skipped = {document, *diag};
    *diag = skipped_policy_diag(reader->arena, &skipped, !may_skip);
    if (!may_skip)
        return false;
    Diag warning = *diag;
    *diag = (Diag){0};
    return (VEC_PUSH(reader->arena, loader->skipped, skipped) || diag_no_memory(diag)) &&
           (skipping == POLICY_SKIP_ANY || policy_warn(reader, &warning));
}

// ---- Reading ----

static bool check_unique(PolicyLoader *loader, const NodeVec *documents, size_t at) {
    Diag *diag = loader->reader->diag;
    Str title = policy_document_title(loader->reader->arena, documents->items[at].value);
    if (title.len == 0)
        return diag_no_memory(diag);
    Value earlier = map_find(&loader->seen, value_string(title));
    if (!value_exists(earlier)) {
        map_put(&loader->seen, value_string(title), value_int((int64_t)at));
        return true;
    }
    Span first = node_path(documents->items[earlier.integer], "metadata.name").span;
    if (first.source)
        diag_set_fix(diag, "rename or remove one; the first is at %.*s:%zu",
                     STR_ARG(first.source->name), span_position(first).line);
    return diag_fail(diag, node_path(documents->items[at], "metadata.name").span,
                     "there is a second %.*s", STR_ARG(title));
}

// `before` is the reader as it was before it read the document.
static bool check_cluster_limits(PolicyReader *reader, const PolicyReader *before, Node document) {
    Span name = node_path(document, "metadata.name").span;
    const char *limit = NULL;
    for (size_t i = before->policies.len; i < reader->policies.len; i++) {
        const Policy *policy = &reader->policies.items[i];
        limit = limit ? limit : policy->cluster_limit;
        if (reader->options->is_for_cluster && !tenancy_check_background(policy, reader->diag))
            return false;
    }
    if (!limit || !reader->options->is_for_cluster)
        return true;
    return policy_warn_at(reader, name, "", "the %.*s does not fully work in a cluster: %s",
                          STR_ARG(policy_document_title(reader->arena, document.value)), limit);
}

static bool read_document(PolicyLoader *loader, const NodeVec *documents, size_t at) {
    PolicyReader *reader = loader->reader;
    Node document = documents->items[at];
    const PolicyDialect *dialect = policy_dialect_of(document.value);
    PolicyReader before = *reader;
    size_t warning_count = reader->warnings->len;
    if (!dialect ||
        (dialect->read(reader, document) && policy_mode_check(reader, document) &&
         policy_workloads_check(reader, document) &&
         check_cluster_limits(reader, &before, document) && check_unique(loader, documents, at)))
        return true;
    // A document is in force whole or not at all.
    reader->policies.len = before.policies.len;
    reader->bindings.len = before.bindings.len;
    reader->exceptions.len = before.exceptions.len;
    if (reader->options->skipping != POLICY_SKIP_NOTHING)
        reader->warnings->len = warning_count;
    return skip_document(loader, document);
}

// ---- Ordering ----

typedef struct {
    PolicyKind kind;
    bool is_preparatory;
    Str name, key;
    size_t part;
} PolicyIdentity;

static int compare_identities(PolicyIdentity a, PolicyIdentity b) {
    static const int ranks[POLICY_KIND_COUNT] = {[POLICY_MUTATING] = 0,
                                                 [POLICY_VALIDATING] = 1,
                                                 [POLICY_GENERATING] = 2,
                                                 [POLICY_DELETING] = 3};
    int order = ORDER(ranks[a.kind], ranks[b.kind]);
    order = order ? order : ORDER(a.is_preparatory, b.is_preparatory);
    order = order ? order : str_compare(a.name, b.name);
    order = order ? order : str_compare(a.key, b.key);
    return order ? order : ORDER(a.part, b.part);
}

static PolicyIdentity identity_of(const Policy *policy) {
    return (PolicyIdentity){.kind = policy->kind,
                            .is_preparatory = policy->is_preparatory,
                            .name = policy->name,
                            .key = policy->key,
                            .part = policy->part};
}

static PolicyIdentity identity_named_by(const PolicyBinding *binding) {
    return (PolicyIdentity){.kind = binding->kind,
                            .is_preparatory = binding->is_preparatory,
                            .name = binding->policy_name,
                            .key = binding->policy_key,
                            .part = binding->policy_part};
}

static int compare_policies(const void *a, const void *b) {
    return compare_identities(identity_of(a), identity_of(b));
}

static int compare_bindings(const void *left, const void *right) {
    const PolicyBinding *a = left, *b = right;
    int order = compare_identities(identity_named_by(a), identity_named_by(b));
    return order ? order : str_compare(a->name, b->name);
}

static int compare_with_policy(const void *binding, const void *policy) {
    return compare_identities(identity_named_by(binding), identity_of(policy));
}

// ---- Binding ----

static Policy *policy_of(const PolicyReader *reader, const PolicyBinding *binding) {
    if (reader->policies.len == 0)
        return NULL;
    return bsearch(binding, reader->policies.items, reader->policies.len, sizeof(Policy),
                   compare_with_policy);
}

static Value index_skipped(const PolicyReader *reader) {
    MapBuilder indexes = {.arena = reader->arena};
    for (size_t i = 0; i < reader->skipped->len; i++) {
        Str key = policy_document_key(reader->arena, reader->skipped->items[i].document.value);
        map_put(&indexes, value_string(key), value_int((int64_t)i));
    }
    return map_finish(&indexes);
}

// The bindings are sorted, so those of one policy are adjacent. Those that have no policy, or that
// are skipped, are dropped.
static bool bind_policies(const PolicyLoader *loader) {
    PolicyReader *reader = loader->reader;
    reader->skipped_indexes = index_skipped(reader);
    size_t kept = 0;
    for (size_t i = 0; i < reader->bindings.len; i++) {
        PolicyBinding binding = reader->bindings.items[i];
        const PolicyDialect *dialect = binding.type->dialect;
        Policy *policy = policy_of(reader, &binding);
        if (dialect->bind && !dialect->bind(reader, &binding, policy)) {
            if (!skip_document(loader, binding.document))
                return false;
            loader->skipped->items[loader->skipped->len - 1].lacks_policy =
                !policy && !binding.mistake;
        } else if (policy) {
            if (!policy_mode_bind(reader, &binding, policy) ||
                !policy_workloads_bind(reader, &binding, policy))
                return false;
            reader->bindings.items[kept] = binding;
            if (policy->binding_count++ == 0)
                policy->bindings = &reader->bindings.items[kept];
            kept++;
        }
    }
    reader->bindings.len = kept;
    for (size_t i = 0; i < reader->policies.len; i++) {
        const Policy *policy = &reader->policies.items[i];
        const PolicyDialect *dialect = policy->type->dialect;
        if (dialect->check_bound && !dialect->check_bound(reader, policy))
            return false;
    }
    return true;
}

bool policy_load_documents(PolicyReader *reader, const NodeVec *documents,
                           SkippedPolicyVec *skipped) {
    PolicyLoader loader = {reader, skipped, {.arena = reader->arena}};
    reader->skipped = skipped;
    for (size_t i = 0; i < documents->len; i++)
        if (!read_document(&loader, documents, i))
            return false;
    if (reader->policies.len > 0)
        qsort(reader->policies.items, reader->policies.len, sizeof(Policy), compare_policies);
    if (reader->bindings.len > 0)
        qsort(reader->bindings.items, reader->bindings.len, sizeof(PolicyBinding),
              compare_bindings);
    return bind_policies(&loader) && exception_refs_resolve(reader, documents);
}
