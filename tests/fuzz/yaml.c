// A file of YAML or JSON documents, in any encoding.
#include "data/yaml.h"
#include "data/documents.h"
#include "support/fuzz.h"

#include <math.h>

// Aliases can make a tree far larger than its text, and walking that would be all that a run does.
#define MAX_NODES 4000

static bool require_places(Arena *arena, Node node, size_t *nodes) {
    if (++*nodes > MAX_NODES)
        return false;
    require_span(arena, node.span);
    require_span(arena, node.key_span);
    size_t len = value_str(node.value).len;
    if (node.value.kind == VALUE_STRING)
        require_span(arena, node_span_within(node, len / 2, len - len / 2));
    for (size_t i = 0; i < value_item_count(node.value); i++)
        if (!require_places(arena, node_at(node, i), nodes))
            return false;
    for (size_t i = 0; i < value_member_count(node.value); i++)
        if (!require_places(arena, node_get(node, value_str(node.value.members[i].key)), nodes))
            return false;
    return true;
}

// JSON can spell a number that is too large for a double. To kubectl's YAML that is a string.
static bool has_infinity(Value value) {
    bool found = value.kind == VALUE_DOUBLE && isinf(value_as_double(value));
    for (size_t i = 0; i < value_item_count(value); i++)
        found |= has_infinity(value.items[i]);
    for (size_t i = 0; i < value_member_count(value); i++)
        found |= has_infinity(value.members[i].value);
    return found;
}

static void require_yaml_round_trip(Arena *arena, Value value) {
    Buf text = buf_in(arena);
    yaml_write(&text, value);
    NodeVec again = {0};
    Diag diag = {0};
    REQUIRE(
        arena,
        documents_read(arena, STR("output"), buf_str(&text), DOCUMENTS_AS_WRITTEN, &again, &diag),
        "the output is not YAML: %s\n%s", diag.message, buf_cstr(&text));
    REQUIRE(arena, again.len <= 1, "the output is %zu documents\n%s", again.len, buf_cstr(&text));
    require_value(arena, "YAML read back", again.len ? again.items[0].value : value_null(), value);
}

Str fuzz_one(Arena *arena, Str input) {
    NodeVec documents = {0};
    Diag diag = {0};
    Buf outcome = buf_in(arena);
    unsigned options = input.len % 2 ? DOCUMENTS_FLATTEN_LISTS : DOCUMENTS_AS_WRITTEN;
    if (!documents_read(arena, STR("input"), input, options, &documents, &diag))
        buf_add(&outcome, require_described(arena, &diag));
    size_t nodes = 0;
    for (size_t i = 0; i < documents.len && !arena->exhausted; i++) {
        if (!require_places(arena, documents.items[i], &nodes))
            break;
        buf_add(&outcome, require_json_round_trip(arena, documents.items[i].value));
        if (!has_infinity(documents.items[i].value))
            require_yaml_round_trip(arena, documents.items[i].value);
    }
    return buf_str(&outcome);
}
