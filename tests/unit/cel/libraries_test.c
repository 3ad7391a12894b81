// An expression can use only the libraries that its environment lists.
#include "support/cel.h"

static Value twice(CelEval *eval, const Value *args) {
    return cel_add(eval, args[0], args[0]);
}

static Value size_of_bool(CelEval *eval, const Value *args) {
    (void)eval, (void)args;
    return value_int(1);
}

static Value name_of_list(CelEval *eval, const Value *args) {
    (void)eval, (void)args;
    return value_cstr("a list");
}

static const CelType widget = {CEL_KIND_OPAQUE, "acme.Widget"};

// A new function, and new overloads of two of Kubernetes' functions.
static const CelOverload overloads[] = {
    {"acme.twice", CEL_GLOBAL, {CEL_INT}, CEL_INT, twice},
    {"size", CEL_GLOBAL, {CEL_BOOL}, CEL_INT, size_of_bool},
    {"string", CEL_GLOBAL, {&cel_type_list}, CEL_STRING, name_of_list},
};

static const CelLibrary acme = {
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .named_types = (const CelType *const[]){&widget, NULL},
    .not_in_kubernetes = true,
};

static const CelLibrary *const kubernetes[] = {CEL_KUBERNETES_LIBRARIES, NULL};
static const CelLibrary *const with_acme[] = {CEL_KUBERNETES_LIBRARIES, &acme, NULL};
static const CelLibrary *const operators_only[] = {&cel_operators_library, NULL};

static const CelField variables[] = {{"object", CEL_DYN}};

// NULL if the expression is rejected.
static const CelProgram *compile(const CelLibrary *const *libraries, const char *text, Diag *diag) {
    *diag = (Diag){0};
    Source *source = ARENA_NEW(test_arena(), Source, 1);
    if (!source)
        return NULL;
    source->text = str_from(text);
    CelEnv env = {variables, COUNT_OF(variables), .libraries = libraries};
    const CelProgram *program;
    return cel_compile(test_arena(), &env, source, &program, diag) ? program : NULL;
}

static void only_listed_libraries_can_be_used(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"acme.twice(2)", "4", .libraries = with_acme},
        {"acme.twice(2)", .refused = "undeclared reference to 'twice'"},
        {"usher.sha256('').size()", "64"},
        {"usher.sha256('')", .refused = "undeclared reference", .libraries = kubernetes},
        {"size(true)", "1", .libraries = with_acme},
        {"size(true)", .refused = "no matching overload"},
        // Types.
        {"dyn(acme.Widget) != dyn(int)", "true", .libraries = with_acme},
        {"dyn(acme.Widget) != dyn(int)", .refused = "undeclared reference to 'acme'"},
        {"Object{}", .refused = "undeclared reference to 'Object'", .mutation = true,
         .libraries = operators_only},
        // Macros.
        {"[1].all(n, n == 1)", "true", .libraries = operators_only},
        {"[1].sortBy(n, n)", .refused = "undeclared reference to 'sortBy'",
         .libraries = operators_only},
        {"object.?a.optMap(n, n)", .refused = "undeclared reference to 'optMap'",
         .libraries = operators_only},
        // Dispatch at run time.
        {"string(object)", "\"a list\"", .object = "[]", .libraries = with_acme},
        {"string(object)", .error = "no such overload: string(list)", .object = "[]"},
    };
    EXPECT_CEL(cases);
}

static void only_listed_libraries_are_suggested(void **state) {
    (void)state;
    static const struct {
        const char *expression, *advice;
        const CelLibrary *const *with, *const *without;
    } cases[] = {
        {"usher.sha265('')", "'usher.sha256'", cel_native_libraries, kubernetes},
        {"acme.twise(1)", "'acme.twice'", with_acme, cel_native_libraries},
        {"[1].sortBi(n, n)", "'sortBy'", kubernetes, operators_only},
        {"'a'.trim", "trim()", kubernetes, operators_only},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Diag diag;
        assert_null(compile(cases[i].with, cases[i].expression, &diag));
        expect_contains(cases[i].expression, str_from(diag.fix), cases[i].advice);
        assert_null(compile(cases[i].without, cases[i].expression, &diag));
        expect_text(cases[i].expression, str_from(diag.fix), "");
    }
}

static void the_library_and_not_the_name_marks_an_extension(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"[1].all(n, acme.twice(n) > 0)", "acme.twice"},
        {"size(true)", "size"},
        {"size('a')", ""},
        {"string(object)", "string"}, // may be dispatched to acme's overload
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Diag diag;
        const CelProgram *program = compile(with_acme, cases[i][0], &diag);
        assert_non_null(program);
        expect_text(cases[i][0], str_from(cel_program_extension(program)), cases[i][1]);
    }
}

static void a_subexpression_keeps_the_libraries_of_its_program(void **state) {
    (void)state;
    Diag diag;
    const CelProgram *whole = compile(with_acme, "string(object) == ''", &diag);
    assert_non_null(whole);
    const CelProgram *part =
        cel_program_subexpression(test_arena(), whole, cel_program_tree(whole)->args[0], NULL);
    assert_non_null(part);
    Value object = test_json("[]");
    CelEval eval = {.arena = test_arena(), .cost_limit = CEL_COST_LIMIT, .variables = &object};
    expect_text("string(object)", value_str(cel_run(part, &eval)), "a list");
}

static void failures_carry_their_codes(void **state) {
    (void)state;
    Diag diag;
    assert_null(compile(kubernetes, "1 + params.a", &diag));
    assert_int_equal(diag.code, DIAG_UNDECLARED_VARIABLE);
    expect_text("the span", span_text(diag.span), "params");
    assert_null(compile(kubernetes, "params(1)", &diag));
    assert_int_equal(diag.code, DIAG_OTHER);

    const CelProgram *program = compile(kubernetes, "object.a", &diag);
    assert_non_null(program);
    Value object = test_json("{}");
    CelEval eval = {.arena = test_arena(), .cost_limit = CEL_COST_LIMIT, .variables = &object};
    assert_int_equal(cel_error_code(cel_run(program, &eval)), CEL_ERROR_OTHER);
    eval.cost_limit = 0;
    assert_int_equal(cel_error_code(cel_run(program, &eval)), CEL_ERROR_STOPPED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_listed_libraries_can_be_used),
        cmocka_unit_test(only_listed_libraries_are_suggested),
        cmocka_unit_test(the_library_and_not_the_name_marks_an_extension),
        cmocka_unit_test(a_subexpression_keeps_the_libraries_of_its_program),
        cmocka_unit_test(failures_carry_their_codes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
