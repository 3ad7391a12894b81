#include "policy/dialect/patch_value.h"

#include "base/utf8.h"
#include "cel/lib/mutation.h"
#include "cel/origin.h"
#include "cel/to_json.h"
#include "data/build.h"
#include "k8s/schema/schema.h"

#include <inttypes.h>
#include <math.h>

#define LAST_RELEASE_WITHOUT_NESTING 36
#define NOT_JSON "JSONPath valueExpression evaluated to a type that could not marshal to JSON: "

typedef struct {
    size_t values, objects;
} ValueCounts;

typedef struct {
    CelEval eval; // holds the arena, and makes the errors
    bool refuses_nesting;
    bool for_json_patch;
    ValueCounts counts; // of all the values that this converter has been given
} PatchConverter;

static PatchConverter converter_for(Arena *arena, int release, bool for_json_patch) {
    return (PatchConverter){{arena, .cost_limit = CEL_COST_LIMIT},
                            release && release <= LAST_RELEASE_WITHOUT_NESTING,
                            for_json_patch};
}

static Value prefixed(PatchConverter *converter, Str prefix, Value error) {
    return cel_error_from(str_concat(converter->eval.arena, prefix, cel_error_text(error)));
}

// Removes the optionals around a value. optional.none() becomes an absent Value.
static Value unwrapped(Value value) {
    while (value.kind == VALUE_OPTIONAL)
        value = cel_optional_value(value);
    return value;
}

static const CelStruct *as_object(Value value) {
    const CelStruct *built = cel_as_struct(value);
    return built && built->type != &cel_type_json_patch ? built : NULL;
}

// ---- Size ----

// Variables can build a tree that repeats one part many times, at almost no cost. No object that an
// API server accepts has this many values.
#define MAX_VALUES (4 * MIB)
#define TOO_LARGE cel_error_from(STR("the patch is too large or too deeply nested"))

// Adds the value's parts to *counts. False if the value is too large or too deep to convert.
static bool count_values(Value value, size_t depth, ValueCounts *counts) {
    value = unwrapped(value);
    const CelStruct *built = cel_as_struct(value);
    counts->objects += as_object(value) != NULL;
    if (built)
        value = built->fields;
    if (++counts->values > MAX_VALUES || depth > VALUE_MAX_DEPTH)
        return false;
    for (size_t i = 0; value_is_collection(value) && i < value.len; i++)
        if (!count_values(value_child(value, i), depth + 1, counts))
            return false;
    return true;
}

// ---- Type names ----

// `path` is the type name that an Object must have at this position, such as "Object.spec". Lists
// and maps add nothing to it.
static void check_names(Value value, Buf *path, Buf *errors) {
    const CelStruct *object = as_object(value);
    if (!object) {
        value = unwrapped(value);
        for (size_t i = 0; value_is_collection(value) && cel_is_built(value) && i < value.len; i++)
            check_names(value_child(value, i), path, errors);
        return;
    }
    if (!str_is(buf_str(path), object->type->name))
        buf_printf(errors,
                   "%sunexpected type name \"%s\", expected \"%.*s\", which matches field name "
                   "path from root Object type",
                   errors->len ? "\n" : "type mismatch: ", object->type->name,
                   STR_ARG(buf_str(path)));
    size_t length = path->len;
    for (size_t i = 0; i < value_member_count(object->fields); i++) {
        buf_add_char(path, '.');
        buf_add(path, value_str(object->fields.members[i].key));
        check_names(object->fields.members[i].value, path, errors);
        path->len = length;
    }
}

// Gives an error if a nested Object has the wrong type name, and else an absent Value. The
// outermost Object may have any name.
static Value find_wrong_names(Arena *arena, Value value) {
    const CelStruct *object = as_object(value);
    if (!object)
        return NO_VALUE;
    Buf path = buf_in(arena), errors = buf_in(arena);
    buf_add_cstr(&path, object->type->name);
    check_names(value, &path, &errors);
    return errors.len ? cel_error_from(buf_str(&errors)) : NO_VALUE;
}

// ---- Objects ----

static Value convert_object(PatchConverter *converter, const CelStruct *object);
static Value convert_collection(PatchConverter *converter, Value collection);

