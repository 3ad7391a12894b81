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
    Draft *draft = value_is_collection(*slot) ? ARENA_RAW(arena, Draft, 1) : NULL;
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

static bool parse_index(Patcher *patcher, Str key, size_t len, size_t *out) {
    int64_t index;
    if (!number_parse_int(key, 10, &index)) {
        uint64_t unused;
        bool starts_as_number = number_parse_uint(str_slice(key, 1, 19), 10, &unused);
        return diag_fail(patcher->diag, NO_SPAN, "strconv.Atoi: parsing %.*s: %s",
                         STR_ARG(utf8_quoted(patcher->arena, key)),
                         key.len >= 19 && starts_as_number ? "value out of range"
                                                           : "invalid syntax");
    }
    if (index >= (int64_t)len || index < -(int64_t)len)
        return diag_fail(patcher->diag, NO_SPAN,
                         "Unable to access invalid index: %lld: invalid index referenced",
                         (long long)index);
    *out = (size_t)(index < 0 ? index + (int64_t)len : index);
    return true;
}

// Reads the value at `target`. A key that a map lacks gives an absent value, and only an invalid
// list index is a failure.
static bool get(Patcher *patcher, PatchTarget target, Value *out) {
    size_t index;
    if (!target.parent->is_list)
        *out = map_find(&target.parent->map, value_string(target.key));
    else if (parse_index(patcher, target.key, rope_len(&target.parent->list), &index))
        *out = rope_at(&target.parent->list, index);
    else
        return false;
    return true;
}

// Replaces the value at `target`, for which `get` must have succeeded. An absent value removes it.
static void set(Patcher *patcher, PatchTarget target, Value value) {
    size_t index;
    if (!target.parent->is_list)
        map_put(&target.parent->map, value_string(target.key), value);
    else if (parse_index(patcher, target.key, rope_len(&target.parent->list), &index))
        rope_splice(&target.parent->list, index, 1, value);
}

static bool insert(Patcher *patcher, PatchTarget target, Value value) {
    Rope *list = &target.parent->list;
    size_t index = rope_len(list);
    if (!target.parent->is_list) {
        set(patcher, target, value);
        return true;
    }
    if (!str_is(target.key, "-") && !parse_index(patcher, target.key, rope_len(list) + 1, &index)) {
        int64_t number;
        if (!number_parse_int(target.key, 10, &number))
            diag_set(patcher->diag, NO_SPAN, "value was not a proper array index: '%.*s': %s",
                     STR_ARG(target.key), patcher->diag->message);
        return false;
    }
    rope_splice(list, index, 0, value);
    return true;
}

static bool remove_value(Patcher *patcher, PatchTarget target, Value *out) {
    if (!get(patcher, target, out))
        return false;
    if (!value_exists(*out))
        return diag_fail(patcher->diag, NO_SPAN,
                         "Unable to remove nonexistent key: %.*s: missing value",
                         STR_ARG(target.key));
    set(patcher, target, NO_VALUE);
    return true;
}

static Draft *descend(Patcher *patcher, PatchTarget target, bool to_write) {
    Value child;
    if (!get(patcher, target, &child))
        return NULL;
    if (is_written_null(child) && !to_write)
        return open_draft(patcher->arena, &(Value){VALUE_MAP});
    bool was_open = child.kind == VALUE_OPAQUE;
    Draft *draft = open_draft(patcher->arena, &child);
    if (draft && !was_open)
        set(patcher, target, child);
    return draft;
}

// Follows a JSON Pointer. As in the API server, any text before the first '/' is ignored.
static PatchTarget locate(Patcher *patcher, Str path, bool to_write) {
    PatchTarget target = {0};
    Str step;
    if (str_cut(path, '/', &step, &path))
        target.parent = open_draft(patcher->arena, &patcher->root);
    for (bool more = true; more && target.parent; target.depth++) {
        more = str_cut(path, '/', &step, &path);
        target.key = pointer_unescape(patcher->arena, step);
        if (more)
            target.parent = descend(patcher, target, to_write);
    }
    return target;
}

