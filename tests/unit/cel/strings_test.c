#include "support/cel.h"

static void counts_code_points(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"'größe'.charAt(3)", .want = "\"ß\""},
        {"'größe'.charAt(5)", .want = "\"\""},
        {"'größe'.charAt(6)", .error = "index out of range: 6"},
        {"'é/é/é'.indexOf('/', 2)", .want = "3"},
        {"'abc'.indexOf('c', 3)", .want = "-1"},
        {"'abc'.indexOf('a', -1)", .error = "index out of range: -1"},
        {"'abc'.indexOf('', 9)", .want = "9"},
        {"'é/é/é'.lastIndexOf('/é', 2)", .want = "1"},
        {"'é/é'.lastIndexOf('')", .want = "3"},
        {"'aa'.lastIndexOf('a', 2)", .want = "-1"},
        {"'é0123456789abcdefg0123456789abcdefg!'.lastIndexOf('0123456789abcdefg')", .want = "18"},
        {"'0123456789abcdefg'.lastIndexOf('0123456789abcdefh')", .want = "-1"},
        {"'größe'.substring(2, 4)", .want = "\"öß\""},
        {"'abc'.substring(3)", .want = "\"\""},
        {"'abc'.substring(1, 4)", .error = "index out of range: 4"},
        {"'abc'.substring(9, 4)", .error = "invalid substring range. start: 9, end: 4"},
    };
    EXPECT_CEL(cases);
}

static void rewrites(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"'ÄB@['.lowerAscii() + 'äb`{'.upperAscii()", .want = "\"Äb@[äB`{\""},
        {"'\\u00a0 a\\u2003'.trim()", .want = "\"a\""},
        {"'aaa'.replace('aa', 'b')", .want = "\"ba\""},
        {"'éa'.replace('', '-')", .want = "\"-é-a-\""},
        {"''.replace('', '-')", .want = "\"-\""},
        {"'a.a.a'.replace('.', '', 0)", .want = "\"a.a.a\""},
        {"',a,'.split(',')", .want = "[\"\", \"a\", \"\"]"},
        {"'éab'.split('', 2)", .want = "[\"é\", \"ab\"]"},
        {"[''.split(','), ''.split(''), 'a'.split(',', 0)]", .want = "[[\"\"], [], []]"},
        {"['a', '', 'b'].join('-')", .want = "\"a--b\""},
        {"[dyn('a'), dyn(2)].join()", .error = "join: invalid input: 2"},
        {"strings.quote('\\t\"é\\\\') == r'\"\\t\\\"é\\\\\"'", .want = "true"},
        {"strings.quote('')", .refused = "strings", .release = 29},
    };
    EXPECT_CEL(cases);
}

static void charges_by_length(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"'0123456789A'.lowerAscii()", .want = "\"0123456789a\"", .cost = 2},
        {"'0123456789a'.replace('a', '')", .want = "\"0123456789\"", .cost = 3},
        {"'0123456789a'.indexOf('a')", .want = "10", .cost = 1},
        {"['01234', '56789'].join('-')", .want = "\"01234-56789\"", .cost = 3},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_code_points),
        cmocka_unit_test(rewrites),
        cmocka_unit_test(charges_by_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
