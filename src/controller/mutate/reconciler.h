// controller/mutate/reconciler.h: changes stored objects, as scan/existing.h decides. Each change
// is a patch that names the resourceVersion that was evaluated, so no other write is lost.
//
// A policy with no triggers watches its targets, and keeps each of them as it wants it. Any other
// watches its triggers, and a change of one starts a *run* over the targets. The version of each
// trigger that has had its run is kept in the state, so a restart neither misses nor repeats one.
#pragma once

#include "controller/background/background.h"

extern const BackgroundReconciler mutate_reconciler;
