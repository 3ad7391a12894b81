#include "cel/lib/mutation.h"

#include "cel/libraries.h"
#include "data/pointer.h"

static Value struct_equal(CelEval *eval, Value self, Value other) {
    const CelStruct *right = cel_as_struct(other), *left = self.ptr;
    if (!right || strcmp(left->type->name, right->type->name) != 0)
        return value_bool(false);
    return cel_equal(eval, left->fields, right->fields);
}

static Value struct_field(CelEval *eval, Value self, Str name) {
    (void)eval;
    return value_get(((const CelStruct *)self.ptr)->fields, name);
}

static const CelField json_patch_fields[] = {
    {"op", CEL_STRING}, {"path", CEL_STRING}, {"from", CEL_STRING}, {"value", CEL_DYN}};

const CelType cel_type_json_patch = {CEL_KIND_STRUCT,
                                     "JSONPatch",
                                     .fields = json_patch_fields,
                                     .field_count = COUNT_OF(json_patch_fields),
                                     .equal = struct_equal,
                                     .field = struct_field,
                                     .go_name = "*mutation.JSONPatchVal"};

const CelType cel_type_object = {CEL_KIND_STRUCT,       "Object",
                                 .open = true,          .equal = struct_equal,
                                 .field = struct_field, .go_name = "*dynamic.ObjectVal"};

const CelStruct *cel_as_struct(Value value) {
    bool fits = value.kind == VALUE_OPAQUE && cel_type_of(value)->field == struct_field;
    return fits ? value.ptr : NULL;
}

const CelType *cel_struct_type(Arena *arena, Str name) {
    if (str_is(name, cel_type_json_patch.name))
        return &cel_type_json_patch;
    if (str_is(name, cel_type_object.name))
        return &cel_type_object;
    CelType *type = str_has_prefix(name, STR("Object.")) ? ARENA_RAW(arena, CelType, 1) : NULL;
    if (type) {
        *type = cel_type_object;
        type->name = str_copy(arena, name).ptr;
    }
    return type;
}

Value cel_struct_make(CelEval *eval, const CelType *type, Value fields) {
    for (size_t i = 0; type == &cel_type_json_patch && i < fields.len; i++) {
        Member field = fields.members[i];
        if (field.value.kind != VALUE_STRING && !str_is(value_str(field.key), "value"))
            return cel_error(eval, "unexpected type %s for JSONPatchType '%.*s' field",
                             cel_go_type_name(field.value), STR_ARG(value_str(field.key)));
    }
    CelStruct *object = ARENA_RAW(eval->arena, CelStruct, 1);
    if (!object)
        return cel_no_memory(eval);
    *object = (CelStruct){type, fields};
    return cel_opaque(object);
}

static Value escape_key(CelEval *eval, const Value *args) {
    Buf escaped = buf_in(eval->arena);
    pointer_add_escaped(&escaped, value_str(args[0]));
    return value_string(buf_str(&escaped));
}

// clang-format off
static const CelOverload overloads[] = {
    {"jsonpatch.escapeKey", CEL_GLOBAL, {CEL_STRING}, CEL_STRING, escape_key, cel_cost_scan,
     CEL_MUTATION_ONLY,
     .doc = "Escapes `~` as `~0` and `/` as `~1`, so that a key can be one segment of a JSON "
            "Patch path.",
     .example = "jsonpatch.escapeKey('example.com/team') == 'example.com~1team'"},
};
// clang-format on

const CelLibrary cel_mutation_library = {
    .title = "Mutations",
    .intro = "`Object{...}`, `Object.spec{...}`, `JSONPatch{op, path, from, value}` and this "
             "function exist only in the expression of a mutation itself, not in `variables`.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};
