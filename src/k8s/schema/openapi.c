// k8s/schema/openapi.c: types from OpenAPI v3, as a CRD or an API server's document has it.
#include "data/build.h"
#include "k8s/schema/type.h"

#include <stdlib.h>

typedef struct {
    Arena *arena;
    Diag *diag;
    Value definitions; // what a $ref may name
    MapBuilder built;  // from a definition's name and map type to an index into `types`
    VEC(const SchemaType *) types;
    MapBuilder newer_fields;
    size_t depth;
} SchemaCompiler;

// What a node's ancestors, or the reference to it, say about the node.
typedef struct {
    bool preserves; // x-kubernetes-preserve-unknown-fields, which is inherited for merging
    bool is_resource;
    Str map_type;
} NodeContext;

static const SchemaType string_type = {SHAPE_STRING};

static bool compile(SchemaCompiler *compiler, Value node, bool preserves, const SchemaType **out);

static SchemaShape shape_of(Value node) {
    Str type = value_text(node, "type"), format = value_text(node, "format");
    if (str_is(type, "object"))
        return SHAPE_OBJECT;
    if (str_is(type, "array"))
        return SHAPE_LIST;
    if (str_is(type, "boolean"))
        return SHAPE_BOOL;
    if (str_is(type, "integer") || str_is(type, "number"))
        return SHAPE_NUMBER;
    if (str_is(type, "string"))
        return format.len == 0 || str_is(format, "byte") ? SHAPE_STRING : SHAPE_SCALAR;
    return SHAPE_ANY;
}

// The name of the definition that a node refers to with $ref, or empty.
static Str reference_of(Value node) {
    Value all_of = value_field(node, "allOf");
    Str path = value_text(value_item_count(all_of) == 1 ? all_of.items[0] : node, "$ref");
    return str_skip(path, str_find_last_char(path, '/') + 1);
}

static int compare_fields(const void *a, const void *b) {
    return str_compare(((const SchemaField *)a)->name, ((const SchemaField *)b)->name);
}

// The server declares these for every resource, whatever its CRD says about them.
static bool is_resource_field(Str name) {
    return str_is(name, "apiVersion") || str_is(name, "kind") || str_is(name, "metadata");
}

static bool add_resource_fields(SchemaCompiler *compiler, SchemaType *type) {
    const SchemaType *metadata = type_from_table(STR("meta.v1.ObjectMeta"));
    if (!metadata)
        return diag_no_memory(compiler->diag);
    type->fields[type->field_count++] = (SchemaField){STR("apiVersion"), &string_type};
    type->fields[type->field_count++] = (SchemaField){STR("kind"), &string_type};
    type->fields[type->field_count++] = (SchemaField){STR("metadata"), metadata};
    return true;
}

static bool compile_fields(SchemaCompiler *compiler, Value node, NodeContext context,
                           SchemaType *type) {
    Value properties = value_field(node, "properties");
    type->fields = ARENA_NEW(compiler->arena, SchemaField, value_member_count(properties) + 3);
    if (!type->fields)
        return diag_no_memory(compiler->diag);
    if (context.is_resource && !add_resource_fields(compiler, type))
        return false;
    for (size_t i = 0; i < value_member_count(properties); i++) {
        Member property = properties.members[i];
        if (context.is_resource && is_resource_field(value_str(property.key)))
            continue;
        SchemaField *field = &type->fields[type->field_count++];
        field->name = str_copy(compiler->arena, value_str(property.key));
        if (!compile(compiler, property.value, context.preserves, &field->type))
            return false;
        field->default_value = field->type->default_value;
    }
    qsort(type->fields, type->field_count, sizeof *type->fields, compare_fields);
    Value required = value_field(node, "required");
    for (size_t i = 0; i < value_item_count(required); i++) {
        const SchemaField *field = type_field(type, value_str(required.items[i]));
        if (field)
            type->fields[field - type->fields].required = true;
    }
    return true;
}

static bool compile_object(SchemaCompiler *compiler, Value node, NodeContext context,
                           SchemaType *type) {
    type->atomic = str_is(context.map_type, "atomic");
    if (!compile_fields(compiler, node, context, type))
        return false;
    Value others = value_field(node, "additionalProperties");
    if (others.kind == VALUE_MAP)
        return compile(compiler, others, context.preserves, &type->others);
    type->prunes = !value_is_true(others) &&
                   !value_is_true(value_field(node, "x-kubernetes-preserve-unknown-fields"));
    bool is_open =
        value_is_set(others) ? value_is_true(others) : context.preserves || type->field_count == 0;
    type->others = is_open ? &type_deduced : NULL;
    return true;
}

