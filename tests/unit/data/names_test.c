#include "data/scalar/names.h"
#include "support/test.h"

static void applies_each_rule(void **state) {
    (void)state;
    static const struct {
        NameRule rule;
        const char *name, *problem;
    } cases[] = {
        {NAME_DNS_LABEL, "1-a", NULL},
        {NAME_DNS_LABEL, "", "a lowercase RFC 1123 label must"},
        {NAME_DNS_LABEL, "a-", "a lowercase RFC 1123 label must"},
        {NAME_DNS_LABEL, "a.b", "must not contain dots"},
        {NAME_DNS_SUBDOMAIN, "a.b-c.d", NULL},
        {NAME_DNS_SUBDOMAIN, "a.", "a lowercase RFC 1123 subdomain must"},
        {NAME_DNS_SUBDOMAIN, "a.B", "a lowercase RFC 1123 subdomain must"},
        {NAME_DNS_1035_LABEL, "a1", NULL},
        {NAME_DNS_1035_LABEL, "1a", "a DNS-1035 label must"},
        {NAME_QUALIFIED, "a.io/B_c.d", NULL},
        {NAME_QUALIFIED, "/a", "prefix part must be non-empty"},
        {NAME_QUALIFIED, "A/a", "prefix part a lowercase RFC 1123 subdomain"},
        {NAME_QUALIFIED, "a/", "name part must be non-empty"},
        {NAME_QUALIFIED, "_a", "name part must consist of"},
        {NAME_QUALIFIED, "a/b/c", "with an optional DNS subdomain prefix"},
        {NAME_LABEL_VALUE, "", NULL},
        {NAME_LABEL_VALUE, "a/b", "a valid label must be"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str problem = str_from(names_problem(cases[i].rule, str_from(cases[i].name)));
        if (cases[i].problem)
            expect_contains(cases[i].name, problem, cases[i].problem);
        else
            expect_text(cases[i].name, problem, "");
    }
}

static void limits_lengths(void **state) {
    (void)state;
    char letters[254];
    memset(letters, 'a', sizeof letters);
    for (NameRule rule = NAME_DNS_LABEL; rule <= NAME_LABEL_VALUE; rule++) {
        size_t limit = rule == NAME_DNS_SUBDOMAIN ? 253 : 63;
        assert_int_equal(names_check(rule, (Str){letters, limit}).count, 0);
        expect_contains("too long", str_from(names_problem(rule, (Str){letters, limit + 1})),
                        "must be no more than");
    }
    Str long_and_bad = str_concat(test_arena(), (Str){letters, sizeof letters}, STR("_"));
    Str key = str_format(test_arena(), "%s/%s", long_and_bad.ptr, long_and_bad.ptr);
    assert_int_equal(names_check(NAME_QUALIFIED, key).count, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(applies_each_rule),
        cmocka_unit_test(limits_lengths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
