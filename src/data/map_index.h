// data/map_index.h: how maps find a key. Private to data/.
//
// A small map is searched in order. A larger one has a table of slots right after its members;
// a slot holds a member's position plus one, or zero.
#pragma once

#include "data/value.h"

#define MAP_SEARCHED_IN_ORDER 16

// A power of two, at least twice `capacity`; 0 for a map that needs no index.
size_t map_slot_count(size_t capacity);

// The slot that holds `key`, or the empty one where it belongs.
size_t map_probe(const Member *members, const uint32_t *slots, size_t slot_count, Value key);

// The position of `key`, or `count`.
size_t map_search(const Member *members, size_t count, Value key);
