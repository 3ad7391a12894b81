#include "data/diff.h"

#include "data/build.h"
#include "data/pointer.h"

typedef struct {
    Arena *arena;
    Buf path;
    ListBuilder operations;
} Diff;

static void emit(Diff *diff, const char *op, Value value) {
    Value path = value_string(str_copy(diff->arena, buf_str(&diff->path)));
    list_add(&diff->operations, MAP_OF(diff->arena, FIELD("op", value_cstr(op)),
                                       FIELD("path", path), FIELD("value", value)));
}

static void compare(Diff *diff, Value before, Value after);

// `step` is a key or an index. Either side may be absent.
static void compare_at(Diff *diff, Value step, Value before, Value after) {
    if (value_same(before, after))
        return;
    size_t len = diff->path.len;
    buf_add_char(&diff->path, '/');
    if (step.kind == VALUE_INT)
        buf_add_int(&diff->path, step.integer);
    else
        pointer_add_escaped(&diff->path, value_str(step));
    compare(diff, before, after);
    diff->path.len = len;
}

static void compare_maps(Diff *diff, Value before, Value after) {
    size_t kept = 0;
    for (size_t i = 0; i < after.len; i++) {
        Member member = after.members[i];
        bool in_place = i < before.len && value_same(before.members[i].key, member.key);
        Value old = in_place ? before.members[i].value : value_find(before, member.key);
        kept += value_exists(old);
        compare_at(diff, member.key, old, member.value);
    }
    for (size_t i = 0; kept < before.len && i < before.len; i++)
        if (!value_exists(value_find(after, before.members[i].key)))
            compare_at(diff, before.members[i].key, before.members[i].value, NO_VALUE);
}

// Items are compared by index, after any common suffix is skipped. A single insertion or removal at
// any index therefore gives a single operation.
static void compare_lists(Diff *diff, Value before, Value after) {
    size_t old_len = before.len, new_len = after.len;
    while (old_len != new_len && old_len > 0 && new_len > 0 &&
           value_equal(before.items[old_len - 1], after.items[new_len - 1])) {
        old_len--;
        new_len--;
    }
    for (size_t i = 0; i < new_len; i++)
        compare_at(diff, value_int((int64_t)i), i < old_len ? before.items[i] : NO_VALUE,
                   after.items[i]);
    for (size_t i = old_len; i > new_len; i--)
        compare_at(diff, value_int((int64_t)i - 1), before.items[i - 1], NO_VALUE);
}

static void compare(Diff *diff, Value before, Value after) {
    if (diff->arena->exhausted)
        return;
    if (before.kind == VALUE_MAP && after.kind == VALUE_MAP)
        compare_maps(diff, before, after);
    else if (before.kind == VALUE_LIST && after.kind == VALUE_LIST)
        compare_lists(diff, before, after);
    else if (!value_exists(after))
        emit(diff, "remove", NO_VALUE);
    else if (!value_equal(before, after))
        emit(diff, value_exists(before) ? "replace" : "add", after);
}

Value diff_patch(Arena *arena, Value before, Value after) {
    Diff diff = {arena, buf_in(arena), {.arena = arena}};
    if (!value_same(before, after))
        compare(&diff, before, after);
    return arena->exhausted ? NO_VALUE : list_finish(&diff.operations);
}
