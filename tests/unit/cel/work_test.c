// Work that the API server's cost model does not charge for is bounded too.
#include "support/cel.h"

#define TOO_LONG .error = "operation cancelled: it would take too long", .steps_left = 5000

// One list of `tree`, which holds `leaf` 2^40 times over.
#define TWICE ".map(a, dyn([a, a]))"
#define FIVE(x) x x x x x
#define EIGHT(x) x x x x x x x x
#define WITH_TREE(leaf, test) "[dyn(" leaf ")]" FIVE(EIGHT(TWICE)) ".all(tree, " test ")"

// `s` has 4,096 bytes, and `l` 100 short strings.
#define LOOP(test)                                                                                 \
    "['" EIGHT(EIGHT("x")) "'].map(s, s.replace('x', s)).all(s, "                                  \
                           "[lists.range(100).map(i, string(i))].all(l, l.all(x, " test ")))"

// clang-format off
static void a_shared_subtree_is_not_walked_for_ever(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {WITH_TREE("1", "tree == tree"), TOO_LONG},
        {WITH_TREE("1", "tree != tree || true"), TOO_LONG},
        {WITH_TREE("1", "tree in [tree]"), TOO_LONG},
        {WITH_TREE("1", "optional.of({'a': tree}) == optional.of({'a': tree})"), TOO_LONG},
        {WITH_TREE("1", "sets.contains([tree], [tree])"), TOO_LONG},
        {WITH_TREE("1", "size([tree, tree].distinct()) == 1"), TOO_LONG},
        {WITH_TREE("''", "[tree].indexOf(1) < 0"), TOO_LONG},
        {WITH_TREE("[]", "size([tree].flatten(99)) == 0"), TOO_LONG},
        {WITH_TREE("1", "size(lists.range(20).transformMapEntry(i, v, {[tree, dyn(i)]: v})) == 20"),
         .want = "true"},
    };
    EXPECT_CEL(cases);
}

static void a_loop_cannot_repeat_free_work_for_ever(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {LOOP("x != s && size(l) > 0 && s.contains('')"), .want = "true", .steps_left = 5000},
        {LOOP("dyn(x) in dyn(l)"), .want = "true"},
        {LOOP("dyn(x) in dyn(l)"), TOO_LONG},
        {LOOP("l.indexOf('0') == 0"), TOO_LONG},
        {LOOP("l.min() == '0'"), TOO_LONG},
        {LOOP("size(dyn(l).sort()) > 0"), TOO_LONG},
        {LOOP("l.filter(y, false) == []"), TOO_LONG},
        {LOOP("size(s) > 0"), TOO_LONG},
        {LOOP("[s] == [s]"), TOO_LONG},
        {LOOP("!{'a': 1}[?s].hasValue()"), TOO_LONG},
        {LOOP("!x.matches(x + '[a-z]{500}')"), TOO_LONG},
    };
    EXPECT_CEL(cases);
}
// clang-format on

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shared_subtree_is_not_walked_for_ever),
        cmocka_unit_test(a_loop_cannot_repeat_free_work_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
