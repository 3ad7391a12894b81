// controller/policies/groups.h: the table of the groups that a replica answers for. A webhook's
// path names a group, and the table says which bound policies that group runs.
//
// The table has the groups that this replica has planned, those in the registration state, and
// those of the previous table that were retired a moment ago. A retired group keeps the policies
// that it had. So a request that the API server has routed by its old webhooks meets all of the old
// policies, and none of them twice. A group that differs from a planned one only in its revision
// has the same members, and runs their newest versions.
//
// A table is built on the control thread, and is immutable afterwards.
#pragma once

#include "controller/registration/state.h"
#include "webhook/handler.h"

// A catalog that several tables can share. Whichever thread releases it last frees it.
typedef struct {
    Catalog catalog;
    Arena arena;
    atomic_size_t references;
} SharedCatalog;

// Has one reference. NULL on failure.
SharedCatalog *shared_catalog_load(const CatalogInput *input, Diag *diag);

// Takes a SharedCatalog or NULL. The type suits arena_defer.
void shared_catalog_release(void *shared);

// The policies as they were at an earlier resourceVersion of the ConfigMaps.
typedef struct {
    Str version;
    SharedCatalog *catalog; // NULL if the API server no longer has that version
} PastCatalog;

#define GROUP_TABLE_MAX_PASTS 8

typedef struct GroupTable GroupTable;

typedef struct {
    SharedCatalog *catalog;
    const GroupTable *previous; // may be NULL
    const WebhookGroupVec *planned[ADMISSION_PHASE_COUNT];
    const RegistrationState *states[ADMISSION_PHASE_COUNT];
    const StrVec *registered[ADMISSION_PHASE_COUNT]; // the names of the groups; may be NULL
    bool is_stuck[ADMISSION_PHASE_COUNT];            // the registered groups cannot be replaced
    int64_t now;                                     // seconds since 1970
    PastCatalog pasts[GROUP_TABLE_MAX_PASTS];
    size_t past_count;
} GroupTableInput;

// Another replica may have registered a version of the ConfigMaps that was replaced before this
// replica could read it. Returns such a version if a group needs it and `pasts` lacks it, or "".
Str group_table_missing_version(Arena *arena, const GroupTableInput *input);

// The table lives in `arena`, which also keeps its catalogs alive. NULL if the arena is full.
const GroupTable *group_table_build(Arena *arena, const GroupTableInput *input);

typedef struct ServedGroup ServedGroup;

// The empty name stands for all planned groups together. NULL if the group is unknown, or if
// `table` is NULL.
const ServedGroup *group_table_find(const GroupTable *table, AdmissionPhase phase, Str name);

// What every group of a phase runs before its own members, and the options that it runs with.
BoundPolicyVec group_first_policies(Arena *arena, const Catalog *catalog, AdmissionPhase phase);
AdmitOptions group_admit_options(const UsherConfig *config, AdmitPhases phase);

// Like `admit`, with the group's policies and the NAME-config that they were loaded with.
MUST_USE bool group_admit(const ServedGroup *group, const WebhookReview *review, Verdict *out,
                          Diag *diag);
