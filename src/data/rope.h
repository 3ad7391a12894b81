// data/rope.h: a list that is cheap to edit. Reading, inserting or removing an item at any index
// takes logarithmic time, whereas an array would move every later item. Once the arena is full the
// contents are unspecified, but every call is still safe.
#pragma once

#include "data/value.h"

typedef struct RopeRun RopeRun;

typedef struct {
    Arena *arena;
    RopeRun *root;
} Rope;

// Borrows the items. If `list` is not a list, the rope is empty.
Rope rope_from(Arena *arena, Value list);

size_t rope_len(const Rope *rope);

// Absent if there is no such item.
Value rope_at(const Rope *rope, size_t index);

// Removes `count` items starting at `index`, and inserts `item` there unless it is absent.
void rope_splice(Rope *rope, size_t index, size_t count, Value item);

// Copies the items to a new array of rope_len items. NULL if the arena is full.
Value *rope_flatten(const Rope *rope);
