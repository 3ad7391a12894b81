// A JSON text, read alone and as the first of a stream.
#include "data/json.h"
#include "base/utf8.h"
#include "data/build.h"
#include "data/json/spans.h"
#include "data/value_compact.h"
#include "support/fuzz.h"

static void require_copies_equal(Arena *arena, Value value) {
    Value copy = value_copy(arena, value);
    require_value(arena, "a copy", copy, value);
    REQUIRE(arena, value_hash(copy) == value_hash(value), "a copy has another hash");
    size_t size = value_compact_size(value);
    void *memory = arena_alloc(arena, size, 1, _Alignof(Value));
    if (memory && !arena->exhausted)
        require_value(arena, "a packed copy", value_compact_copy(memory, size, value), value);
}

// The text at a value's place reads as that value.
static void require_places(Arena *arena, Node node) {
    Str text = str_slice(node.span.source->text, node.span.start, node.span.start + node.span.len);
    Value there = NO_VALUE;
    Diag diag = {0};
    if (!value_is_collection(node.value)) {
        REQUIRE(arena, json_parse_text(arena, text, &there, &diag), "no value at its place");
        require_value(arena, "the value at its place", there, node.value);
    }
    for (size_t i = 0; i < value_item_count(node.value); i++)
        require_places(arena, node_at(node, i));
    for (size_t i = 0; i < value_member_count(node.value); i++)
        require_places(arena, node_get(node, value_str(node.value.members[i].key)));
}

// This style spells numbers anew, so only the second round trip need change nothing.
static void require_go_style_settles(Arena *arena, Value value) {
    Buf once = buf_in(arena), twice = buf_in(arena);
    json_write(&once, value, JSON_GO);
    REQUIRE(arena, !strpbrk(buf_cstr(&once), "<>&"), "Go would have escaped it: %s", once.ptr);
    Value settled = require_json(arena, "Go's style", buf_str(&once));
    json_write(&twice, settled, JSON_GO);
    require_value(arena, "written again", require_json(arena, "that", buf_str(&twice)), settled);
}

Str fuzz_one(Arena *arena, Str input) {
    Source source = {STR("input"), input};
    Value value = NO_VALUE, first = NO_VALUE;
    Diag diag = {0}, stream_diag = {0};
    size_t at = 0;
    bool is_json = json_parse(arena, &source, &value, &diag);
    bool is_stream = json_parse_next(arena, &source, &at, &first, &stream_diag);
    REQUIRE(arena, is_json == (is_stream && at == input.len), "the two readers disagree");
    if (!is_json || arena->exhausted)
        return require_described(arena, &diag);
    require_value(arena, "the first of a stream", first, value);
    require_copies_equal(arena, value);
    require_go_style_settles(arena, value);
    // Only files have places, and theirs is repaired text.
    const SpanTree *place = utf8_valid(input) ? json_spans(arena, &source, 0) : NULL;
    if (place && !arena->exhausted)
        require_places(arena, node_make(value, place));
    return require_json_round_trip(arena, value);
}
