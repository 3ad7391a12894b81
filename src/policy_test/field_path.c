#include "policy_test/field_path.h"

#include "base/number.h"
#include "data/build.h"
#include "data/json.h"

// ---- Parsing ----

static size_t end_of_quoted(Str text) {
    for (size_t at = 1; at < text.len; at++) {
        if (text.ptr[at] == text.ptr[0])
            return at + 1;
        at += text.ptr[0] == '"' && text.ptr[at] == '\\';
    }
    return STR_NPOS;
}

static bool take_quoted_key(Arena *arena, Str *rest, Value *out, Diag *diag) {
    size_t end = end_of_quoted(*rest);
    if (end == STR_NPOS)
        return diag_fail(diag, NO_SPAN, "a quote is not closed");
    Str quoted = str_slice(*rest, 0, end);
    *rest = str_skip(*rest, end);
    *out = value_string(str_slice(quoted, 1, end - 1));
    return quoted.ptr[0] == '\'' || json_parse_text(arena, quoted, out, diag);
}

static bool take_index(Str *rest, Value *out, Diag *diag) {
    Str digits = str_slice(*rest, 0, str_find_char(*rest, ']'));
    uint64_t index;
    if (!number_parse_uint(digits, 10, &index) || index > UINT32_MAX) {
        diag_set_fix(diag, "brackets hold a place from 0, or a key in quotes: [\"%.*s\"]",
                     STR_ARG(digits));
        return diag_fail(diag, NO_SPAN, "'%.*s' is not an index", STR_ARG(digits));
    }
    *rest = str_skip(*rest, digits.len);
    *out = value_int((int64_t)index);
    return true;
}

static bool take_bracketed(Arena *arena, Str *rest, Value *out, Diag *diag) {
    bool is_quoted = str_has_prefix(*rest, STR("\"")) || str_has_prefix(*rest, STR("'"));
    if (!(is_quoted ? take_quoted_key(arena, rest, out, diag) : take_index(rest, out, diag)))
        return false;
    return str_take_prefix(rest, STR("]")) || diag_fail(diag, NO_SPAN, "a '[' is not closed");
}

static bool take_name(Str *rest, Value *out, Diag *diag) {
    Str name = str_slice(*rest, 0, size_min(str_find_char(*rest, '.'), str_find_char(*rest, '[')));
    *rest = str_skip(*rest, name.len);
    *out = value_string(name);
    if (name.len == 0)
        return diag_fail(diag, NO_SPAN, "a name is missing");
    if (str_find_char(name, '/') == STR_NPOS)
        return true;
    // A '/' here means that the user wrote a JSON Pointer, or a label key whose dots were read as
    // steps.
    diag_set_fix(diag, "join steps with dots, and put a key with '.' or '/' in brackets: "
                       "metadata.labels[\"app.kubernetes.io/name\"]");
    return diag_fail(diag, NO_SPAN, "'/' may stand only in quotes");
}

static bool take_step(Arena *arena, Str *rest, bool is_first, Value *out, Diag *diag) {
    if (str_take_prefix(rest, STR("[")))
        return take_bracketed(arena, rest, out, diag);
    if (!str_take_prefix(rest, STR(".")) && !is_first)
        return diag_fail(diag, NO_SPAN, "expected '.' or '[' after ']'");
    return take_name(rest, out, diag);
}

bool field_path_parse(Arena *arena, Str text, FieldPath *out, Diag *diag) {
    *out = (FieldPath){0};
    for (Str rest = text; rest.len || out->len == 0;) {
        FieldStep next = {.previous = str_slice(text, 0, text.len - rest.len)};
        if (!take_step(arena, &rest, out->len == 0, &next.step, diag))
            return diag_fail(diag, NO_SPAN, "'%.*s' is not a path: %s", STR_ARG(text),
                             diag->message);
        if (out->len == VALUE_MAX_DEPTH)
            return diag_fail(diag, NO_SPAN, "a path may have at most %d steps", VALUE_MAX_DEPTH);
        if (!VEC_PUSH(arena, out, next))
            return diag_no_memory(diag);
    }
    return true;
}

// ---- Following ----

static Str name_of_parent(const FieldStep *step) {
    return step->previous.len ? step->previous : STR("the object");
}

