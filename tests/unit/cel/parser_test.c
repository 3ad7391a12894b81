#include "support/cel.h"

static void literals(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[0x1F, 010, -9223372036854775808, - 1, --1]", "[31, 10, -9223372036854775808, -1, 1]"},
        {"[.5, 1e3, -1.5E-1]", "[0.5, 1000, -0.15]"},
        {"0xFFu == 255U", "true"},
        {"'\\x41\\101\\u00e9\\U0001F600\\?\\`' + r'\\d' + \"'\"", "\"AAé😀?`\\\\d'\""},
        {"'''a\r\n'b'''", "\"a\\n'b\""},
        {"size(b'\\xff\\377é') + size(br'\\n')", "6"},
        {"[[,], [1,]] == [[], [1]] && {'a': 1,}.a == 1 // a comment", "true"},
        {"9223372036854775808", .refused = "invalid int literal"},
        {"1e309", .refused = "invalid double literal"},
        {"0X1", .refused = "found 'X1'"},
        {"1.", .refused = "expected a field name"},
        {"'\\d'", .refused = "1:2: Syntax error: invalid escape"},
        {"'\\ud800'", .refused = "invalid unicode code point"},
        {"b'\\u0041'", .refused = "invalid escape"},
        {"rb'a'", .refused = "Syntax error"},
        {"'a\nb'", .refused = "not closed"},
    };
    EXPECT_CEL(cases);
}

static void grammar(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"1 + 2 * 3 - 7 % 4 - 1", "3"},
        {"true || false && false", "true"},
        {"1 < 2 == true in [true]", "true"},
        {"false ? 1 : false ? 2 : 3", "3"},
        {"!!!true", "false"},
        {".object.namespace", "1", .object = "{\"namespace\": 1}"},
        {"true ? true ? 1 : 2 : 3", .refused = "in parentheses"},
        {"size('a',)", .refused = "expected a value, found ')'"},
        {"object.in", .refused = "expected a field name"},
        {"namespace", .refused = "reserved identifier: namespace"},
        {"object.a = 1", .refused = "compare with '=='"},
        {"true and true", .refused = "write '&&'"},
        {"object.`a-b`", .refused = "x['a-b']"},
        {"(true", .refused = "1:6: Syntax error: expected ')', but the expression ends"},
        {"has(object['a'])", .refused = "invalid argument to has() macro"},
        {"has(object.?a)", .refused = "invalid argument to has() macro"},
        {"[1].all(1, true)", .refused = "argument must be a simple name"},
        {"[1].all(x, x, true)", .refused = "duplicate variable name: x"},
    };
    EXPECT_CEL(cases);
}

static const char *repeated(const char *before, size_t count, const char *middle,
                            const char *after) {
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < count; i++)
        buf_add_cstr(&text, before);
    buf_add_cstr(&text, middle);
    for (size_t i = 0; i < count; i++)
        buf_add_cstr(&text, after);
    return buf_cstr(&text);
}

static void limits(void **state) {
    (void)state;
    const CelCase cases[] = {
        {repeated("(", 249, "1", ")"), "1"},
        {repeated("(", 250, "1", ")"), .refused = "expression recursion limit exceeded: 250"},
        {repeated("1+", 250, "1", ""), "251"},
        {repeated("1+", 251, "1", ""), .refused = "max recursion depth exceeded"},
        {repeated("", 251, "object", ".a"), .refused = "max recursion depth exceeded"},
        {repeated("true&&", 16000, "true", ""), "true"},
        {repeated("", 99996, "1 //", "é"), "1"},
        {repeated("", 99997, "1 //", "é"), .refused = "size: 100001, limit 100000"},
        {repeated("", 100, "[1]", ".map(x, {x: x})"), .refused = "too large to check"},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals),
        cmocka_unit_test(grammar),
        cmocka_unit_test(limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
