// data/rope.h: a list that is being edited. Reading, adding or removing an item at any place takes
// logarithmic time, where an array would move all that follows. When the arena is full the contents
// mean nothing, but every call stays safe.
#pragma once

#include "data/value.h"

typedef struct RopeRun RopeRun;

typedef struct {
    Arena *arena;
    RopeRun *root;
} Rope;

// Borrows the items. Anything but a list counts as an empty one.
Rope rope_from(Arena *arena, Value list);

size_t rope_len(const Rope *rope);

// Absent if there is no such item.
Value rope_at(const Rope *rope, size_t index);

// Puts `item`, unless it is absent, in place of the `count` items from `index`.
void rope_splice(Rope *rope, size_t index, size_t count, Value item);

// A new array of rope_len items, or NULL.
Value *rope_flatten(const Rope *rope);
