#include "base/base64.h"
#include "base/number.h"
#include "base/printable.h"
#include "base/utf8.h"
#include "support/test.h"

#include <math.h>

static void parts_are_cut_at_the_separator(void **state) {
    (void)state;
    Buf joined = buf_in(test_arena());
    Str rest = STR("a,,b c,");
    for (Str part; str_next_part(&rest, ',', &part);)
        buf_printf(&joined, "<%.*s>", STR_ARG(part));
    expect_text("parts", buf_str(&joined), "<a><><b c>");
    assert_int_equal(str_find(STR("a\0bc"), STR("bc")), 2);
    assert_int_equal(str_compare(STR("ab"), STR("a\xff")), -1);
    expect_text("slice", str_slice(STR("abc"), 2, 9), "c");
}

static void digits_are_taken_up_to_a_limit(void **state) {
    (void)state;
    Str rest = STR("01234x5");
    expect_text("two", str_take_digits(&rest, 2), "01");
    expect_text("the others", str_take_digits(&rest, SIZE_MAX), "234");
    expect_text("none", str_take_digits(&rest, SIZE_MAX), "");
    expect_text("the rest", rest, "x5");
}

static void hex_has_two_digits_for_each_byte(void **state) {
    (void)state;
    Buf hex = buf_in(test_arena());
    buf_add_hex(&hex, (const unsigned char[]){0x00, 0x0A, 0xF1}, 3);
    expect_text("three bytes", buf_str(&hex), "000af1");
}

static void bad_utf8_is_recognised(void **state) {
    (void)state;
    static const char *const bad[] = {"\x80",         "\xc0\x80",     "\xe0\x80\x80",
                                      "12345678\xc3", "\xed\xa0\x80", "\xf4\x90\x80\x80",
                                      "\xe2\x82"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(utf8_valid(str_from(bad[i])));
    assert_true(utf8_valid(STR("plain ASCII, é, €, \xef\xbf\xbd and 😀")));
    assert_int_equal(utf8_count(STR("é€😀\xe2\x82")), 5);
    assert_int_equal(utf8_offset(STR("aé€b"), 3), 6);
}

static void text_is_made_safe_to_print(void **state) {
    (void)state;
    expect_text("quoted", utf8_quoted(test_arena(), STR("a\"\\\n\x1b\x7f\xff\u2028é")),
                "\"a\\\"\\\\\\n\\x1b\\x7f\\xff\\u2028é\"");
    expect_text("trimmed", utf8_trim(STR("\u00a0\t a b\u3000\n")), "a b");
}

static void integers_are_read_to_their_limits(void **state) {
    (void)state;
    int64_t number = 0;
    assert_true(number_parse_int(STR("-9223372036854775808"), 10, &number) && number == INT64_MIN);
    assert_true(number_parse_int(STR("+7f"), 16, &number) && number == 127);
    static const char *const bad[] = {"9223372036854775808", "", "-", "+-1", " 1", "1a", "1_0"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(number_parse_int(str_from(bad[i]), 10, &number));
}

static void doubles_are_read_as_go_reads_them(void **state) {
    (void)state;
    double number = 0;
    assert_true(number_parse_double(STR("-.5e1"), &number) && number == -5);
    assert_true(number_parse_double(STR("0x1p-2"), &number) && number == 0.25);
    assert_true(number_parse_double(STR("-Infinity"), &number) && number == -INFINITY);
    assert_true(number_parse_double(STR("1e-999"), &number) && number == 0);
    static const char *const bad[] = {"",   ".",     "1e",   "0x1", " 1",
                                      "1 ", "1e999", "+nan", "_1",  "1__0"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (number_parse_double(str_from(bad[i]), &number))
            fail_msg("'%s' was read", bad[i]);
}

static void doubles_are_written_with_the_fewest_digits(void **state) {
    (void)state;
    static const struct {
        double number;
        const char *as_v_g_json;
    } rows[] = {
        {0.1, "0.1 0.1 0.1"},
        {-0.0, "-0 -0 -0"},
        {1e6, "1000000 1e+06 1000000"},
        {1e21, "1e+21 1e+21 1e+21"},
        {1.5e-5, "1.5e-05 1.5e-05 0.000015"},
        {1e-7, "1e-07 1e-07 1e-7"},
        {5e-324, "5e-324 5e-324 5e-324"},
        {0x1p-44, "5.684341886080802e-14 5.684341886080802e-14 5.684341886080802e-14"},
        {0x1p63, "9223372036854776000 9.223372036854776e+18 9223372036854776000"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Buf text = buf_in(test_arena());
        number_add_double(&text, rows[i].number);
        buf_add_char(&text, ' ');
        number_add_double_g(&text, rows[i].number);
        buf_add_char(&text, ' ');
        number_add_double_json(&text, rows[i].number);
        expect_text("double", buf_str(&text), rows[i].as_v_g_json);
    }
}

static void base64_goes_both_ways(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foo", "Zm9v"}, {"\xfb\xff\xbe!", "+/++IQ=="}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Buf text = buf_in(test_arena()), bytes = buf_in(test_arena());
        base64_encode(&text, str_from(rows[i][0]));
        expect_text("encoded", buf_str(&text), rows[i][1]);
        assert_true(base64_decode(&bytes, buf_str(&text)));
        expect_text("decoded", buf_str(&bytes), rows[i][0]);
    }
    static const char *const bad[] = {"Zg", "Zg=", "Z===", "Zg==Zg==", "Zm 9v", "Zm-v"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(base64_decode(&(Buf){.arena = test_arena()}, str_from(bad[i])));
}

static void a_shell_word_keeps_json_valid(void **state) {
    (void)state;
    Buf word = buf_in(test_arena());
    shell_add_word(&word, STR("[\"é'\x7f\u2028\U000e0041\"]"));
    expect_text("word", buf_str(&word),
                "'[\"é'\\''\\u007f\\u2028'\"$(printf '\\363\\240\\201\\201')\"'\"]'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_are_cut_at_the_separator),
        cmocka_unit_test(digits_are_taken_up_to_a_limit),
        cmocka_unit_test(hex_has_two_digits_for_each_byte),
        cmocka_unit_test(bad_utf8_is_recognised),
        cmocka_unit_test(text_is_made_safe_to_print),
        cmocka_unit_test(a_shell_word_keeps_json_valid),
        cmocka_unit_test(integers_are_read_to_their_limits),
        cmocka_unit_test(doubles_are_read_as_go_reads_them),
        cmocka_unit_test(doubles_are_written_with_the_fewest_digits),
        cmocka_unit_test(base64_goes_both_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
