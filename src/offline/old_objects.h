// offline/old_objects.h: the objects of `check --old`. A manifest with the same kind, namespace and
// name as an old object is checked as an update of that object.
#pragma once

#include "data/build.h"
#include "offline/file_view.h"

// Set the first three members, zero the rest, and call old_objects_index.
typedef struct {
    NodeVec objects;
    Str default_namespace;
    const FileCluster *cluster; // tells which kinds are namespaced

    MapBuilder index; // from an object's identity to its place in `objects`
    bool any_taken;
} OldObjects;

// Fails if two objects have the same identity. The index lives in `arena`.
MUST_USE bool old_objects_index(Arena *arena, OldObjects *old, Diag *diag);

// Finds the old object of a manifest; *out is absent if there is none. Fails if the old object is
// in another API version, and only a cluster could convert it.
MUST_USE bool old_objects_take(Arena *scratch, OldObjects *old, Node manifest, Value *out,
                               Diag *diag);

// Whether there are old objects and no manifest matched any of them. *diag then has a warning.
bool old_objects_are_unused(const OldObjects *old, Diag *diag);
