// k8s/schema/decode/builtin.c: what happens to JSON when Go decodes it into structs, slices and
// maps, and encodes it again.
#include "k8s/schema/decode/decode.h"
#include "k8s/schema/defaults/defaults.h"
#include "k8s/schema/edit.h"

// What Go writes for an item, or a map's value, that it read as null.
static Value zero_of(const SchemaType *type) {
    switch (type->shape) {
    case SHAPE_STRING:
        return value_cstr("");
    case SHAPE_BOOL:
        return value_bool(false);
    case SHAPE_INT32:
    case SHAPE_INT64:
    case SHAPE_NUMBER:
    case SHAPE_INT_OR_STRING:
        return value_int(0);
    case SHAPE_QUANTITY:
        return value_cstr("0");
    default:
        return type_is_go_struct(type) ? value_empty_map() : value_null();
    }
}

// Whether `omitempty` leaves a decoded value out.
static bool is_empty(const SchemaType *type, Value value) {
    switch (type->shape) {
    case SHAPE_STRING:
    case SHAPE_BYTES:
    case SHAPE_LIST:
    case SHAPE_OBJECT:
        return value.len == 0 && !type_is_go_struct(type);
    case SHAPE_BOOL:
    case SHAPE_INT32:
    case SHAPE_INT64:
    case SHAPE_NUMBER:
        return value_equal(value, zero_of(type));
    default:
        return false;
    }
}

static Value decode_field(SchemaDecoder *decoder, const SchemaField *field, Value before,
                          Value value, const SchemaPath *path) {
    if (value_is_set(value)) {
        value = decode_builtin(decoder, field->type, before, value, path);
        if (field->keeps_zero || !is_empty(field->type, value))
            return value;
    }
    // A default struct gets the defaults of its own fields.
    if (field->default_value.kind == VALUE_MAP)
        return decode_builtin(decoder, field->type, NO_VALUE, field->default_value, path);
    return field->default_value;
}

static Value decode_struct(SchemaDecoder *decoder, const SchemaType *type, Value before, Value map,
                           const SchemaPath *path) {
    MapEdit edit = {decoder->arena, map};
    const Member *members = decode_members(decoder, map);
    for (size_t i = 0; i < map.len; i++) {
        Member member = members[i];
        SchemaPath step = {path, type, value_str(member.key)};
        Value earlier = value_get(before, step.name);
        if (value_same(earlier, member.value))
            continue;
        const SchemaField *field = type_field(type, step.name);
        if (field)
            edit_member(&edit, member.key, member.value,
                        decode_field(decoder, field, earlier, member.value, &step));
        else if (decoder->strict && !newer_fields_has(&decoder->newer, type, step.name))
            decode_note_unknown(decoder, &step);
    }
    for (size_t i = 0; i < type->field_count; i++) {
        const SchemaField *field = &type->fields[i];
        if (!value_exists(field->default_value) || value_exists(value_get(map, field->name)))
            continue;
        // If the cluster sent this struct without the field, its release has no default for the
        // field.
        if (before.kind == VALUE_MAP && !value_exists(value_get(before, field->name)))
            continue;
        SchemaPath step = {path, type, field->name};
        edit_member(&edit, value_string(field->name), NO_VALUE,
                    decode_field(decoder, field, NO_VALUE, NO_VALUE, &step));
    }
    return edit_map_result(&edit);
}

static Value decode_map(SchemaDecoder *decoder, const SchemaType *type, Value before, Value map,
                        const SchemaPath *path) {
    MapEdit edit = {decoder->arena, map};
    const Member *members = decode_members(decoder, map);
    for (size_t i = 0; i < map.len; i++) {
        Member member = members[i];
        SchemaPath step = {path, type, value_str(member.key)};
        edit_member(&edit, member.key, member.value,
                    decode_builtin(decoder, type->others, value_get(before, step.name),
                                   member.value, &step));
    }
    return edit_map_result(&edit);
}

static Value apply_rule(const SchemaDecoder *decoder, const DefaultsRule *rule, Value before,
                        Value value) {
    if (!rule)
        return value;
    if (rule->reads &&
        value_same(value_field(before, rule->reads), value_field(value, rule->reads)))
        return value;
    return rule->apply(decoder->arena, value);
}

static bool is_collection_of(const SchemaType *type, Value value) {
    return (type->shape == SHAPE_OBJECT && value.kind == VALUE_MAP) ||
           (type->shape == SHAPE_LIST && value.kind == VALUE_LIST);
}

// Decodes a scalar, or a value that should have been a map or a list and is not.
static Value decode_leaf(SchemaDecoder *decoder, const SchemaType *type, Value value,
                         const SchemaPath *path) {
    Value decoded = type->shape == SHAPE_OBJECT || type->shape == SHAPE_LIST
                        ? decode_note_mismatch(decoder, type, value, path)
                        : decode_scalar(decoder, type, value, path);
    if (decoder->manifest_errors)
        manifest_note_error(decoder, type, value, path);
    return decoded;
}

Value decode_builtin(SchemaDecoder *decoder, const SchemaType *type, Value before, Value value,
                     const SchemaPath *path) {
    if (value_same(before, value))
        return value;
    if (value.kind == VALUE_NULL)
        value = zero_of(type);
    if (value.kind == VALUE_NULL)
        return value;
    if (!is_collection_of(type, value))
        return decode_leaf(decoder, type, value, path);
    if (type->shape == SHAPE_LIST)
        return decode_items(decoder, decode_builtin, type, before, value, path);
    value = type_is_go_struct(type) ? decode_struct(decoder, type, before, value, path)
                                    : decode_map(decoder, type, before, value, path);
    value = apply_rule(decoder, type->rule, before, value);
    return decoder->is_manifest ? apply_rule(decoder, type->conversion, before, value) : value;
}
