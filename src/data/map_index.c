#include "data/map_index.h"

size_t map_slot_count(size_t capacity) {
    if (capacity <= MAP_SEARCHED_IN_ORDER)
        return 0;
    return (size_t)1 << (64 - __builtin_clzll(2 * capacity - 1));
}

// Only CEL makes a key of a list or a map. As in the API server, that matches by address.
static inline bool keys_equal(Value a, Value b) {
    if (a.kind != VALUE_STRING)
        return value_is_collection(a) ? value_same(a, b) : value_equal(a, b);
    return b.kind == VALUE_STRING && a.len == b.len && memcmp(a.chars, b.chars, a.len) == 0;
}

size_t map_probe(const Member *members, const uint32_t *slots, size_t slot_count, Value key) {
    Value hashed = value_is_collection(key) ? value_int(key.integer) : key;
    size_t slot = value_hash(hashed) & (slot_count - 1);
    while (slots[slot] && !keys_equal(key, members[slots[slot] - 1].key))
        slot = (slot + 1) & (slot_count - 1);
    return slot;
}

size_t map_search(const Member *members, size_t count, Value key) {
    size_t at = 0;
    while (at < count && !keys_equal(key, members[at].key))
        at++;
    return at;
}
