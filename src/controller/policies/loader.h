// controller/policies/loader.h: owns the policies that are in force on this replica. In every pass,
// the registration reconciler first has it load the catalog, and then publish the groups.
#pragma once

#include "controller/policies/handler.h"
#include "controller/report.h"
#include "source/adopted_list.h"

typedef struct {
    const ControllerContext *context;
    Controller *permissions; // is enqueued for each new catalog
    KubeEventRecorder events;
    ReviewJobs jobs;

    SharedCatalog *current;             // NULL before the first load
    Buf current_digest;                 // of everything that `current` was loaded from
    Buf sources_digest, adopted_digest; // from the last input that was loaded
    GroupHandler *handler;              // the one that the server has

    atomic_bool is_ready;        // the server has had real policies
    atomic_bool has_read_all;    // those have included every adopted kind, at least once
    atomic_size_t invalid_count; // of the ConfigMaps and NAME-config, those that have an error
    atomic_size_t invalid_adopted_count;
} PolicyLoader;

// Also gives the server a handler with no policies. `registration` is enqueued for waiting reviews.
MUST_USE bool policy_loader_open(PolicyLoader *self, const ControllerContext *context,
                                 Controller *registration, Controller *permissions, Diag *diag);
void policy_loader_close(PolicyLoader *self);

typedef struct {
    PolicySourceVec sources; // the ConfigMaps and the adopted objects
    const AdoptedObjects *adopted;
    Value config_map;               // NAME-config, or absent
    Str sources_digest;             // of the contents of the ConfigMaps
    const RegistrationState *state; // has the config to use if NAME-config is invalid
} PolicyLoaderInput;

// The config that policy_loader_load would use, in `arena`. If that is full, logs so and fails.
MUST_USE bool policy_loader_config(const PolicyLoader *self, Arena *arena,
                                   const PolicyLoaderInput *input, UsherConfig *out);

// Whether the loaded policies come from the same contents as those of the input.
bool policy_loader_has_loaded(const PolicyLoader *self, const PolicyLoaderInput *input);

// Compiles the policies if anything has changed, and reports the problems of their sources.
// This and the next function fail only if memory runs out. They log that, and change nothing.
MUST_USE bool policy_loader_load(PolicyLoader *self, Arena *scratch,
                                 const PolicyLoaderInput *input);

// Gives the server a handler for these groups, unless `scratch`, which holds their plan, is full.
MUST_USE bool policy_loader_publish(PolicyLoader *self, const Arena *scratch,
                                    const GroupTableInput *groups);
