#include "controller/registration/wider_selector.h"

#include "controller/registration/requirement.h"
#include "data/build.h"
#include "data/selector.h"
#include "support/test.h"

static Value parse(const char *text) {
    Value selector;
    assert_true(selector_parse(test_arena(), str_from(text), &selector, &(Diag){0}));
    return selector;
}

static Value widen(const char *a, const char *b, bool lists_values) {
    Arena *arena = test_arena();
    Value both[] = {requirement_add_terms(arena, NO_VALUE, parse(a)),
                    requirement_add_terms(arena, NO_VALUE, parse(b))};
    Value terms = wider_selector_terms(arena, value_list(both, 2), lists_values);
    return MAP_OF(arena, FIELD("matchExpressions", terms));
}

static void it_keeps_what_all_the_selectors_imply(void **state) {
    (void)state;
    static const struct {
        const char *a, *b, *listed, *unlisted;
    } cases[] = {
        {"t=a", "t=b", "t in (a,b)", "t"}, {"t=a", "t", "t", "t"}, {"t=a,!x", "!x,u=b", "!x", "!x"},
        {"t=a", "t notin (b)", "", ""},    {"t=a", "", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (int lists_values = 0; lists_values <= 1; lists_values++) {
            Buf text = buf_in(test_arena());
            selector_write(&text, widen(cases[i].a, cases[i].b, lists_values));
            expect_text(cases[i].a, buf_str(&text),
                        lists_values ? cases[i].listed : cases[i].unlisted);
        }
    }
}

static void it_matches_whatever_either_selector_matches(void **state) {
    (void)state;
    static const char *const selectors[] = {
        "",           "t",           "!t",       "t=a",    "t=b,u",
        "t in (a,b)", "t notin (a)", "u=a,t!=b", "t,t!=a", "t=a,t in (a,c)"};
    static const char *const labels[] = {"{}",     "{t: a}",       "{t: b}",      "{t: c}",
                                         "{u: a}", "{t: a, u: a}", "{t: b, u: b}"};
    for (size_t i = 0; i < COUNT_OF(selectors) * COUNT_OF(selectors) * 2; i++) {
        const char *a = selectors[i / 2 % COUNT_OF(selectors)];
        const char *b = selectors[i / 2 / COUNT_OF(selectors)];
        for (size_t j = 0; j < COUNT_OF(labels); j++) {
            Value given = test_yaml(labels[j]);
            if ((selector_matches(parse(a), given) || selector_matches(parse(b), given)) &&
                !selector_matches(widen(a, b, i % 2), given))
                fail_msg("'%s' and '%s' lose %s", a, b, labels[j]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_keeps_what_all_the_selectors_imply),
        cmocka_unit_test(it_matches_whatever_either_selector_matches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
