// k8s/lookup.h: answers usher.get and usher.list from a view of the cluster.
#pragma once

#include "k8s/view.h"

static inline Gvk lookup_kind(const CelLookup *lookup) {
    return (Gvk){lookup->group, lookup->version, lookup->kind};
}

// The objects of a list that the lookup asks for, as a cache would hold them: with no
// managedFields. For a view that has no such cache.
Value lookup_filter(Arena *arena, const CelLookup *lookup, Value objects);

// Through the view's `look_up`, or failing that its `list`.
Fact lookup_find(Arena *arena, const ClusterView *view, const CelLookup *lookup, Value *out);

// A list, or an error that names the call.
Value lookup_answer(Arena *arena, const ClusterView *view, const CelLookup *lookup);
