#include "k8s/schema/newer_fields.h"

static void collect(NewerFields *newer, const SchemaType *type, Value value) {
    for (size_t i = 0; type->items && i < value_item_count(value); i++)
        collect(newer, type->items, value.items[i]);
    for (size_t i = 0; i < value_member_count(value); i++) {
        Str name = value_str(value.members[i].key);
        const SchemaType *inner = type_of_member(type, name);
        if (inner)
            collect(newer, inner, value.members[i].value);
        else if (type_is_go_struct(type))
            map_put(&newer->seen, type_field_id(newer->arena, type->name, name), value_bool(true));
    }
}

bool newer_fields_has(NewerFields *newer, const SchemaType *go_struct, Str name) {
    if (!newer->seen.arena) {
        newer->seen.arena = newer->arena;
        collect(newer, newer->root, newer->object);
    }
    Value id = type_field_id(newer->arena, go_struct->name, name);
    return value_exists(map_find(&newer->seen, id)) ||
           value_exists(value_find(newer->schema->newer_fields, id));
}
