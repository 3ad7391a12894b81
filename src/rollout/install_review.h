// rollout/install_review.h: what an install does to the policies that are there. It does no I/O,
// and its results live in the arena, which the caller checks.
#pragma once

#include "install/apply.h"
#include "install/prepare.h"
#include "rollout/changes.h"

// It points into itself, so it must not move.
typedef struct {
    Inventory before, after;
    PolicyChangeVec changes;
    StrVec losses; // from policy_changes_losses
} InstallReview;

void install_review_make(Arena *arena, const InstallCluster *cluster, const Preflight *preflight,
                         InstallReview *out);

// Makes obsolete each ConfigMap from `usher policy apply` whose documents all come with this
// install. It would otherwise be in force again once a later install drops them.
void install_review_add_superseded(Arena *arena, const InstallReview *review, Value config_maps,
                                   ApplyPlan *plan);

// The pods may still run the last good version of an adopted or applied policy that is invalid, and
// only they know what that needs. So this keeps the permissions that it may use, and writes a
// notice if there are any.
void install_review_keep_rules(Buf *notices, Arena *arena, const InstallReview *review,
                               ApplyPlan *plan);

// Writes the settings and the policies that change. The text is safe for a terminal.
void install_review_write(Buf *out, Arena *arena, const InstallReview *review);

// Writes the losses below `heading`, or nothing if there are none.
void install_review_write_losses(Buf *out, const InstallReview *review, Str heading);