// The Go type that the API server holds this value in, for its error texts.
static const char *go_type(Value value) {
    static const char *const names[] = {
        [VALUE_NULL] = "structpb.NullValue", [VALUE_LIST] = "[]ref.Val",
        [VALUE_MAP] = "map[ref.Val]ref.Val", [VALUE_UINT] = "uint64",
        [VALUE_BYTES] = "[]uint8",           [VALUE_DURATION] = "time.Duration",
        [VALUE_TIMESTAMP] = "time.Time"};
    if (value.kind == VALUE_LIST && value.extra == CEL_BUILT_STRINGS)
        return "[]string";
    return value.kind < COUNT_OF(names) && names[value.kind] ? names[value.kind]
                                                             : cel_go_type_name(value);
}

static void add_entry(Buf *out, Value value, bool as_source) {
    if (as_source && value.kind == VALUE_STRING)
        utf8_add_quoted(out, value_str(value));
    else if (as_source && value.kind == VALUE_UINT)
        buf_printf(out, "0x%" PRIx64, value.uinteger);
    else
        buf_add(out, cel_go_text(out->arena, value));
}

// The value as Go prints it: with %#v if `as_source`, and else with %v.
static Str go_text(Arena *arena, Value value, bool as_source) {
    if (value.kind == VALUE_NULL && !as_source)
        return STR("NULL_VALUE");
    Buf text = buf_in(arena);
    if (!value_is_collection(value) && value.kind != VALUE_BYTES) {
        add_entry(&text, value, as_source);
        return buf_str(&text);
    }
    buf_add_cstr(&text, as_source ? go_type(value) : value.kind == VALUE_MAP ? "map" : "");
    buf_add_char(&text, as_source ? '{' : '[');
    for (size_t i = 0; i < value.len; i++) {
        buf_add_cstr(&text, i == 0 ? "" : as_source ? ", " : " ");
        if (value.kind == VALUE_MAP) {
            add_entry(&text, value.members[i].key, as_source);
            buf_add_char(&text, ':');
        }
        bool is_byte = value.kind == VALUE_BYTES;
        add_entry(&text, is_byte ? cel_uint((unsigned char)value.chars[i]) : value_child(value, i),
                  as_source);
    }
    buf_add_char(&text, as_source ? '}' : ']');
    return buf_str(&text);
}

static Value non_json(PatchConverter *converter, Value value) {
    Arena *arena = converter->eval.arena;
    if (converter->for_json_patch)
        return cel_error(&converter->eval, "proto: invalid type: %s", go_type(value));
    SchemaNonJson *described = ARENA_NEW(arena, SchemaNonJson, 1);
    if (!described)
        return cel_no_memory(&converter->eval);
    Str text = go_text(arena, value, false);
    *described = (SchemaNonJson){go_type(value), text, go_text(arena, value, true)};
    return schema_non_json(described);
}

// Inside an Object in a JSONPatch, every number passes through a double.
static Value convert_scalar(PatchConverter *converter, Value value) {
    if (value.kind == VALUE_BOOL || value.kind == VALUE_STRING)
        return value;
    if (value.kind == VALUE_TYPE)
        return value_cstr(((const CelType *)value.ptr)->name);
    bool is_finite = value.kind == VALUE_DOUBLE && isfinite(value_as_double(value));
    if ((value.kind == VALUE_INT || is_finite) && !converter->for_json_patch)
        return value;
    if (value.kind == VALUE_INT)
        value = value_double((double)value.integer);
    if (value.kind == VALUE_UINT && converter->for_json_patch)
        value = value_double((double)value.uinteger);
    if (value.kind == VALUE_DOUBLE || (value.kind == VALUE_BYTES && converter->for_json_patch))
        return cel_to_json(&converter->eval, value, CEL_JSON_PATCH);
    return non_json(converter, value);
}

// Converts a field of an Object, or an entry of a list or map. A null in a collection from the
// request is JSON's null, but a null in one that CEL has built is protobuf's, which is not JSON.
static Value convert_value(PatchConverter *converter, Value value, bool is_field, bool in_built) {
    value = unwrapped(value);
    if (!value_exists(value) || (value.kind == VALUE_NULL && !in_built))
        return value_null();
    const CelStruct *object = as_object(value);
    if (object)
        return convert_object(converter, object);
    if (!value_is_collection(value))
        return convert_scalar(converter, value);
    if (converter->refuses_nesting && cel_is_built(value) &&
        (!is_field || value.extra == CEL_BUILT_STRINGS))
        return non_json(converter, value);
    bool is_nil = schema_is_nil_list(value) ||
                  (is_field && value.kind == VALUE_LIST && value.len == 0 && cel_is_built(value));
    return is_nil && !converter->for_json_patch ? schema_nil_list()
                                                : convert_collection(converter, value);
}

