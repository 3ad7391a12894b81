#include "controller/background/activity.h"

#include "support/test.h"

static const PolicySet *set_with(const char *name, const char *schedule) {
    NodeVec documents = test_documents(str_chars(str_format(
        test_arena(),
        "{apiVersion: policies.kyverno.io/v1, kind: DeletingPolicy, metadata: {name: %s}, spec: {"
        "schedule: '%s', matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], "
        "resources: [pods]}]}}}",
        name, schedule)));
    const PolicySet *set;
    assert_true(policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, &set, &(DiagVec){0},
                                &(Diag){0}));
    return set;
}

static Str subject(size_t number) {
    return str_format(test_arena(), "subject %zu", number);
}

static void problems_are_bounded_and_the_oldest_are_shown(void **state) {
    (void)state;
    ActivityTable table = {0};
    linked_list_init(&table.policies);
    PolicyActivity *activity = activity_of(&table, NULL);
    for (size_t i = 0; i <= ACTIVITY_MAX_PROBLEMS; i++)
        assert_int_equal(activity_set_problem(activity, subject(i), "Failed", STR("no")),
                         i < ACTIVITY_MAX_PROBLEMS);
    assert_false(activity_set_problem(activity, subject(0), "Failed", STR("no")));
    assert_true(activity_set_problem(activity, subject(0), "Failed", STR("still no")));
    assert_false(activity_shows_problem(activity, subject(ACTIVITY_SHOWN_PROBLEMS)));
    assert_true(activity_clear_problem(activity, subject(0)));
    assert_false(activity_clear_problem(activity, subject(0)));
    assert_true(activity_shows_problem(activity, subject(ACTIVITY_SHOWN_PROBLEMS)));
    assert_int_equal(activity->problem_count, ACTIVITY_MAX_PROBLEMS - 1);
    activity_clear(&table);
}

static void a_record_lasts_as_long_as_its_policy_and_previews_as_its_text(void **state) {
    (void)state;
    ActivityTable table = {0};
    linked_list_init(&table.policies);
    const Policy *policy = policy_set_at(set_with("one", "0 * * * *"), 0);
    KubeObjectRef pod = {.kind = STR("Pod"), .name = STR("web")};
    PolicyActivity *activity = activity_of(&table, policy), *general = activity_of(&table, NULL);
    assert_true(activity_add_preview(activity, BACKGROUND_DELETED, pod));
    assert_true(activity_set_problem(activity, STR("web"), "Failed", STR("no")));

    activity_follow(&table, set_with("one", "0 * * * *"));
    assert_false(activity_add_preview(activity, BACKGROUND_DELETED, pod));
    assert_int_equal(activity->previewed[BACKGROUND_DELETED], 1);
    activity_follow(&table, set_with("one", "5 * * * *"));
    assert_int_equal(activity->previewed[BACKGROUND_DELETED], 0);
    assert_int_equal(activity->problem_count, 1);
    activity_follow(&table, set_with("two", "5 * * * *"));
    assert_null(activity_find(&table, policy->key));
    assert_ptr_equal(activity_next(&table, NULL), general);
    activity_clear(&table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(problems_are_bounded_and_the_oldest_are_shown),
        cmocka_unit_test(a_record_lasts_as_long_as_its_policy_and_previews_as_its_text)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
