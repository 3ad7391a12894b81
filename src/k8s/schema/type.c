#include "k8s/schema/type.h"

const SchemaType type_deduced = {.others = &type_deduced, .items = &type_opaque};
const SchemaType type_opaque = {.atomic = true, .others = &type_opaque, .items = &type_opaque};

const SchemaField *type_field(const SchemaType *type, Str name) {
    size_t low = 0, high = type->field_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = str_compare(name, type->fields[middle].name);
        if (order == 0)
            return &type->fields[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

const SchemaType *type_of_member(const SchemaType *type, Str name) {
    const SchemaField *field = type_field(type, name);
    return field ? field->type : type->others;
}

Value type_field_id(Arena *arena, Str type_name, Str field_name) {
    return value_string(str_concat(arena, str_concat(arena, type_name, STR(" ")), field_name));
}
