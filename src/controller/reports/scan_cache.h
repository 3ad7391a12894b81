// controller/reports/scan_cache.h: what is known about each audited object, by namespace and kind.
//
// An object itself is held only from its arrival until it has been evaluated. After that its entry
// has its name, its version and its findings, and objects with equal findings share one copy. To
// evaluate an object again, it has to be fetched again. This module does no I/O.
#pragma once

#include "base/linked_list.h"
#include "data/value_pool.h"
#include "scan/policy_report.h"

// An object that arrives while this much is held is fetched again later.
#define SCAN_CACHE_MAX_HELD_BYTES (6 * MIB)

typedef enum {
    SCAN_CACHE_CURRENT,   // its findings are up to date
    SCAN_CACHE_UNCHECKED, // some policy could not be evaluated, which is to be tried again
    SCAN_CACHE_WAITING,   // a registry has yet to answer; any earlier findings stay until then
    SCAN_CACHE_HELD,      // the object waits to be evaluated
    SCAN_CACHE_OUTDATED,  // the object has to be fetched and evaluated
    SCAN_CACHE_FETCHING,
    SCAN_CACHE_MISSED, // a fetch did not give the version that the watch has, and is to be repeated
    SCAN_CACHE_STATE_COUNT,
} ScanCacheState;

// Call scan_cache_kind_init first.
typedef struct {
    ListLink entries[SCAN_CACHE_STATE_COUNT];
    size_t counts[SCAN_CACHE_STATE_COUNT];
    size_t unevaluated_count; // the entries that have never been evaluated
} ScanCacheKind;

// The cluster-scoped objects are in a namespace whose name is empty.
typedef struct {
    ListLink link, entries;
    void *by_name; // a tree of <search.h>
    Str name;

    // These are for controller/reports/writer.c.
    uint64_t changed_at; // since when the report may be out of date; 0 if it is not
    uint64_t next_write_at;
    uint64_t wanted_hash, stored_hash; // of what was last built, and of what that was stored as
    bool has_report;
    PolicyReportCounts counts;
} ScanCacheNamespace;

typedef struct {
    ListLink in_namespace, in_kind;
    ScanCacheKind *kind;
    ScanCacheNamespace *space;
    Str name;
    uint64_t version; // a hash of the uid and the resourceVersion
    ScanCacheState state;
    bool is_seen; // since scan_cache_start_sweep
    Value *held;  // NULL unless the state is SCAN_CACHE_HELD

    // From the last evaluation, or absent. They live in the cache's pool.
    Value subject, findings; // as in PolicyReportObject
    Value reads;             // see controller/reports/fact_changes.h
    uint64_t read_at;
} ScanCacheEntry;

typedef struct {
    // Called when the findings of a namespace have changed. It must not change the cache.
    void (*on_change)(void *data, ScanCacheNamespace *space);
    void *data;

    ListLink namespaces;
    void *by_name; // a tree of <search.h>
    ValuePool pool;
    size_t held_bytes;
} ScanCache;

#define SCAN_CACHE_ENTRY(link, member) LINKED_LIST_ITEM(link, ScanCacheEntry, member)

// Set `on_change` and `data` first, and zero the rest.
void scan_cache_init(ScanCache *cache);
void scan_cache_free(ScanCache *cache);

// Makes the namespace if it is new. It lasts until it is removed. NULL if memory has run out.
ScanCacheNamespace *scan_cache_namespace(ScanCache *cache, Str name);

// The namespace must have no entries.
void scan_cache_remove_namespace(ScanCache *cache, ScanCacheNamespace *space);

// ---- Entries ----

ScanCacheEntry *scan_cache_find(const ScanCache *cache, ScanCacheKind *kind, Str namespace_name,
                                Str name);

// Finds the entry, or adds one as SCAN_CACHE_CURRENT, and marks it as seen. NULL if memory has run
// out.
ScanCacheEntry *scan_cache_add(ScanCache *cache, ScanCacheKind *kind, Str namespace_name, Str name);
void scan_cache_remove(ScanCache *cache, ScanCacheEntry *entry);

// Notes an object from a list or a watch, and holds it unless that version has been evaluated.
// False if memory has run out.
MUST_USE bool scan_cache_note_object(ScanCache *cache, ScanCacheKind *kind, Value object);

bool scan_cache_has_version(const ScanCacheEntry *entry, Value object);

// Neither state may be SCAN_CACHE_HELD.
void scan_cache_set_state(ScanCacheEntry *entry, ScanCacheState state);

// Makes a held entry SCAN_CACHE_CURRENT, and gives its object, which the caller must free().
Value *scan_cache_take_object(ScanCache *cache, ScanCacheEntry *entry);

// Copies the values. If memory runs out, this changes nothing and returns false.
MUST_USE bool scan_cache_set_findings(ScanCache *cache, ScanCacheEntry *entry, Value subject,
                                      Value findings, Value reads);

// ---- All entries of a kind ----

void scan_cache_kind_init(ScanCacheKind *kind);
size_t scan_cache_count(const ScanCacheKind *kind);

// The entry that has had the state for longest, or NULL.
ScanCacheEntry *scan_cache_first(const ScanCacheKind *kind, ScanCacheState state);

void scan_cache_move_all(ScanCacheKind *kind, ScanCacheState from, ScanCacheState to);

// Says that no entry's findings can be trusted any longer. They stay until they are replaced.
void scan_cache_outdate_kind(ScanCacheKind *kind);

// The second of these removes the entries that have not been seen since the first.
void scan_cache_start_sweep(ScanCacheKind *kind);
void scan_cache_finish_sweep(ScanCache *cache, ScanCacheKind *kind);

void scan_cache_remove_kind(ScanCache *cache, ScanCacheKind *kind);
