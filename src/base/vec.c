#include "base/vec.h"

void *vec_grow(Arena *arena, void *items, size_t *cap, size_t item_size) {
    static max_align_t no_items;
    size_t wanted = *cap ? *cap * 2 : 4;
    void *grown = arena_grow(arena, *cap ? items : NULL, *cap * item_size, wanted * item_size);
    if (!grown)
        return items ? items : &no_items;
    *cap = wanted;
    return grown;
}
