#include "base/utf8.h"
#include "data/diff.h"
#include "data/documents.h"
#include "data/json.h"
#include "data/patch.h"
#include "data/pointer.h"
#include "data/yaml.h"
#include "support/property.h"

#define DEPTH 4

static Value read_json(Arena *arena, Str text) {
    Value value = NO_VALUE;
    Diag diag = {0};
    if (!json_parse_text(arena, text, &value, &diag))
        fail_msg("%s: %.*s", diag.message, STR_ARG(text));
    return value;
}

// A double is written with the fewest digits that tell it from other doubles. Past 2^53 these may
// spell an integer that is not quite the double, as they do in Go. Requests hold no such doubles,
// having been through JSON already.
static Value as_sent(Arena *arena, Value value) {
    return read_json(arena, json_text(arena, value));
}

static double as_double(Value number) {
    return number.kind == VALUE_INT ? (double)number.integer : value_as_double(number);
}

// Not by value_equal, which is also under test, and which lets the order of keys change.
static bool is_copy(Value copy, Value value) {
    if (value.kind == VALUE_DOUBLE)
        return value_is_number(copy) && as_double(copy) == as_double(value);
    if (copy.kind != value.kind || copy.len != value.len)
        return false;
    for (size_t i = 0; i < value_item_count(value); i++)
        if (!is_copy(copy.items[i], value.items[i]))
            return false;
    for (size_t i = 0; i < value_member_count(value); i++)
        if (!is_copy(copy.members[i].key, value.members[i].key) ||
            !is_copy(copy.members[i].value, value.members[i].value))
            return false;
    return str_eq(value_str(copy), value_str(value)) &&
           value_is_true(copy) == value_is_true(value) &&
           (value.kind != VALUE_INT || copy.integer == value.integer);
}

static void expect_copy(Arena *arena, Str text, Value copy, Value value) {
    if (!is_copy(copy, value))
        fail_msg("%.*s\n   got: %s\n  want: %s", STR_ARG(text), json_text(arena, copy).ptr,
                 json_text(arena, value).ptr);
}

static void expect_printable_lines(Arena *arena, Str text) {
    assert_true(utf8_valid(text));
    for (size_t at = 0; at < text.len;) {
        uint32_t c = utf8_next(text, &at);
        if (c != '\n' && !utf8_is_printable(c))
            fail_msg("U+%04X is not escaped in %s", c, utf8_quoted(arena, text).ptr);
    }
}

static void json_reads_back(Random *random) {
    Arena *arena = random->arena;
    Value value = random_value(random, DEPTH);
    Buf text = buf_in(arena);
    json_write(&text, value, random_below(random, 2) ? JSON_PRETTY : JSON_COMPACT);
    expect_printable_lines(arena, buf_str(&text));
    expect_copy(arena, buf_str(&text), read_json(arena, buf_str(&text)), value);
}

static void the_order_of_keys_changes_neither_equality_nor_hash(Random *random) {
    Arena *arena = random->arena;
    Value value = as_sent(arena, random_map(random, DEPTH));
    Buf text = buf_in(arena);
    json_write(&text, value, JSON_GO);
    Value sorted = read_json(arena, buf_str(&text));
    expect_value("with sorted keys", sorted, value);
    assert_int_equal(value_hash(sorted), value_hash(value));
}

static void yaml_documents_read_back(Random *random) {
    Arena *arena = random->arena;
    Value values[] = {random_value(random, DEPTH), random_map(random, DEPTH)};
    // A document that is null counts as none.
    size_t skipped = !value_is_set(values[0]);
    Buf text = buf_in(arena);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        buf_add_cstr(&text, "---\n");
        yaml_write(&text, values[i]);
    }
    expect_printable_lines(arena, buf_str(&text));
    NodeVec read = {0};
    Diag diag = {0};
    if (!documents_read(arena, STR("written"), buf_str(&text), DOCUMENTS_AS_WRITTEN, &read, &diag))
        fail_msg("%s\n%s", diag.message, buf_cstr(&text));
    assert_int_equal(read.len, COUNT_OF(values) - skipped);
    for (size_t i = 0; i < read.len; i++)
        expect_copy(arena, buf_str(&text), read.items[i].value, values[i + skipped]);
}

// Unlike patch_apply, RFC 6902 has no negative index, and replaces only what is there.
static void expect_strict(Arena *arena, Value document, Value operation) {
    Str op = value_text(operation, "op"), path = value_text(operation, "path");
    Str parent = str_slice(path, 0, str_find_last_char(path, '/'));
    Str last = str_skip(path, parent.len + 1);
    if (!str_is(op, "add") && !value_exists(pointer_get(arena, document, path)))
        fail_msg("nothing is there: %s", json_text(arena, operation).ptr);
    if (pointer_get(arena, document, parent).kind == VALUE_LIST && last.len > 1)
        assert_true(last.ptr[0] >= '1' && last.ptr[0] <= '9');
}

static void a_diff_applied_to_its_input_gives_the_result(Random *random) {
    Arena *arena = random->arena;
    Value before = as_sent(arena, random_map(random, DEPTH));
    Value after = random_below(random, 4) ? random_edit(random, before) : random_map(random, DEPTH);
    Value patch = diff_patch(arena, before, after), whole = NO_VALUE, stepwise = before;
    const char *text = json_text(arena, patch).ptr;
    assert_int_equal(patch.len == 0, value_equal(before, after));
    assert_int_equal(patch_apply(arena, before, patch, &whole, &(Diag){0}), PATCH_APPLIED);
    expect_value(text, whole, after);
    for (size_t i = 0; i < patch.len; i++) {
        expect_strict(arena, stepwise, patch.items[i]);
        Value one = value_list(&patch.items[i], 1);
        assert_int_equal(patch_apply(arena, stepwise, one, &stepwise, &(Diag){0}), PATCH_APPLIED);
    }
    expect_value(text, stepwise, after);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROPERTY(json_reads_back, 3000),
        PROPERTY(the_order_of_keys_changes_neither_equality_nor_hash, 1000),
        PROPERTY(yaml_documents_read_back, 1500),
        PROPERTY(a_diff_applied_to_its_input_gives_the_result, 2000),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
