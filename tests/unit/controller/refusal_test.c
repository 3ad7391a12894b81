// A bound policy is one letter here, which says what the stand-in for the cluster makes of its
// rule: `o` is accepted, `g` only with the API groups listed, and `x` never. `-` is no bound
// policy, and in a result `l` is one with the groups listed. Only two of `b` fit together.
#include "controller/registration/refusal.h"

#include "data/build.h"
#include "support/catalog.h"
#include "support/test.h"

static WebhookRequirementVec requirements(const char *letters) {
    Arena *arena = test_arena();
    WebhookRequirementVec all = {0};
    for (size_t i = 0; letters[i]; i++) {
        Str rules = str_format(arena, "[{apiGroups: ['%s'], resources: [%c]}]",
                               strchr("ob", letters[i]) ? "" : "*", letters[i]);
        WebhookRequirement one = {str_format(arena, "p/%04zu", i), .rules = test_yaml(rules.ptr)};
        assert_true(letters[i] == '-' || VEC_PUSH(arena, &all, one));
    }
    return all;
}

static char letter_of(const WebhookRequirement *requirement) {
    Value rule = value_at(requirement->rules, 0);
    char letter = value_str(value_at(value_field(rule, "resources"), 0)).ptr[0];
    if (letter == 'g' && value_item_count(value_field(rule, "apiGroups")) > 1)
        return 'l';
    return letter;
}

static Str letters_of(const RefusalSearch *search) {
    WebhookRequirementVec all = refusal_search_requirements(search, test_arena());
    Buf letters = buf_in(test_arena());
    for (size_t i = 0; i < all.len; i++)
        buf_add_char(&letters, letter_of(&all.items[i]));
    return buf_str(&letters);
}

static RefusalSearch search_for(const char *registered, const char *wanted, bool is_truncated) {
    static PlanInput input;
    input = (PlanInput){&test_catalog("{}", NO_VALUE, NULL)->config,
                        .requirements = requirements(wanted)};
    WebhookGroup group = {STR("ignore-"), requirements(registered)};
    RegistrationState state = {.groups = {&group, 1}, .is_truncated = is_truncated};
    RefusalSearch search =
        refusal_search_start(test_arena(), &input, &state, test_yaml("{groups: [{name: apps}]}"));
    while (search.stage < REFUSAL_DONE) {
        Str letters = letters_of(&search);
        bool is_refused = str_contains(letters, STR("x")) || str_contains(letters, STR("g")) ||
                          str_contains(letters, STR("bbb"));
        refusal_search_take(&search, str_from(is_refused ? "no" : ""));
    }
    return search;
}

static size_t error_count(const RefusalSearch *search) {
    size_t count = 0;
    for (size_t i = 0; i < search->changes.len; i++)
        count += search->changes.items[i].error.len > 0;
    return count;
}

static void it_registers_all_that_it_can_and_takes_nothing_away(void **state) {
    (void)state;
    static const struct {
        const char *registered, *wanted, *result; // no result: stuck
        size_t errors;
    } cases[] = {
        {"", "ooo", "ooo", 0},   {"", "x", "", 1},       {"", "oxogoox", "ooloo", 2},
        {"oo", "oxo", "ooo", 1}, {"oo", "-ox", "o", 1},  {"g", "go", "lo", 0},
        {"x", "xo", NULL, 0},    {"xo", "-oo", "oo", 0}, {"x", "o", NULL, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        RefusalSearch search = search_for(cases[i].registered, cases[i].wanted, false);
        assert_int_equal(search.stage, cases[i].result ? REFUSAL_DONE : REFUSAL_STUCK);
        assert_int_equal(error_count(&search), cases[i].errors);
        if (cases[i].result)
            expect_text(cases[i].wanted, letters_of(&search), cases[i].result);
    }
}

static void the_dry_runs_are_few_and_limited(void **state) {
    (void)state;
    char wanted[501] = {0};
    memset(wanted, 'o', sizeof wanted - 1);
    wanted[321] = 'x';
    RefusalSearch search = search_for("", wanted, false);
    assert_true(search.dry_runs < 25 && letters_of(&search).len == 499);

    memset(wanted, 'x', sizeof wanted - 1);
    search = search_for("", wanted, false);
    assert_int_equal(search.dry_runs, REFUSAL_MAX_DRY_RUNS);
    assert_int_equal(search.stage, REFUSAL_DONE);
    assert_int_equal(error_count(&search), 500);
    assert_int_equal(search_for("", wanted, true).stage, REFUSAL_STUCK);
}

static void without_a_baseline_only_what_is_refused_alone_is_left_out(void **state) {
    (void)state;
    RefusalSearch search = search_for("", "oxgo", true);
    assert_int_equal(search.stage, REFUSAL_DONE);
    expect_text("refused alone", letters_of(&search), "olo");
    assert_int_equal(search_for("", "bbb", true).stage, REFUSAL_STUCK);

    search = search_for("-bb", "bbb", false);
    assert_true(search.changes.len == 1 && error_count(&search) == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_baseline_only_what_is_refused_alone_is_left_out),
        cmocka_unit_test(it_registers_all_that_it_can_and_takes_nothing_away),
        cmocka_unit_test(the_dry_runs_are_few_and_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
