// base/vec.h: growable arrays in an arena. Start from {0}.
//
//     VEC(Str) names = {0};
//     if (!VEC_PUSH(arena, &names, name))
//         return diag_no_memory(diag);
#pragma once

#include "base/arena.h"

#define VEC(T)                                                                                     \
    struct {                                                                                       \
        T *items; /* NOLINT(bugprone-macro-parentheses): T is a type */                            \
        size_t len, cap;                                                                           \
    }

// Evaluates `vec` several times, and the item once. False if the arena is full.
// NOLINTBEGIN(bugprone-sizeof-expression): the items may well be pointers
#define VEC_PUSH(arena, vec, ...)                                                                  \
    (((vec)->len < (vec)->cap ||                                                                   \
      ((vec)->items = vec_grow((arena), (vec)->items, &(vec)->cap, sizeof *(vec)->items),          \
       (vec)->len < (vec)->cap)) &&                                                                \
     ((vec)->items[(vec)->len] = (__VA_ARGS__), (vec)->len++, true))
// NOLINTEND(bugprone-sizeof-expression)

// Doubles *cap and returns the new items. On failure, leaves *cap and returns `items`.
__attribute__((returns_nonnull)) void *vec_grow(Arena *arena, void *items, size_t *cap,
                                                size_t item_size);
