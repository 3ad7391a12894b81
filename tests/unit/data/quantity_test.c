#include "data/scalar/quantity.h"
#include "support/test.h"

static Quantity parsed(const char *text) {
    Quantity quantity;
    assert_null(quantity_parse(test_arena(), str_from(text), &quantity));
    return quantity;
}

static void writes_what_the_server_stores(void **state) {
    (void)state;
    // As written; in a plain field; in a resource list.
    static const char *const cases[][3] = {
        {"0.5", "500m", "500m"},
        {"1000m", "1", "1"},
        {"12000", "12k", "12k"},
        {"+1", "+1", "+1"},
        {"1.500", "1.500", "1.500"},
        {"-0.0Gi", "0", "0"},
        {"1024Mi", "1Gi", "1Gi"},
        {"1.5Gi", "1536Mi", "1536Mi"},
        {"0.5Ki", "512", "512"},
        {"1.1Ki", "1126400m", "1126400m"},
        {"9Ei", "9223372036854775807", "9223372036854775807"},
        {"1e4", "10e3", "10e3"},
        {"1e-4", "100e-6", "1e-3"},
        {"100u", "100u", "1m"},
        {"0.9999999999", "1", "1"},
        {"-1e-20", "-1e-9", "-1e-3"},
        {"1234567890123456789012", "1234567890123456789012", "1234567890123456789012"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str text = str_from(cases[i][0]), stored;
        Diag diag = {0};
        Quantity quantity;
        Buf written = buf_in(test_arena());
        assert_null(quantity_parse(test_arena(), str_trim(text), &quantity));
        quantity_write(&written, &quantity);
        expect_text(cases[i][0], buf_str(&written), cases[i][1]);
        assert_true(quantity_canonical_milli(test_arena(), text, &stored, &diag));
        expect_text(cases[i][0], stored, cases[i][2]);
    }
}

static void names_the_fault(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "must match the regular expression"},
        {"1GB", "\"1GB\" is not a quantity: quantities must match"},
        {"1K", "unable to parse quantity's suffix"},
        {"1e", "unable to parse quantity's suffix"},
        {"Pi", "unable to parse numeric part"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str stored;
        Diag diag = {0};
        assert_false(quantity_canonical_milli(test_arena(), str_from(cases[i][0]), &stored, &diag));
        expect_contains(cases[i][0], str_from(diag.message), cases[i][1]);
    }
}

static void adds_exactly(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"1Gi", "1Gi", "2Gi"},
        {"0", "1.5Ki", "1536"},
        {"9223372036854775807", "1", "9223372036854775808"},
        {"1E", "-1n", "999999999999999999999999999n"},
        {"-1.5Gi", "1.5Gi", "0"},
        {"1n", "-100E", "-99999999999999999999999999999n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Quantity a = parsed(cases[i][0]), b = parsed(cases[i][1]), sum, back;
        assert_true(quantity_add(test_arena(), &a, &b, &sum));
        Buf text = buf_in(test_arena());
        quantity_write(&text, &sum);
        expect_text(cases[i][0], buf_str(&text), cases[i][2]);
        assert_true(quantity_subtract(test_arena(), &sum, &b, &back));
        assert_int_equal(quantity_compare(&back, &a), 0);
    }
}

static void limits_the_width_of_a_sum(void **state) {
    (void)state;
    Quantity one = parsed("1"), wide = parsed("1e4094"), wider = parsed("1e4095"), sum;
    assert_true(quantity_add(test_arena(), &wide, &one, &sum));
    assert_int_equal(quantity_compare(&sum, &wide), 1);
    assert_false(quantity_add(test_arena(), &wider, &one, &sum));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_what_the_server_stores),
        cmocka_unit_test(names_the_fault),
        cmocka_unit_test(adds_exactly),
        cmocka_unit_test(limits_the_width_of_a_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
