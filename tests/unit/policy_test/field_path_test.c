#include "policy_test/field_path.h"
#include "support/test.h"

static void sets_and_then_gets(void **state) {
    (void)state;
    // The root, a path, a value or NULL to remove, and the result.
    static const char *const cases[][4] = {
        {"{a: {b: 1, c: 2}}", "a.b", "3", "{a: {b: 3, c: 2}}"},
        {"{a: null}", ".a.b[0].c", "1", "{a: {b: [{c: 1}]}}"},
        {"{a: [p]}", "a[1]", "q", "{a: [p, q]}"},
        {"{a: [p, q]}", "a[1]", NULL, "{a: [p]}"},
        {"{a: {b: 1}}", "a.b", NULL, "{a: {}}"},
        {"{}", "a.b", NULL, "{}"},
        {"{}", "a[\"k8s.io/x]\\\"\"].b", "1", "{a: {'k8s.io/x]\"': {b: 1}}}"},
        {"{}", "['a.\\']['']", "1", "{'a.\\': {'': 1}}"},
        {"{}", "a.0", "1", "{a: {'0': 1}}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = cases[i][1];
        Value root = test_yaml(cases[i][0]), found;
        Value value = cases[i][2] ? test_yaml(cases[i][2]) : NO_VALUE;
        FieldPath path;
        Diag diag = {0};
        assert_true(field_path_parse(test_arena(), str_from(text), &path, &diag));
        assert_true(field_path_set(test_arena(), &path, value, &root, &diag));
        expect_value(text, root, test_yaml(cases[i][3]));
        assert_true(field_path_get(&path, root, &found, &diag));
        expect_value(text, found, value);
    }
}

static void says_what_is_wrong_with_a_path(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "a name is missing"},
        {"a..b", "a name is missing"},
        {"a.", "a name is missing"},
        {"list[0", "a '[' is not closed"},
        {"list[0]b", "expected '.' or '[' after ']'"},
        {"list[-1]", "'-1' is not an index"},
        {"list[99999999999]", "is not an index"},
        {"a[\"b\\", "a quote is not closed"},
        {"labels.k8s.io/name", "'/' may stand only in quotes"},
        {"list.0", "list is a list, not a map"},
        {"list[0].b", "list[0] is a string, not a map"},
        {"[0]", "the object is a map, not a list"},
        {"list[2]", "list has 1 item"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value root = test_yaml("{list: [p]}");
        FieldPath path;
        Diag diag = {0};
        assert_false(field_path_parse(test_arena(), str_from(cases[i][0]), &path, &diag) &&
                     field_path_set(test_arena(), &path, value_int(1), &root, &diag));
        expect_contains(cases[i][0], str_from(diag.message), cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sets_and_then_gets),
                                       cmocka_unit_test(says_what_is_wrong_with_a_path)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
