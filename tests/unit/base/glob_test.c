#include "base/glob.h"
#include "support/test.h"

static void test_rows(void **state) {
    (void)state;
    static const struct {
        const char *pattern, *text;
        bool matches;
    } rows[] = {
        {"", "", true},       {"", "a", false},         {"*", "", true},
        {"*", "a/b.c", true}, {"a", "A", false},        {"team-*", "team-", true},
        {"a*a", "a", false},  {"*-dev", "a-dev", true}, {"*-dev", "a-devs", false},
        {"?", "", false},     {"?", "é", true},         {"??", "é", false},
        {"*??", "é", false},  {"*a?", "aé", true},      {"*a?c*", "abaécd", true},
        {"*??*", "€", false}, {"[a]", "a", false},      {"\\*", "\\a", true},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (glob_matches(str_from(rows[i].pattern), str_from(rows[i].text)) != rows[i].matches)
            fail_msg("'%s' against '%s'", rows[i].pattern, rows[i].text);
}

static bool by_definition(Str pattern, Str text) {
    if (pattern.len == 0)
        return text.len == 0;
    if (pattern.ptr[0] == '*')
        return by_definition(str_skip(pattern, 1), text) ||
               (text.len > 0 && by_definition(pattern, str_skip(text, 1)));
    return text.len > 0 && (pattern.ptr[0] == '?' || pattern.ptr[0] == text.ptr[0]) &&
           by_definition(str_skip(pattern, 1), str_skip(text, 1));
}

// Counts through all the words over `letters`, shortest first.
static Str word(size_t number, Str letters, char *out) {
    size_t len = 0;
    for (; number > 0; number = (number - 1) / letters.len)
        out[len++] = letters.ptr[(number - 1) % letters.len];
    return (Str){out, len};
}

static void test_every_short_pattern(void **state) {
    (void)state;
    char pattern_bytes[8], text_bytes[8];
    for (size_t i = 0; i < 1365; i++) {
        for (size_t j = 0; j < 63; j++) {
            Str pattern = word(i, STR("ab*?"), pattern_bytes),
                text = word(j, STR("ab"), text_bytes);
            if (glob_matches(pattern, text) != by_definition(pattern, text))
                fail_msg("'%.*s' against '%.*s'", STR_ARG(pattern), STR_ARG(text));
        }
    }
}

static void test_many_stars(void **state) {
    (void)state;
    Buf pattern = buf_in(test_arena()), text = buf_in(test_arena());
    for (size_t i = 0; i < 10000; i++)
        buf_add_cstr(&pattern, "*a");
    buf_add_cstr(&pattern, "*b*");
    buf_add_repeat(&text, 'a', MIB);
    assert_false(glob_matches(buf_str(&pattern), buf_str(&text)));
    assert_true(glob_cost(buf_str(&pattern), buf_str(&text)) < 2 * MIB);
    assert_true(glob_cost(STR("*a?a*"), buf_str(&text)) > 3 * MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows),
        cmocka_unit_test(test_every_short_pattern),
        cmocka_unit_test(test_many_stars),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
