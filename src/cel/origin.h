// cel/origin.h: whether a list or map came from JSON or was built by an expression. A CEL
// expression cannot see the difference, but the API server converts the two differently when they
// are part of an Object{}.
#pragma once

#include "data/value.h"

// Kept in the Value's `extra`.
typedef enum {
    CEL_FROM_JSON,     // or the result of `+` on two lists, which behaves the same
    CEL_BUILT,         // by a literal or a macro
    CEL_BUILT_STRINGS, // a list of strings from a library's function, such as `split`
} CelOrigin;

// Anything but a list or a map is returned as it is.
static inline Value cel_with_origin(Value value, CelOrigin origin) {
    if (value.kind == VALUE_LIST || value.kind == VALUE_MAP)
        value.extra = (int16_t)origin;
    return value;
}

// The value must be a list or a map.
static inline bool cel_is_built(Value collection) {
    return collection.extra != CEL_FROM_JSON;
}
