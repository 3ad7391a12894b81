#include "controller/reports/scan_cache.h"

#include "base/hash.h"
#include "data/value_compact.h"
#include "k8s/object.h"

#include <search.h>
#include <stdlib.h>

// Allocates `size` zeroed bytes, followed by the copy of `name` that *copy points at.
static void *allocate_named(size_t size, Str name, Str *copy) {
    char *memory = calloc(1, size + name.len);
    if (memory) {
        memcpy(memory + size, str_chars(name), name.len);
        *copy = (Str){memory + size, name.len};
    }
    return memory;
}

// ---- Namespaces ----

static int compare_namespaces(const void *left, const void *right) {
    const ScanCacheNamespace *a = left, *b = right;
    return str_compare(a->name, b->name);
}

static ScanCacheNamespace *find_namespace(const ScanCache *cache, Str name) {
    ScanCacheNamespace **found =
        tfind(&(ScanCacheNamespace){.name = name}, &cache->by_name, compare_namespaces);
    return found ? *found : NULL;
}

ScanCacheNamespace *scan_cache_namespace(ScanCache *cache, Str name) {
    ScanCacheNamespace *space = find_namespace(cache, name);
    if (space || !(space = allocate_named(sizeof *space, name, &name)))
        return space;
    space->name = name;
    if (!tsearch(space, &cache->by_name, compare_namespaces)) {
        free(space);
        return NULL;
    }
    linked_list_init(&space->entries);
    linked_list_init(&space->link);
    linked_list_append(&cache->namespaces, &space->link);
    return space;
}

void scan_cache_remove_namespace(ScanCache *cache, ScanCacheNamespace *space) {
    tdelete(space, &cache->by_name, compare_namespaces);
    linked_list_remove(&space->link);
    free(space);
}

// ---- Entries ----

static int compare_entries(const void *left, const void *right) {
    const ScanCacheEntry *a = left, *b = right;
    return a->kind == b->kind ? str_compare(a->name, b->name)
                              : ORDER((uintptr_t)a->kind, (uintptr_t)b->kind);
}

ScanCacheEntry *scan_cache_find(const ScanCache *cache, ScanCacheKind *kind, Str namespace_name,
                                Str name) {
    const ScanCacheNamespace *space = find_namespace(cache, namespace_name);
    ScanCacheEntry key = {.kind = kind, .name = name};
    ScanCacheEntry **found = space ? tfind(&key, &space->by_name, compare_entries) : NULL;
    return found ? *found : NULL;
}

static ScanCacheEntry *make_entry(ScanCacheNamespace *space, ScanCacheKind *kind, Str name) {
    ScanCacheEntry *entry = allocate_named(sizeof *entry, name, &name);
    if (!entry)
        return NULL;
    *entry = (ScanCacheEntry){.kind = kind, .space = space, .name = name};
    if (!tsearch(entry, &space->by_name, compare_entries)) {
        free(entry);
        return NULL;
    }
    linked_list_init(&entry->in_namespace);
    linked_list_init(&entry->in_kind);
    linked_list_append(&space->entries, &entry->in_namespace);
    linked_list_append(&kind->entries[entry->state], &entry->in_kind);
    kind->counts[entry->state]++;
    kind->unevaluated_count++;
    return entry;
}

ScanCacheEntry *scan_cache_add(ScanCache *cache, ScanCacheKind *kind, Str namespace_name,
                               Str name) {
    ScanCacheEntry *entry = scan_cache_find(cache, kind, namespace_name, name);
    ScanCacheNamespace *space = entry ? NULL : scan_cache_namespace(cache, namespace_name);
    if (space)
        entry = make_entry(space, kind, name);
    if (entry)
        entry->is_seen = true;
    return entry;
}

void scan_cache_set_state(ScanCacheEntry *entry, ScanCacheState state) {
    entry->kind->counts[entry->state]--;
    entry->kind->counts[state]++;
    entry->state = state;
    linked_list_append(&entry->kind->entries[state], &entry->in_kind);
}

Value *scan_cache_take_object(ScanCache *cache, ScanCacheEntry *entry) {
    Value *object = entry->held;
    cache->held_bytes -= value_compact_size(*object);
    entry->held = NULL;
    scan_cache_set_state(entry, SCAN_CACHE_CURRENT);
    return object;
}

static void release_values(ScanCache *cache, const ScanCacheEntry *entry) {
    value_pool_release(&cache->pool, entry->subject);
    value_pool_release(&cache->pool, entry->findings);
    value_pool_release(&cache->pool, entry->reads);
}

static void free_entry(ScanCache *cache, ScanCacheEntry *entry) {
    tdelete(entry, &entry->space->by_name, compare_entries);
    linked_list_remove(&entry->in_namespace);
    free(entry->held);
    release_values(cache, entry);
    free(entry);
}

void scan_cache_remove(ScanCache *cache, ScanCacheEntry *entry) {
    ScanCacheNamespace *space = entry->space;
    if (entry->held)
        free(scan_cache_take_object(cache, entry));
    entry->kind->counts[entry->state]--;
    entry->kind->unevaluated_count -= !value_exists(entry->findings);
    linked_list_remove(&entry->in_kind);
    free_entry(cache, entry);
    cache->on_change(cache->data, space);
}

