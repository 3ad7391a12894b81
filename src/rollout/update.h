// rollout/update.h: checks an edit of an installation's policies, and carries it out. Every call
// blocks, and its results live in the target's arena.
#pragma once

#include "rollout/edit.h"
#include "rollout/impact.h"
#include "rollout/snapshot.h"

// Set the first three members. It points into itself, so it must not move.
typedef struct {
    const InstallTarget *target;
    const Snapshot *snapshot;
    PolicyEdit edit;

    // Set by update_check.
    Catalog catalog; // as it will be
    Inventory inventory;
    PolicyChangeVec changes;
    BoundPolicyVec touched;
    StrVec warnings;
    bool lacks_permissions;
} PolicyUpdate;

static inline EditInput update_edit_input(const PolicyUpdate *update) {
    return (EditInput){.arena = update->target->arena,
                       .id = update->target->id,
                       .inventory = &update->snapshot->inventory,
                       .config_maps = update->snapshot->sources.config_maps};
}

// Compiles the edited policies with all the others, and sends each write as a dry run. Fails if the
// edit brings an error to any source, or if a write would be refused.
MUST_USE bool update_check(PolicyUpdate *update, Diag *diag);

// Says which ConfigMaps are written, and what their other writers will later do to them.
void update_write_notes(Buf *out, const PolicyUpdate *update);

// Each write has the version that was read as its precondition.
MUST_USE bool update_write(const PolicyUpdate *update, Diag *diag);

// Waits until the change is in force. If it is not by `deadline`, *problem says why; else its
// message is empty. Fails only if a request does.
MUST_USE bool update_wait(const PolicyUpdate *update, uint64_t deadline, Diag *problem, Diag *diag);
