#include "support/fuzz.h"

#include "base/utf8.h"
#include "data/json.h"

#include <stdio.h>
#include <stdlib.h>

#define ARENA_LIMIT (32 * MIB)
#define STARVE_ONE_IN 4
#define MAX_NODES 4000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void fuzz_fail(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fputs("FAILED: ", stderr);
    vfprintf(stderr, format, args);
    fputs("\n", stderr);
    va_end(args);
    abort();
}

void require_text(Arena *arena, const char *what, Str got, Str want) {
    REQUIRE(arena, str_eq(got, want), "%s\n   got: %s\n  want: %s", what,
            utf8_quoted(arena, got).ptr, utf8_quoted(arena, want).ptr);
}

void require_value(Arena *arena, const char *what, Value got, Value want) {
    REQUIRE(arena, value_equal(got, want), "%s\n   got: %s\n  want: %s", what,
            json_text(arena, got).ptr, json_text(arena, want).ptr);
}

void require_span(Arena *arena, Span span) {
    size_t len = span.source ? span.source->text.len : 0;
    REQUIRE(arena, span.start <= len && span.len <= len - span.start + 1,
            "the span %zu+%zu is outside a source of %zu bytes", span.start, span.len, len);
}

Str require_described(Arena *arena, const Diag *diag) {
    REQUIRE(arena, diag->message[0], "a failure has no message");
    require_span(arena, diag->span);
    Buf drawn = buf_in(arena), brief = buf_in(arena);
    diag_render(&drawn, diag, "error");
    diag_render_brief(&brief, diag);
    REQUIRE(arena, utf8_valid(buf_str(&drawn)) && !str_contains(buf_str(&drawn), STR("\x1b")),
            "unfit for a terminal: %s", utf8_quoted(arena, buf_str(&drawn)).ptr);
    REQUIRE(arena, !str_contains(buf_str(&brief), STR("\n")), "not one line: %s", buf_cstr(&brief));
    return str_copy(arena, str_from(diag->message));
}

Value require_json(Arena *arena, const char *what, Str text) {
    Value value = NO_VALUE;
    Diag diag = {0};
    REQUIRE(arena, utf8_valid(text), "%s is not UTF-8: %s", what, utf8_quoted(arena, text).ptr);
    REQUIRE(arena, json_parse_text(arena, text, &value, &diag), "%s is not JSON: %s\n%.*s", what,
            diag.message, STR_ARG(text));
    return arena->exhausted ? NO_VALUE : value;
}

Str require_json_round_trip(Arena *arena, Value value) {
    Str compact = json_text(arena, value);
    require_value(arena, "JSON read back", require_json(arena, "the output", compact), value);
    Buf pretty = buf_in(arena);
    json_write(&pretty, value, JSON_PRETTY);
    require_value(arena, "indented JSON read back",
                  require_json(arena, "the output", buf_str(&pretty)), value);
    return compact;
}

static bool is_small(Value value, size_t *nodes) {
    bool small = ++*nodes <= MAX_NODES;
    for (size_t i = 0; small && i < value_item_count(value); i++)
        small = is_small(value.items[i], nodes);
    for (size_t i = 0; small && i < value_member_count(value); i++)
        small = is_small(value.members[i].value, nodes);
    return small;
}

bool fuzz_are_small(const NodeVec *documents) {
    size_t nodes = 0;
    for (size_t i = 0; i < documents->len; i++)
        if (!is_small(documents->items[i].value, &nodes))
            return false;
    return true;
}

Str fuzz_isolate(Arena *arena, Str text) {
    char *copy = ARENA_RAW(arena, char, text.len);
    return copy ? (Str){memcpy(copy, str_chars(text), text.len), text.len} : STR("");
}

Str fuzz_take_line(Arena *arena, Str *rest) {
    Str line;
    str_cut(*rest, '\n', &line, rest);
    return fuzz_isolate(arena, line);
}

// FNV-1a, and a last fold so that the low bits depend on all the others.
uint64_t fuzz_hash(Str text) {
    uint64_t hash = 0xcbf29ce484222325u;
    for (size_t i = 0; i < text.len; i++)
        hash = (hash ^ (uint8_t)text.ptr[i]) * 0x100000001b3u;
    return hash ^ (hash >> 32);
}

// Blocks double, so up to two thirds of what an arena has reserved were never needed.
static size_t bytes_used(const Arena *arena) {
    return arena->reserved - (arena->next ? (size_t)(arena->end - arena->next) : 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Str input = {(const char *)data, size};
    Arena ample = arena_make(ARENA_LIMIT);
    Str outcome = fuzz_one(&ample, input);
    uint64_t hash = fuzz_hash(input);
    if (hash % STARVE_ONE_IN == 0 && !ample.exhausted) {
        Arena scant = arena_make(hash / STARVE_ONE_IN % (bytes_used(&ample) + 1));
        Str starved = fuzz_one(&scant, input);
        if (!scant.exhausted)
            require_text(&ample, "the outcome in a smaller arena", starved, outcome);
        arena_free(&scant);
    }
    arena_free(&ample);
    return 0;
}
