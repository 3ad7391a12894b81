// offline/dry_run/plugins.h: imitates the changes that the built-in admission plugins make to an
// object before any policy sees it. Their denials are not imitated.
#pragma once

#include "k8s/view.h"

// How the name of the token volume begins.
#define PLUGINS_TOKEN_VOLUME "kube-api-access-"

// Mutates a new object, which must already have its defaults. The view supplies any LimitRanges,
// ServiceAccounts and classes. A second call adds only what is missing.
Value plugins_mutate(Arena *arena, const ClusterView *view, Value object);

// Makes the few changes that the plugins make on an update.
Value plugins_mutate_update(Arena *arena, Value object);

// Removes the placeholder token volume and its mounts from a manifest into which a policy has
// copied them. A cluster adds its own token volume, under another name.
Value plugins_drop_token(Arena *arena, Value manifest);