static Value keys_with_defaults(const SchemaCompiler *compiler, Value names, Value item) {
    Str reference = reference_of(item);
    Value properties = value_field(
        reference.len ? value_get(compiler->definitions, reference) : item, "properties");
    MapBuilder keys = {.arena = compiler->arena};
    for (size_t i = 0; i < value_item_count(names); i++) {
        Str name = value_str(names.items[i]);
        Value default_value = value_field(value_get(properties, name), "default");
        map_put(&keys, value_string(name),
                value_exists(default_value) ? default_value : value_null());
    }
    return value_copy(compiler->arena, map_finish(&keys));
}

static bool compile_list(SchemaCompiler *compiler, Value node, NodeContext context,
                         SchemaType *type) {
    Value item = value_field(node, "items");
    type->needs_items = value_int_or(value_field(node, "minItems"), 0) > 0;
    type->items = &type_opaque;
    if (item.kind == VALUE_MAP && !compile(compiler, item, context.preserves, &type->items))
        return false;
    Str list_type = value_text(node, "x-kubernetes-list-type");
    Value names = NO_VALUE;
    if (str_is(list_type, "map")) {
        names = value_field(node, "x-kubernetes-list-map-keys");
        if (value_item_count(names) == 0)
            return diag_fail(compiler->diag, NO_SPAN,
                             "a list of type map has no x-kubernetes-list-map-keys");
    } else if (list_type.len == 0 &&
               str_contains(value_text(node, "x-kubernetes-patch-strategy"), STR("merge"))) {
        names = LIST_OF(compiler->arena, value_field(node, "x-kubernetes-patch-merge-key"));
    } else if (!str_is(list_type, "set")) {
        return true;
    }
    type->list_kind = value_item_count(names) > 0 ? LIST_KEYED : LIST_SET;
    type->keys = keys_with_defaults(compiler, names, item);
    return true;
}

static bool compile_into(SchemaCompiler *compiler, Value node, NodeContext context,
                         SchemaType *type) {
    if (++compiler->depth > VALUE_MAX_DEPTH)
        return diag_fail(compiler->diag, NO_SPAN, "the schema is nested too deeply");
    context.preserves |= value_is_true(value_field(node, "x-kubernetes-preserve-unknown-fields"));
    context.is_resource |= value_is_true(value_field(node, "x-kubernetes-embedded-resource"));
    if (context.map_type.len == 0)
        context.map_type = value_text(node, "x-kubernetes-map-type");
    type->shape = shape_of(node);
    type->nullable = value_is_true(value_field(node, "nullable"));
    if (value_is_set(value_field(node, "default")))
        type->default_value = value_copy(compiler->arena, value_field(node, "default"));
    bool may_be_object = type->shape == SHAPE_OBJECT || type->shape == SHAPE_ANY;
    bool may_be_list = type->shape == SHAPE_LIST || type->shape == SHAPE_ANY;
    if ((may_be_object && !compile_object(compiler, node, context, type)) ||
        (may_be_list && !compile_list(compiler, node, context, type)))
        return false;
    compiler->depth--;
    return true;
}

// If the embedded table has this definition, notes the fields that were added to it since.
static void note_newer_fields(SchemaCompiler *compiler, Str name, const SchemaType *type) {
    size_t start = name.len;
    for (int dots = 0; start > 0 && (name.ptr[start - 1] != '.' || ++dots < 3);)
        start--;
    const SchemaType *known = type_from_table(str_skip(name, start));
    for (size_t i = 0; known && i < type->field_count; i++) {
        Str field = type->fields[i].name;
        if (!type_field(known, field))
            map_put(&compiler->newer_fields, type_field_id(compiler->arena, known->name, field),
                    value_bool(true));
    }
}

