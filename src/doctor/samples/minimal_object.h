// doctor/samples/minimal_object.h: the least that an object needs, beside its metadata, to be
// valid.
#pragma once

#include "k8s/kinds.h"

#define MINIMAL_OBJECT_UNKNOWN 64

// The place of a built-in kind among those that have a skeleton, the most telling first; or
// MINIMAL_OBJECT_UNKNOWN.
size_t minimal_object_rank(Gvk gvk);

// Absent for an unknown kind.
Value minimal_object_of_kind(Arena *arena, Gvk gvk);

// Fills in what an OpenAPI schema requires. Patterns and CEL rules may still refuse the result.
Value minimal_object_of_schema(Arena *arena, Value schema);
