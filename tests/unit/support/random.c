#include "support/random.h"

#include "base/utf8.h"
#include "data/build.h"

#include <float.h>
#include <math.h>

#define PICK(random, array) ((array)[random_below((random), COUNT_OF(array))])

// SplitMix64, whose neighbouring seeds give unrelated sequences.
uint64_t random_bits(Random *random) {
    uint64_t bits = random->state += 0x9E3779B97F4A7C15u;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBu;
    return bits ^ (bits >> 31);
}

size_t random_below(Random *random, size_t bound) {
    return (size_t)(random_bits(random) % bound);
}

// clang-format off
static const char *const fragments[] = {
    "a", "b", "name", "some plain words",
    // What YAML takes for something other than a string.
    "null", "~", "true", "No", "on", "y", "0", "1", "-1", "010", "0x1f", "0o7", "0b1", "1_0", "1.5",
    "1e3", ".inf", ".NaN", "1:30", "2001-12-14", "<<", "=",
    // The syntax of YAML, JSON and JSON Pointers.
    " ", "\t", "\n", "\n\n", "\r\n", "-", "- ", "---", "...", ":", ": ", "?", "#", " #", "&", "*",
    "!", "|", ">", "%", "@", "`", ",", "[", "]", "{", "}", "'", "\"", "\\", "\\u0041", "/", "~0", "~1",
};
static const uint32_t code_points[] = {
    0, 0x1b, 0x7f, 0x85, 0xa0, 0xe9, 0x7ff, 0x800, 0x2028, 0x2029, 0x202e, 0xd7ff, 0xe000, 0xfeff,
    0xfffd, 0xfffe, 0xffff, 0x10000, 0x1f600, 0xe0041, 0x10ffff,
};
// clang-format on

Str random_text(Random *random) {
    Buf text = buf_in(random->arena);
    size_t most = random_below(random, 16) ? 4 : 100;
    for (size_t count = random_below(random, most); count > 0; count--) {
        size_t kind = random_below(random, 8);
        if (kind == 0)
            utf8_add(&text, PICK(random, code_points));
        else if (kind == 1)
            utf8_add(&text, (uint32_t)random_below(random, 0x100));
        else
            buf_add_cstr(&text, PICK(random, fragments));
    }
    return buf_str(&text);
}

Value random_number(Random *random) {
    static const int64_t ints[] = {-1,        100,      INT32_MAX, 1LL << 31, (1LL << 53) + 1,
                                   INT64_MAX, INT64_MIN};
    static const double doubles[] = {-0.0,   0.1,    1.0,     1e-7,   1e-6,    1e20,        1e21,
                                     0x1p53, 0x1p63, -0x1p63, 0x1p64, DBL_MAX, DBL_TRUE_MIN};
    uint64_t bits = random_bits(random);
    double any;
    memcpy(&any, &bits, sizeof any);
    switch (random_below(random, 6)) {
    case 0:
        return value_int(PICK(random, ints));
    case 1:
        return value_int((int64_t)bits);
    case 2:
        return value_double(PICK(random, doubles));
    case 3:
        return value_double(isfinite(any) ? any : 0.5);
    default:
        return value_int((int64_t)(bits % 3));
    }
}

// Now and then enough for a map to get an index.
static size_t random_size(Random *random) {
    return random_below(random, random_below(random, 16) ? 5 : 40);
}

// Often one of a few, so that two trees have keys in common.
static Value random_key(Random *random) {
    static const char *const keys[] = {"a", "b", "a/b", "~", "", "0", "-"};
    return random_below(random, 2) ? value_cstr(PICK(random, keys))
                                   : value_string(random_text(random));
}

Value random_map(Random *random, unsigned depth) {
    MapBuilder map = {.arena = random->arena};
    for (size_t count = depth ? random_size(random) : 0; count > 0; count--) {
        Value key = random_key(random);
        map_put(&map, key, random_value(random, depth - 1));
    }
    return map_finish(&map);
}

static Value random_list(Random *random, unsigned depth) {
    ListBuilder list = {.arena = random->arena};
    for (size_t count = random_size(random); count > 0; count--)
        list_add(&list, random_value(random, depth - 1));
    return list_finish(&list);
}

Value random_value(Random *random, unsigned depth) {
    size_t kind = random_below(random, depth ? 10 : 6);
    if (kind >= 6)
        return kind % 2 ? random_map(random, depth) : random_list(random, depth);
    if (kind >= 2)
        return kind % 2 ? value_string(random_text(random)) : random_number(random);
    return kind ? value_bool(random_below(random, 2)) : value_null();
}

static Value edit_list(Random *random, Value list) {
    ListBuilder out = {.arena = random->arena};
    for (size_t i = 0; i <= list.len; i++) {
        size_t change = random_below(random, 8);
        if (change == 0)
            list_add(&out, random_value(random, 1));
        if (change == 1 && list.len > 0)
            list_add(&out, list.items[random_below(random, list.len)]);
        if (change != 2 && i < list.len)
            list_add(&out, change == 3 ? random_edit(random, list.items[i]) : list.items[i]);
    }
    return list_finish(&out);
}

static Value edit_map(Random *random, Value map) {
    MapBuilder out = map_builder_from(random->arena, map);
    for (size_t i = 0; i < map.len; i++) {
        size_t change = random_below(random, 8);
        if (change < 4)
            map_put(&out, map.members[i].key,
                    change ? random_edit(random, map.members[i].value) : NO_VALUE);
    }
    if (random_below(random, 2)) {
        Value key = random_key(random);
        map_put(&out, key, random_value(random, 1));
    }
    return map_finish(&out);
}

Value random_edit(Random *random, Value value) {
    if (!value_is_collection(value))
        return random_value(random, 1);
    return value.kind == VALUE_LIST ? edit_list(random, value) : edit_map(random, value);
}
