#include "data/selector.h"
#include "support/test.h"

static Value parsed(const char *text) {
    Value selector = NO_VALUE;
    Diag diag = {0};
    if (!selector_parse(test_arena(), str_from(text), &selector, &diag))
        fail_msg("%s: %s", text, diag.message);
    return selector;
}

static void builds_what_the_api_holds(void **state) {
    (void)state;
    expect_json("blank", parsed(" "), "{}");
    expect_json("both fields", parsed("!e,a=b"),
                "{\"matchLabels\": {\"a\": \"b\"},"
                " \"matchExpressions\": [{\"key\": \"e\", \"operator\": \"DoesNotExist\"}]}");
}

static void writes_selectors_back(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {" a == b , x.io/c notin( d , e ),! f,g", "a=b,x.io/c notin (d,e),!f,g"},
        {"a!=b", "a notin (b)"},
        {"a=b,a=c", "a=b,a in (c)"},
        {"a=,b in ()", "a=,b in ()"},
        {"in in (in,notin)", "in in (in,notin)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buf text = buf_in(test_arena());
        selector_write(&text, parsed(cases[i][0]));
        expect_text(cases[i][0], buf_str(&text), cases[i][1]);
    }
}

static void names_the_fault(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"a,", "ends where it needs a label key"},
        {"a b", "needs =, !=, in or notin before \"b\""},
        {"a>1", "needs =, !=, in or notin before \">1\""},
        {"a in b", "needs '('"},
        {"a in (b", "ends where it needs ',' or ')'"},
        {"!a=b", "needs ',' before \"=b\""},
        {"a_=b", "invalid label key \"a_\""},
        {"a=b/c", "invalid label value \"b/c\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value selector;
        Diag diag = {0};
        assert_false(selector_parse(test_arena(), str_from(cases[i][0]), &selector, &diag));
        expect_contains(cases[i][0], str_from(diag.message), cases[i][1]);
    }
}

static void finds_the_first_failure(void **state) {
    (void)state;
    Value labels = test_json("{\"app\": \"web\", \"empty\": \"\"}");
    static const char *const cases[][2] = {
        {"app=web,empty=,app in (db,web),app!=db,other!=x,empty,!other", ""},
        {"app=web,other=", "other="},
        {"app,app notin (web),other", "app notin (web)"},
        {"other", "other"},
        {"!empty", "!empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buf text = buf_in(test_arena());
        SelectorTerm term;
        if (selector_first_failure(parsed(cases[i][0]), labels, &term))
            selector_write_term(&text, term);
        expect_text(cases[i][0], buf_str(&text), cases[i][1]);
    }
    assert_true(selector_matches(NO_VALUE, labels));
    assert_true(selector_matches(parsed("!app"), value_null()));
    assert_false(
        selector_matches(test_yaml("matchExpressions: [{key: app, operator: exists}]"), labels));
}

static void an_intersection_has_the_terms_of_both(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"", "a=b", "a=b"},
        {"a=b", "", "a=b"},
        {"a=b,c", "a=d,!e", "a=b,c,a in (d),!e"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value first, second;
        Diag diag = {0};
        assert_true(selector_parse(test_arena(), str_from(cases[i][0]), &first, &diag));
        assert_true(selector_parse(test_arena(), str_from(cases[i][1]), &second, &diag));
        Buf text = buf_in(test_arena());
        selector_write(&text, selector_intersect(test_arena(), first, second));
        expect_text(cases[i][2], buf_str(&text), cases[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(builds_what_the_api_holds),
        cmocka_unit_test(writes_selectors_back),
        cmocka_unit_test(names_the_fault),
        cmocka_unit_test(finds_the_first_failure),
        cmocka_unit_test(an_intersection_has_the_terms_of_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
