// Optionals, protobuf's messages, mutation objects, and values as error texts quote them.
#include "support/cel.h"

#define QUOTES(value, text)                                                                        \
    { "[dyn('a'), dyn(" value ")].join()", .error = "join: invalid input: " text }

// clang-format off
static void errors_quote_values_as_go_prints_them(void **state) {
    (void)state;
    static const CelCase cases[] = {
        QUOTES("[1, 2]", "[1, 2]"),
        QUOTES("{'k': b'ab'}", "{k: [97 98]}"),
        QUOTES("timestamp('2024-05-01T10:00:00.5Z')", "2024-05-01 10:00:00.5 +0000 UTC"),
        QUOTES("timestamp('2024-05-01T10:00:00+02:00')", "2024-05-01 10:00:00 +0200 +0200"),
        QUOTES("duration('90s')", "1m30s"),
        QUOTES("optional.of(1.5)", "optional(1.5)"),
        QUOTES("optional.none()", "optional.none()"),
        QUOTES("semver('1.2.3-a+b')", "1.2.3-a+b"),
        QUOTES("null", "0"),
        QUOTES("int", "int"),
    };
    EXPECT_CEL(cases);
}

static void zero_values(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[dyn(0), dyn(0u), dyn(0.0), dyn(''), dyn(b''), dyn(false), dyn([]), dyn({}), dyn(null), "
         "dyn(duration('0s')), dyn(timestamp('0001-01-01T00:00:00Z'))]"
         ".exists(x, optional.ofNonZeroValue(x).hasValue())", "false"},
        {"[dyn(timestamp(0)), dyn(1), dyn(' '), dyn([0])]"
         ".all(x, optional.ofNonZeroValue(x).hasValue())", "true"},
    };
    EXPECT_CEL(cases);
}

static void messages_and_objects(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"string(google.protobuf.Duration{seconds: 1, nanos: 500000000})", "\"1.5s\""},
        {"string(google.protobuf.Timestamp{seconds: 60})", "\"1970-01-01T00:01:00Z\""},
        {"google.protobuf.FloatValue{value: 0.1}", "0.10000000149011612"},
        {"google.protobuf.Int32Value{value: 2147483648}",
         .error = "field type conversion error for google.protobuf.Int32Value.value value type: "
                  "integer overflow"},
        {"[Object{a: 1} == Object{a: 1}, Object{a: 1} == Object{a: 2}]", "[true, false]",
         .mutation = true},
    };
    EXPECT_CEL(cases);
}

static void order_and_keys(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[1 <= 1, 2 <= 1, 'a' <= 'b', 1 <= 1.5]", "[true, false, true, true]"},
        {"size({[1]: 1, [1]: 2})", "2"},
        {"[1] in {[1]: 1}", "false"},
        {"[[1]].all(k, k in {k: 1})", "true"},
    };
    EXPECT_CEL(cases);
}
// clang-format on

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_quote_values_as_go_prints_them),
        cmocka_unit_test(zero_values),
        cmocka_unit_test(messages_and_objects),
        cmocka_unit_test(order_and_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
