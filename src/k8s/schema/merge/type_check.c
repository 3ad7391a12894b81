#include "k8s/schema/merge/type_check.h"

#include "base/utf8.h"
#include "k8s/schema/go_format.h"
#include "k8s/schema/items.h"
#include "k8s/schema/newer_fields.h"

typedef struct {
    Arena *arena;
    NewerFields *newer; // NULL when checking the object, whose Go structs may have any field
    bool allows_duplicates;
    Buf errors; // each after "\n  "
    size_t error_count;
} TypeChecker;

static void check(TypeChecker *checker, const SchemaType *type, Value value,
                  const SchemaPath *path);

// Starts an error, and gives the buffer for its text.
static Buf *start_error(TypeChecker *checker, const SchemaPath *path) {
    checker->error_count++;
    buf_add_cstr(&checker->errors, "\n  ");
    go_format_path(&checker->errors, path, SCHEMA_PATH_KEYS);
    buf_add_cstr(&checker->errors, path ? ": " : "");
    return &checker->errors;
}

static bool has_seen_enough(const TypeChecker *checker) {
    return checker->error_count > 1 && go_format_is_full(&checker->errors);
}

static void add_type_error(TypeChecker *checker, const char *wanted, Value value,
                           const SchemaPath *path) {
    Buf *text = start_error(checker, path);
    buf_printf(text, "expected %s, got &{", wanted);
    go_format_value(text, value);
    buf_add_char(text, '}');
}

static void check_scalar(TypeChecker *checker, SchemaShape shape, Value value,
                         const SchemaPath *path) {
    if (shape == SHAPE_STRING || shape == SHAPE_BYTES) {
        if (value.kind == VALUE_STRING)
            return;
        Buf *text = start_error(checker, path);
        buf_add_cstr(text, "expected string, got &value.valueUnstructured{Value:");
        go_format_source(text, value);
        buf_add_char(text, '}');
    } else if (shape == SHAPE_INT32 || shape == SHAPE_INT64 || shape == SHAPE_NUMBER) {
        if (!value_is_number(value))
            buf_printf(start_error(checker, path), "expected numeric (int or float), got %s",
                       go_format_type_of(value));
    } else if (shape == SHAPE_BOOL) {
        if (value.kind != VALUE_BOOL)
            add_type_error(checker, "boolean", value, path);
    } else if (value_is_collection(value)) {
        add_type_error(checker, "any scalar", value, path);
    }
}

static void check_members(TypeChecker *checker, const SchemaType *type, Value map,
                          const SchemaPath *path) {
    for (size_t i = 0; i < map.len && !has_seen_enough(checker); i++) {
        SchemaPath step = {path, type, value_str(map.members[i].key)};
        const SchemaType *inner = type_of_member(type, step.name);
        if (inner) {
            check(checker, inner, map.members[i].value, &step);
        } else if (!type_is_go_struct(type) ||
                   (checker->newer && !newer_fields_has(checker->newer, type, step.name))) {
            buf_add_cstr(start_error(checker, &step), "field not declared in schema");
            return;
        }
    }
}

// Why an item of a set or a keyed list has the wrong type to have a key, or NULL.
static const char *unfit_item(const SchemaType *type, Value item) {
    if (type->list_kind == LIST_KEYED) {
        if (item.kind == VALUE_NULL)
            return "associative list with keys may not have a null element";
        return item.kind == VALUE_MAP ? NULL
                                      : "associative list with keys may not have non-map elements";
    }
    if (item.kind == VALUE_MAP)
        return "associative list without keys has an element that's a map type";
    if (item.kind == VALUE_LIST)
        return "not supported: associative list with lists as elements";
    if (item.kind == VALUE_NULL)
        return "associative list without keys has an element that's an explicit null";
    return NULL;
}

static bool check_identity(TypeChecker *checker, const SchemaPath *step) {
    const SchemaType *type = step->holder;
    const char *reason = unfit_item(type, step->item);
    if (reason) {
        buf_printf(start_error(checker, step->parent), "element %zu: %s", step->index, reason);
        return false;
    }
    if (type->list_kind == LIST_SET)
        return true;
    for (size_t i = 0; i < value_member_count(type->keys); i++) {
        if (value_exists(items_key(type, step->item, i)))
            return true;
    }
    Buf *text = start_error(checker, step->parent);
    buf_printf(text, "element %zu: associative list with keys has an element that omits all key ",
               step->index);
    for (size_t i = 0; i < value_member_count(type->keys); i++) {
        buf_add_cstr(text, i == 0 ? "fields [" : " ");
        utf8_add_quoted(text, value_str(type->keys.members[i].key));
    }
    buf_add_cstr(text, "] (and doesn't have default values for any key fields)");
    return false;
}

