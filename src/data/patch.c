#include "data/patch.h"

#include "base/number.h"
#include "base/utf8.h"
#include "data/build.h"
#include "data/pointer.h"
#include "data/rope.h"

// A value that moves to a deeper position must be walked to check its depth, and a hostile patch
// could move a large value up and down repeatedly. No object that an API server accepts has a tenth
// as many values as this limit.
#define MAX_VALUES_WALKED (32 * MIB)

// Each list or map on an operation's path is copied once to a mutable Draft, which later operations
// change in place. The work is therefore the patch's length plus the size of the containers that it
// touches, not their product. The parent holds a Draft as a VALUE_OPAQUE, a kind that no JSON
// document has.
typedef struct {
    bool is_list;
    MapBuilder map;
    Rope list;
} Draft;

typedef struct {
    Arena *arena;
    Diag *diag;
    Value root;
    Str op, path, from;
    Value value;
    size_t values_walked;
    bool test_failed;
} Patcher;

// A key in a container. `parent` is NULL if the path leads nowhere.
typedef struct {
    Draft *parent;
    Str key;
    size_t depth;
} PatchTarget;

// The API server treats a null that the patch itself wrote differently from a null in the original
// document: the written null passes a `test` for null, and reads as an empty map. Only a Draft
// holds such a value.
#define WRITTEN_NULL ((Value){VALUE_NULL, .extra = 1})

static bool is_written_null(Value value) {
    return value.kind == VALUE_NULL && value.extra;
}

static Draft *open_draft(Arena *arena, Value *slot) {
    if (slot->kind == VALUE_OPAQUE)
        return (Draft *)slot->ptr;
    bool is_container = slot->kind == VALUE_MAP || slot->kind == VALUE_LIST;
    Draft *draft = is_container ? ARENA_RAW(arena, Draft, 1) : NULL;
    if (!draft)
        return NULL;
    *draft =
        (Draft){slot->kind == VALUE_LIST, map_builder_from(arena, *slot), rope_from(arena, *slot)};
    *slot = (Value){.kind = VALUE_OPAQUE, .ptr = draft};
    return draft;
}

static Value close_draft(Value value);

static void close_child(Value *child) {
    *child = is_written_null(*child) ? value_null() : close_draft(*child);
}

static Value close_list(const Rope *list) {
    size_t len = rope_len(list);
    Value *items = rope_flatten(list);
    for (size_t i = 0; items && i < len; i++)
        close_child(&items[i]);
    return items ? value_list(items, len) : NO_VALUE;
}

// Converts a Draft back to an immutable Value. The Draft must not be used afterwards.
static Value close_draft(Value value) {
    if (value.kind != VALUE_OPAQUE)
        return value;
    Draft *draft = (Draft *)value.ptr;
    if (draft->is_list)
        return close_list(&draft->list);
    for (size_t i = 0; i < draft->map.len; i++)
        close_child(&draft->map.members[i].value);
    return map_finish(&draft->map);
}

static bool parse_index(Patcher *patching, Str key, size_t len, size_t *out) {
    int64_t index;
    if (!number_parse_int(key, 10, &index)) {
        uint64_t unused;
        bool starts_as_number = number_parse_uint(str_slice(key, 1, 19), 10, &unused);
        return diag_fail(patching->diag, NO_SPAN, "strconv.Atoi: parsing %.*s: %s",
                         STR_ARG(utf8_quoted(patching->arena, key)),
                         key.len >= 19 && starts_as_number ? "value out of range"
                                                           : "invalid syntax");
    }
    if (index >= (int64_t)len || index < -(int64_t)len)
        return diag_fail(patching->diag, NO_SPAN,
                         "Unable to access invalid index: %lld: invalid index referenced",
                         (long long)index);
    *out = (size_t)(index < 0 ? index + (int64_t)len : index);
    return true;
}

// A key that a map lacks gives an absent value; only a bad index fails.
static bool get(Patcher *patching, PatchTarget target, Value *out) {
    size_t index;
    if (!target.parent->is_list)
        *out = map_find(&target.parent->map, value_string(target.key));
    else if (parse_index(patching, target.key, rope_len(&target.parent->list), &index))
        *out = rope_at(&target.parent->list, index);
    else
        return false;
    return true;
}

// Replaces the value at `target`, for which `get` must have succeeded. An absent value removes it.
static void set(Patcher *patching, PatchTarget target, Value value) {
    size_t index;
    if (!target.parent->is_list)
        map_put(&target.parent->map, value_string(target.key), value);
    else if (parse_index(patching, target.key, rope_len(&target.parent->list), &index))
        rope_splice(&target.parent->list, index, 1, value);
}

