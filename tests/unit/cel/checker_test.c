#include "support/cel.h"

static void operands_must_agree(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"1 < 1.5 && 2u > 1 && dyn(1) == 1.0 && optional.none() != null", "true"},
        {"1 == 1.0", .refused = "overload for '_==_' applied to '(int, double)'"},
        {"true ? 'a' : null", .refused = "applied to '(bool, string, null)'"},
        {"[1] + ['a']", .refused = "applied to '(list(int), list(string))'"},
        {"'a' + object.a == 1", .refused = "applied to '(string, int)'"},
        {"object.?a == 1", .refused = ".orValue"},
        {"'a'.startsWith(1)", .refused = "there is string.startsWith(string) -> bool"},
        {"true && 1", .refused = "expected type 'bool' but found 'int'"},
        {"'a'.size", .refused = "a function needs parentheses"},
        {"[[], [1]][1][0] + 1", "2"},
    };
    EXPECT_CEL(cases);
}

static void literals_have_one_type(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"['a', object]", .refused = "1:7: expected type 'string' but found 'dyn'"},
        {"{'a': 1, 2: 1}", .refused = "expected type 'string' but found 'int'"},
        {"[int, string]", .refused = "expected type 'type(int)' but found 'type(string)'"},
        {"[?1]", .refused = "expected type 'optional_type(int)' but found 'int'"},
        {"[dyn('a'), object]", "[\"a\", null]"},
        {"[1, ?optional.of(2), ?optional.none()]", "[1, 2]"},
        {"'%s %s'.format([1, 'a'])", "\"1 a\""},
    };
    EXPECT_CEL(cases);
}

static void macros_type_their_variables(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"['a'].all(i, v, i + v.size() == 1) && {'a': 1}.all(k, v, k.size() == v)", "true"},
        {"[1].map(object, [2].map(x, object + x))", "[[3]]"},
        {"['a'].map(x, x + 1)", .refused = "applied to '(string, int)'"},
        {"[1].all(x, true) && x", .refused = "undeclared reference to 'x'"},
        {"[1].filter(x, x)", .refused = "expected type 'bool' but found 'int'"},
        {"'a'.all(x, true)", .refused = "cannot be range of a comprehension"},
        {"[1].existsOne(x, true)", .refused = "this macro takes other arguments"},
        {"[[1]].sortBy(x, x)", .refused = "no matching overload"},
        {"optional.of(1).optFlatMap(x, x)", .refused = "expected type 'optional_type"},
    };
    EXPECT_CEL(cases);
}

static void misspellings_get_a_suggestion(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"objet.a", .refused = "did you mean 'object'?"},
        {"'a'.startWith('a')", .refused = "did you mean 'startsWith'?"},
        {"sets.contain([1], [1])", .refused = "did you mean 'sets.contains'?"},
        {"[1].exist(x, true)", .refused = "did you mean 'exists'?"},
        {"JSONPatch{pth: '/a'}", .refused = "did you mean 'path'?", .mutation = true},
    };
    EXPECT_CEL(cases);
}

static void a_release_takes_what_the_one_before_had(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"object.?a.orValue(1)", "1", .release = 29},
        {"has(object[?0].a)", .refused = "1.29 is the first release", .release = 28},
        {"1 < 1.5", .refused = "1.29 is the first release", .release = 28},
        {"[1].all(i, v, true)", "true", .release = 33},
        {"[1].all(i, v, true)", .refused = "1.33 is the first release", .release = 32},
        {"[1].sortBy(x, x)", .refused = "1.35 is the first release", .release = 34},
    };
    EXPECT_CEL(cases);
}

static void constants_that_fail_refuse_the_expression(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"true || int('x') == 1", .refused = "type conversion error from 'string' to 'int'"},
        {"uint(int('-1'))", .refused = "unsigned integer overflow"},
        {"object[null]", .refused = "cannot be a key"},
        {"int(['x'][0])", .error = "type conversion error from 'string' to 'int'"},
    };
    EXPECT_CEL(cases);
}

static void mutation_types_exist_only_in_mutations(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"Object{a: Object.a{b: 1, ?c: optional.none()}}", "{\"a\": {\"b\": 1}}", .mutation = true},
        {"JSONPatch{op: 'add', value: 1}.op", "\"add\"", .mutation = true},
        {"JSONPatch{op: 1}", .refused = "expected type of field 'op'", .mutation = true},
        {"[Object{}, Object.a{}]", .refused = "expected type 'Object'", .mutation = true},
        {"Object{}", .refused = "only in the expression of a mutation"},
        {"jsonpatch.escapeKey('a')", .refused = "only in the expression of a mutation"},
        {"google.protobuf.Int64Value{value: 1} + google.protobuf.Int32Value{}", "1"},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_must_agree),
        cmocka_unit_test(literals_have_one_type),
        cmocka_unit_test(macros_type_their_variables),
        cmocka_unit_test(misspellings_get_a_suggestion),
        cmocka_unit_test(a_release_takes_what_the_one_before_had),
        cmocka_unit_test(constants_that_fail_refuse_the_expression),
        cmocka_unit_test(mutation_types_exist_only_in_mutations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
