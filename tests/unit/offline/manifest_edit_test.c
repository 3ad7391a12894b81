#include "offline/dry_run/manifest_edit.h"
#include "support/test.h"

typedef struct {
    const char *name, *written, *before, *after, *want;
} CarryCase;

// clang-format off
static const CarryCase cases[] = {
    {"a default stays out", "{a: 1}", "{a: 1, d: 0}", "{a: 2, d: 0}", "{a: 2}"},
    {"a changed default comes in", "{}", "{s: {d: 0, e: 0}}", "{s: {d: 1, e: 0}}", "{s: {d: 1}}"},
    {"a removed default leaves its map", "{}", "{s: {d: 0, e: 0}}", "{s: {e: 0}}", "{s: {e: 0}}"},
    {"a removed field goes", "{a: 1, s: {b: 1}}", "{a: 1, s: {b: 1}}", "{s: {}}", "{s: {}}"},
    {"a spelling stays", "{cpu: 0.5, no: null}", "{cpu: 500m}", "{cpu: 500m, a: 1}",
     "{cpu: 0.5, no: null, a: 1}"},
    {"a null gives way", "{s: null}", "{s: {d: 0}}", "{s: {d: 0, a: 1}}", "{s: {a: 1}}"},
    {"named items move with their names",
     "{l: [{name: a}, {name: b}]}", "{l: [{name: a, d: 0}, {name: b, d: 1}]}",
     "{l: [{name: c}, {name: b, d: 1, x: 1}]}", "{l: [{name: c}, {name: b, x: 1}]}"},
    {"a renamed item gains no default",
     "{l: [{name: a}]}", "{l: [{name: a, d: 0}]}", "{l: [{name: b, d: 0}]}", "{l: [{name: b}]}"},
    {"a nameless item is changed in place",
     "{l: [{p: 1}, {p: 2}]}", "{l: [{p: 1, d: 0}, {p: 2, d: 0}]}",
     "{l: [{p: 1, d: 0}, {p: 3, d: 0}]}", "{l: [{p: 1}, {p: 3}]}"},
    {"equal items are told apart", "{l: [v, v]}", "{l: [v, v]}", "{l: [v, w, v, v]}",
     "{l: [v, w, v, v]}"},
    {"an assumed item between written ones stays out",
     "{volumes: [{name: a}, {name: b}]}", "{volumes: [{name: a}, {name: token}, {name: b}]}",
     "{volumes: [{name: a}, {name: token}, {name: b, x: 1}]}",
     "{volumes: [{name: a}, {name: b, x: 1}]}"},
    {"a changed assumed item comes in whole",
     "{}", "{tolerations: [{key: a, s: 1}, {key: b, s: 1}]}",
     "{tolerations: [{key: a, s: 1}, {key: b, s: 2}]}", "{tolerations: [{key: b, s: 2}]}"},
    {"a list that was a default comes in whole", "{}", "{l: [a]}", "{l: [a, b]}", "{l: [a, b]}"},
};
// clang-format on

static void test_a_change_is_carried_without_the_defaults(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const CarryCase *c = &cases[i];
        expect_value(c->name,
                     manifest_replay_change(test_arena(), test_yaml(c->written),
                                            test_yaml(c->before), test_yaml(c->after)),
                     test_yaml(c->want));
    }
}

static void test_with_no_defaults_the_result_is_the_changed_object(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value before = test_yaml(cases[i].before), after = test_yaml(cases[i].after);
        expect_value(cases[i].name, manifest_replay_change(test_arena(), before, before, after),
                     after);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_change_is_carried_without_the_defaults),
        cmocka_unit_test(test_with_no_defaults_the_result_is_the_changed_object),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
