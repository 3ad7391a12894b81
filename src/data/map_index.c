#include "data/map_index.h"

#include "base/hash.h"

// Only CEL can use a list or a map as a key. As in the API server, such a key matches by address.
static inline bool keys_equal(Value a, Value b) {
    if (a.kind == VALUE_STRING)
        return map_key_is(b, value_str(a));
    return value_is_collection(a) ? value_same(a, b) : value_equal(a, b);
}

static inline uint64_t key_hash(Value key) {
    if (key.kind == VALUE_STRING)
        return hash_str(value_str(key));
    return value_hash(value_is_collection(key) ? value_int(key.integer) : key);
}

size_t map_probe(const Member *members, const uint32_t *slots, size_t slot_count, Value key) {
    size_t slot = key_hash(key) & (slot_count - 1);
    while (slots[slot] && !keys_equal(key, members[slots[slot] - 1].key))
        slot = (slot + 1) & (slot_count - 1);
    return slot;
}

size_t map_search(const Member *members, size_t count, Value key) {
    if (key.kind == VALUE_STRING)
        return map_search_text(members, count, value_str(key));
    size_t at = 0;
    while (at < count && !keys_equal(key, members[at].key))
        at++;
    return at;
}
