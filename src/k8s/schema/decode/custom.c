// k8s/schema/decode/custom.c: a custom resource's defaults, and in a manifest also its pruning.
// After a mutation the server prunes nothing and checks no type: that waits for validation.
#include "k8s/schema/decode/decode.h"
#include "k8s/schema/edit.h"

// How deeply defaults may be nested in defaults. Only a recursive schema comes near this.
#define MAX_DEFAULTS_DEPTH 256

static Value default_of(SchemaDecoder *decoder, const SchemaType *type, const SchemaPath *path) {
    if (decoder->defaults_depth == MAX_DEFAULTS_DEPTH && decoder->fatal_error.len == 0)
        buf_add_cstr(&decoder->fatal_error, "the schema's defaults contain themselves");
    if (decoder->fatal_error.len > 0 || decoder->arena->exhausted)
        return type->default_value;
    decoder->defaults_depth++;
    Value value = decode_custom(decoder, type, NO_VALUE, type->default_value, path);
    decoder->defaults_depth--;
    return value;
}

static bool is_stray_null(const SchemaType *type, Value value) {
    return value.kind == VALUE_NULL && !type->nullable;
}

// Gives an absent Value if the member is pruned.
static Value decode_member(SchemaDecoder *decoder, Value before, Value value,
                           const SchemaPath *step) {
    const SchemaType *type = step->holder, *inner = type_of_member(type, step->name);
    if (inner && inner != &type_deduced) {
        value = decode_custom(decoder, inner, before, value, step);
        return decoder->is_manifest && is_stray_null(inner, value) ? NO_VALUE : value;
    }
    if (!decoder->is_manifest || !type->prunes)
        return value;
    if (decoder->strict)
        decode_note_unknown(decoder, step);
    return NO_VALUE;
}

static Value decode_object(SchemaDecoder *decoder, const SchemaType *type, Value before, Value map,
                           const SchemaPath *path) {
    MapEdit edit = {decoder->arena, map};
    const Member *members = decode_members(decoder, map);
    for (size_t i = 0; i < map.len; i++) {
        Member member = members[i];
        SchemaPath step = {path, type, value_str(member.key)};
        edit_member(&edit, member.key, member.value,
                    decode_member(decoder, value_get(before, step.name), member.value, &step));
    }
    for (size_t i = 0; i < type->field_count; i++) {
        const SchemaField *field = &type->fields[i];
        if (!value_exists(field->default_value) || value_exists(value_get(map, field->name)))
            continue;
        SchemaPath step = {path, type, field->name};
        edit_member(&edit, value_string(field->name), NO_VALUE,
                    default_of(decoder, field->type, &step));
    }
    return edit_map_result(&edit);
}

Value decode_custom(SchemaDecoder *decoder, const SchemaType *type, Value before, Value value,
                    const SchemaPath *path) {
    if (value_same(before, value) || type == &type_deduced || type == &type_opaque)
        return value;
    // This is ObjectMeta, which goes through its Go type when a client sends it.
    if (type_is_go_struct(type))
        return decoder->is_manifest ? decode_builtin(decoder, type, before, value, path) : value;
    if (is_stray_null(type, value) && value_exists(type->default_value))
        return default_of(decoder, type, path);
    if (value.kind == VALUE_MAP && (type->shape == SHAPE_OBJECT || type->shape == SHAPE_ANY))
        return decode_object(decoder, type, before, value, path);
    if (value.kind != VALUE_LIST || !type->items)
        return value;
    return decode_items(decoder, decode_custom, type, before, value, path);
}
