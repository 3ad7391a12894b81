// policy/preview/plugins.h: what the admission plugins that every cluster runs do to a new object,
// before any policy sees it. Their refusals are not imitated.
#pragma once

#include "policy/view.h"

// `object` has its defaults. The view gives LimitRanges, ServiceAccounts and classes, if it has
// any. Running it again adds only what is missing.
Value plugins_mutate(Arena *arena, const ClusterView *view, Value object);
