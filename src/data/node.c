#include "data/node.h"

#include "base/number.h"
#include "base/utf8.h"
#include "data/build.h"

// Up to this many children are searched in order.
#define FEW_CHILDREN 64

bool span_tree_index_keys(Arena *arena, SpanTree *map) {
    if (map->child_count <= FEW_CHILDREN)
        return true;
    Member *members = ARENA_RAW(arena, Member, map->child_count);
    Value *positions = ARENA_RAW(arena, Value, 1);
    if (!members || !positions)
        return false;
    for (size_t i = 0; i < map->child_count; i++)
        members[i] = (Member){value_string(map->children[i].key), value_int((int64_t)i)};
    *positions = value_map(arena, members, map->child_count);
    map->positions = positions;
    return value_exists(*positions);
}

// The last of two equal keys wins.
static const SpanTree *find_child(const SpanTree *map, Str key) {
    if (map->positions) {
        Value position = value_get(*map->positions, key);
        return value_exists(position) ? &map->children[position.integer] : NULL;
    }
    for (size_t i = map->child_count; i > 0; i--)
        if (str_eq(map->children[i - 1].key, key))
            return &map->children[i - 1];
    return NULL;
}

Node node_make(Value value, const SpanTree *place) {
    if (!place)
        return (Node){.value = value};
    return (Node){.value = value,
                  .span = place->span,
                  .key_span = place->key_span.source ? place->key_span : place->span,
                  .place = place};
}

static Node child_node(Node parent, Value value, const SpanTree *place) {
    if (place && value_exists(value))
        return node_make(value, place);
    return (Node){.value = value, .span = parent.span, .key_span = parent.key_span, .place = NULL};
}

Node node_get(Node map, Str key) {
    const SpanTree *found =
        map.place && map.value.kind == VALUE_MAP ? find_child(map.place, key) : NULL;
    return child_node(map, value_get(map.value, key), found);
}

Node node_at(Node list, size_t index) {
    bool placed = list.place && index < list.place->child_count;
    return child_node(list, value_at(list.value, index),
                      placed ? &list.place->children[index] : NULL);
}

Node node_path(Node root, const char *path) {
    Str rest = str_from(path);
    for (Str key; str_next_part(&rest, '.', &key);)
        root = node_get(root, key);
    return root;
}

// Line folding and indentation change only white space. So an offset in a scalar's value can be
// mapped to its source text by counting the characters that are not white space.
typedef struct {
    Str text;
    size_t at;
    char quote;
} Scalar;

static Scalar open_scalar(Str text) {
    Scalar scalar = {.text = text};
    while (scalar.at < text.len && (text.ptr[scalar.at] == '&' || text.ptr[scalar.at] == '!')) {
        while (scalar.at < text.len && !char_is_space(text.ptr[scalar.at]))
            scalar.at++;
        while (scalar.at < text.len && char_is_space(text.ptr[scalar.at]))
            scalar.at++;
    }
    Str rest = str_skip(text, scalar.at);
    if (rest.len > 1 && (rest.ptr[0] == '"' || rest.ptr[0] == '\'')) {
        scalar.quote = rest.ptr[0];
        scalar.at++;
        scalar.text.len--;
    } else if (rest.len > 0 && (rest.ptr[0] == '|' || rest.ptr[0] == '>')) {
        scalar.at += size_min(str_find_char(rest, '\n'), rest.len);
    }
    return scalar;
}

static bool step_over_escape(Scalar *scalar) {
    char letter = scalar->text.ptr[scalar->at++];
    size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    uint64_t code;
    if (!number_parse_uint(str_slice(scalar->text, scalar->at, scalar->at + digits), 16, &code))
        return !char_is_space(letter) && str_find_char(STR("tnvfr"), letter) == STR_NPOS;
    scalar->at += digits;
    bool first_of_pair = (code & ~0x3FFu) == 0xD800;
    return !first_of_pair && !(code < 0x80 && char_is_space((int)code));
}

// Moves past one character of the value, and returns whether it is other than white space.
static bool step(Scalar *scalar) {
    uint32_t c = utf8_next(scalar->text, &scalar->at);
    if (scalar->at < scalar->text.len && c == '\\' && scalar->quote == '"')
        return step_over_escape(scalar);
    scalar->at += c == '\'' && scalar->quote == '\'';
    return !char_is_space((int)c);
}

static size_t count_visible(Str text) {
    size_t count = 0;
    for (size_t at = 0; at < text.len;)
        count += !char_is_space((int)utf8_next(text, &at));
    return count;
}

Span node_cursor_span(NodeCursor *cursor, size_t start, size_t len) {
    Node string = cursor->string;
    if (!string.place || !string.span.source)
        return string.span;
    Span span = string.span;
    Str value = value_str(string.value);
    Scalar scalar = open_scalar(span_text(span));
    if (start < cursor->value_at)
        *cursor = (NodeCursor){string};
    scalar.at = size_max(scalar.at, cursor->text_at);
    size_t before = count_visible(str_slice(value, cursor->value_at, start));
    size_t inside = size_max(count_visible(str_slice(value, start, start + len)), 1);
    size_t from = scalar.at, to = scalar.at;
    for (size_t seen = 0; seen < before + inside && scalar.at < scalar.text.len;) {
        size_t here = scalar.at;
        if (!step(&scalar))
            continue;
        to = scalar.at;
        if (seen <= before)
            from = seen == before ? here : to;
        seen++;
    }
    cursor->value_at = start;
    cursor->text_at = from;
    return (Span){span.source, span.start + from, to - from};
}

Span node_span_within(Node string, size_t start, size_t len) {
    return node_cursor_span(&(NodeCursor){string}, start, len);
}
