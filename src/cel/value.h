// cel/value.h: the kinds of Value that only CEL has, and what all of CEL does with values.
//
// A runtime error is a value too, because `||` and `&&` may absorb it.
#pragma once

#include "cel/type.h"

static inline Value cel_uint(uint64_t number) {
    return (Value){.kind = VALUE_UINT, .uinteger = number};
}

static inline Value cel_bytes(Str bytes) {
    return (Value){.kind = VALUE_BYTES, .len = (uint32_t)bytes.len, .chars = str_chars(bytes)};
}

static inline Value cel_duration(int64_t nanoseconds) {
    return (Value){.kind = VALUE_DURATION, .integer = nanoseconds};
}

// The range of a timestamp: the first and the last second of the years 1 to 9999, as Unix times.
#define CEL_FIRST_SECOND INT64_C(-62135596800)
#define CEL_LAST_SECOND INT64_C(253402300799)

// Unix seconds, nanoseconds from 0 to 999,999,999, and the offset that it was written with.
static inline Value cel_timestamp(int64_t seconds, uint32_t nanoseconds, int16_t offset_minutes) {
    return (Value){
        .kind = VALUE_TIMESTAMP, .extra = offset_minutes, .len = nanoseconds, .integer = seconds};
}

static inline Value cel_type_value(const CelType *type) {
    return (Value){.kind = VALUE_TYPE, .ptr = type};
}

static inline Value cel_none(void) {
    return (Value){.kind = VALUE_OPTIONAL};
}

Value cel_some(CelEval *eval, Value inner);

// The value that an optional holds; absent for optional.none().
static inline Value cel_optional_value(Value optional) {
    return optional.items ? *optional.items : NO_VALUE;
}

// `object` is a library's own struct, whose first member is its `const CelType *`.
static inline Value cel_opaque(const void *object) {
    return (Value){.kind = VALUE_OPAQUE, .ptr = object};
}

// The library's struct if `value` is of `type`, else NULL.
static inline const void *cel_opaque_as(Value value, const CelType *type) {
    bool fits = value.kind == VALUE_OPAQUE && *(const CelType *const *)value.ptr == type;
    return fits ? value.ptr : NULL;
}

static inline bool cel_is_error(Value value) {
    return value.kind == VALUE_ERROR;
}

// The errors that some caller has to tell apart. Code branches on these, never on an error's text.
typedef enum {
    CEL_ERROR_OTHER,
    CEL_ERROR_STOPPED,     // from cel_stop
    CEL_ERROR_UNHASHABLE,  // from cel_unhashable
    CEL_ERROR_UNAVAILABLE, // a registry could not tell
} CelErrorCode;

// These two borrow the text. cel_error_from must not call cel_error_with_code: GCC then generates
// code for field selection that takes a quarter more instructions.
static inline Value cel_error_from(Str text) {
    return (Value){.kind = VALUE_ERROR, .len = (uint32_t)text.len, .chars = str_chars(text)};
}

static inline Value cel_error_with_code(CelErrorCode code, Str text) {
    Value error = cel_error_from(text);
    error.extra = (int16_t)code;
    return error;
}

static inline CelErrorCode cel_error_code(Value error) {
    return (CelErrorCode)error.extra;
}

static inline Str cel_error_text(Value error) {
    return (Str){error.chars, error.len};
}

Value cel_error(CelEval *eval, const char *format, ...) PRINTF_LIKE(2, 3);

static inline Value cel_no_overload(void) {
    return cel_error_from(STR("no such overload"));
}

// The API server's error for using bytes as the key of a map that an expression built.
static inline Value cel_unhashable(void) {
    return cel_error_with_code(
        CEL_ERROR_UNHASHABLE,
        STR("internal error: runtime error: hash of unhashable type types.Bytes"));
}

// The runtime type, as type(x) gives it: a list's is plain `list`.
const CelType *cel_type_of(Value value);

// Go's %T and %v of a value, which some error texts quote: "types.Int", "[1, 2]".
const char *cel_go_type_name(Value value);
Str cel_go_text(Arena *arena, Value value);

// `a == b`: a bool, or an error from a library's type.
Value cel_equal(CelEval *eval, Value a, Value b);

// Whether values of this kind have an order.
bool cel_is_ordered(Value value);

// The int -1, 0 or 1; or an error if the two cannot be ordered against each other.
Value cel_compare(Value a, Value b);

// `a + b`, with its overflow errors.
Value cel_add(CelEval *eval, Value a, Value b);

// Whether some item of `list` equals `item`.
bool cel_list_has(CelEval *eval, Value list, Value item);

// string(value), or an error.
Value cel_to_string(CelEval *eval, Value value);
