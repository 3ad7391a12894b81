#include "data/json.h"
#include "data/json/scan.h"
#include "support/test.h"

static void what_is_read_is_written_back(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {" {\"a\" : [1, true ,null, {}, []]}\r\n", "{\"a\":[1,true,null,{},[]]}"},
        {"[123456789012345678901234567890,1e400,2.0,-9223372036854775808]"},
        {"\"a\\u0000b\\n\\\"\\\\\""},
        {"\"\\u003c\\/\\u00e9\\ud83d\\ude00\"", "\"</é😀\""},
        {"\"\\ud83d x \\ude00 \xff\"", "\"\ufffd x \ufffd \ufffd\""},
        {"\"a string of more than eight bytes, é\""},
        {"{\"a\":1,\"b\":2,\"a\":3}", "{\"a\":3,\"b\":2}"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_text(rows[i][0], json_text(test_arena(), test_json(rows[i][0])),
                    rows[i][1] ? rows[i][1] : rows[i][0]);
}

static void only_a_whole_number_that_fits_is_an_int(void **state) {
    (void)state;
    assert_int_equal(test_json("9223372036854775807").kind, VALUE_INT);
    assert_int_equal(test_json("9223372036854775808").kind, VALUE_DOUBLE);
    assert_int_equal(test_json("1e3").kind, VALUE_DOUBLE);
    assert_int_equal(json_normalize_number(test_json("1e3")).kind, VALUE_INT);
}

static void errors_say_what_and_where(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"", "expected a value, but the text ends at byte 0"},
        {"{\"a\":1,}", "expected a key in double quotes at byte 7"},
        {"{\"a\" 1}", "expected ':' at byte 5"},
        {"[1 2]", "expected ',' or ']' at byte 3"},
        {"[01]", "expected ',' or ']' at byte 2"},
        {"1.", "expected a digit"},
        {"tru", "expected a value at byte 0"},
        {"\"a\nb\"", "control character at byte 2"},
        {"\"\\u12\"", "invalid escape at byte 1"},
        {"\"abcdefghijk", "not closed"},
        {"{} x", "text follows the value at byte 3"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Diag diag = {0};
        assert_false(json_parse_text(test_arena(), str_from(rows[i][0]), &(Value){0}, &diag));
        expect_contains(rows[i][0], str_from(diag.message), rows[i][1]);
    }
}

// Where there is SSE2, nothing else runs scan_word.
static void every_stop_is_found_at_every_place(void **state) {
    (void)state;
    char text[2 * SCAN_WINDOW + 20];
    for (int byte = 0; byte < 256; byte++) {
        bool stops = byte == '"' || byte == '\\' || byte < ' ' || byte >= 0x80;
        for (size_t at = 0; at < sizeof text; at++) {
            memset(text, at % 2 ? ' ' : 0x7F, sizeof text);
            text[at] = (char)byte;
            JsonScanner scanner = scan_begin((Str){text, sizeof text});
            for (size_t from = 0; from <= sizeof text; from += 37)
                assert_int_equal(scan_to_stop(&scanner, text + from) - text,
                                 stops && from <= at ? at : sizeof text);
            assert_int_equal(scan_word(text), stops && at < 8 ? 1u << at : 0);
        }
    }
}

static Str nested(size_t depth) {
    Buf text = buf_in(test_arena());
    buf_add_repeat(&text, '[', depth);
    buf_add_repeat(&text, ']', depth);
    buf_cstr(&text);
    return buf_str(&text);
}

static void nesting_is_limited(void **state) {
    (void)state;
    Str deepest = nested(VALUE_MAX_DEPTH);
    assert_true(str_eq(json_text(test_arena(), test_json(deepest.ptr)), deepest));
    Diag diag = {0};
    assert_false(json_parse_text(test_arena(), nested(VALUE_MAX_DEPTH + 1), &(Value){0}, &diag));
    expect_contains("too deep", str_from(diag.message), "nested more than");
}

