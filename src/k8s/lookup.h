// k8s/lookup.h: answers usher.get and usher.list from a view of the cluster.
#pragma once

#include "k8s/view.h"

static inline Gvk lookup_kind(const CelLookup *lookup) {
    return (Gvk){lookup->group, lookup->version, lookup->kind};
}

// Keeps those of `objects` that the lookup asks for, and drops their managedFields as a cache
// would. This is for a view that has no cache.
Value lookup_filter(Arena *arena, const CelLookup *lookup, Value objects);

// Asks the view's `look_up`. If the view has none, filters what its `list` gives.
Fact lookup_find(Arena *arena, const ClusterView *view, const CelLookup *lookup, Value *out);

// Gives the list of objects that the lookup finds, or a CEL error that names the function.
Value lookup_answer(Arena *arena, const ClusterView *view, const CelLookup *lookup);
