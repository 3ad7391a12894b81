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

static char next_token(SpanReader *walk) {
    while (is_filler(walk->source->text.ptr[walk->at]))
        walk->at++;
    return walk->source->text.ptr[walk->at];
}

static void skip_scalar(SpanReader *walk) {
    Str text = walk->source->text;
    if (text.ptr[walk->at] == '"') {
        for (walk->at++; text.ptr[walk->at] != '"'; walk->at++)
            walk->at += text.ptr[walk->at] == '\\';
        walk->at++;
        return;
    }
    while (walk->at < text.len &&
           (char_is_alpha(text.ptr[walk->at]) ||
            str_find_char(STR("0123456789+-."), text.ptr[walk->at]) != STR_NPOS))
        walk->at++;
}

// Not inlined, so that its Diag does not enlarge the stack frame at each level of the recursion.
__attribute__((noinline)) static bool walk_key(SpanReader *walk, SpanTree *member) {
    size_t start = walk->at;
    skip_scalar(walk);
    member->key_span = (Span){walk->source, start, walk->at - start};
    member->key = str_slice(walk->source->text, start + 1, walk->at - 1);
    if (str_find_char(member->key, '\\') == STR_NPOS)
        return true;
    Value key;
    Diag unused;
    if (!json_parse_next(walk->arena, walk->source, &start, &key, &unused))
        return false;
    member->key = value_str(key);
    return true;
}

static bool walk_value(SpanReader *walk, SpanTree *place) {
    char opener = next_token(walk);
    size_t start = walk->at;
    if (opener == '{' || opener == '[') {
        VEC(SpanTree) children = {0};
        for (walk->at++; next_token(walk) != (opener == '{' ? '}' : ']');) {
            SpanTree child = {0};
            if ((opener == '{' && !walk_key(walk, &child)) || !walk_value(walk, &child) ||
                !VEC_PUSH(walk->arena, &children, child))
                return false;
        }
        walk->at++;
        place->children = children.items;
        place->child_count = children.len;
        if (opener == '{' && !span_tree_index_keys(walk->arena, place))
            return false;
    } else {
        skip_scalar(walk);
    }
    place->span = (Span){walk->source, start, walk->at - start};
    return true;
}

const SpanTree *json_spans(Arena *arena, const Source *source, size_t start) {
    SpanReader walk = {arena, source, start};
    SpanTree *root = ARENA_NEW(arena, SpanTree, 1);
    return root && walk_value(&walk, root) ? root : NULL;
}
