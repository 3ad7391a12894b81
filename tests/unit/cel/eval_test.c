#include "support/cel.h"

#define OBJECT "{\"t\": true, \"s\": \"abc\", \"l\": [1, 2, 3], \"n\": null, \"m\": {\"k\": 1}}"

static void expect_on_object(CelCase *cases, size_t count) {
    for (size_t i = 0; i < count; i++)
        cases[i].object = OBJECT;
    expect_cel_cases(cases, count, NULL);
}

static void arithmetic_is_checked(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[-7 / 2, -7 % 2]", "[-3, -1]"},
        {"9223372036854775807 + 1", .error = "integer overflow"},
        {"-9223372036854775808 % -1", .error = "integer overflow"},
        {"-(-9223372036854775808)", .error = "integer overflow"},
        {"0u - 1u", .error = "unsigned integer overflow"},
        {"1 % 0", .error = "modulus by zero"},
        {"1.0 / 0.0", "\"Infinity\""},
        {"0.0 / 0.0 < 1.0", .error = "NaN values cannot be ordered"},
        {"timestamp('2024-01-01T00:00:00.5+02:00') - duration('1.75s')",
         "\"2023-12-31T23:59:58.75+02:00\""},
        {"timestamp(0) - timestamp(90)", "\"-90s\""},
        {"timestamp('9999-12-31T23:59:59Z') + duration('1s')", .error = "timestamp overflow"},
        {"dyn(1) + 1.0", .error = "no such overload"},
        {"dyn(true) + 1", .error = "no such overload: _+_"},
        {"int(dyn([1][0] > 0))", .error = "no such overload: int(bool)"},
        {"[string(1e6), string(100000.0), string(1.0)]", "[\"1e+06\", \"100000\", \"1\"]"},
    };
    EXPECT_CEL(cases);
}

static void selection(void **state) {
    (void)state;
    CelCase cases[] = {
        {"[has(object.n), has(object.n.a), has(object.s.a), has(object.?x.y)]",
         "[true, false, false, false]"},
        {"object.?n.orValue(1)", "null"},
        {"object.?x.y[0].orValue(1) + object.l[?7].orValue(1)", "2"},
        {"object.l[dyn(1.0)] + {1u: 1}[dyn(1)]", "3"},
        {"object.s.orValue(1)", "\"abc\""},
        {"has(object.x.y)", .error = "no such key: x"},
        {"object.l[3]", .error = "index out of bounds: 3"},
        {"object.l.a", .error = "unsupported index type 'string' in list"},
        {"{'a': 1, 'a': 2}", "{\"a\": 2}"},
    };
    expect_on_object(cases, COUNT_OF(cases));
}

static void errors_are_absorbed_only_by_a_deciding_term(void **state) {
    (void)state;
    CelCase cases[] = {
        {"(object.x || true) && !(object.x && false)", "true"},
        {"object.x || object.y || false", .error = "no such key: x"},
        {"object.s && true", .error = "no such overload"},
        {"[0, 2].all(x, 2 / x == 2)", "false"},
        {"[0, 1].exists(x, 2 / x == 2)", "true"},
        {"[1, 0].exists_one(x, 2 / x == 2)", .error = "division by zero"},
        {"['x', 'y'].map(k, object[k])", .error = "no such key: x"},
        {"['x', 'y'].filter(k, object[k])", .error = "no such key: y"},
        {"object.n.all(x, true)", .error = "got 'types.Null', expected iterable type"},
    };
    expect_on_object(cases, COUNT_OF(cases));
}

static void macros(void **state) {
    (void)state;
    CelCase cases[] = {
        {"object.l.map(x, x > 1, x * 2)", "[4, 6]"},
        {"object.m.filter(k, true)", "[\"k\"]"},
        {"object.l.transformList(i, v, i != 1, i + v)", "[1, 5]"},
        {"object.m.transformMap(k, v, v + 1)", "{\"k\": 2}"},
        {"object.m.transformMapEntry(k, v, {string(v): k})", "{\"1\": \"k\"}"},
        {"object.l.transformMapEntry(i, v, {'a': v})",
         .error = "insert failed: key a already exists"},
        {"object.l.sortBy(x, 0 - x)", "[3, 2, 1]"},
        {"[object.?s.optMap(s, s.size()), object.?x.optFlatMap(s, optional.of(0))]", "[3, null]"},
        {"[1].all(a, [2].all(b, [3].all(c, [4].all(d, [5].all(e, a + b + c + d + e == 15)))))",
         "true"},
    };
    expect_on_object(cases, COUNT_OF(cases));
}

