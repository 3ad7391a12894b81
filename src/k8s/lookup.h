// k8s/lookup.h: answers lookups (cel/lib/lookups.h) from a view of the cluster.
#pragma once

#include "k8s/view.h"

// For a lookup that names a custom resource by its plural, the kind is empty until it is resolved.
Gvk lookup_kind(const CelLookup *lookup);

// Finds out the kind, the resource and the scope of what the lookup reads.
Fact lookup_resolve(Arena *arena, const ClusterView *view, const CelLookup *lookup, KindInfo *out);

// Keeps those of `objects` that the lookup asks for, and drops their managedFields as a cache
// would. This is for a view that has no cache.
Value lookup_filter(Arena *arena, const CelLookup *lookup, Value objects);

// Asks the view's `look_up`. If the view has none, filters what its `list` gives. The lookup must
// have its kind.
Fact lookup_find(Arena *arena, const ClusterView *view, const CelLookup *lookup, Value *out);

// Gives the list of objects that the lookup finds.
Fact lookup_answer(Arena *arena, const ClusterView *view, const CelLookup *lookup, Value *out);
