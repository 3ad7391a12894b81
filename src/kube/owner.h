// kube/owner.h: ownerReferences, by which the garbage collector deletes an object with its owner.
#pragma once

#include "data/build.h"

// The `ownerReferences` of an object whose one owner is `owner`.
static inline Value kube_owner_references(Arena *arena, Value owner) {
    return LIST_OF(arena, MAP_OF(arena, FIELD("apiVersion", value_field(owner, "apiVersion")),
                                 FIELD("kind", value_field(owner, "kind")),
                                 FIELD("name", value_path(owner, "metadata.name")),
                                 FIELD("uid", value_path(owner, "metadata.uid"))));
}
