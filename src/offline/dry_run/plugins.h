// offline/dry_run/plugins.h: what the admission plugins that every cluster runs do to a new object,
// before any policy sees it. Their refusals are not imitated.
#pragma once

#include "k8s/view.h"

// `object` has its defaults. The view gives LimitRanges, ServiceAccounts and classes, if it has
// any. Running it again adds only what is missing.
Value plugins_mutate(Arena *arena, const ClusterView *view, Value object);

// The little that they do to an object that is being updated.
Value plugins_mutate_update(Arena *arena, Value object);

// Takes the made-up token volume and its mounts out of a manifest into which a policy has copied
// them. A cluster adds its own, under another name.
Value plugins_drop_token(Arena *arena, Value manifest);
