// doctor/samples/minimal_object.h: the fewest fields, apart from metadata, that make an object
// valid.
#pragma once

#include "k8s/kinds.h"

#define MINIMAL_OBJECT_UNKNOWN 64

// The position of a built-in kind in the table of minimal objects, which starts with the kinds that
// make the most useful samples. MINIMAL_OBJECT_UNKNOWN if the table lacks the kind.
size_t minimal_object_rank(Gvk gvk);

// The minimal object of a built-in kind. Absent if the table lacks the kind.
Value minimal_object_of_kind(Arena *arena, Gvk gvk);

// Fills in what an OpenAPI schema requires. Patterns and CEL rules may still refuse the result.
Value minimal_object_of_schema(Arena *arena, Value schema);
