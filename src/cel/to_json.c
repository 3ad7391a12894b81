#include "cel/to_json.h"

#include "base/base64.h"
#include "cel/lib/mutation.h"
#include "data/build.h"
#include "data/json.h"

#include <math.h>

// The largest integer that every reader of JSON holds exactly.
#define JSON_SAFE_INTEGER ((INT64_C(1) << 53) - 1)

typedef struct {
    CelEval *eval;
    bool display, for_text;
    size_t depth;
} JsonConverter;

static Value convert(JsonConverter *converter, Value value);

// Charges the cost of one key or value. Returns false once the budget is spent.
static bool charge(const JsonConverter *converter, Value value) {
    return !converter->for_text ||
           cel_charge(converter->eval, 1 + cel_cost_scale(value_str(value).len, CEL_SCAN_FACTOR));
}

static Value convert_integer(JsonConverter *converter, Value number) {
    bool safe = number.kind == VALUE_UINT
                    ? number.uinteger <= JSON_SAFE_INTEGER
                    : number.integer >= -JSON_SAFE_INTEGER && number.integer <= JSON_SAFE_INTEGER;
    if (safe)
        return value_int(number.integer);
    return converter->display || converter->for_text ? number
                                                     : cel_to_string(converter->eval, number);
}

static Value convert_double(JsonConverter *converter, Value value) {
    double number = value_as_double(value);
    if (isfinite(number))
        return converter->display || converter->for_text
                   ? value
                   : json_normalize_number(value_double(number));
    if (converter->display)
        return value_cstr(isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
    if (converter->for_text)
        return cel_error_from(STR("JSON cannot hold a number that is not finite"));
    return cel_error(converter->eval, "proto: google.protobuf.Value.number_value: invalid %s value",
                     isnan(number) ? "NaN"
                     : number > 0  ? "+Inf"
                                   : "-Inf");
}

// Always copies, so that the arena's limit bounds a tree that refers to the same subtree many
// times.
static Value convert_list(JsonConverter *converter, Value list) {
    Value *items = ARENA_RAW(converter->eval->arena, Value, list.len);
    if (!items)
        return cel_no_memory(converter->eval);
    for (size_t i = 0; i < list.len; i++) {
        items[i] = convert(converter, list.items[i]);
        if (cel_is_error(items[i]))
            return items[i];
    }
    return value_list(items, list.len);
}

static Value convert_key(JsonConverter *converter, Value key) {
    if (!charge(converter, key))
        return cel_stop(converter->eval, CEL_OVER_BUDGET);
    if (key.kind == VALUE_STRING)
        return key;
    if (converter->display)
        return value_string(cel_go_text(converter->eval->arena, key));
    return cel_error(converter->eval, "unsupported type conversion from '%s' to string",
                     cel_type_of(key)->name);
}

static Value convert_map(JsonConverter *converter, Value map) {
    Member *members = ARENA_RAW(converter->eval->arena, Member, map.len);
    if (!members)
        return cel_no_memory(converter->eval);
    for (size_t i = 0; i < map.len; i++) {
        members[i].key = convert_key(converter, map.members[i].key);
        if (cel_is_error(members[i].key))
            return members[i].key;
        members[i].value = convert(converter, map.members[i].value);
        if (cel_is_error(members[i].value))
            return members[i].value;
    }
    return value_map(converter->eval->arena, members, map.len);
}

static Value convert_container(JsonConverter *converter, Value value) {
    if (converter->depth == VALUE_MAX_DEPTH)
        return cel_error_from(STR("the value is nested more than 10000 levels deep"));
    converter->depth++;
    value =
        value.kind == VALUE_LIST ? convert_list(converter, value) : convert_map(converter, value);
    converter->depth--;
    return value;
}

static Value convert_named(JsonConverter *converter, Value value) {
    const CelStruct *object = cel_as_struct(value);
    if (object)
        return convert_container(converter, object->fields);
    if (converter->display)
        return value_string(cel_go_text(converter->eval->arena, value));
    if (value.kind == VALUE_TYPE)
        return cel_error_from(STR("type conversion not supported for 'type'"));
    const char *name = cel_type_of(value)->name, *dot = strrchr(name, '.');
    return cel_error(converter->eval, "type conversion error from '%s' to '*structpb.Value'",
                     dot ? dot + 1 : name);
}

static Value convert(JsonConverter *converter, Value value) {
    if (!charge(converter, value))
        return cel_stop(converter->eval, CEL_OVER_BUDGET);
    switch (value.kind) {
    case VALUE_INT:
    case VALUE_UINT:
        return convert_integer(converter, value);
    case VALUE_DOUBLE:
        return convert_double(converter, value);
    case VALUE_BYTES:
        return value_string(base64_text(converter->eval->arena, value_str(value)));
    case VALUE_DURATION:
    case VALUE_TIMESTAMP:
        return cel_to_string(converter->eval, value);
    case VALUE_LIST:
    case VALUE_MAP:
        return convert_container(converter, value);
    case VALUE_OPTIONAL:
        if (value.items)
            return convert(converter, *value.items);
        return converter->display ? value_null()
                                  : cel_error_from(STR("optional.none() dereference"));
    case VALUE_TYPE:
    case VALUE_OPAQUE:
        return convert_named(converter, value);
    default:
        return value;
    }
}

Value cel_to_json(CelEval *eval, Value value, CelJsonMode mode) {
    JsonConverter converter = {eval, mode == CEL_JSON_DISPLAY, mode == CEL_JSON_TEXT};
    value = convert(&converter, value);
    return eval->arena->exhausted ? cel_no_memory(eval) : value;
}
