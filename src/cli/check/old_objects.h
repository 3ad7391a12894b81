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
} OldObjects;

// `paths` are files or folders. *out lives in `arena`.
MUST_USE bool old_objects_read(Arena *arena, const StrVec *paths, Str default_namespace,
                               const ClusterView *view, OldObjects *out, DiagVec *warnings,
                               Diag *diag);

// The one of the manifest's kind, namespace and name; *out is absent if there is none. Fails if it
// is in another version, which only a cluster can convert.
MUST_USE bool old_objects_take(Arena *scratch, OldObjects *all, Node manifest,
                               const ClusterView *view, Value *out, Diag *diag);

// If none has been taken, they were meant for other manifests, and `diag` says so.
bool old_objects_are_unused(const OldObjects *all, Diag *diag);
