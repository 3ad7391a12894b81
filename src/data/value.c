#include "data/value.h"

#include "base/hash.h"
#include "data/map_index.h"

#include <math.h>

static Value find_indexed(Value map, Value key) {
    const uint32_t *slots = (const uint32_t *)(map.members + map.len);
    uint32_t found = slots[map_probe(map.members, slots, map_slot_count(map.len), key)];
    return found ? map.members[found - 1].value : NO_VALUE;
}

Value value_get(Value map, Str key) {
    size_t count = value_member_count(map);
    if (count > MAP_SEARCHED_IN_ORDER)
        return find_indexed(map, value_string(key));
    size_t at = map_search_text(map.members, count, key);
    return at < count ? map.members[at].value : NO_VALUE;
}

Value value_find(Value map, Value key) {
    if (key.kind == VALUE_STRING)
        return value_get(map, value_str(key));
    size_t count = value_member_count(map);
    if (count > MAP_SEARCHED_IN_ORDER)
        return find_indexed(map, key);
    size_t at = map_search(map.members, count, key);
    return at < count ? map.members[at].value : NO_VALUE;
}

Value value_path(Value root, const char *path) {
    while (*path) {
        const char *end = strchrnul(path, '.');
        root = value_get(root, (Str){path, (size_t)(end - path)});
        path = *end ? end + 1 : end;
    }
    return root;
}

Value value_item_where(Value list, const char *path, Str text) {
    for (size_t i = 0; i < value_item_count(list); i++)
        if (str_eq(value_text(list.items[i], path), text))
            return list.items[i];
    return NO_VALUE;
}

bool value_same(Value a, Value b) {
    if (a.kind != b.kind || a.len != b.len)
        return false;
    if (a.kind == VALUE_BOOL)
        return a.boolean == b.boolean;
    return a.kind <= VALUE_NULL || a.uinteger == b.uinteger;
}

// Wide enough for every int64 and every uint64.
__extension__ typedef __int128 Wide;

static Wide as_wide(Value integer) {
    return integer.kind == VALUE_UINT ? (Wide)integer.uinteger : (Wide)integer.integer;
}

static int compare_double_to_integer(double number, Wide integer) {
    if (fabs(number) >= 0x1p65)
        return ORDER(number, 0);
    Wide whole = (Wide)number;
    return whole != integer ? ORDER(whole, integer) : ORDER(number, trunc(number));
}

int value_compare_numbers(Value a, Value b) {
    bool a_double = a.kind == VALUE_DOUBLE, b_double = b.kind == VALUE_DOUBLE;
    if ((a_double && isnan(value_as_double(a))) || (b_double && isnan(value_as_double(b))))
        return 2;
    if (a_double && b_double)
        return ORDER(value_as_double(a), value_as_double(b));
    if (a_double)
        return compare_double_to_integer(value_as_double(a), as_wide(b));
    if (b_double)
        return -compare_double_to_integer(value_as_double(b), as_wide(a));
    return ORDER(as_wide(a), as_wide(b));
}

static bool lists_equal(Value a, Value b) {
    for (size_t i = 0; i < a.len; i++)
        if (!value_equal(a.items[i], b.items[i]))
            return false;
    return true;
}

static bool maps_equal(Value a, Value b) {
    for (size_t i = 0; i < a.len; i++)
        if (!value_equal(a.members[i].value, value_find(b, a.members[i].key)))
            return false;
    return true;
}

bool value_equal(Value a, Value b) {
    if (value_is_number(a) && value_is_number(b))
        return value_compare_numbers(a, b) == 0;
    if (a.kind != b.kind || a.len != b.len)
        return false;
    if (value_same(a, b))
        return true;
    if (a.kind == VALUE_LIST)
        return lists_equal(a, b);
    if (a.kind == VALUE_MAP)
        return maps_equal(a, b);
    return (a.kind == VALUE_STRING || a.kind == VALUE_BYTES) && str_eq(value_str(a), value_str(b));
}

// A whole double hashes as the integer that it equals.
static uint64_t double_bits(double number) {
    if (number == trunc(number) && fabs(number) < 0x1p64)
        return (uint64_t)(Wide)number;
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

uint64_t value_hash(Value value) {
    uint64_t hash = value.len;
    switch (value.kind) {
    case VALUE_STRING:
    case VALUE_BYTES:
        return hash_str(value_str(value));
    case VALUE_ABSENT:
    case VALUE_NULL:
        return value.kind;
    case VALUE_BOOL:
        return hash_combine(VALUE_BOOL, value.boolean);
    case VALUE_DOUBLE:
        return hash_combine(0, double_bits(value_as_double(value)));
    case VALUE_LIST:
        for (size_t i = 0; i < value.len; i++)
            hash = hash_combine(hash, value_hash(value.items[i]));
        return hash;
    case VALUE_MAP:
        for (size_t i = 0; i < value.len; i++)
            hash +=
                hash_combine(value_hash(value.members[i].key), value_hash(value.members[i].value));
        return hash;
    default:
        return hash_combine(0, value.uinteger);
    }
}

int member_compare_keys(const void *a, const void *b) {
    return str_compare(value_str(((const Member *)a)->key), value_str(((const Member *)b)->key));
}

const char *value_kind_name(Value value) {
    static const char *const names[] = {
        "nothing", "null",        "a boolean", "an integer", "a fractional number", "a string",
        "a list",  "a map",       "a uint",    "bytes",      "a duration",          "a timestamp",
        "a type",  "an optional", "an object", "an error",
    };
    return names[value.kind];
}
