// k8s/schema/edit.h: changes a map or a list while walking it, and copies it only if a change
// is made, so that what a walk leaves alone stays shared. Results are absent if the arena is full.
#pragma once

#include "data/build.h"

// Start from {arena, map}. Anything but a map counts as an empty one once a member is set.
typedef struct {
    Arena *arena;
    Value original;
    MapBuilder copy;
} MapEdit;

// Sets a member. `old` is its present value, and an absent `value` removes it.
static inline void edit_member(MapEdit *edit, Value key, Value old, Value value) {
    if (value_same(old, value))
        return;
    if (!edit->copy.arena)
        edit->copy = map_builder_from(edit->arena, edit->original);
    map_put(&edit->copy, key, value);
}

static inline Value edit_map_result(const MapEdit *edit) {
    return edit->copy.arena ? map_finish(&edit->copy) : edit->original;
}

// Start from {arena, list}.
typedef struct {
    Arena *arena;
    Value original;
    Value *copy;
} ListEdit;

static inline void edit_item(ListEdit *edit, size_t index, Value value) {
    if (value_same(edit->original.items[index], value))
        return;
    if (!edit->copy && (edit->copy = ARENA_RAW(edit->arena, Value, edit->original.len)))
        memcpy(edit->copy, edit->original.items, edit->original.len * sizeof(Value));
    if (edit->copy)
        edit->copy[index] = value;
}

static inline Value edit_list_result(const ListEdit *edit) {
    if (edit->arena->exhausted)
        return NO_VALUE;
    return edit->copy ? value_list(edit->copy, edit->original.len) : edit->original;
}
