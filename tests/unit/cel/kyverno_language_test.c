// Where Kyverno's language departs from the API server's.
#include "support/cel.h"

static void or_value_takes_any_receiver(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"object.?a.b.orValue(2)", "1", .object = "{\"a\": {\"b\": 1}}"},
        {"object.?a.b[0].orValue(2)", "2", .object = "{}"},
        {"object.?a.orValue(2)", "null", .object = "{\"a\": null}"},
        {"object.?a.or(object.?b).orValue({}).?c.orValue(3)", "3", .object = "{}"},
        {"object.a.orValue([]).all(n, n == 1)", "true", .object = "{\"a\": [1]}"},
        {"[1, 2].filter(n, n > 1).orValue([])", "[2]"},
        {"'a'.orValue(1)", "\"a\""},
        {"optional.of(optional.of(1)).orValue(2).hasValue()", "true"},
        // The result is dyn.
        {"optional.of(1).orValue(2) == 'a'", "false"},
        {"['a', optional.of('b').orValue('c')]", .refused = "but found 'dyn'"},
        // An error is never taken for a missing value.
        {"object.a.orValue(1)", .error = "no such key: a", .object = "{}"},
        {"optional.of(1).orValue(1 / 0)", .error = "division by zero"},
        {"[1].orValue()", .refused = "no matching overload"},
        {"[1].orValue([])", .refused = "no matching overload", .libraries = cel_native_libraries},
        {"optional.of(1).orValue(1 / 0)", "1", .libraries = cel_native_libraries},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void literals_may_be_mixed_where_the_environment_says_so(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"{'a': 1, 'b': ['x', {'c': true}]}", "{\"a\": 1, \"b\": [\"x\", {\"c\": true}]}",
         .allows_mixed_literals = true},
        {"[1, 'a'][1] + 'b'", "\"ab\"", .allows_mixed_literals = true},
        {"[?object, 1]",
         .error = "cannot initialize optional list element from non-optional value 2",
         .object = "2", .allows_mixed_literals = true},
        {"[1, 'a']", .refused = "expected type 'int' but found 'string'"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(or_value_takes_any_receiver),
        cmocka_unit_test(literals_may_be_mixed_where_the_environment_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
