#include "policy/dialect/kind_rules.h"
#include "support/test.h"

#define PATTERN(group, version, kind, subresource)                                                 \
    { STR_INIT(group), STR_INIT(version), STR_INIT(kind), STR_INIT(subresource) }

static void test_patterns(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        const char *name;
        KindPattern patterns[2];
        const char *rules, *kinds; // each rule is its groups, versions and resources
    } rows[] = {
        {"built-in kinds share a rule",
         {PATTERN("*", "*", "Pod", ""), PATTERN("*", "*", "Ingress", "")},
         "[[['*'], ['*'], [pods, ingresses]]]"},
        {"groups and versions are kept",
         {PATTERN("", "v1", "Pod", "exec"), PATTERN("app?", "v*", "Deployment", "s*")},
         "[[[''], [v1], [pods/exec]], [['*'], ['*'], ['deployments/*']]]"},
        {"a plural is never guessed",
         {PATTERN("*", "*", "Redis", ""), PATTERN("*", "*", "Pod", "")},
         "[[['*'], ['*'], ['*', pods]]]", "[Redis, Pod]"},
        {"a built-in name in another group",
         {PATTERN("example.com", "*", "Service", "")},
         "[[[example.com], ['*'], ['*']]]", "[Service]"},
        {"a glob lets every kind in",
         {PATTERN("*", "*", "Redis", ""), PATTERN("*", "*", "*Role", "")},
         "[[['*'], ['*'], ['*']]]"},
        {"a subresource has kinds of its own",
         {PATTERN("*", "*", "Redis", "scale")}, "[[['*'], ['*'], ['*/scale']]]"},
    };
    // clang-format on
    Arena *arena = test_arena();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        KindRules rules = {.arena = arena};
        for (size_t j = 0; j < 2 && rows[i].patterns[j].kind.len > 0; j++)
            kind_rules_add(&rules, rows[i].patterns[j], ALL_OPERATIONS);
        MatchCriteria criteria = {0};
        assert_true(kind_rules_finish(&rules, &criteria));
        ListBuilder got = {.arena = arena};
        for (size_t j = 0; j < criteria.rules.len; j++) {
            const MatchRule *rule = &criteria.rules.items[j];
            list_add(&got, LIST_OF(arena, rule->groups, rule->versions, rule->resources));
        }
        expect_value(rows[i].name, list_finish(&got), test_yaml(rows[i].rules));
        if (rows[i].kinds)
            expect_value(rows[i].name, criteria.kinds, test_yaml(rows[i].kinds));
        else
            assert_false(value_exists(criteria.kinds));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_patterns)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
