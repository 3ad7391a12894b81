#include "support/cel.h"

static void compares_and_adds(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"quantity('1Ki').compareTo(quantity('1.024e3'))", .want = "0"},
        {"quantity('1e2000000000').isGreaterThan(quantity('9E'))", .want = "true"},
        {"quantity('0.1').add(quantity('0.2')) == quantity('300m')", .want = "true"},
        {"quantity('2') == quantity('1').add(1)", .error = "no such overload"},
        {"sign(quantity('1').sub(2))", .want = "-1"},
        {"sign(quantity('0').sub(-9223372036854775808))", .want = "-1"}, // as the server has it
        {"quantity('9E').add(quantity('9E')).asApproximateFloat() == 18e18", .want = "true"},
        {"quantity('1e5000').add(1)", .error = "quantity would have more than 4096 digits"},
        {"quantity('1K')", .error = "unable to parse quantity's suffix"},
        {"quantity('1')", .refused = "quantity", .release = 28},
    };
    EXPECT_CEL(cases);
}

static void is_an_integer_by_spelling(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"['1.5k', '1Ti', '1000m', '1.0', '1.5Gi', '100Ti', '10E'].map(s, quantity(s).isInteger())",
         .want = "[true, true, false, false, false, false, false]"},
        {"quantity('1k').add(5).asInteger()", .want = "1005"},
        {"quantity('500m').add(quantity('500m')).asInteger()",
         .error = "cannot convert value to integer"},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compares_and_adds),
        cmocka_unit_test(is_an_integer_by_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
