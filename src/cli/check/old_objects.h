// cli/check/old_objects.h: the objects of `check --old`, each of which a manifest may replace.
#pragma once

#include "data/build.h"
#include "data/node.h"
#include "k8s/view.h"

typedef struct {
    NodeVec objects;
    MapBuilder places; // from an object's identity to its place in `objects`
    Str default_namespace;
    bool any_taken;
} Predecessors;

// `paths` are files or folders. *out lives in `arena`.
MUST_USE bool predecessors_read(Arena *arena, const StrVec *paths, Str default_namespace,
                                const ClusterView *view, Predecessors *out, DiagVec *warnings,
                                Diag *diag);

// The one of the manifest's kind, namespace and name; *out is absent if there is none. Fails if it
// is in another version, which only a cluster can convert.
MUST_USE bool predecessors_take(Arena *scratch, Predecessors *all, Node manifest,
                                const ClusterView *view, Value *out, Diag *diag);

// If none has been taken, they were meant for other manifests, and `diag` says so.
bool predecessors_are_unused(const Predecessors *all, Diag *diag);