static void the_api_servers_quirks_are_kept(void **state) {
    (void)state;
    CelCase cases[] = {
        {"object.?s.optMap(s, quantity('1')).value()",
         .error = "unsupported conversion to ref.Val: (*resource.Quantity)1"},
        {"[optional.of(optional.none())].map(x, x.value() == null)", "[true]"},
        {"[optional.of(optional.of(1))].filter(x, true)[0].value() == dyn(1)", "true"},
        {"(true ? [optional.of(object)][0] : object.?m).t", .error = "no such key: t"},
        {"[?object.?s.optMap(s, ip('::1'))].size()", "1"},
        {"true ? has(object.?m.x) : false", "null"},
        {"object.m[object.l]", .error = "invalid qualifier type: []interface {}"},
        {"dyn(bytes(object.s)) in ['a']",
         .error = "internal error: runtime error: hash of unhashable type types.Bytes"},
        {"duration(object[?'s'].value())", .error = "no such overload: duration(string)"},
        {"true || '%s'.format([{?'b': dyn(1)}]) == ''", "true"},
        {"object[?'s'].value().indexOf('a')", .error = "no such overload: indexOf(string, string)"},
        {"{b'a': 1}", .refused = "unhashable"},
    };
    expect_on_object(cases, COUNT_OF(cases));
}

static void costs_are_the_api_servers(void **state) {
    (void)state;
    CelCase cases[] = {
        {"true ? [int('1')] : []", "[1]", .cost = CEL_FREE},
        {"has(object.t)", "true", .cost = 1},
        {"object.t == true", "true", .cost = 3},
        {"object.s in ['a', 'abc']", "true", .cost = 2},
        {"3 in object.l", "true", .cost = 3},
        {"3 in [object.l[0], object.l[1]]", "false", .cost = 18},
        {"object.?x.orValue(true)", "true", .cost = 1},
        {"object.t ? object.s : ''", "\"abc\"", .cost = 3},
        {"'more than ten letters' + object.s", "\"more than ten lettersabc\"", .cost = 5},
        {"optional.of(object.?s).optMap(a, a.optMap(b, b))", "\"abc\"", .cost = 15},
        {"object.?s.optMap(s, object).t", "true", .cost = 6},
        {"object.l.all(x, x > 0)", "true", .cost = 18},
        {"object.l.exists(x, x == 2)", "true", .cost = 18},
        {"object.l.exists_one(x, x == 2)", "true", .cost = 12},
        {"object.l.map(x, x).size() == 3", "true", .cost = 44},
        {"object.l.filter(x, x > 1).size() == 2", "true", .cost = 37},
    };
    expect_on_object(cases, COUNT_OF(cases));
}

static void nothing_absorbs_a_spent_budget(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"[lists.range(1000)].all(l, l.all(a, l.all(b, true))) || true",
         .error = "operation cancelled: actual cost limit exceeded"},
    };
    EXPECT_CEL(cases);
}

// Whatever allocation fails, the result is never a wrong answer.
static void a_full_arena_stops_the_evaluation(void **state) {
    (void)state;
    Source source = {STR("test"), STR("[1, 2].map(x, {'k': string(x) + 'a'}).exists(m, m.?k == "
                                      "optional.of('2a')) || [0].all(x, 1 / x > 0) && false")};
    bool answered = false;
    for (size_t limit = 0; !answered; limit += 24) {
        Arena arena = arena_make(limit);
        const CelProgram *program;
        Diag diag = {0};
        if (cel_compile(&arena, &(CelEnv){.libraries = cel_native_libraries}, &source, &program,
                        &diag)) {
            CelEval eval = {&arena, NULL, CEL_COST_LIMIT};
            answered = value_is_true(cel_run(program, &eval));
            assert_int_equal(eval.stop, answered ? CEL_RUNNING : CEL_OUT_OF_MEMORY);
        } else {
            expect_contains("error", str_from(diag.message), "memory limit");
        }
        arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_is_checked),
        cmocka_unit_test(selection),
        cmocka_unit_test(errors_are_absorbed_only_by_a_deciding_term),
        cmocka_unit_test(macros),
        cmocka_unit_test(the_api_servers_quirks_are_kept),
        cmocka_unit_test(costs_are_the_api_servers),
        cmocka_unit_test(nothing_absorbs_a_spent_budget),
        cmocka_unit_test(a_full_arena_stops_the_evaluation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
