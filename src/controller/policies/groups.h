// controller/policies/groups.h: the groups that a replica answers for, as a part of its snapshot.
//
// Those are the groups that it plans, the ones that the configurations record, and the ones that it
// answered for a moment ago. The last keep the policies that they had, so that a request which the
// API server routed by its old entries meets the old policies whole.
// Built on the controlling thread; immutable afterwards.
#pragma once

#include "controller/registration/state.h"
#include "source/catalog.h"
#include "webhook/handler.h"

typedef struct {
    WebhookHandler handler;
    struct Manager *manager;
    const void *extra;
} Snapshot;

#define snapshot_new() ((Snapshot *)webhook_handler_new(sizeof(Snapshot), NULL))
#define snapshot_retain(snapshot) webhook_handler_retain((WebhookHandler *)(snapshot))
#define snapshot_release(snapshot) webhook_handler_release((WebhookHandler *)(snapshot))

// A snapshot that holds a catalog, which is its `extra`. NULL on failure.
Snapshot *routes_load_catalog(const CatalogInput *input, Diag *diag);

// snapshot_release, as arena_defer takes it.
void routes_release(void *snapshot);

// The ConfigMaps as they were at a resourceVersion.
typedef struct {
    Str version;
    Snapshot *catalog; // NULL if they are no longer to be had
} PastCatalog;

#define ROUTES_MAX_PASTS 8

typedef struct {
    Snapshot *catalog;
    const Snapshot *previous; // of routes_build; may be NULL
    // For validating and for mutating.
    Value planned[2]; // Plan.groups
    Record records[2];
    int64_t now; // seconds since 1970
    PastCatalog pasts[ROUTES_MAX_PASTS];
    size_t past_count;
} RoutesInput;

// Another replica may have registered a version of the ConfigMaps that was replaced before this one
// read it. Gives such a version if a recorded group needs it and `pasts` lacks it, or else "".
Str routes_lacking_version(Arena *arena, const RoutesInput *input);

// The snapshot to give the server. It keeps alive what it needs. NULL if memory has run out.
Snapshot *routes_build(const RoutesInput *input);

typedef struct RouteGroup RouteGroup;

// NULL if it is unknown, as all are to a snapshot that routes_build did not make.
const RouteGroup *routes_find(const Snapshot *snapshot, AdmitPhases phase, Str group);

// As `admit`, under the config that the group's policies were loaded with.
MUST_USE bool routes_admit(const RouteGroup *group, const WebhookReview *dispatch, Verdict *out,
                           Diag *diag);
