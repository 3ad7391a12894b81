// k8s/schema/decode/manifest.c: words decoding errors for the author of a manifest, who is better
// served by a line and a fix than by the names of Go types.
#include "base/suggest.h"
#include "k8s/schema/decode/decode.h"

// A wrongly indented block makes all its fields unknown, and the first few are enough to show that.
#define MAX_UNKNOWN_FIELDS 10

typedef struct ManifestErrors {
    Node manifest;
    DiagVec *unknown;
    size_t unknown_count;
    Diag *first;
    bool has_first;
} ManifestErrors;

static Node node_of(Node root, const SchemaPath *path) {
    if (!path)
        return root;
    Node parent = node_of(root, path->parent);
    return value_exists(path->item) ? node_at(parent, path->index) : node_get(parent, path->name);
}

static Str path_of(Arena *arena, const SchemaPath *path) {
    Buf text = buf_in(arena);
    go_format_path(&text, path, SCHEMA_PATH_STRICT);
    return buf_str(&text);
}

// A field that exists one level up or down has been indented wrongly.
static bool suggest_level(const SchemaPath *path, Diag *diag) {
    const SchemaPath *outer = path->parent;
    if (outer && value_exists(outer->item))
        outer = outer->parent;
    if (outer && type_field(outer->holder, path->name)) {
        diag_set_fix(diag, "does it belong beside '%.*s'?", STR_ARG(outer->name));
        return true;
    }
    for (size_t i = 0; i < path->holder->field_count; i++) {
        const SchemaField *field = &path->holder->fields[i];
        if (type_field(field->type->items ? field->type->items : field->type, path->name)) {
            diag_set_fix(diag, "does it belong under '%.*s'?", STR_ARG(field->name));
            return true;
        }
    }
    return false;
}

static void suggest_field(const SchemaPath *path, Diag *diag) {
    Suggestion nearest = {.wrong = path->name};
    for (size_t i = 0; i < path->holder->field_count; i++)
        suggest_offer(&nearest, path->holder->fields[i].name);
    if (!suggest_level(path, diag))
        suggest_as_fix(&nearest, diag);
}

void manifest_note_unknown(const SchemaDecoder *decoder, const SchemaPath *path) {
    ManifestErrors *errors = decoder->manifest_errors;
    if (errors->unknown_count++ >= MAX_UNKNOWN_FIELDS)
        return;
    Diag diag = {0};
    diag_set(&diag, node_of(errors->manifest, path).key_span,
             "kubectl would refuse this %.*s: unknown field %.*s",
             STR_ARG(value_text(errors->manifest.value, "kind")),
             STR_ARG(path_of(decoder->arena, path)));
    suggest_field(path, &diag);
    (void)VEC_PUSH(decoder->arena, errors->unknown, diag); // the arena remembers a failure
}

static const char *const wanted[] = {
    [SHAPE_OBJECT] = "a map",
    [SHAPE_LIST] = "a list",
    [SHAPE_STRING] = "a string",
    [SHAPE_BOOL] = "true or false",
    [SHAPE_INT32] = "a whole number of 32 bits",
    [SHAPE_INT64] = "a whole number of 64 bits",
    [SHAPE_NUMBER] = "a number",
    [SHAPE_BYTES] = "base64",
    [SHAPE_QUANTITY] = "a quantity, such as 500m or 128Mi",
    [SHAPE_INT_OR_STRING] = "a whole number or a string",
    [SHAPE_TIME] = "a time, such as 2025-01-31T12:00:00Z",
    [SHAPE_MICROTIME] = "a time, such as 2025-01-31T12:00:00.000000Z",
};

static const char *fix_for(SchemaShape shape, Value value) {
    bool wants_plain = shape == SHAPE_BOOL || shape == SHAPE_INT32 || shape == SHAPE_INT64;
    if (shape == SHAPE_STRING && !value_is_collection(value))
        return "put it in quotes";
    if (wants_plain && value.kind == VALUE_STRING)
        return "write it without quotes";
    if (shape == SHAPE_LIST && value.kind == VALUE_MAP)
        return "start each item with '- '";
    return "";
}

void manifest_note_error(const SchemaDecoder *decoder, const SchemaType *type, Value value,
                         const SchemaPath *path) {
    ManifestErrors *errors = decoder->manifest_errors;
    if (errors->has_first || (decoder->fatal_error.len == 0 && decoder->mismatch.len == 0))
        return;
    errors->has_first = true;
    Node node = node_of(errors->manifest, path);
    bool has_syntax = type->shape >= SHAPE_BYTES && value.kind == VALUE_STRING;
    bool has_right_type = has_syntax || (value_is_number(value) && type->shape >= SHAPE_INT32);
    diag_set(errors->first, value_is_collection(value) ? node.key_span : node.span,
             "%.*s must be %s%s%s", STR_ARG(path_of(decoder->arena, path)),
             wanted[type->shape] ? wanted[type->shape] : "something else",
             has_right_type ? "" : ", not ", has_right_type ? "" : value_kind_name(value));
    diag_set_fix(errors->first, "%s", fix_for(type->shape, value));
}

bool schema_read_manifest(Arena *arena, const Schema *schema, Node manifest, Value *out,
                          DiagVec *unknown, Diag *diag) {
    ManifestErrors errors = {manifest, unknown, .first = diag};
    SchemaDecoder decoder = {
        .arena = arena,
        .strict = true,
        .is_manifest = true,
        .newer = {arena, schema, schema->go_type ? schema->go_type : schema->root},
        .manifest_errors = &errors};
    *out = decode_object_by(&decoder, schema, NO_VALUE, manifest.value);
    if (arena->exhausted)
        return diag_no_memory(diag);
    if (errors.has_first)
        return false;
    return decoder.fatal_error.len == 0 ||
           diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(buf_str(&decoder.fatal_error)));
}