static uint64_t version_of(Value object) {
    return hash_combine(hash_str(value_text(object, "metadata.uid")),
                        hash_str(value_text(object, "metadata.resourceVersion")));
}

bool scan_cache_has_version(const ScanCacheEntry *entry, Value object) {
    return entry->version == version_of(object);
}

static void hold(ScanCache *cache, ScanCacheEntry *entry, Value object) {
    if (entry->held)
        free(scan_cache_take_object(cache, entry));
    size_t size = value_compact_size(object);
    if (cache->held_bytes + size <= SCAN_CACHE_MAX_HELD_BYTES)
        entry->held = malloc(sizeof(Value) + size);
    if (entry->held) {
        *entry->held = value_compact_copy(entry->held + 1, size, object);
        cache->held_bytes += size;
    }
    scan_cache_set_state(entry, entry->held ? SCAN_CACHE_HELD : SCAN_CACHE_OUTDATED);
}

bool scan_cache_note_object(ScanCache *cache, ScanCacheKind *kind, Value object) {
    ScanCacheEntry *entry =
        scan_cache_add(cache, kind, object_namespace(object), object_name(object));
    if (!entry)
        return false;
    if (entry->state != SCAN_CACHE_CURRENT || !scan_cache_has_version(entry, object)) {
        entry->version = version_of(object);
        hold(cache, entry, object);
    }
    return true;
}

bool scan_cache_set_findings(ScanCache *cache, ScanCacheEntry *entry, Value subject, Value findings,
                             Value reads) {
    ScanCacheEntry copies = {.subject = value_pool_add(&cache->pool, subject),
                             .findings = value_pool_add_list(&cache->pool, findings),
                             .reads = value_pool_add(&cache->pool, reads)};
    if (!value_exists(copies.subject) || !value_exists(copies.findings) ||
        value_exists(copies.reads) != value_exists(reads)) {
        release_values(cache, &copies);
        return false;
    }
    bool has_changed = !value_same(entry->subject, copies.subject) ||
                       !value_same(entry->findings, copies.findings);
    entry->kind->unevaluated_count -= !value_exists(entry->findings);
    release_values(cache, entry);
    entry->subject = copies.subject;
    entry->findings = copies.findings;
    entry->reads = copies.reads;
    if (has_changed)
        cache->on_change(cache->data, entry->space);
    return true;
}

// ---- All entries of a kind ----

void scan_cache_kind_init(ScanCacheKind *kind) {
    *kind = (ScanCacheKind){0};
    for (size_t i = 0; i < SCAN_CACHE_STATE_COUNT; i++)
        linked_list_init(&kind->entries[i]);
}

size_t scan_cache_count(const ScanCacheKind *kind) {
    size_t count = 0;
    for (size_t i = 0; i < SCAN_CACHE_STATE_COUNT; i++)
        count += kind->counts[i];
    return count;
}

ScanCacheEntry *scan_cache_first(const ScanCacheKind *kind, ScanCacheState state) {
    return kind->counts[state] ? SCAN_CACHE_ENTRY(kind->entries[state].next, in_kind) : NULL;
}

void scan_cache_move_all(ScanCacheKind *kind, ScanCacheState from, ScanCacheState to) {
    for (ScanCacheEntry *entry; (entry = scan_cache_first(kind, from));)
        scan_cache_set_state(entry, to);
}

void scan_cache_outdate_kind(ScanCacheKind *kind) {
    scan_cache_move_all(kind, SCAN_CACHE_CURRENT, SCAN_CACHE_OUTDATED);
    scan_cache_move_all(kind, SCAN_CACHE_UNCHECKED, SCAN_CACHE_OUTDATED);
}

void scan_cache_start_sweep(ScanCacheKind *kind) {
    for (size_t i = 0; i < SCAN_CACHE_STATE_COUNT; i++)
        for (ListLink *link = kind->entries[i].next; link != &kind->entries[i]; link = link->next)
            SCAN_CACHE_ENTRY(link, in_kind)->is_seen = false;
}

void scan_cache_finish_sweep(ScanCache *cache, ScanCacheKind *kind) {
    for (size_t i = 0; i < SCAN_CACHE_STATE_COUNT; i++) {
        for (ListLink *link = kind->entries[i].next; link != &kind->entries[i];) {
            ScanCacheEntry *entry = SCAN_CACHE_ENTRY(link, in_kind);
            link = link->next;
            if (!entry->is_seen)
                scan_cache_remove(cache, entry);
        }
    }
}

void scan_cache_remove_kind(ScanCache *cache, ScanCacheKind *kind) {
    scan_cache_start_sweep(kind);
    scan_cache_finish_sweep(cache, kind);
}

// ---- The whole ----

void scan_cache_init(ScanCache *cache) {
    linked_list_init(&cache->namespaces);
}

void scan_cache_free(ScanCache *cache) {
    for (ListLink *link = cache->namespaces.next; link != &cache->namespaces;) {
        ScanCacheNamespace *space = LINKED_LIST_ITEM(link, ScanCacheNamespace, link);
        link = link->next;
        for (ListLink *inner = space->entries.next; inner != &space->entries;) {
            ScanCacheEntry *entry = SCAN_CACHE_ENTRY(inner, in_namespace);
            inner = inner->next;
            free_entry(cache, entry);
        }
        scan_cache_remove_namespace(cache, space);
    }
    value_pool_free(&cache->pool);
}
