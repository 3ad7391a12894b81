#include "support/cel.h"

static void orders_and_adds(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[[1, 1, 2].isSorted(), ['b', 'a'].isSorted()]", .want = "[true, false]"},
        {"[dyn(1), dyn([1])].isSorted()", .error = "no such overload"},
        {"[dyn(2), dyn(1.5), dyn(3u)].min()", .want = "1.5"},
        {"[dyn(1), dyn('a'), dyn(4)].max()", .want = "4"},
        {"[1].filter(x, false).max()", .error = "max called on empty list"},
        {"type([1.5].filter(x, false).sum()) == double", .want = "true"},
        {"[duration('1m'), duration('1s')].sum().getSeconds()", .want = "61"},
        {"[9223372036854775807, 1, -5].sum()", .error = "integer overflow"},
        {"[dyn(1), dyn(1.5)].sum()", .error = "no such overload"},
        {"['a'].sum()", .refused = "found no matching overload for 'sum'"},
        {"[[[1], [2], [1]].lastIndexOf([1]), [1].indexOf(2), [1].lastIndexOf(2)]",
         .want = "[2, -1, -1]"},
        {"[[1].includes(2), 'ab'.includes('a')]", .want = "[false, false]"},
        {"[1].includes(1)", .refused = "includes", .release = 37},
    };
    EXPECT_CEL(cases);
}

static void reshapes(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[1, 2].slice(2, 2)", .want = "[]"},
        {"[1, 2].slice(-1, 2)", .error = "cannot slice(-1, 2), negative indexes not supported"},
        {"[1, 2].slice(0, 3)", .error = "cannot slice(0, 3), list is length 2"},
        {"[dyn(1), dyn([[2], [3]])].flatten()", .want = "[1, [2], [3]]"},
        {"[[[1]], [[2]]].flatten(2)", .want = "[1, 2]"},
        {"[[1]].flatten(-1)", .error = "level must be non-negative"},
        {"[5, 3, 9, 1, 3, 7, 2].sort()", .want = "[1, 2, 3, 3, 5, 7, 9]"},
        {"['bb', 'c', 'aa', 'd'].sortBy(s, s.size())", .want = "[\"c\", \"d\", \"bb\", \"aa\"]"},
        {"[dyn(1), dyn(2u)].sort()", .error = "list elements must have the same type"},
        {"dyn([[1]]).sort()", .error = "list elements must be comparable"},
        {"[dyn(1), dyn(1.0), dyn('1')].distinct()", .want = "[1, \"1\"]"},
        {"lists.range(-3)", .want = "[]"},
        {"[1].reverse()", .refused = "reverse", .release = 34},
        {"[1, 2].reverse()", .want = "[2, 1]", .release = 35},
    };
    EXPECT_CEL(cases);
}

static void compares_as_sets(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[sets.contains([1], []), sets.contains([], [1])]", .want = "[true, false]"},
        {"sets.contains([dyn(1), dyn(2u)], [dyn(2.0)])", .want = "true"},
        {"[sets.equivalent([1, 1], [1]), sets.equivalent([1, 2], [1])]", .want = "[true, false]"},
        {"[sets.intersects([[1]], [[1]]), sets.intersects([1], [])]", .want = "[true, false]"},
    };
    EXPECT_CEL(cases);
}

static void charges_before_working(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[[1, 2], [3]].indexOf([3])", .want = "1", .cost = 3},
        {"sets.equivalent([1, 2], [1, 2, 2])", .want = "true", .cost = 13},
        {"['b', 'a', 'd', 'c'].sort()", .want = "[\"a\", \"b\", \"c\", \"d\"]", .cost = 44},
        {"[1, 2, 3].slice(1, 3)", .want = "[2, 3]", .cost = 13},
        {"lists.range(9223372036854775807)",
         .error = "operation cancelled: actual cost limit exceeded"},
        {"lists.range(1000).distinct()",
         .error = "operation cancelled: actual cost limit exceeded"},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orders_and_adds),
        cmocka_unit_test(reshapes),
        cmocka_unit_test(compares_as_sets),
        cmocka_unit_test(charges_before_working),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
