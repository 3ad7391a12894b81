// data/map_index.h: how maps find a key. Private to data/.
//
// A small map is searched linearly. A larger map has a hash table of slots in memory right after
// its members. A slot holds a member's index plus one, or zero if the slot is empty.
#pragma once

#include "data/value.h"

#define MAP_SEARCHED_IN_ORDER 16

// A power of two, at least twice `capacity`; 0 for a map that needs no index.
static inline size_t map_slot_count(size_t capacity) {
    if (capacity <= MAP_SEARCHED_IN_ORDER)
        return 0;
    return (size_t)1 << (64 - __builtin_clzll(2 * capacity - 1));
}

// Keys of equal length usually differ in their last byte, so testing it first avoids most calls of
// memcmp.
static inline bool map_key_is(Value key, Str text) {
    return key.len == text.len && key.kind == VALUE_STRING &&
           (text.len == 0 || (key.chars[text.len - 1] == text.ptr[text.len - 1] &&
                              memcmp(key.chars, text.ptr, text.len) == 0));
}

// The slot that holds `key`, or else the empty slot where `key` would be inserted.
size_t map_probe(const Member *members, const uint32_t *slots, size_t slot_count, Value key);

// Linear search. Returns the index of `key`, or `count` if it is not there.
size_t map_search(const Member *members, size_t count, Value key);

static inline size_t map_search_text(const Member *members, size_t count, Str key) {
    size_t at = 0;
    while (at < count && !map_key_is(members[at].key, key))
        at++;
    return at;
}