static Value convert_collection(PatchConverter *converter, Value collection) {
    Arena *arena = converter->eval.arena;
    ListBuilder list = {.arena = arena};
    MapBuilder map = {.arena = arena};
    for (size_t i = 0; i < collection.len && !arena->exhausted; i++) {
        Value child =
            convert_value(converter, value_child(collection, i), false, cel_is_built(collection));
        if (cel_is_error(child))
            return child;
        if (collection.kind == VALUE_LIST) {
            list_add(&list, child);
            continue;
        }
        Value key = collection.members[i].key;
        if (key.kind != VALUE_STRING)
            return cel_error(&converter->eval, "a map's key is of type %s, not string",
                             cel_go_type_name(key));
        map_put(&map, key, child);
    }
    return collection.kind == VALUE_LIST ? list_finish(&list) : map_finish(&map);
}

static Value convert_object(PatchConverter *converter, const CelStruct *object) {
    MapBuilder map = {.arena = converter->eval.arena};
    for (size_t i = 0; i < value_member_count(object->fields); i++) {
        Member field = object->fields.members[i];
        Value value = convert_value(converter, field.value, true, true);
        if (cel_is_error(value))
            return value;
        map_put(&map, field.key, value);
    }
    return map_finish(&map);
}

Value patch_configuration(Arena *arena, Value result, int release) {
    PatchConverter converter = converter_for(arena, release, false);
    const CelStruct *object = as_object(result);
    if (!object)
        return cel_error(&converter.eval,
                         "unsupported return type from ApplyConfiguration expression: %s",
                         cel_type_of(result)->name);
    if (!count_values(result, 0, &converter.counts))
        return TOO_LARGE;
    Value wrong_names = find_wrong_names(arena, result);
    if (cel_is_error(wrong_names))
        return wrong_names;
    Value patch = convert_object(&converter, object);
    if (!cel_is_error(patch))
        return patch;
    return prefixed(&converter,
                    STR("error applying patch: failed to convert patch object to typed object: "),
                    patch);
}

// ---- JSON Patch ----

static Value convert_operand(PatchConverter *converter, Value value) {
    size_t objects_before = converter->counts.objects;
    if (!count_values(value, 0, &converter->counts))
        return TOO_LARGE;
    Value wrong_names = find_wrong_names(converter->eval.arena, value);
    if (cel_is_error(wrong_names))
        return wrong_names;
    const CelStruct *object = as_object(unwrapped(value));
    if (!object && converter->refuses_nesting && converter->counts.objects > objects_before)
        return cel_error_from(
            STR("this release of Kubernetes aborts the request when a JSONPatch's "
                "value is a list or map of Object{}: add them one at a time"));
    if (!object && cel_as_struct(unwrapped(value)))
        return cel_error_from(STR(NOT_JSON "cannot convert to native type: *structpb.Value"));
    Value json = object ? convert_object(converter, object)
                        : cel_to_json(&converter->eval, value, CEL_JSON_PATCH);
    return cel_is_error(json) ? prefixed(converter, STR(NOT_JSON), json) : json;
}

static Value convert_operation(PatchConverter *converter, Value item) {
    const CelStruct *operation = cel_as_struct(item);
    if (!operation || operation->type != &cel_type_json_patch)
        return cel_error(&converter->eval,
                         "type mismatch: JSONPatchType.expression should evaluate to array of "
                         "JSONPatch, got element of %s",
                         cel_type_of(item)->name);
    Value value = value_field(operation->fields, "value");
    if (value_exists(value))
        value = convert_operand(converter, value);
    if (cel_is_error(value))
        return value;
    Str from = value_text(operation->fields, "from");
    return MAP_OF(converter->eval.arena,
                  FIELD("op", value_string(value_text(operation->fields, "op"))),
                  FIELD("path", value_string(value_text(operation->fields, "path"))),
                  FIELD("from", value_string_or_absent(from)), FIELD("value", value));
}

Value patch_operations(Arena *arena, Value result, int release) {
    PatchConverter converter = converter_for(arena, release, true);
    if (result.kind != VALUE_LIST)
        return cel_error_from(
            STR("type mismatch: JSONPatchType.expression should evaluate to array"));
    ListBuilder operations = {.arena = arena};
    for (size_t i = 0; i < result.len; i++) {
        Value operation = convert_operation(&converter, result.items[i]);
        if (cel_is_error(operation))
            return operation;
        list_add(&operations, operation);
    }
    return list_finish(&operations);
}
