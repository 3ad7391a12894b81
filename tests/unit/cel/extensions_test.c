// The extensions of cel-go that Kyverno has and the API server lacks.
#include "support/cel.h"

static void bind_names_a_value(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"cel.bind(n, 2, cel.bind(m, n + 1, n * m))", "6"},
        {"cel.bind(n, 2, cel.bind(n, [n], n))", "[2]"},
        {"[1, 2].map(n, cel.bind(m, n * 2, [5].map(k, k + m + n)))", "[[8], [11]]"},
        {"cel.bind(object, object.a, object.b)", "1", .object = "{\"a\": {\"b\": 1}}"},
        {"cel.bind(o, object.?a, o.hasValue())", "false", .object = "{}"},
        {"cel.bind(n, 1 / 0, true)", "true"},
        {"cel.bind(n, 1 / 0, n)", .error = "division by zero"},
        {"cel.bind(n, 1 / 0, [1].all(m, m == n) || true)", "true"},
        {"cel.bind(m, object.a, m.b)", .error = "no such key: a", .object = "{}"},
        {"cel.bind(n, 1, n + 'a')", .refused = "no matching overload"},
        {"cel.bind(n, n, 1)", .refused = "undeclared reference to 'n'"},
        {"cel.bind(n, 1, n) + n", .refused = "undeclared reference to 'n'"},
        {"cel.bind(a.b, 1, 2)", .refused = "argument must be a simple name"},
        {"cel.bind(n, 1)", .refused = "takes a name, a value and an expression"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void extension_fields_are_keys(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"proto.getExt(object, a.b)", "1", .object = "{\"a.b\": 1}"},
        {"proto.hasExt(object, a.b)", "false", .object = "{\"a\": {\"b\": 1}}"},
        {"proto.getExt(object, 'a')", .refused = "invalid extension field"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void base64(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"base64.encode(b'\\xff\\x00')", "\"/wA=\""},
        {"base64.decode('/wA=') == b'\\xff\\x00' && base64.decode('/wA') == b'\\xff\\x00'", "true"},
        {"string(base64.decode('aG\\nk'))", "\"hi\""},
        {"base64.decode('') == b''", "true"},
        {"base64.decode('a')", .error = "illegal base64 data"},
        {"base64.decode('aQ=')", .error = "illegal base64 data"},
        {"base64.decode('_wA=')", .error = "illegal base64 data"},
        {"base64.encode('a')", .refused = "no matching overload"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void extremes(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[math.least(4), math.least(4, -1), math.least(4, 2, 3), math.least([7, 9])]",
         "[4, -1, 2, 7]"},
        {"math.greatest(1u, 2.5)", "2.5"},
        {"type(math.greatest(1, 1.0)) == int", "true"},
        {"math.greatest(-1, 18446744073709551615u) == 18446744073709551615u", "true"},
        {"math.greatest(object)", "2.5", .object = "[1, 2.5, 2]"},
        {"math.greatest(object[0], object[1], object[2])", "2.5", .object = "[1, 2.5, 2]"},
        {"math.least(object)", .error = "math.@min(list) argument must not be empty",
         .object = "[]"},
        {"math.least(object)", .error = "no such overload: math.@min", .object = "[1, \"a\"]"},
        {"math.least(1.0, 0.0 / 0.0)", .error = "NaN values cannot be ordered"},
        {"math.least()", .refused = "no matching overload"},
        {"math.least('a', 'b')", .refused = "no matching overload"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void arithmetic(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[math.round(2.5), math.round(-0.4), math.ceil(-1.5)] == [3.0, 0.0, -1.0]", "true"},
        {"math.round(1250.0, -2) == 1300.0 && math.round(-0.125, 2) == -0.13", "true"},
        {"math.round(1, 2)", .refused = "no matching overload"},
        {"math.abs(-9223372036854775808)", .error = "integer overflow"},
        {"math.abs(-1.5) == 1.5 && math.abs(3u) == 3u", "true"},
        {"math.sign(0) == 0 && math.sign(7u) == 1u && math.isNaN(math.sign(0.0 / 0.0))", "true"},
        {"math.isNaN(math.sqrt(-1)) && math.sqrt(4u) == 2.0", "true"},
        {"math.isFinite(1.0 / 0.0) || math.isInf(0.0 / 0.0)", "false"},
        {"math.bitShiftRight(-1, 60)", "15"},
        {"math.bitShiftLeft(1, 64)", "0"},
        {"math.bitShiftLeft(1, 63) < 0 && math.bitNot(0u) == 18446744073709551615u", "true"},
        {"math.bitShiftLeft(1, -1)", .error = "math.bitShiftLeft() negative offset: -1"},
        {"math.bitAnd(1, 1u)", .refused = "no matching overload"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void patterns_with_groups(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"regex.extract('ab12', '[0-9]+').value()", "\"12\""},
        {"regex.extract('ab', '(?:a)(?P<second>b)').value()", "\"b\""},
        {"regex.extract('ab', 'x').hasValue() || regex.extract('ab', 'a(x)?').hasValue()", "false"},
        {"regex.extract('ab', '(a)(b)')",
         .error = "regular expression has more than one capturing group: \"(a)(b)\""},
        {"regex.extractAll('a1 a a2', 'a([0-9])?')", "[\"1\", \"2\"]"},
        {"regex.replace('aaa', 'a', 'b', 2) + regex.replace('aaa', 'a', 'c', -1)", "\"bbaccc\""},
        {"regex.replace('aaa', 'a', 'b', 0)", "\"aaa\""},
        {"regex.replace('éa', '', '-')", "\"-é-a-\""},
        {"regex.replace('ab', '(a)(x)?', r'[\\0\\2\\\\$1]')", "\"[a\\\\$1]b\""},
        {"regex.replace('a', 'a', r'\\1')",
         .error = "replacement string references group 1 but regex has only 0 group(s)"},
        {"regex.replace('a', 'a', r'\\n')",
         .error = "invalid replacement string: '\\n' \\ must be followed by a digit or \\"},
        {"regex.extract('a', '(')", .refused = "missing closing )"},
        {"regex.extract('a', object)", .error = "error parsing regexp: missing closing ): `(`",
         .object = "\"(\""},
        // `matches` leaves the same pattern in the cache, compiled without its groups.
        {"'ab'.matches(object) ? regex.extract('ab', object).value() : ''", "\"b\"",
         .object = "\"a(b)\""},
        {"cel.bind(s, lists.range(4000).map(n, 'x').join(), regex.replace(s, 'x', s))",
         .error = "operation cancelled: actual cost limit exceeded"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bind_names_a_value),
        cmocka_unit_test(extension_fields_are_keys),
        cmocka_unit_test(base64),
        cmocka_unit_test(extremes),
        cmocka_unit_test(arithmetic),
        cmocka_unit_test(patterns_with_groups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
