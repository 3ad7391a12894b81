#include "data/json/spans.h"

#include "data/json.h"

typedef struct {
    Arena *arena;
    const Source *source;
    size_t at;
} SpanReader;

// The text is known to be valid JSON, so commas and colons can be skipped like white space.
static bool is_filler(char c) {
    return char_is_space(c) || c == ',' || c == ':';
}

static char next_token(SpanReader *reader) {
    while (is_filler(reader->source->text.ptr[reader->at]))
        reader->at++;
    return reader->source->text.ptr[reader->at];
}

static void skip_scalar(SpanReader *reader) {
    Str text = reader->source->text;
    if (text.ptr[reader->at] == '"') {
        for (reader->at++; text.ptr[reader->at] != '"'; reader->at++)
            reader->at += text.ptr[reader->at] == '\\';
        reader->at++;
        return;
    }
    while (reader->at < text.len &&
           (char_is_alpha(text.ptr[reader->at]) ||
            str_find_char(STR("0123456789+-."), text.ptr[reader->at]) != STR_NPOS))
        reader->at++;
}

// Not inlined, so that its Diag does not enlarge the stack frame at each level of the recursion.
__attribute__((noinline)) static bool walk_key(SpanReader *reader, SpanTree *member) {
    size_t start = reader->at;
    skip_scalar(reader);
    member->key_span = (Span){reader->source, start, reader->at - start};
    member->key = str_slice(reader->source->text, start + 1, reader->at - 1);
    if (str_find_char(member->key, '\\') == STR_NPOS)
        return true;
    Value key;
    Diag unused;
    if (!json_parse_next(reader->arena, reader->source, &start, &key, &unused))
        return false;
    member->key = value_str(key);
    return true;
}

static bool walk_value(SpanReader *reader, SpanTree *place) {
    char opener = next_token(reader);
    size_t start = reader->at;
    if (opener == '{' || opener == '[') {
        VEC(SpanTree) children = {0};
        for (reader->at++; next_token(reader) != (opener == '{' ? '}' : ']');) {
            SpanTree child = {0};
            if ((opener == '{' && !walk_key(reader, &child)) || !walk_value(reader, &child) ||
                !VEC_PUSH(reader->arena, &children, child))
                return false;
        }
        reader->at++;
        place->children = children.items;
        place->child_count = children.len;
        if (opener == '{' && !span_tree_index_keys(reader->arena, place))
            return false;
    } else {
        skip_scalar(reader);
    }
    place->span = (Span){reader->source, start, reader->at - start};
    return true;
}

const SpanTree *json_spans(Arena *arena, const Source *source, size_t start) {
    SpanReader reader = {arena, source, start};
    SpanTree *root = ARENA_NEW(arena, SpanTree, 1);
    return root && walk_value(&reader, root) ? root : NULL;
}