static bool compile_definition(SchemaCompiler *compiler, Str name, Str map_type,
                               const SchemaType **out) {
    static const SchemaType quantity = {SHAPE_SCALAR};
    // The API server's merging treats these two types specially, by name.
    bool is_quantity = str_is(name, "io.k8s.apimachinery.pkg.api.resource.Quantity");
    if (is_quantity || str_is(name, "io.k8s.apimachinery.pkg.runtime.RawExtension")) {
        *out = is_quantity ? &quantity : &type_opaque;
        return true;
    }
    Value id = type_field_id(compiler->arena, name, map_type);
    Value index = map_find(&compiler->built, id);
    if (value_exists(index) && (size_t)index.integer < compiler->types.len) {
        *out = compiler->types.items[index.integer];
        return true;
    }
    Value node = value_get(compiler->definitions, name);
    if (node.kind != VALUE_MAP)
        return diag_fail(compiler->diag, NO_SPAN, "the schema refers to %.*s, which is not defined",
                         STR_ARG(name));
    SchemaType *type = ARENA_NEW(compiler->arena, SchemaType, 1);
    map_put(&compiler->built, id, value_int((int64_t)compiler->types.len));
    if (!type || !VEC_PUSH(compiler->arena, &compiler->types, type) || compiler->arena->exhausted)
        return diag_no_memory(compiler->diag);
    *out = type;
    if (!compile_into(compiler, node, (NodeContext){.map_type = map_type}, type))
        return false;
    note_newer_fields(compiler, name, type);
    return true;
}

static bool compile(SchemaCompiler *compiler, Value node, bool preserves, const SchemaType **out) {
    Str reference = reference_of(node);
    if (reference.len > 0)
        return compile_definition(compiler, reference, value_text(node, "x-kubernetes-map-type"),
                                  out);
    SchemaType *type = ARENA_NEW(compiler->arena, SchemaType, 1);
    if (!type)
        return diag_no_memory(compiler->diag);
    *out = type;
    return compile_into(compiler, node, (NodeContext){.preserves = preserves}, type);
}

static SchemaCompiler compiler_make(Arena *arena, Value definitions, Diag *diag) {
    return (SchemaCompiler){arena, diag, definitions, .built = {.arena = arena},
                            .newer_fields = {.arena = arena}};
}

static bool finish(SchemaCompiler *compiler, Schema schema, const Schema **out) {
    schema.newer_fields = map_finish(&compiler->newer_fields);
    Schema *kept = ARENA_NEW(compiler->arena, Schema, 1);
    if (!kept || compiler->arena->exhausted)
        return diag_no_memory(compiler->diag);
    *kept = schema;
    *out = kept;
    return true;
}

bool schema_from_crd(Arena *arena, Value crd, Str version, const Schema **out, Diag *diag) {
    Str name = value_text(crd, "metadata.name");
    Value entry = value_item_where(value_path(crd, "spec.versions"), "name", version);
    if (!value_exists(entry))
        return diag_fail(diag, NO_SPAN, "CustomResourceDefinition %.*s has no version %.*s",
                         STR_ARG(name), STR_ARG(version));
    Value node = value_path(entry, "schema.openAPIV3Schema");
    if (node.kind != VALUE_MAP) {
        *out = schema_schemaless();
        return true;
    }
    SchemaCompiler compiler = compiler_make(arena, NO_VALUE, diag);
    SchemaType *root = ARENA_NEW(arena, SchemaType, 1);
    if (!root)
        return diag_no_memory(diag);
    if (!compile_into(&compiler, node, (NodeContext){.is_resource = true}, root))
        return diag_fail(diag, NO_SPAN, "CustomResourceDefinition %.*s, version %.*s: %s",
                         STR_ARG(name), STR_ARG(version), diag->message);
    bool has_status = value_is_set(value_path(entry, "subresources.status"));
    return finish(&compiler, (Schema){.root = root, .has_status = has_status}, out);
}

bool schema_has_status(const Schema *schema) {
    return schema->has_status;
}

static bool defines_kind(Value definition, Gvk gvk) {
    Value kinds = value_field(definition, "x-kubernetes-group-version-kind");
    for (size_t i = 0; i < value_item_count(kinds); i++) {
        Value kind = kinds.items[i];
        if (gvk_eq(gvk, (Gvk){value_text(kind, "group"), value_text(kind, "version"),
                              value_text(kind, "kind")}))
            return true;
    }
    return false;
}

bool schema_from_openapi(Arena *arena, Value document, Gvk gvk, const Schema **out, Diag *diag) {
    Value definitions = value_path(document, "components.schemas");
    *out = NULL;
    for (size_t i = 0; i < value_member_count(definitions); i++) {
        if (!defines_kind(definitions.members[i].value, gvk))
            continue;
        SchemaCompiler compiler = compiler_make(arena, definitions, diag);
        Schema schema = {.go_type = type_from_table(kinds_builtin_type(gvk))};
        Str name = value_str(definitions.members[i].key);
        return compile_definition(&compiler, name, STR(""), &schema.root) &&
               finish(&compiler, schema, out);
    }
    return true;
}
