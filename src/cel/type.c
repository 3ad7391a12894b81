#include "cel/type.h"

const CelType cel_type_dyn = {CEL_KIND_DYN, "dyn"};
const CelType cel_type_null = {CEL_KIND_NULL, "null_type"};
const CelType cel_type_bool = {CEL_KIND_BOOL, "bool"};
const CelType cel_type_int = {CEL_KIND_INT, "int"};
const CelType cel_type_uint = {CEL_KIND_UINT, "uint"};
const CelType cel_type_double = {CEL_KIND_DOUBLE, "double"};
const CelType cel_type_string = {CEL_KIND_STRING, "string"};
const CelType cel_type_bytes = {CEL_KIND_BYTES, "bytes"};
const CelType cel_type_duration = {CEL_KIND_DURATION, "google.protobuf.Duration"};
const CelType cel_type_timestamp = {CEL_KIND_TIMESTAMP, "google.protobuf.Timestamp"};
const CelType cel_type_list = {CEL_KIND_LIST, "list", {CEL_DYN}};
const CelType cel_type_map = {CEL_KIND_MAP, "map", {CEL_DYN, CEL_DYN}};
const CelType cel_type_optional = {CEL_KIND_OPTIONAL, "optional_type", {CEL_DYN}};
const CelType cel_type_type = {CEL_KIND_TYPE, "type"};
const CelType cel_type_a = {CEL_KIND_PARAM, "A"};
const CelType cel_type_b = {CEL_KIND_PARAM, "B"};

const CelType *cel_type_with(Arena *arena, const CelType *shape, const CelType *first,
                             const CelType *second) {
    if (shape->params[0] == first && shape->params[1] == second)
        return shape;
    CelType *type = ARENA_RAW(arena, CelType, 1);
    if (!type)
        return CEL_DYN;
    *type = *shape;
    type->params[0] = first;
    type->params[1] = second;
    return type;
}

const CelField *cel_type_field(const CelType *type, Str name) {
    if (type->field_indexes) {
        int64_t index = value_int_or(map_find(type->field_indexes, value_string(name)), INT64_MAX);
        return (size_t)index < type->field_count ? &type->fields[index] : NULL;
    }
    for (size_t i = 0; i < type->field_count; i++)
        if (str_is(name, type->fields[i].name))
            return &type->fields[i];
    return NULL;
}

bool cel_type_equal(const CelType *a, const CelType *b) {
    if (a == b)
        return true;
    return a && b && a->kind == b->kind && a->kind != CEL_KIND_PARAM &&
           strcmp(a->name, b->name) == 0 && cel_type_equal(a->params[0], b->params[0]) &&
           cel_type_equal(a->params[1], b->params[1]);
}

void cel_type_write(Buf *out, const CelType *type) {
    buf_add_cstr(out, type->kind == CEL_KIND_NULL        ? "null"
                      : type->kind == CEL_KIND_DURATION  ? "duration"
                      : type->kind == CEL_KIND_TIMESTAMP ? "timestamp"
                                                         : type->name);
    for (size_t i = 0; i < COUNT_OF(type->params) && type->params[i] && !out->failed; i++) {
        buf_add_cstr(out, i == 0 ? "(" : ", ");
        cel_type_write(out, type->params[i]);
    }
    if (type->params[0])
        buf_add_char(out, ')');
}

Str cel_type_text(Arena *arena, const CelType *type) {
    Buf text = buf_in(arena);
    cel_type_write(&text, type);
    buf_cstr(&text);
    return buf_str(&text);
}
