// cel/lib/opaque.h: makes the values of a library's own types.
#pragma once

#include "cel/eval.h"

// A VALUE_OPAQUE holding a copy of `object`, whose first member is its type. Absent if the arena is
// full.
static inline Value cel_opaque_copy(Arena *arena, const void *object, size_t size) {
    void *copy = arena_alloc(arena, 1, size, _Alignof(max_align_t));
    return copy ? cel_opaque(memcpy(copy, object, size)) : NO_VALUE;
}
