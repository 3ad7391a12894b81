// data/multimap.h: builds a map from each key to the list of the items that were added under it.
// Keys and items keep the order in which they were first added.
#pragma once

#include "data/build.h"

// Start from {.keys.arena = arena}.
typedef struct {
    MapBuilder keys; // from a key to its index in `lists`
    VEC(ListBuilder) lists;
} MultiMap;

// The list for `key`, which starts empty. Valid until the next call. NULL if the arena is full.
ListBuilder *multimap_list(MultiMap *map, Str key);

void multimap_add(MultiMap *map, Str key, Value item);

// Absent if the arena is full.
Value multimap_finish(const MultiMap *map);
