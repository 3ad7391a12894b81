// rollout/changes.h: how the policies of an installation differ before and after a write, and what
// that takes away from enforcement. Pure; results live in the arena, which the caller checks.
#pragma once

#include "rollout/inventory.h"

// One of the two is NULL for a document that is added or removed. A document that stays the same
// has a change too if its mode changes with that of another.
typedef struct {
    const InventoryEntry *before, *after;
    bool loses_controller; // it is removed together with the controller
} PolicyChange;

typedef VEC(PolicyChange) PolicyChangeVec;

PolicyChangeVec policy_changes_find(Arena *arena, const Inventory *before, const Inventory *after);

// Writes a line for each change, with the fields that differ below it. It is safe for a terminal.
void policy_changes_write(Buf *out, Arena *arena, const PolicyChangeVec *changes);

// A phrase for each policy that is removed, and for each way in which less is enforced, such as
// "the ValidatingPolicy 'a' is removed". An edit of a policy's rules or expressions is none, since
// nobody can tell whether it is stricter. A change of an enforced pack's settings is one. The
// phrases are safe for a terminal.
StrVec policy_changes_losses(Arena *arena, const Inventory *before, const Inventory *after,
                             const PolicyChangeVec *changes);
