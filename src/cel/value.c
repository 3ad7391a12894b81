#include "cel/value.h"

#include "cel/eval.h"

#include <math.h>

Value cel_some(CelEval *eval, Value inner) {
    Value *box = ARENA_RAW(eval->arena, Value, 1);
    if (!box)
        return cel_no_memory(eval);
    *box = inner;
    return (Value){.kind = VALUE_OPTIONAL, .items = box};
}

Value cel_error(CelEval *eval, const char *format, ...) {
    Buf text = buf_in(eval->arena);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    return text.failed ? cel_no_memory(eval) : cel_error_from(buf_str(&text));
}

const CelType *cel_type_of(Value value) {
    static const CelType *const types[] = {
        [VALUE_ABSENT] = CEL_DYN,        [VALUE_NULL] = CEL_NULL,
        [VALUE_BOOL] = CEL_BOOL,         [VALUE_INT] = CEL_INT,
        [VALUE_DOUBLE] = CEL_DOUBLE,     [VALUE_STRING] = CEL_STRING,
        [VALUE_LIST] = &cel_type_list,   [VALUE_MAP] = &cel_type_map,
        [VALUE_UINT] = CEL_UINT,         [VALUE_BYTES] = CEL_BYTES,
        [VALUE_DURATION] = CEL_DURATION, [VALUE_TIMESTAMP] = CEL_TIMESTAMP,
        [VALUE_TYPE] = &cel_type_type,   [VALUE_OPTIONAL] = &cel_type_optional,
        [VALUE_ERROR] = CEL_DYN,
    };
    return value.kind == VALUE_OPAQUE ? *(const CelType *const *)value.ptr : types[value.kind];
}

static double rounded_to_double(Value number) {
    if (number.kind == VALUE_DOUBLE)
        return value_as_double(number);
    return number.kind == VALUE_INT ? (double)number.integer : (double)number.uinteger;
}

// CEL converts an integer to a double before comparing it with a double. Returns 2 if either number
// is NaN.
static int compare_numbers(Value a, Value b) {
    if (a.kind == VALUE_INT && b.kind == VALUE_INT)
        return ORDER(a.integer, b.integer);
    if (a.kind != VALUE_DOUBLE && b.kind != VALUE_DOUBLE)
        return value_compare_numbers(a, b);
    double left = rounded_to_double(a), right = rounded_to_double(b);
    return isnan(left) || isnan(right) ? 2 : ORDER(left, right);
}

bool cel_is_ordered(Value value) {
    return value_is_number(value) || value.kind == VALUE_BOOL || value.kind == VALUE_STRING ||
           value.kind == VALUE_BYTES || value.kind == VALUE_DURATION ||
           value.kind == VALUE_TIMESTAMP;
}

Value cel_compare(Value a, Value b) {
    if (value_is_number(a) && value_is_number(b)) {
        int order = compare_numbers(a, b);
        return order == 2 ? cel_error_from(STR("NaN values cannot be ordered")) : value_int(order);
    }
    if (a.kind == VALUE_DOUBLE && isnan(value_as_double(a)))
        return cel_error_from(STR("NaN values cannot be ordered"));
    if (a.kind != b.kind || !cel_is_ordered(a))
        return cel_no_overload();
    if (a.kind == VALUE_BOOL)
        return value_int(a.boolean - b.boolean);
    if (a.kind == VALUE_STRING || a.kind == VALUE_BYTES)
        return value_int(str_compare(value_str(a), value_str(b)));
    return value_int(a.integer != b.integer ? ORDER(a.integer, b.integer) : ORDER(a.len, b.len));
}

// Inside a list or a map, items differ only if `==` gives false. An error does not count as a
// difference.
static bool differ(CelEval *eval, Value a, Value b) {
    Value equal = cel_equal(eval, a, b);
    return value_is_false(equal);
}

static bool lists_equal(CelEval *eval, Value a, Value b) {
    for (size_t i = 0; i < a.len; i++)
        if (differ(eval, a.items[i], b.items[i]))
            return false;
    return true;
}

static bool maps_equal(CelEval *eval, Value a, Value b) {
    for (size_t i = 0; i < a.len; i++) {
        Value other = value_find(b, a.members[i].key);
        if (!value_exists(other) || !cel_count_text_steps(eval, a.members[i].key) ||
            differ(eval, a.members[i].value, other))
            return false;
    }
    return true;
}

Value cel_equal(CelEval *eval, Value a, Value b) {
    // A list, a map or an optional can contain an error: see step_repacked.
    if (cel_is_error(a))
        return a;
    if (!cel_count_steps(eval, 1))
        return value_bool(false);
    if (a.kind == VALUE_NULL || b.kind == VALUE_NULL)
        return value_bool(a.kind == b.kind);
    if (value_is_number(a) && value_is_number(b))
        return value_bool(compare_numbers(a, b) == 0);
    if (a.kind == VALUE_OPAQUE && cel_type_of(a)->equal)
        return cel_type_of(a)->equal(eval, a, b);
    if (a.kind != b.kind || a.len != b.len)
        return value_bool(false);
    switch (a.kind) {
    case VALUE_STRING:
    case VALUE_BYTES:
        return value_bool(cel_count_text_steps(eval, a) && str_eq(value_str(a), value_str(b)));
    case VALUE_LIST:
        return value_bool(lists_equal(eval, a, b));
    case VALUE_MAP:
        return value_bool(maps_equal(eval, a, b));
    case VALUE_TYPE:
        return value_bool(strcmp(((const CelType *)a.ptr)->name, ((const CelType *)b.ptr)->name) ==
                          0);
    case VALUE_OPTIONAL:
        return a.items && b.items ? cel_equal(eval, *a.items, *b.items)
                                  : value_bool(a.items == b.items);
    default:
        return value_bool(value_same(a, b));
    }
}

bool cel_list_has(CelEval *eval, Value list, Value item) {
    for (size_t i = 0; i < value_item_count(list); i++)
        if (value_is_true(cel_equal(eval, item, list.items[i])))
            return true;
    return false;
}
