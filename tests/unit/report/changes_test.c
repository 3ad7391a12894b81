#include "data/diff.h"
#include "report/changes.h"
#include "support/test.h"

static void shows_the_old_and_the_new_at_each_path(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"{a: 1}", "{a: 1}", ""},
        {"{a: {b: 1}}", "{a: {b: '1'}}", "  - a.b: 1\n  + a.b: \"1\"\n"},
        {"{}", "{a: {b: {c: 1}}}", "  + a:\n  +   b:\n  +     c: 1\n"},
        {"{a: {}}", "{a: {k8s.io/~: x, '': z}}", "  + a[\"k8s.io/~\"]: x\n  + a[\"\"]: z\n"},
        {"{a: {'0': 1}}", "{a: {}}", "  - a.0: 1\n"},
        {"{a: [p, q, r, s]}", "{a: [p, s]}", "  - a[2]: r\n  - a[1]: q\n"},
        {"{a: [p, s]}", "{a: [o, q, s]}", "  - a[0]: p\n  + a[0]: o\n  + a[1]: q\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value before = test_yaml(cases[i][0]), after = test_yaml(cases[i][1]);
        Buf text = buf_in(test_arena());
        changes_write(&text, test_arena(), before, diff_patch(test_arena(), before, after));
        expect_text(cases[i][1], buf_str(&text), cases[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(shows_the_old_and_the_new_at_each_path)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
