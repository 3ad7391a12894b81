// facts/schema_cache.h: the schemas and CRDs of the kinds that requests have named, fetched on
// first use. It belongs to the control thread.
#pragma once

#include "facts/cache.h"
#include "k8s/view.h"

typedef enum {
    SCHEMA_FROM_OPENAPI,
    // Only a CustomResourceDefinition tells how versions convert, and before 1.24 its schema too.
    SCHEMA_FROM_CRD,
} SchemaOrigin;

typedef struct {
    SchemaOrigin origin;
    Gvk gvk;
    Str resource; // for SCHEMA_FROM_CRD
} SchemaKey;

// Immutable once readers can see it.
typedef struct {
    KubeRcuHead rcu_head;
    Arena arena;
    SchemaKey key;
    Fact fact;
    const Schema *schema;

    bool server_lacks_openapi;
    Str document_path; // of the OpenAPI document; it holds the document's hash

    bool is_forbidden;    // RBAC denied reading the CRD
    KindInfoVec versions; // that the CRD serves, in its order
} SchemaEntry;

typedef struct SchemaCache SchemaCache;

// With an `rcu`, as in a server, the cache keeps its entries fresh and logs a missing permission.
// Without, it fetches each entry once. `changed` is called whenever a fetch has ended. NULL if
// memory has run out.
MUST_USE SchemaCache *schema_cache_open(const FactCacheOptions *options);

// NULL is allowed. The loop must run once more afterwards.
void schema_cache_close(SchemaCache *cache);

// Starts fetching an entry, unless that is under way. A new CRD reaches OpenAPI a moment after it
// is served, and with `waits_for_new_crd` the fetch is retried for that long. False if the cache is
// full, or too many fetches are under way.
MUST_USE bool schema_cache_fetch(SchemaCache *cache, SchemaKey key, bool waits_for_new_crd);

// Readers (kube/rcu.h) may call this too. NULL if the entry has not been fetched. An entry that
// records a failure stays until the next poll.
const SchemaEntry *schema_cache_find(const SchemaCache *cache, SchemaKey key);
