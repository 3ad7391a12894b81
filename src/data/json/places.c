#include "data/json/places.h"

#include "data/json.h"

typedef struct {
    Arena *arena;
    const Source *source;
    size_t at;
} Walk;

// In valid JSON the separators say nothing that the brackets do not.
static bool is_filler(char c) {
    return char_is_space(c) || c == ',' || c == ':';
}

static char next_token(Walk *walk) {
    while (is_filler(walk->source->text.ptr[walk->at]))
        walk->at++;
    return walk->source->text.ptr[walk->at];
}

static void skip_scalar(Walk *walk) {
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

// Not inlined, so that its Diag is no part of each level of the recursion.
__attribute__((noinline)) static bool walk_key(Walk *walk, Place *member) {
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

static bool walk_value(Walk *walk, Place *place) {
    char opener = next_token(walk);
    size_t start = walk->at;
    if (opener == '{' || opener == '[') {
        VEC(Place) children = {0};
        for (walk->at++; next_token(walk) != (opener == '{' ? '}' : ']');) {
            Place child = {0};
            if ((opener == '{' && !walk_key(walk, &child)) || !walk_value(walk, &child) ||
                !VEC_PUSH(walk->arena, &children, child))
                return false;
        }
        walk->at++;
        place->children = children.items;
        place->child_count = children.len;
        if (opener == '{' && !place_index_keys(walk->arena, place))
            return false;
    } else {
        skip_scalar(walk);
    }
    place->span = (Span){walk->source, start, walk->at - start};
    return true;
}

const Place *json_places(Arena *arena, const Source *source, size_t start) {
    Walk walk = {arena, source, start};
    Place *root = ARENA_NEW(arena, Place, 1);
    return root && walk_value(&walk, root) ? root : NULL;
}
