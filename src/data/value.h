// data/value.h: the tree type that JSON, YAML and CEL all share.
//
// A Value is two words and is passed by value. What it points at is immutable and borrowed, so a
// changed tree shares all unchanged parts with the old one, and threads share trees freely.
//
// Accessors never fail: looking up something that is not there returns an absent Value, and so does
// any lookup in an absent Value. Builders return an absent Value when the arena is full.
#pragma once

#include "base/str.h"

// The deepest tree that a parser accepts: the API server's 10,000 levels, plus the AdmissionReview
// around the object. Code that walks a tree recurses, so its thread needs a stack of
// VALUE_STACK_SIZE.
#define VALUE_MAX_DEPTH 10016
#define VALUE_STACK_SIZE (32 * MIB)

typedef enum {
    VALUE_ABSENT, // no value at all, which differs from null; (Value){0} is absent
    VALUE_NULL,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_DOUBLE,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_MAP,
    // The rest exist only inside CEL: see cel/value.h.
    VALUE_UINT,
    VALUE_BYTES,
    VALUE_DURATION,
    VALUE_TIMESTAMP,
    VALUE_TYPE,
    VALUE_OPTIONAL,
    VALUE_OPAQUE,
    VALUE_ERROR,
} ValueKind;

typedef struct Value Value;
typedef struct Member Member;

// A double with the text that it was read from, so that writing it back loses no digit.
typedef struct {
    double number;
    const char *text;
} DoubleWithText;

struct Value {
    uint8_t kind;  // a ValueKind
    int16_t extra; // a timestamp's UTC offset in minutes; see also CelOrigin, CelErrorCode
    uint32_t len;  // the number of bytes, items or members; a timestamp's nanoseconds
    union {
        bool boolean;
        int64_t integer; // also a duration's nanoseconds and a timestamp's seconds
        uint64_t uinteger;
        const char *chars;
        const Value *items;
        const Member *members; // in the order written
        const void *ptr;
        double plain_double;                    // read either with value_as_double
        const DoubleWithText *double_with_text; // when `len` is not 0
    };
};

// In JSON and YAML every key is a string.
struct Member {
    Value key, value;
};

#define NO_VALUE ((Value){0})

static inline Value value_null(void) {
    return (Value){.kind = VALUE_NULL};
}

static inline Value value_bool(bool boolean) {
    return (Value){.kind = VALUE_BOOL, .boolean = boolean};
}

static inline Value value_int(int64_t integer) {
    return (Value){.kind = VALUE_INT, .integer = integer};
}

static inline Value value_double(double number) {
    return (Value){.kind = VALUE_DOUBLE, .plain_double = number};
}

// Borrows the bytes. No arena or input may hold a string of 4 GiB.
static inline Value value_string(Str s) {
    return (Value){.kind = VALUE_STRING, .len = (uint32_t)s.len, .chars = str_chars(s)};
}

static inline Value value_cstr(const char *text) {
    return value_string(str_from(text));
}

// Like value_string, but absent for the empty string, so that MAP_OF leaves the field out. This is
// Go's `omitempty`.
static inline Value value_string_or_absent(Str s) {
    return s.len ? value_string(s) : NO_VALUE;
}

// Stands for what `pointer` points at, as the key of a map.
static inline Value value_address(const void *pointer) {
    return value_int((int64_t)(intptr_t)pointer);
}

// Borrows the items.
static inline Value value_list(const Value *items, size_t len) {
    return (Value){.kind = VALUE_LIST, .len = (uint32_t)len, .items = items};
}

static inline Value value_empty_map(void) {
    return (Value){.kind = VALUE_MAP};
}

static inline bool value_exists(Value value) {
    return value.kind != VALUE_ABSENT;
}

// Neither absent nor null: Kubernetes treats the two alike in most fields.
static inline bool value_is_set(Value value) {
    return value.kind > VALUE_NULL;
}

static inline bool value_is_true(Value value) {
    return value.kind == VALUE_BOOL && value.boolean;
}

static inline bool value_is_false(Value value) {
    return value.kind == VALUE_BOOL && !value.boolean;
}

// The bytes of a string or of CEL's bytes; empty for any other kind.
static inline Str value_str(Value value) {
    bool has_text = value.kind == VALUE_STRING || value.kind == VALUE_BYTES;
    return has_text ? (Str){value.chars, value.len} : STR("");
}

static inline int64_t value_int_or(Value value, int64_t fallback) {
    return value.kind == VALUE_INT ? value.integer : fallback;
}

// The value must be a double.
static inline double value_as_double(Value value) {
    return value.len ? value.double_with_text->number : value.plain_double;
}

// These return 0 for a value of any other kind, so a loop needs no check of its own.
static inline size_t value_item_count(Value value) {
    return value.kind == VALUE_LIST ? value.len : 0;
}

static inline size_t value_member_count(Value value) {
    return value.kind == VALUE_MAP ? value.len : 0;
}

// Absent unless `value` is a list or a map that has entries. This is Go's `omitempty`.
static inline Value value_unless_empty(Value value) {
    return value_item_count(value) || value_member_count(value) ? value : NO_VALUE;
}

static inline Value value_at(Value list, size_t index) {
    return index < value_item_count(list) ? list.items[index] : NO_VALUE;
}

// Item `index` of a list, or the value of member `index` of a map. `index` must be below `len`.
static inline Value value_child(Value collection, size_t index) {
    return collection.kind == VALUE_MAP ? collection.members[index].value : collection.items[index];
}

// Lookups take constant time: a large map carries a hash index.
Value value_get(Value map, Str key);

// Like value_get, for a key of any kind. Numbers match across int, uint and double. A key that is a
// list or a map matches only the same object in memory.
Value value_find(Value map, Value key);

static inline Value value_field(Value map, const char *key) {
    return value_get(map, str_from(key));
}

// Follows keys joined by dots: value_path(object, "metadata.name").
Value value_path(Value root, const char *path);

static inline Str value_text(Value root, const char *path) {
    return value_str(value_path(root, path));
}

// The first item of `list` that has the string `text` at `path`, or absent.
Value value_item_where(Value list, const char *path, Str text);

// Deep equality as JSON: map order is irrelevant, and numbers compare by value.
// Not for CEL's own kinds, which cel_equal handles.
bool value_equal(Value a, Value b);

// Equal values have equal hashes.
uint64_t value_hash(Value value);

// Whether two values are the same object in memory, which is a cheap test that nothing changed.
bool value_same(Value a, Value b);

// Orders two numbers of any of the three kinds exactly: -1, 0 or 1; or 2 if either is NaN.
int value_compare_numbers(Value a, Value b);

static inline bool value_is_number(Value value) {
    return value.kind == VALUE_INT || value.kind == VALUE_DOUBLE || value.kind == VALUE_UINT;
}

static inline bool value_is_collection(Value value) {
    return value.kind == VALUE_LIST || value.kind == VALUE_MAP;
}

// For qsort: orders two Members by the text of their keys.
int member_compare_keys(const void *a, const void *b);

// For messages: "a string", "a list", "null".
const char *value_kind_name(Value value);
