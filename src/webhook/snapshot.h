// webhook/snapshot.h: one loading of the policies. It never changes, and is freed by whichever
// thread lets go of it last. Threads take a reference when it is published, not for each request.
#pragma once

#include "source/files.h"

#include <stdatomic.h>

#define SNAPSHOT_MAX_MEMORY (1024 * MIB)

typedef struct {
    LoadedPolicies policies;
    const void *extra; // its maker's own, such as the groups of a Dispatcher; may be NULL
    Arena arena;
    atomic_size_t references;
} Snapshot;

// An empty snapshot with one reference, for the caller to fill from its arena. NULL: no memory.
// A Diag about the policies points into that arena, so render it before the release.
Snapshot *snapshot_new(void);

Snapshot *snapshot_retain(Snapshot *snapshot);
void snapshot_release(Snapshot *snapshot); // NULL is allowed

// For a server with no cluster. Fails if a policy needs to know something about one, and neither
// --with nor the objects beside the policies stand in for it.
MUST_USE bool snapshot_check_needs(const Snapshot *snapshot, const PolicyFiles *choice, Diag *diag);

// Also for a server with no cluster, and before the snapshot is shared. Logs each custom resource
// that a policy names and merges into, but that no CRD was given for.
void snapshot_warn_of_missing_schemas(Snapshot *snapshot);