static void a_full_arena_is_an_error_at_every_size(void **state) {
    (void)state;
    const char *text = "{\"a\":[1.5,\"\\n\",{\"b\":[[],[1,2,3]]}],\"c\":{\"d\":\"é\"}}";
    bool read = false;
    for (size_t limit = 0; !read; limit += 8) {
        Arena arena = arena_make(limit);
        Diag diag = {0};
        Value value = NO_VALUE;
        read = json_parse_text(&arena, str_from(text), &value, &diag);
        if (read)
            expect_json("value", value, text);
        else
            expect_contains("error", str_from(diag.message), "memory limit");
        arena_free(&arena);
    }
}

static void styles(void **state) {
    (void)state;
    Value value = test_json("{\"b\": [1.50, {}], \"a\": \"<&>\\u2028\"}");
    Buf go = {0}, pretty = buf_in(test_arena());
    json_write(&go, value, JSON_GO);
    expect_text("go", buf_str(&go), "{\"a\":\"\\u003c\\u0026\\u003e\\u2028\",\"b\":[1.5,{}]}");
    buf_free(&go);
    json_write(&pretty, value, JSON_PRETTY);
    expect_text("pretty", buf_str(&pretty),
                "{\n  \"b\": [\n    1.50,\n    {}\n  ],\n  \"a\": \"<&>\\u2028\"\n}");
}

static void what_is_not_printable_is_escaped(void **state) {
    (void)state;
    Value value = test_json("{\"\\u007f\": \"\\u0085\\u202e\\udb40\\udc41\\udbff\\udfff é日😀\"}");
    Buf text = buf_in(test_arena());
    json_write(&text, value, JSON_COMPACT);
    expect_text("escaped", buf_str(&text),
                "{\"\\u007f\":\"\\u0085\\u202e\\udb40\\udc41\\udbff\\udfff é日😀\"}");
    buf_clear(&text);
    json_write_string(&text, STR("\x85\xef\xbf\xbd"));
    expect_text("an invalid byte", buf_str(&text), "\"\ufffd\ufffd\"");
}

// Digests and the stored state of a registration are made from these bytes.
static void the_text_for_programs_escapes_only_what_go_escapes(void **state) {
    (void)state;
    Value value = test_json("\"\\u001b\\u007f\\u0085\\u200b\\u2029\\udb40\\udc41\"");
    const char *want = "\"\\u001b\x7f\xc2\x85\u200b\\u2029\U000e0041\"";
    Buf go = buf_in(test_arena());
    json_write(&go, value, JSON_GO);
    expect_text("go", buf_str(&go), want);
    expect_text("json_text", json_text(test_arena(), value), want);
}

static bool parses_strictly_at_depth(size_t depth) {
    Buf text = buf_in(test_arena());
    buf_add_repeat(&text, '[', depth);
    buf_add_repeat(&text, ']', depth);
    Value value;
    return json_parse_strict(test_arena(), buf_str(&text), &value, &(Diag){0});
}

static void signed_text_has_no_repeated_key_and_is_shallow(void **state) {
    (void)state;
    Value value;
    Diag diag = {0};
    assert_true(json_parse_strict(test_arena(), STR("{\"a\":{\"a\":1},\"A\":2}"), &value, &diag));
    Str repeated = STR("[{\"a\":1,\"b\":2,\"\\u0062\":2,\"c\":3}]");
    assert_false(json_parse_strict(test_arena(), repeated, &value, &diag));
    expect_text("the error", str_from(diag.message),
                "invalid JSON: the key \"b\" is repeated in the object that ends at byte 30");
    assert_true(parses_strictly_at_depth(JSON_STRICT_MAX_DEPTH));
    assert_false(parses_strictly_at_depth(JSON_STRICT_MAX_DEPTH + 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_read_is_written_back),
        cmocka_unit_test(only_a_whole_number_that_fits_is_an_int),
        cmocka_unit_test(errors_say_what_and_where),
        cmocka_unit_test(every_stop_is_found_at_every_place),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(a_full_arena_is_an_error_at_every_size),
        cmocka_unit_test(signed_text_has_no_repeated_key_and_is_shallow),
        cmocka_unit_test(styles),
        cmocka_unit_test(what_is_not_printable_is_escaped),
        cmocka_unit_test(the_text_for_programs_escapes_only_what_go_escapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
