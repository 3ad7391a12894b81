#include "cel/lib/authorizer.h"
#include "support/cel.h"

// Gives a fixed status, and remembers what was asked.
typedef struct {
    Value status, spec;
    CelStop stop;
} Reviewer;

static Value review(void *self, Arena *arena, Value spec) {
    (void)arena;
    Reviewer *reviewer = self;
    reviewer->spec = spec;
    return reviewer->status;
}

static Value run(Reviewer *reviewer, const char *expression) {
    static const CelField fields[] = {{"authorizer", &cel_type_authorizer},
                                      {"authorizer.requestResource", &cel_type_resource_check}};
    Arena *arena = test_arena();
    Value user = test_yaml("{username: ann, uid: u1, groups: [dev], extra: {k: [v]}}");
    Value variables[] = {cel_authorizer(arena, user),
                         cel_resource_check(arena, user, STR("apps"), STR("deployments"), STR(""),
                                            STR("prod"), STR("web"))};
    Source source = {STR("test"), str_from(expression)};
    const CelProgram *program;
    Diag diag = {0};
    if (!cel_compile(arena, &(CelEnv){fields, COUNT_OF(fields), .libraries = cel_native_libraries},
                     &source, &program, &diag))
        fail_msg("%s: %s", expression, diag.message);
    CelEval eval = {.arena = arena,
                    .host = &(CelHost){reviewer, review},
                    .cost_limit = CEL_COST_LIMIT,
                    .variables = variables};
    Value result = cel_run(program, &eval);
    reviewer->stop = eval.stop;
    return result;
}

static Value spec_of(const char *expression) {
    Reviewer reviewer = {value_empty_map()};
    assert_false(cel_is_error(run(&reviewer, expression)));
    return reviewer.spec;
}

static void asks_for_a_subject_access_review(void **state) {
    (void)state;
    expect_value("the request's resource",
                 spec_of("authorizer.requestResource.subresource('scale').check('get')"),
                 test_yaml("{user: ann, uid: u1, groups: [dev], extra: {k: [v]},"
                           " resourceAttributes: {verb: get, group: apps, version: '*',"
                           " resource: deployments, subresource: scale, namespace: prod,"
                           " name: web}}"));
    expect_value("a service account",
                 spec_of("authorizer.serviceAccount('ci', 'bot').path('/x').check('post')"),
                 test_yaml("{user: 'system:serviceaccount:ci:bot',"
                           " groups: ['system:serviceaccounts', 'system:serviceaccounts:ci'],"
                           " nonResourceAttributes: {verb: post, path: /x}}"));
}

static void passes_on_only_selectors_that_parse(void **state) {
    (void)state;
    static const struct {
        const char *method, *text;
        bool parses;
    } cases[] = {
        {"labelSelector", "a in (b),!c", true},   {"labelSelector", "a in", false},
        {"fieldSelector", "a=b,,c!=d,e==", true}, {"fieldSelector", "a=b\\,c", true},
        {"fieldSelector", "a=b,c", false},        {"fieldSelector", "a=b=c", false},
        {"fieldSelector", "a!==b", false},        {"fieldSelector", "a=\\b", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str call = str_format(test_arena(), "authorizer.requestResource.%s(r'%s').check('list')",
                              cases[i].method, cases[i].text);
        Value attributes = value_field(spec_of(call.ptr), "resourceAttributes");
        expect_text(call.ptr, value_text(value_field(attributes, cases[i].method), "rawSelector"),
                    cases[i].parses ? cases[i].text : "");
    }
}

static void reads_the_status(void **state) {
    (void)state;
    Reviewer reviewer = {test_yaml("{allowed: false, reason: because, evaluationError: down}")};
    Value result = run(&reviewer, "[authorizer.path('/').check('get')].map(d, '%s %s %s %s'"
                                  ".format([d.allowed(), d.reason(), d.errored(), d.error()]))");
    expect_json("decision", result, "[\"false because true down\"]");
}

static void an_error_of_the_host_is_no_decision(void **state) {
    (void)state;
    Reviewer reviewer = {cel_error_from(STR("not yet"))};
    Value result = run(&reviewer, "authorizer.path('/').check('get').allowed()");
    expect_text("error", cel_error_text(result), "not yet");
}

static void affords_two_checks(void **state) {
    (void)state;
    Reviewer reviewer = {test_yaml("{allowed: true}")};
    assert_true(value_is_true(
        run(&reviewer, "['a', 'b'].all(v, authorizer.path('/').check(v).allowed())")));
    run(&reviewer, "['a', 'b', 'c'].all(v, authorizer.path('/').check(v).allowed())");
    assert_int_equal(reviewer.stop, CEL_OVER_BUDGET);
}

static void refuses_bad_names(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"authorizer.path(' ')", "path must not be empty"},
        {"authorizer.group('').resource('')", "resource must not be empty"},
        {"authorizer.serviceAccount('a', 'B')", "Invalid service account name"},
        {"authorizer.serviceAccount('a.b', 'a.b')", "Invalid service account namespace"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value result = run(&(Reviewer){0}, cases[i][0]);
        assert_true(cel_is_error(result));
        expect_text(cases[i][0], cel_error_text(result), cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(asks_for_a_subject_access_review),
        cmocka_unit_test(passes_on_only_selectors_that_parse),
        cmocka_unit_test(reads_the_status),
        cmocka_unit_test(an_error_of_the_host_is_no_decision),
        cmocka_unit_test(affords_two_checks),
        cmocka_unit_test(refuses_bad_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