static bool missing(Patcher *patcher, const char *what, Str path) {
    return diag_fail(patcher->diag, NO_SPAN,
                     "%.*s operation does not apply: %s: %.*s: missing value", STR_ARG(patcher->op),
                     what, STR_ARG(path));
}

static bool wrap_error(Patcher *patcher, const char *field, Str path) {
    return diag_fail(patcher->diag, NO_SPAN, "error in %.*s for %s: '%.*s': %s",
                     STR_ARG(patcher->op), field, STR_ARG(path), patcher->diag->message);
}

static bool fits_depth(Value value, size_t depth, size_t *walked) {
    ++*walked;
    if (depth + value_is_collection(value) > VALUE_MAX_DEPTH)
        return false;
    for (size_t i = 0; value_is_collection(value) && i < value.len; i++)
        if (!fits_depth(value_child(value, i), depth + 1, walked))
            return false;
    return true;
}

// Prepares `*value` to be stored at `target`: an absent value becomes null, and the nesting limit
// is checked.
static bool prepare_value(Patcher *patcher, PatchTarget target, Value *value) {
    if (!value_exists(*value))
        *value = value_null();
    if (!fits_depth(*value, target.depth, &patcher->values_walked))
        return diag_fail(patcher->diag, NO_SPAN, "the result is nested more than 10000 deep");
    if (patcher->values_walked > MAX_VALUES_WALKED)
        return diag_fail(patcher->diag, NO_SPAN, "the patch moves too many values");
    return true;
}

static bool apply_add(Patcher *patcher) {
    PatchTarget target = locate(patcher, patcher->path, true);
    if (!target.parent)
        return missing(patcher, "doc is missing path",
                       str_format(patcher->arena, "\"%.*s\"", STR_ARG(patcher->path)));
    return prepare_value(patcher, target, &patcher->value) &&
           (insert(patcher, target, patcher->value) || wrap_error(patcher, "path", patcher->path));
}

static bool apply_remove(Patcher *patcher) {
    PatchTarget target = locate(patcher, patcher->path, false);
    Value removed;
    if (!target.parent)
        return missing(patcher, "doc is missing path",
                       str_format(patcher->arena, "\"%.*s\"", STR_ARG(patcher->path)));
    return remove_value(patcher, target, &removed) || wrap_error(patcher, "path", patcher->path);
}

static bool apply_replace(Patcher *patcher) {
    if (patcher->path.len == 0) {
        // The API server silently ignores any other replacement for the whole document.
        if (value_is_collection(patcher->value))
            patcher->root = patcher->value;
        return true;
    }
    PatchTarget target = locate(patcher, patcher->path, true);
    Value old;
    if (!target.parent)
        return missing(patcher, "doc is missing path", patcher->path);
    if (!get(patcher, target, &old))
        return missing(patcher, "doc is missing key", patcher->path);
    if (!prepare_value(patcher, target, &patcher->value))
        return false;
    set(patcher, target, patcher->value);
    return true;
}

// Like `get`, but first converts a Draft at `target` back to an immutable Value.
static bool get_closed(Patcher *patcher, PatchTarget target, Value *out) {
    if (!get(patcher, target, out))
        return false;
    *out = close_draft(*out);
    set(patcher, target, *out);
    return true;
}

static bool apply_move(Patcher *patcher) {
    PatchTarget source = locate(patcher, patcher->from, false);
    Value value;
    if (!source.parent)
        return missing(patcher, "doc is missing from path", patcher->from);
    if (!remove_value(patcher, source, &value))
        return wrap_error(patcher, "path", source.key);
    value = close_draft(value);
    PatchTarget target = locate(patcher, patcher->path, true);
    if (!target.parent)
        return missing(patcher, "doc is missing destination path", patcher->path);
    return (target.depth <= source.depth || prepare_value(patcher, target, &value)) &&
           (insert(patcher, target, value) || wrap_error(patcher, "path", patcher->path));
}

