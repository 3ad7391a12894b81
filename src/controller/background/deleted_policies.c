// Tells a policy that somebody has deleted from one that is only out of sight. The objects that a
// policy generated may be deleted on the strength of this, so every doubt counts as "not deleted".
#include "controller/background/internal.h"

#include "host/clock.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"

#define MAX_MEMORY (1024 * MIB)
// Time for the rest of an uninstall to show, for the deletion of a CRD to reach discovery, and for
// a policy that moves to appear in its new ConfigMap.
#define CONFIRM_AFTER_MS 5000

static bool has_document(Arena *arena, const NodeVec *documents, Str key) {
    for (size_t i = 0; i < documents->len; i++)
        if (str_eq(policy_document_key(arena, documents->items[i].value), key))
            return true;
    return false;
}

// A key is KIND:NAME, or KIND:NAMESPACE:NAME.
static bool has_name_or_none(Arena *arena, Value document, Str key) {
    Str name = object_name(document);
    return name.len == 0 || str_has_suffix(key, str_concat(arena, STR(":"), name));
}

// With a mistake in its apiVersion, a policy is read as some other object, and is warned of.
static bool warns_of_kind(const DiagVec *warnings, Str key) {
    Str kind, rest;
    str_cut(key, ':', &kind, &rest);
    for (size_t i = 0; i < warnings->len; i++)
        if (str_contains(span_text(warnings->items[i].span), kind))
            return true;
    return false;
}

// A mistake in a policy's kind or metadata gives it another key, which must not count as a
// deletion.
static bool may_hold(Arena *arena, const Catalog *catalog, const PolicySource *source, Str key) {
    if (source_is_adopted(source->ref))
        return str_eq(policy_document_key(arena, source->content), key);
    NodeVec documents = {0};
    DiagVec warnings = {0};
    if (!source->read(arena, &catalog->config, source, &documents, &warnings, &(Diag){0}))
        return true;
    bool is_invalid = catalog_invalid_source(catalog, source_key(arena, source->ref)) != NULL;
    for (size_t i = 0; i < documents.len; i++) {
        Value document = documents.items[i].value;
        if ((is_invalid || !policy_document_type_of(document)) &&
            has_name_or_none(arena, document, key))
            return true;
    }
    return has_document(arena, &documents, key) || warns_of_kind(&warnings, key);
}

// In a file, such a policy is taken for one of the cluster's objects.
static bool files_may_hold(Arena *arena, const LoadedPolicies *files, Str key) {
    for (size_t i = 0; i < files->objects.len; i++) {
        Value object = files->objects.items[i].value;
        if (str_has_prefix(key, str_concat(arena, value_text(object, "kind"), STR(":"))) &&
            has_name_or_none(arena, object, key))
            return true;
    }
    return has_document(arena, &files->documents, key);
}

static bool may_be_unread(Arena *arena, const UnreadKind *unread, Str key) {
    Str prefix = str_format(arena, "%.*s:%.*s%s", STR_ARG(unread->kind),
                            STR_ARG(unread->namespace_name), unread->namespace_name.len ? ":" : "");
    return unread->kind.len == 0 || str_has_prefix(key, prefix);
}

// The API server deletes the objects of a CRD before their kind goes. Meanwhile discovery lacks the
// verb "create".
static bool is_kind_in_use(Background *background, Arena *arena, const InstalledSources *read,
                           Gvk gvk) {
    KubeDiscovery discovery;
    if (!kube_session_discover(background->session, arena, &discovery, &(Diag){0}))
        return false;
    for (size_t i = 0; i < read->adopted.served.len; i++) {
        Gvk listed = read->adopted.served.items[i].gvk;
        if (str_eq(listed.group, gvk.group) && str_eq(listed.kind, gvk.kind)) {
            const KubeResource *served = kube_discovery_kind(&discovery, listed);
            return served && kube_resource_has_verb(served, "create");
        }
    }
    return false;
}

static bool is_missing_now(Background *background, Arena *arena, Str key, KubeObjectRef source) {
    const PolicyFollower *sources = &background->sources;
    // Policies from flags say nothing about those of an installation, nor the other way round.
    bool was_from_flags = source.kind.len == 0;
    if (!source_is_adopted(source) && was_from_flags != (sources->origin == POLICIES_FROM_FLAGS))
        return false;
    InstalledSources read;
    if (sources->has_broken_files || files_may_hold(arena, &sources->files->loaded, key) ||
        has_document(arena, &background->policies.catalog->documents, key) ||
        !background_read_sources(background, arena, &read, &(Diag){0}))
        return false;
    for (size_t i = 0; i < read.input.sources.len; i++)
        if (may_hold(arena, background->policies.catalog, &read.input.sources.items[i], key))
            return false;
    for (size_t i = 0; i < read.input.unread.len; i++)
        if (may_be_unread(arena, &read.input.unread.items[i], key))
            return false;
    return !source_is_adopted(source) ||
           is_kind_in_use(background, arena, &read, gvk_make(source.api_version, source.kind));
}

// When the policy was first found missing, or -1.
static int64_t missing_since(const PolicyFollower *sources, Str key) {
    return value_int_or(map_find(&sources->missing_since, value_string(key)), -1);
}

static void set_missing_since(PolicyFollower *sources, Str key, Value when) {
    Arena *arena = &sources->missing_arena;
    if (arena->exhausted) {
        arena_reset(arena);
        sources->missing_since = (MapBuilder){.arena = arena};
    }
    map_put(&sources->missing_since, value_string(str_copy(arena, key)), when);
}

bool background_policy_is_deleted(Background *background, Str key, KubeObjectRef source) {
    PolicyFollower *sources = &background->sources;
    int64_t since = missing_since(sources, key), now = (int64_t)clock_monotonic_millis();
    if (since >= 0 && now < since + CONFIRM_AFTER_MS) {
        controller_enqueue_after(&background->loader, LOADER_ANNOUNCE,
                                 (uint64_t)(since + CONFIRM_AFTER_MS - now));
        return false;
    }
    Arena scratch = arena_make(MAX_MEMORY);
    bool is_missing = is_missing_now(background, &scratch, key, source) && !scratch.exhausted;
    arena_free(&scratch);
    if (!is_missing && since >= 0)
        set_missing_since(sources, key, value_null());
    if (is_missing && since < 0) {
        set_missing_since(sources, key, value_int((int64_t)clock_monotonic_millis()));
        controller_enqueue_after(&background->loader, LOADER_ANNOUNCE, CONFIRM_AFTER_MS);
    }
    return is_missing && since >= 0;
}
