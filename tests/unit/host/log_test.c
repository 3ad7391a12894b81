#include "host/log.h"
#include "support/test.h"

static Str line(LogFormat format, Str value) {
    const LogField fields[] = {log_str("name", value), log_int("count", -1), LOG_NO_FIELDS};
    Buf out = buf_in(test_arena());
    log_render(&out, format, INT64_C(1700000000250000000), LOG_WARN, "it happened", fields,
               COUNT_OF(fields));
    return buf_str(&out);
}

static void text_is_quoted_only_where_it_must_be(void **state) {
    (void)state;
    expect_text("plain", line(LOG_TEXT, STR("a/b")),
                "2023-11-14T22:13:20.250Z warn  it happened name=a/b count=-1\n");
    expect_contains("empty", line(LOG_TEXT, STR("")), "happened count=");
    expect_contains("forged", line(LOG_TEXT, STR("a b=\"\n")), " name=\"a b=\\\"\\n\" count=");
}

static void json_holds_any_bytes(void **state) {
    (void)state;
    expect_json("line", test_json(str_copy(test_arena(), line(LOG_JSON, STR("\"\n\0\xff"))).ptr),
                "{\"time\": \"2023-11-14T22:13:20.250Z\", \"level\": \"warn\", \"count\": -1,"
                " \"msg\": \"it happened\", \"name\": \"\\\"\\n\\u0000\\ufffd\"}");
}

static void long_values_are_cut(void **state) {
    (void)state;
    Buf value = buf_in(test_arena());
    buf_add_repeat(&value, 'a', LOG_MAX_VALUE);
    expect_contains("whole", line(LOG_TEXT, buf_str(&value)), "aa count=");
    buf_add_char(&value, 'b');
    expect_contains("cut", line(LOG_TEXT, buf_str(&value)), "aa... count=");
}

static void a_flood_is_held_back_for_the_second(void **state) {
    (void)state;
    LogLimit limit = {0};
    for (int i = 0; i < LOG_LINES_PER_SECOND; i++)
        assert_true(log_limit_allows(&limit, 5000));
    assert_false(log_limit_allows(&limit, 5999));
    assert_int_equal(limit.dropped, 1);
    assert_true(log_limit_allows(&limit, 6000));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_quoted_only_where_it_must_be),
        cmocka_unit_test(json_holds_any_bytes),
        cmocka_unit_test(long_values_are_cut),
        cmocka_unit_test(a_flood_is_held_back_for_the_second),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
