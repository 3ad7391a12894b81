// rollout/snapshot.h: an installation as `usher policy` finds it. Every call blocks, and its
// results live in the target's arena.
#pragma once

#include "rollout/registered.h"
#include "source/installed.h"

// It points into itself, so it must not move.
typedef struct {
    InstalledSources sources;
    Catalog catalog;
    Inventory inventory;
    Registered registered;
} Snapshot;

// Fails if there is no such installation.
MUST_USE bool snapshot_read(const InstallTarget *target, Snapshot *out, Diag *diag);

// Who writes a policy ConfigMap.
typedef enum {
    MANAGED_BY_USER,
    MANAGED_BY_POLICY_APPLY,
    MANAGED_BY_INSTALL,
    MANAGED_BY_HELM,
} ConfigMapManager;

ConfigMapManager snapshot_manager_of(InstallId id, Value config_map);
