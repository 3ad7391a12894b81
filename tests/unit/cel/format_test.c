#include "support/cel.h"

static void writes_each_clause(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"'%d%% %o %b %b'.format([-5, 8u, 5, true])", .want = "\"-5% 10 101 1\""},
        {"'%x %X %x'.format([-255, 'é', b'\\x01'])", .want = "\"-ff C3A9 01\""},
        {"'%d'.format([-9223372036854775808])", .want = "\"-9223372036854775808\""},
        {"'%f %.0f %.1f'.format([1234567.891, 2.5, -0.01])", .want = "\"1,234,567.891000 2 -0.0\""},
        {"'%f %f %f'.format([-0.0, '-Infinity', 0.0 / 0.0])", .want = "\"0.000000 -∞ NaN\""},
        {"'%.256f'.format([0.5])", .want = "\"0.5\""},
        {"'%e|%.16e'.format([1234.5, 0.00012])", .want = "\"1.234500×10⁰³|  1.200000×10⁻⁰⁴\""},
        {"'%s %s %s %s'.format([null, type(1), 1e6, duration('1m')])",
         .want = "\"null int 1e+06 60s\""},
        {"'%s'.format([['a', b'b', 1.5, 1.0 / 0.0]])",
         .want = "\"[\\\"a\\\", b\\\"b\\\", 1.500000, \\\"+Inf\\\"]\""},
        {"'%s'.format([{2: [duration('1s')], 10: []}])",
         .want = "\"{10:[], 2:[duration(\\\"1s\\\")]}\""},
    };
    EXPECT_CEL(cases);
}

static void refuses_bad_literals(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"'%s %s'.format([1])", .refused = "index 1 out of range"},
        {"'%s'.format([1, 2])",
         .refused = "too many arguments supplied to string.format (expected 1, got 2)"},
        {"'100%'.format([])", .refused = "unexpected end of string"},
        {"'%5d'.format([1])", .refused = "unrecognized formatting clause \"5\""},
        {"'%.f'.format([1.0])", .refused = "strconv.Atoi: parsing \"\": invalid syntax"},
        {"'%.2'.format([1.0])", .refused = "could not find end of precision specifier"},
        {"'%o'.format(['a'])",
         .refused = "octal clause can only be used on integers, was given string"},
        {"'%s'.format([{'a': [ip('::')]}])", .refused = "was given net.IP"},
    };
    EXPECT_CEL(cases);
}

static void fails_on_bad_values(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"('%s' + '').format([])", .error = "index 0 out of range"},
        {"('%s' + '').format([1, 2])", .want = "\"1\""},
        {"'%f'.format(['1'])", .error = "error during formatting: fixed-point clause can only be "
                                        "used on doubles, was given string"},
        {"'%s'.format([[dyn(optional.none())]])",
         .error = "error during formatting: no formatting function for optional_type"},
        {"'%.10000000f'.format([1.0]).size()", .want = "130"},
        {"'%.10000001f'.format([1.0])",
         .error = "error during formatting: precision must be at most 10000000"},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_each_clause),
        cmocka_unit_test(refuses_bad_literals),
        cmocka_unit_test(fails_on_bad_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
