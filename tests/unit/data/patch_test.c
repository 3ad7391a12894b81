#include "data/build.h"
#include "data/diff.h"
#include "data/json.h"
#include "data/patch.h"
#include "support/test.h"

#define DOCUMENT "{m: {a: 1, z: null}, l: [1, 2]}"

static void patches_apply_as_in_the_api_server(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"[{op: add, path: /m/b~1c~0, value: 2}]", "{m: {a: 1, z: null, b/c~: 2}, l: [1, 2]}"},
        {"[{op: replace, path: x/m/b}]", "{m: {a: 1, z: null, b: null}, l: [1, 2]}"},
        {"[{op: add, path: /l/-1, value: 3}, {op: add, path: /l/0, value: 0}, {op: remove, path: "
         "/m}]",
         "{l: [0, 1, 2, 3]}"},
        {"[{op: remove, path: /l/-2}, {op: move, from: /m/a, path: /l/-}]",
         "{m: {z: null}, l: [2, 1]}"},
        {"[{op: copy, from: /m/nope, path: /m}]", "{m: null, l: [1, 2]}"},
        {"[{op: add, path: /l/-, value: 3}, {op: copy, from: /l, path: /m}, {op: remove, path: "
         "/l/0}]",
         "{m: [1, 2, 3], l: [2, 3]}"},
        {"[{op: remove, path: /m/a}, {op: test, path: /m, value: {z: null}}, {op: remove, path: "
         "/m/z}]",
         "{m: {}, l: [1, 2]}"},
        {"[{op: add, path: /m, value: null}, {op: test, path: /m, value: null}, "
         "{op: copy, from: /m/a, path: /l}]",
         "{m: null, l: null}"},
        {"[{op: replace, path: '', value: 1}]", DOCUMENT},
        {"[{op: replace, path: '', value: {}}, {op: test, path: '', value: {}}]", "{}"},
    };
    Value document = test_yaml(DOCUMENT);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Value result = NO_VALUE;
        Diag diag = {0};
        if (patch_apply(test_arena(), document, test_yaml(rows[i][0]), &result, &diag))
            fail_msg("%s: %s", rows[i][0], diag.message);
        expect_value(rows[i][0], result, test_yaml(rows[i][1]));
        expect_value("the original", document, test_yaml(DOCUMENT));
    }
}

static void failures_have_the_api_servers_words(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"[{op: add, path: /x/y}]",
         "add operation does not apply: doc is missing path: \"/x/y\": missing value"},
        {"[{op: replace, path: /m/z/y}]",
         "replace operation does not apply: doc is missing path: /m/z/y: missing value"},
        {"[{op: remove, path: /m/b}]",
         "error in remove for path: '/m/b': Unable to remove nonexistent key: b: missing value"},
        {"[{op: add, path: /l/3}]",
         "error in add for path: '/l/3': Unable to access invalid index: "
         "3: invalid index referenced"},
        {"[{op: test, path: /x/y}]",
         "test operation does not apply: is missing path: /x/y: missing value"},
        {"[{op: test, path: /m/b, value: null}]", "testing value /m/b failed: test failed"},
        {"[{op: merge}]", "Unexpected kind: merge"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Diag diag = {0};
        PatchResult result = patch_apply(test_arena(), test_yaml(DOCUMENT), test_yaml(rows[i][0]),
                                         &(Value){0}, &diag);
        assert_int_equal(result,
                         strstr(rows[i][1], "test failed") ? PATCH_TEST_FAILED : PATCH_FAILED);
        expect_text(rows[i][0], str_from(diag.message), rows[i][1]);
    }
}

static PatchResult repeat(const char *operation, size_t count, size_t limit, Diag *diag) {
    ListBuilder patch = {.arena = test_arena()};
    Value parsed = test_yaml(operation);
    for (size_t i = 0; i < count; i++)
        list_add(&patch, parsed);
    Arena arena = arena_make(limit);
    PatchResult result =
        patch_apply(&arena, test_yaml(DOCUMENT), list_finish(&patch), &(Value){0}, diag);
    arena_free(&arena);
    return result;
}

static void a_list_is_not_copied_for_each_operation(void **state) {
    (void)state;
    Diag diag = {0};
    assert_int_equal(repeat("{op: add, path: /l/-, value: 1}", 50000, 6 * MIB, &diag),
                     PATCH_APPLIED);
    assert_int_equal(repeat("{op: copy, from: /l, path: /l/-}", 100, 2 * MIB, &diag), PATCH_FAILED);
    expect_contains("doubling", str_from(diag.message), "memory limit");
}

static void a_diff_touches_only_what_changed(void **state) {
    (void)state;
    static const char *const rows[][3] = {
        {"{a: {b: 1}}", "{a: {b: 1.0}}", "[]"},
        {"{a: {b: 1}}", "{a: {b: 1, c/~: {d: 2}}}", "[{op: add, path: /a/c~1~0, value: {d: 2}}]"},
        {"{a: 1, b: 2}", "{b: null}",
         "[{op: replace, path: /b, value: null}, {op: remove, path: /a}]"},
        {"[a, b, c]", "[a, x, b, c]", "[{op: add, path: /1, value: x}]"},
        {"[a, b, c, d]", "[a, d]", "[{op: remove, path: /2}, {op: remove, path: /1}]"},
        {"[{a: 1}]", "[{a: 2}, b]",
         "[{op: replace, path: /0/a, value: 2}, {op: add, path: /1, value: b}]"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_value(rows[i][1],
                     diff_patch(test_arena(), test_yaml(rows[i][0]), test_yaml(rows[i][1])),
                     test_yaml(rows[i][2]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patches_apply_as_in_the_api_server),
        cmocka_unit_test(failures_have_the_api_servers_words),
        cmocka_unit_test(a_list_is_not_copied_for_each_operation),
        cmocka_unit_test(a_diff_touches_only_what_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
