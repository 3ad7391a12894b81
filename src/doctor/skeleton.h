// doctor/skeleton.h: the least that an object needs, beside its metadata, to be valid.
#pragma once

#include "k8s/kinds.h"

#define SKELETON_UNKNOWN 64

// The place of a built-in kind among those that have a skeleton, the most telling first; or
// SKELETON_UNKNOWN.
size_t skeleton_rank(Gvk gvk);

// Absent for an unknown kind.
Value skeleton_of_kind(Arena *arena, Gvk gvk);

// Fills in what an OpenAPI schema requires. Patterns and CEL rules may still refuse the result.
Value skeleton_of_schema(Arena *arena, Value schema);
