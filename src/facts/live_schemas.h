// facts/live_schemas.h: the definitions of the kinds that requests have named, fetched on first use
// and kept fresh. A part of facts/live.h.
#pragma once

#include "k8s/view.h"
#include "kube/client.h"
#include "kube/readers.h"

typedef enum {
    FROM_OPENAPI,
    // Only a CustomResourceDefinition tells how versions convert, and before 1.24 its schema too.
    FROM_CRD,
} DefinitionSource;

typedef struct {
    DefinitionSource source;
    Gvk gvk;
    Str resource; // for FROM_CRD
} DefinitionKey;

// Immutable once readers can see it.
typedef struct {
    Retired retired;
    Arena arena;
    DefinitionKey key;
    Fact fact;
    bool server_lacks_openapi, is_forbidden;
    const Schema *schema;
    Conversion conversion;
    Str version; // the OpenAPI document's path, which holds its hash
} Definition;

typedef struct LiveSchemas LiveSchemas;

// `changed` is called whenever a definition has been fetched. NULL if memory has run out.
MUST_USE LiveSchemas *live_schemas_open(KubeClient *client, KubeReaders *readers,
                                        void (*changed)(void *data), void *data);
void live_schemas_close(LiveSchemas *schemas);

// Starts fetching it, unless that is under way. A new CRD reaches OpenAPI a moment after it is
// served, and a `patient` fetch waits for that. False if too many are known or being fetched.
MUST_USE bool live_schemas_fetch(LiveSchemas *schemas, DefinitionKey key, bool patient);

// For readers too. NULL if it has not been fetched. A failure stands until the next poll.
const Definition *live_schemas_find(const LiveSchemas *schemas, DefinitionKey key);