static bool insert(Patcher *patching, PatchTarget target, Value value) {
    Rope *list = &target.parent->list;
    size_t index = rope_len(list);
    if (!target.parent->is_list) {
        set(patching, target, value);
        return true;
    }
    if (!str_is(target.key, "-") &&
        !parse_index(patching, target.key, rope_len(list) + 1, &index)) {
        int64_t number;
        if (!number_parse_int(target.key, 10, &number))
            diag_set(patching->diag, NO_SPAN, "value was not a proper array index: '%.*s': %s",
                     STR_ARG(target.key), patching->diag->message);
        return false;
    }
    rope_splice(list, index, 0, value);
    return true;
}

static bool take_out(Patcher *patching, PatchTarget target, Value *out) {
    if (!get(patching, target, out))
        return false;
    if (!value_exists(*out))
        return diag_fail(patching->diag, NO_SPAN,
                         "Unable to remove nonexistent key: %.*s: missing value",
                         STR_ARG(target.key));
    set(patching, target, NO_VALUE);
    return true;
}

static Draft *descend(Patcher *patching, PatchTarget target, bool to_write) {
    Value child;
    if (!get(patching, target, &child))
        return NULL;
    if (is_written_null(child) && !to_write)
        return open_draft(patching->arena, &(Value){VALUE_MAP});
    bool was_open = child.kind == VALUE_OPAQUE;
    Draft *draft = open_draft(patching->arena, &child);
    if (draft && !was_open)
        set(patching, target, child);
    return draft;
}

// Follows a JSON Pointer. As in the API server, any text before the first '/' is ignored.
static PatchTarget locate(Patcher *patching, Str path, bool to_write) {
    PatchTarget target = {0};
    Str step;
    if (str_cut(path, '/', &step, &path))
        target.parent = open_draft(patching->arena, &patching->root);
    for (bool more = true; more && target.parent; target.depth++) {
        more = str_cut(path, '/', &step, &path);
        target.key = pointer_unescape(patching->arena, step);
        if (more)
            target.parent = descend(patching, target, to_write);
    }
    return target;
}

static bool missing(Patcher *patching, const char *what, Str path) {
    return diag_fail(patching->diag, NO_SPAN,
                     "%.*s operation does not apply: %s: %.*s: missing value",
                     STR_ARG(patching->op), what, STR_ARG(path));
}

static bool wrap_error(Patcher *patching, const char *field, Str path) {
    return diag_fail(patching->diag, NO_SPAN, "error in %.*s for %s: '%.*s': %s",
                     STR_ARG(patching->op), field, STR_ARG(path), patching->diag->message);
}

static bool fits_depth(Value value, size_t depth, size_t *walked) {
    ++*walked;
    if (depth + (value.kind == VALUE_LIST || value.kind == VALUE_MAP) > VALUE_MAX_DEPTH)
        return false;
    for (size_t i = 0; i < value_item_count(value); i++)
        if (!fits_depth(value.items[i], depth + 1, walked))
            return false;
    for (size_t i = 0; i < value_member_count(value); i++)
        if (!fits_depth(value.members[i].value, depth + 1, walked))
            return false;
    return true;
}

// Prepares `*value` to be stored at `target`: an absent value becomes null, and the nesting limit
// is checked.
static bool admit_value(Patcher *patching, PatchTarget target, Value *value) {
    if (!value_exists(*value))
        *value = value_null();
    if (!fits_depth(*value, target.depth, &patching->values_walked))
        return diag_fail(patching->diag, NO_SPAN, "the result is nested more than 10000 deep");
    if (patching->values_walked > MAX_VALUES_WALKED)
        return diag_fail(patching->diag, NO_SPAN, "the patch moves too many values");
    return true;
}

static bool apply_add(Patcher *patching) {
    PatchTarget target = locate(patching, patching->path, true);
    if (!target.parent)
        return missing(patching, "doc is missing path",
                       str_format(patching->arena, "\"%.*s\"", STR_ARG(patching->path)));
    return admit_value(patching, target, &patching->value) &&
           (insert(patching, target, patching->value) ||
            wrap_error(patching, "path", patching->path));
}

static bool apply_remove(Patcher *patching) {
    PatchTarget target = locate(patching, patching->path, false);
    Value removed;
    if (!target.parent)
        return missing(patching, "doc is missing path",
                       str_format(patching->arena, "\"%.*s\"", STR_ARG(patching->path)));
    return take_out(patching, target, &removed) || wrap_error(patching, "path", patching->path);
}

static bool apply_replace(Patcher *patching) {
    if (patching->path.len == 0) {
        // The API server silently ignores any other replacement for the whole document.
        if (patching->value.kind == VALUE_MAP || patching->value.kind == VALUE_LIST)
            patching->root = patching->value;
        return true;
    }
    PatchTarget target = locate(patching, patching->path, true);
    Value old;
    if (!target.parent)
        return missing(patching, "doc is missing path", patching->path);
    if (!get(patching, target, &old))
        return missing(patching, "doc is missing key", patching->path);
    if (!admit_value(patching, target, &patching->value))
        return false;
    set(patching, target, patching->value);
    return true;
}