static bool follow(const FieldStep *step, Value parent, Value *out, Diag *diag) {
    bool is_index = step->step.kind == VALUE_INT;
    *out = is_index ? value_at(parent, (size_t)step->step.integer)
                    : value_get(parent, value_str(step->step));
    if (!value_is_set(parent) || parent.kind == (is_index ? VALUE_LIST : VALUE_MAP))
        return true;
    if (parent.kind == VALUE_LIST)
        diag_set_fix(diag, "name an item, as in %.*s[0]", STR_ARG(step->previous));
    return diag_fail(diag, NO_SPAN, "%.*s is %s, not %s", STR_ARG(name_of_parent(step)),
                     value_kind_name(parent), is_index ? "a list" : "a map");
}

bool field_path_get(const FieldPath *path, Value root, Value *out, Diag *diag) {
    *out = root;
    for (size_t i = 0; i < path->len; i++)
        if (!follow(&path->items[i], *out, out, diag))
            return false;
    return true;
}

static bool replace_item(Arena *arena, const FieldStep *step, Value item, Value *list, Diag *diag) {
    size_t index = (size_t)step->step.integer, count = value_item_count(*list);
    if (index > count)
        return diag_fail(diag, NO_SPAN, "%.*s has %zu item%s", STR_ARG(name_of_parent(step)), count,
                         count == 1 ? "" : "s");
    ListBuilder items = {.arena = arena};
    for (size_t i = 0; i <= count; i++) {
        Value next = i == index ? item : value_at(*list, i);
        if (value_exists(next))
            list_add(&items, next);
    }
    *list = list_finish(&items);
    return true;
}

static bool set_from(Arena *arena, const FieldPath *path, size_t depth, Value value, Value *parent,
                     Diag *diag) {
    if (depth == path->len) {
        *parent = value;
        return true;
    }
    const FieldStep *step = &path->items[depth];
    Value child;
    if (!follow(step, *parent, &child, diag))
        return false;
    if (!value_exists(child) && !value_exists(value))
        return true;
    if (!set_from(arena, path, depth + 1, value, &child, diag))
        return false;
    if (step->step.kind == VALUE_INT)
        return replace_item(arena, step, child, parent, diag);
    *parent = value_with(arena, *parent, value_str(step->step), child);
    return true;
}

bool field_path_set(Arena *arena, const FieldPath *path, Value value, Value *root, Diag *diag) {
    return set_from(arena, path, 0, value, root, diag) &&
           (!arena->exhausted || diag_no_memory(diag));
}

// ---- Places ----

// If a key is written twice, the last one counts. Gives the number of children if the key is
// missing.
static size_t index_of(const SpanTree *parent, Value step) {
    if (step.kind == VALUE_INT)
        return size_min((size_t)step.integer, parent->child_count);
    for (size_t i = parent->child_count; i > 0; i--)
        if (str_eq(parent->children[i - 1].key, value_str(step)))
            return i - 1;
    return parent->child_count;
}

static bool place_from(Arena *arena, const FieldPath *path, size_t depth, Node written,
                       SpanTree *parent) {
    Value step = path->items[depth].step;
    size_t count = parent->child_count, at = index_of(parent, step);
    SpanTree *children = ARENA_NEW(arena, SpanTree, count + 1);
    if (!children)
        return false;
    for (size_t i = 0; i < count; i++)
        children[i] = parent->children[i];
    parent->children = children;
    if (at == count)
        children[parent->child_count++] =
            (SpanTree){written.key_span, value_str(step), written.key_span};
    if (depth + 1 < path->len)
        return place_from(arena, path, depth + 1, written, &children[at]);
    if (!value_is_set(written.value)) {
        memmove(children + at, children + at + 1, (--parent->child_count - at) * sizeof(SpanTree));
    } else if (written.place) {
        children[at] = *written.place;
        children[at].key = value_str(step);
    }
    return true;
}

const SpanTree *field_path_place(Arena *arena, const FieldPath *path, const SpanTree *root,
                                 Node written) {
    SpanTree *copy = ARENA_NEW(arena, SpanTree, 1);
    if (copy && root)
        *copy = *root;
    return copy && place_from(arena, path, 0, written, copy) ? copy : NULL;
}
