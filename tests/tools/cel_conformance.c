// Runs cel-spec's conformance tests, given as JSON Lines:
//     {file, section, name, expr, bindings, value | error, kubernetes}
//
// `kubernetes` says what the API server made of a test. Where it is "compile-error", usher must
// refuse the expression too, and a value that cel-spec expects must come out with the checker off.
#include "base/base64.h"
#include "base/number.h"
#include "cel/libraries.h"
#include "cel/program.h"
#include "data/build.h"
#include "data/json.h"
#include "host/files.h"
#include "host/time_zones.h"

#include <stdio.h>

#define MAX_BINDINGS 8

static Value decode(Arena *arena, Value typed);

static Value decode_entries(Arena *arena, Value entries, bool is_map) {
    ListBuilder list = {.arena = arena};
    MapBuilder map = {.arena = arena};
    for (size_t i = 0; i < value_item_count(entries); i++) {
        Value entry = entries.items[i];
        if (is_map)
            map_put(&map, decode(arena, value_at(entry, 0)), decode(arena, value_at(entry, 1)));
        else
            list_add(&list, decode(arena, entry));
    }
    return is_map ? map_finish(&map) : list_finish(&list);
}

static Value decode_number(Arena *arena, Str tag, Value inner) {
    Str text = inner.kind == VALUE_STRING ? value_str(inner) : json_text(arena, inner);
    int64_t integer;
    uint64_t uinteger;
    double number;
    if (str_is(tag, "int"))
        return number_parse_int(text, 10, &integer) ? value_int(integer) : NO_VALUE;
    if (str_is(tag, "uint"))
        return number_parse_uint(text, 10, &uinteger) ? cel_uint(uinteger) : NO_VALUE;
    return number_parse_double(text, &number) ? value_double(number) : NO_VALUE;
}

// From {"int": "1"} and the like.
static Value decode(Arena *arena, Value typed) {
    if (value_member_count(typed) != 1)
        return NO_VALUE;
    Str tag = value_str(typed.members[0].key);
    Value inner = typed.members[0].value;
    if (str_is(tag, "int") || str_is(tag, "uint") || str_is(tag, "double"))
        return decode_number(arena, tag, inner);
    if (str_is(tag, "list") || str_is(tag, "map"))
        return decode_entries(arena, inner, str_is(tag, "map"));
    Buf bytes = buf_in(arena);
    if (str_is(tag, "bytes"))
        return base64_decode(&bytes, value_str(inner)) ? cel_bytes(buf_str(&bytes)) : NO_VALUE;
    CelType *type = str_is(tag, "type") ? ARENA_NEW(arena, CelType, 1) : NULL;
    if (type)
        type->name = str_copy(arena, value_str(inner)).ptr;
    return type ? cel_type_value(type) : inner;
}

// Stricter than CEL's equality: 1 is not 1.0. And NaN is NaN.
static bool identical(Arena *arena, Value got, Value want) {
    if (got.kind != want.kind)
        return false;
    for (size_t i = 0; i < value_item_count(want); i++)
        if (!identical(arena, value_at(got, i), want.items[i]))
            return false;
    for (size_t i = 0; i < value_member_count(want); i++)
        if (!identical(arena, value_find(got, want.members[i].key), want.members[i].value))
            return false;
    if (want.kind == VALUE_LIST || want.kind == VALUE_MAP)
        return got.len == want.len;
    return str_eq(cel_go_text(arena, got), cel_go_text(arena, want));
}

static Str find_zone(void *self, Str name) {
    (void)self;
    return time_zones_find(name);
}

// Absent if the expression is refused.
static Value evaluate(Arena *arena, Value test, bool unchecked, Diag *diag) {
    Value bindings = value_field(test, "bindings"), values[MAX_BINDINGS];
    CelField variables[MAX_BINDINGS];
    size_t count = size_min(value_member_count(bindings), MAX_BINDINGS);
    for (size_t i = 0; i < count; i++) {
        variables[i] = (CelField){str_copy(arena, value_str(bindings.members[i].key)).ptr, CEL_DYN};
        values[i] = decode(arena, bindings.members[i].value);
    }
    CelEnv env = {variables, count, .unchecked = unchecked, .libraries = cel_native_libraries};
    Source source = {STR("test"), value_text(test, "expr")};
    const CelProgram *program;
    if (!cel_compile(arena, &env, &source, &program, diag)) {
        diag->span = NO_SPAN;
        return NO_VALUE;
    }
    CelEval eval = {.arena = arena,
                    .host = &(CelHost){.time_zone = find_zone},
                    .cost_limit = CEL_COST_LIMIT,
                    .variables = values};
    return cel_run(program, &eval);
}

// Empty if the test passes.
static Str fault_in(Arena *arena, Value test) {
    Diag diag = {0};
    Value want = value_field(test, "value"), got = evaluate(arena, test, false, &diag);
    if (str_is(value_text(test, "kubernetes"), "compile-error")) {
        if (value_exists(got))
            return STR("accepted, though Kubernetes refuses it");
        if (!value_exists(want))
            return STR("");
        got = evaluate(arena, test, true, &diag);
    }
    if (!value_exists(got))
        return str_format(arena, "refused: %s", diag.message);
    if (value_exists(want) ? identical(arena, got, decode(arena, want)) : cel_is_error(got))
        return STR("");
    return str_format(arena, "got %.*s", STR_ARG(cel_go_text(arena, got)));
}

static bool passes(Str line) {
    Arena arena = arena_make(64 * MIB);
    Diag diag = {0};
    Value test = NO_VALUE;
    Str fault = json_parse_text(&arena, line, &test, &diag) ? fault_in(&arena, test)
                                                            : str_from(diag.message);
    if (fault.len > 0)
        printf("%.*s/%.*s: %.*s: %.*s\n", STR_ARG(value_text(test, "file")),
               STR_ARG(value_text(test, "name")), STR_ARG(value_text(test, "expr")),
               STR_ARG(fault));
    bool passed = fault.len == 0 && !arena.exhausted;
    arena_free(&arena);
    return passed;
}

int main(int argc, char **argv) {
    Arena arena = arena_make(64 * MIB);
    Diag diag = {.message = "usage: cel_conformance FILE.jsonl"};
    Str text = {0};
    if (argc != 2 || !file_read(&arena, str_from(argv[1]), &text, &diag))
        fprintf(stderr, "%s\n", diag.message);
    size_t counts[2] = {0};
    for (Str line; str_next_part(&text, '\n', &line);)
        counts[passes(line)]++;
    arena_free(&arena);
    printf("%zu passed, %zu failed\n", counts[true], counts[false]);
    return counts[true] == 0 || counts[false] > 0;
}