static void check_items(TypeChecker *checker, const SchemaType *type, Value list,
                        const SchemaPath *path) {
    bool has_identities = type->list_kind != LIST_ATOMIC;
    ItemIndex seen = {0};
    if (has_identities && !items_index(checker->arena, type, list, &seen))
        return;
    for (size_t i = 0; i < list.len && !has_seen_enough(checker); i++) {
        SchemaPath step = {path, type, .index = i, .item = list.items[i]};
        if (has_identities && !check_identity(checker, &step))
            return;
        if (has_identities && !items_add_next(&seen) && !checker->allows_duplicates) {
            Buf *text = start_error(checker, path);
            buf_add_cstr(text, "duplicate entries for key ");
            go_format_item_key(text, type, step.item);
        }
        check(checker, type->items, step.item, &step);
    }
}

static void check(TypeChecker *checker, const SchemaType *type, Value value,
                  const SchemaPath *path) {
    // An untyped part of the object is always valid. In a patch it may hold a SchemaNonJson.
    bool is_open = type == &type_deduced || type == &type_opaque;
    if (value.kind == VALUE_NULL || (is_open && !checker->newer))
        return;
    bool is_free = type->shape == SHAPE_ANY || type->shape == SHAPE_INT_OR_STRING;
    if (value.kind == VALUE_MAP && (is_free || type->shape == SHAPE_OBJECT))
        check_members(checker, type, value, path);
    else if (value.kind == VALUE_LIST && (is_free || type->shape == SHAPE_LIST))
        check_items(checker, type, value, path);
    else if (type->shape == SHAPE_OBJECT || type->shape == SHAPE_LIST)
        add_type_error(checker, type->shape == SHAPE_LIST ? "list" : "map", value, path);
    else if (is_free && schema_as_non_json(value))
        add_type_error(checker, "map", value, path);
    else if (!is_free)
        check_scalar(checker, type->shape, value, path);
}

static bool fits(TypeChecker checker, const Schema *schema, Value value, const char *role,
                 Diag *diag) {
    checker.errors = buf_in(checker.arena);
    check(&checker, schema->root, value, NULL);
    if (checker.arena->exhausted)
        return diag_no_memory(diag);
    if (checker.error_count == 0)
        return true;
    bool is_one = checker.error_count == 1;
    Str errors = str_skip(buf_str(&checker.errors), is_one ? strlen("\n  ") : 0);
    return diag_fail(diag, NO_SPAN, "failed to convert %s object to typed object: %s%.*s", role,
                     is_one ? "" : "errors:", STR_ARG(errors));
}

// Lists the atomic values that a patch names. Like the API server, this descends into declared
// fields and list items, but not into other members.
static void list_atomics(Buf *out, const SchemaType *type, Value value, const SchemaPath *path) {
    if (go_format_is_full(out))
        return;
    if (value.kind == VALUE_MAP ? type->atomic
                                : value.kind == VALUE_LIST && type->list_kind == LIST_ATOMIC) {
        buf_add_cstr(out, ", ");
        go_format_path(out, path, SCHEMA_PATH_INDEXES);
    }
    for (size_t i = 0; i < value_member_count(value); i++) {
        SchemaPath step = {path, type, value_str(value.members[i].key)};
        const SchemaField *field = type_field(type, step.name);
        if (field)
            list_atomics(out, field->type, value.members[i].value, &step);
    }
    for (size_t i = 0; i < value_item_count(value); i++) {
        SchemaPath step = {path, type, .index = i, .item = value.items[i]};
        list_atomics(out, type->items, step.item, &step);
    }
}

bool type_check_for_merge(Arena *arena, const Schema *schema, Value object, Value patch,
                          unsigned flags, Diag *diag) {
    NewerFields newer = {.arena = arena, .schema = schema, .root = schema->root, .object = object};
    if (!fits((TypeChecker){arena, &newer}, schema, patch, "patch", diag))
        return false;
    Buf atomics = buf_in(arena);
    if (!(flags & SCHEMA_MERGE_ATOMICS))
        list_atomics(&atomics, schema->root, patch, NULL);
    if (atomics.len > 0)
        return diag_fail(
            diag, NO_SPAN,
            "invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: %.*s",
            STR_ARG(str_skip(buf_str(&atomics), strlen(", "))));
    TypeChecker checker = {arena, .allows_duplicates = flags & SCHEMA_MERGE_PLAIN};
    return fits(checker, schema, object, "original", diag);
}