// Like `get`, but first converts a Draft at `target` back to an immutable Value.
static bool get_closed(Patcher *patching, PatchTarget target, Value *out) {
    if (!get(patching, target, out))
        return false;
    *out = close_draft(*out);
    set(patching, target, *out);
    return true;
}

static bool apply_move(Patcher *patching) {
    PatchTarget source = locate(patching, patching->from, false);
    Value value;
    if (!source.parent)
        return missing(patching, "doc is missing from path", patching->from);
    if (!take_out(patching, source, &value))
        return wrap_error(patching, "path", source.key);
    value = close_draft(value);
    PatchTarget target = locate(patching, patching->path, true);
    if (!target.parent)
        return missing(patching, "doc is missing destination path", patching->path);
    return (target.depth <= source.depth || admit_value(patching, target, &value)) &&
           (insert(patching, target, value) || wrap_error(patching, "path", patching->path));
}

static bool apply_copy(Patcher *patching) {
    PatchTarget source = locate(patching, patching->from, false);
    Value value;
    if (!source.parent)
        return missing(patching, "doc is missing from path", patching->from);
    if (!get_closed(patching, source, &value))
        return wrap_error(patching, "from", patching->from);
    PatchTarget target = locate(patching, patching->path, true);
    if (!target.parent)
        return missing(patching, "doc is missing destination path", patching->path);
    // Copy instead of sharing, so that the arena's limit bounds the growth from repeated `copy`
    // operations.
    value = value_copy(patching->arena, value);
    if (!admit_value(patching, target, &value))
        return false;
    return insert(patching, target, value) ||
           diag_fail(patching->diag, NO_SPAN, "error while adding value during copy: %s",
                     patching->diag->message);
}

static bool apply_test(Patcher *patching) {
    Value found;
    if (patching->path.len == 0) {
        found = patching->root = close_draft(patching->root);
    } else {
        PatchTarget target = locate(patching, patching->path, false);
        if (!target.parent)
            return missing(patching, "is missing path", patching->path);
        if (!get_closed(patching, target, &found))
            return wrap_error(patching, "path", patching->path);
    }
    bool is_there = value_is_set(found) || is_written_null(found);
    if (is_there ? value_equal(found, patching->value) : !value_exists(patching->value))
        return true;
    patching->test_failed = true;
    return diag_fail(patching->diag, NO_SPAN, "testing value %.*s failed: test failed",
                     STR_ARG(patching->path));
}

static bool apply_operation(Patcher *patching, Value operation) {
    static const struct {
        Str op;
        bool (*apply)(Patcher *);
    } kinds[] = {
        {STR_INIT("add"), apply_add},         {STR_INIT("remove"), apply_remove},
        {STR_INIT("replace"), apply_replace}, {STR_INIT("move"), apply_move},
        {STR_INIT("copy"), apply_copy},       {STR_INIT("test"), apply_test},
    };
    patching->op = value_str(value_field(operation, "op"));
    patching->path = value_str(value_field(operation, "path"));
    patching->from = value_str(value_field(operation, "from"));
    patching->value = value_field(operation, "value");
    if (patching->value.kind == VALUE_NULL)
        patching->value = WRITTEN_NULL;
    bool needs_source = str_is(patching->op, "move") || str_is(patching->op, "copy");
    if (needs_source && !value_exists(value_field(operation, "from")))
        return diag_fail(
            patching->diag, NO_SPAN,
            "%.*s operation failed to decode from: operation, missing from field: missing value",
            STR_ARG(patching->op));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (str_eq(patching->op, kinds[i].op))
            return kinds[i].apply(patching);
    return diag_fail(patching->diag, NO_SPAN, "Unexpected kind: %.*s", STR_ARG(patching->op));
}

PatchResult patch_apply(Arena *arena, Value document, Value patch, Value *out, Diag *diag) {
    Patcher patching = {arena, diag, document};
    bool fine = patch.kind == VALUE_LIST ||
                diag_fail(diag, NO_SPAN, "a patch must be a list, not %s", value_kind_name(patch));
    for (size_t i = 0; fine && i < patch.len && !arena->exhausted; i++)
        fine = apply_operation(&patching, patch.items[i]);
    Value result = fine ? close_draft(patching.root) : NO_VALUE;
    if (arena->exhausted) {
        (void)diag_no_memory(diag);
        return PATCH_FAILED;
    }
    if (!fine)
        return patching.test_failed ? PATCH_TEST_FAILED : PATCH_FAILED;
    *out = result;
    return PATCH_APPLIED;
}