static bool apply_copy(Patcher *patcher) {
    PatchTarget source = locate(patcher, patcher->from, false);
    Value value;
    if (!source.parent)
        return missing(patcher, "doc is missing from path", patcher->from);
    if (!get_closed(patcher, source, &value))
        return wrap_error(patcher, "from", patcher->from);
    PatchTarget target = locate(patcher, patcher->path, true);
    if (!target.parent)
        return missing(patcher, "doc is missing destination path", patcher->path);
    // Copy instead of sharing, so that the arena's limit bounds the growth from repeated `copy`
    // operations.
    value = value_copy(patcher->arena, value);
    if (!prepare_value(patcher, target, &value))
        return false;
    return insert(patcher, target, value) ||
           diag_fail(patcher->diag, NO_SPAN, "error while adding value during copy: %s",
                     patcher->diag->message);
}

static bool apply_test(Patcher *patcher) {
    Value found;
    if (patcher->path.len == 0) {
        found = patcher->root = close_draft(patcher->root);
    } else {
        PatchTarget target = locate(patcher, patcher->path, false);
        if (!target.parent)
            return missing(patcher, "is missing path", patcher->path);
        if (!get_closed(patcher, target, &found))
            return wrap_error(patcher, "path", patcher->path);
    }
    bool is_there = value_is_set(found) || is_written_null(found);
    if (is_there ? value_equal(found, patcher->value) : !value_exists(patcher->value))
        return true;
    patcher->test_failed = true;
    return diag_fail(patcher->diag, NO_SPAN, "testing value %.*s failed: test failed",
                     STR_ARG(patcher->path));
}

static bool apply_operation(Patcher *patcher, Value operation) {
    static const struct {
        Str op;
        bool (*apply)(Patcher *);
    } kinds[] = {
        {STR_INIT("add"), apply_add},         {STR_INIT("remove"), apply_remove},
        {STR_INIT("replace"), apply_replace}, {STR_INIT("move"), apply_move},
        {STR_INIT("copy"), apply_copy},       {STR_INIT("test"), apply_test},
    };
    patcher->op = value_str(value_field(operation, "op"));
    patcher->path = value_str(value_field(operation, "path"));
    patcher->from = value_str(value_field(operation, "from"));
    patcher->value = value_field(operation, "value");
    if (patcher->value.kind == VALUE_NULL)
        patcher->value = WRITTEN_NULL;
    bool needs_source = str_is(patcher->op, "move") || str_is(patcher->op, "copy");
    if (needs_source && !value_exists(value_field(operation, "from")))
        return diag_fail(
            patcher->diag, NO_SPAN,
            "%.*s operation failed to decode from: operation, missing from field: missing value",
            STR_ARG(patcher->op));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (str_eq(patcher->op, kinds[i].op))
            return kinds[i].apply(patcher);
    return diag_fail(patcher->diag, NO_SPAN, "Unexpected kind: %.*s", STR_ARG(patcher->op));
}

PatchResult patch_apply(Arena *arena, Value document, Value patch, Value *out, Diag *diag) {
    Patcher patcher = {arena, diag, document};
    bool ok = patch.kind == VALUE_LIST ||
              diag_fail(diag, NO_SPAN, "a patch must be a list, not %s", value_kind_name(patch));
    for (size_t i = 0; ok && i < patch.len && !arena->exhausted; i++)
        ok = apply_operation(&patcher, patch.items[i]);
    Value result = ok ? close_draft(patcher.root) : NO_VALUE;
    if (arena->exhausted) {
        (void)diag_no_memory(diag);
        return PATCH_FAILED;
    }
    if (!ok)
        return patcher.test_failed ? PATCH_TEST_FAILED : PATCH_FAILED;
    *out = result;
    return PATCH_APPLIED;
}
