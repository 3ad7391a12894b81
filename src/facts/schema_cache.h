// facts/schema_cache.h: the definitions of the kinds that requests have named, fetched on first use
// and kept fresh. A part of facts/resolver.h.
#pragma once

#include "k8s/view.h"
#include "kube/client.h"
#include "kube/rcu.h"

typedef enum {
    SCHEMA_FROM_OPENAPI,
    // Only a CustomResourceDefinition tells how versions convert, and before 1.24 its schema too.
    SCHEMA_FROM_CRD,
} SchemaOrigin;

typedef struct {
    SchemaOrigin source;
    Gvk gvk;
    Str resource; // for SCHEMA_FROM_CRD
} SchemaKey;

// Immutable once readers can see it.
typedef struct {
    KubeRcuHead retired;
    Arena arena;
    SchemaKey key;
    Fact fact;
    bool server_lacks_openapi, is_forbidden;
    const Schema *schema;
    KindConversion conversion;
    Str version; // the OpenAPI document's path, which holds its hash
} SchemaEntry;

typedef struct SchemaCache SchemaCache;

// `changed` is called whenever a definition has been fetched. NULL if memory has run out.
MUST_USE SchemaCache *schema_cache_open(KubeClient *client, KubeRcu *readers,
                                        void (*changed)(void *data), void *data);
void schema_cache_close(SchemaCache *schemas);

// Starts fetching it, unless that is under way. A new CRD reaches OpenAPI a moment after it is
// served, and a `patient` fetch waits for that. False if too many are known or being fetched.
MUST_USE bool schema_cache_fetch(SchemaCache *schemas, SchemaKey key, bool patient);

// For readers too. NULL if it has not been fetched. A failure stands until the next poll.
const SchemaEntry *schema_cache_find(const SchemaCache *schemas, SchemaKey key);
