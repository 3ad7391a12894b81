// What the evaluator records, and what a verdict derives from that.
#include "data/diff.h"
#include "support/policy.h"

// One word for each result: its outcome, its rule and its actions, as in "fail1:deny+audit".
static Str describe(const PolicyResultVec *results) {
    static const char *const outcomes[] = {"pass", "fail", "error", "mutated", "annotation"};
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < results->len; i++) {
        const PolicyResult *result = &results->items[i];
        buf_printf(&text, "%s%.*s/%s", i ? " " : "", STR_ARG(result->policy),
                   outcomes[result->outcome]);
        if (result->rule_type != POLICY_RULE_NONE)
            buf_printf(&text, "%zu", result->rule);
        buf_add_cstr(&text, result->actions & ACTION_DENY ? ":deny" : "");
        buf_add_cstr(&text, result->actions & ACTION_WARN ? ":warn" : "");
        buf_add_cstr(&text, result->actions & ACTION_AUDIT ? ":audit" : "");
    }
    return buf_str(&text);
}

#define THREE_VALIDATIONS                                                                          \
    "validations: [{expression: 'false', message: first}, {expression: 'true'}, "                  \
    "{expression: 'object.none == 1'}]"
#define WARN_AND_AUDIT "validationActions: [Warn, Audit]"
#define ADD(path, value) JSON_PATCH("JSONPatch{op: 'add', path: '" path "', value: " value "}")

// The mutating policy 'q', which runs after 'p' and adds a key.
#define POLICY_Q                                                                                   \
    "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicy, metadata: "      \
    "{name: q}, spec: {reinvocationPolicy: Never, matchConstraints: {resourceRules: [{apiGroups: " \
    "['*'], apiVersions: ['*'], operations: [CREATE], resources: ['*']}]}, mutations: [" ADD(      \
        "/data/q", "'1'") "]}}\n---\n"                                                             \
                          "{apiVersion: admissionregistration.k8s.io/v1, kind: "                   \
                          "MutatingAdmissionPolicyBinding, "                                       \
                          "metadata: {name: q}, spec: {policyName: q}}"

static void every_failure_has_a_result(void **state) {
    (void)state;
    static const struct {
        AdmitCase row;
        const char *results;
    } cases[] = {
        {{"passed", VALIDATES("true")}, "p/pass"},
        {{"denied", THREE_VALIDATIONS}, "p/fail0:deny p/error2:deny"},
        {{"warned", THREE_VALIDATIONS, WARN_AND_AUDIT}, "p/fail0:warn:audit p/error2:warn:audit"},
        {{"ignored", THREE_VALIDATIONS ", failurePolicy: Ignore"}, "p/fail0:deny p/error2"},
        {{"annotated", "auditAnnotations: [{key: k, valueExpression: request.name}]"},
         "p/annotation0 p/pass"},
        {{"an annotation's error denies under any binding",
          "auditAnnotations: [{key: k, valueExpression: string(object.none)}]", WARN_AND_AUDIT},
         "p/error0:deny"},
        {{"mutated", "mutations: [" ADD("/data/a", "'1'") "," ADD("/data/b", "'2'") "]"},
         "p/mutated1"},
        {{"after an ignored error",
          "failurePolicy: Ignore, mutations: [" ADD("/x/y", "1") "," ADD("/data/b", "'2'") "]"},
         "p/error0 p/mutated1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Verdict verdict = admit_case(&cases[i].row);
        expect_text(cases[i].row.name, describe(&verdict.results), cases[i].results);
    }
}

static void an_error_has_its_cause(void **state) {
    (void)state;
    static const struct {
        AdmitCase row;
        PolicyErrorCause cause;
    } cases[] = {
        {{"false", VALIDATES("false")}, POLICY_ERROR_NONE},
        {{"validation", VALIDATES("object.none == 1")}, POLICY_ERROR_EXPRESSION},
        {{"condition",
          VALIDATES("true") ", matchConditions: [{name: c, expression: object.none == 1}]"},
         POLICY_ERROR_EXPRESSION},
        {{"mutation", "mutations: [" ADD("/data/b", "object.none") "]"}, POLICY_ERROR_EXPRESSION},
        {{"patch", "mutations: [" ADD("/x/y", "1") "]"}, POLICY_ERROR_PATCH},
        {{"unknown field", "mutations: [" ADD("/x", "1") "]"}, POLICY_ERROR_DECODING},
        {{"params", VALIDATES("true") ", paramKind: {apiVersion: v1, kind: Secret}",
          "paramRef: {name: none, parameterNotFoundAction: Deny}"},
         POLICY_ERROR_CONFIGURATION},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Verdict verdict = admit_case(&cases[i].row);
        if (verdict.results.len != 1 || verdict.results.items[0].cause != cases[i].cause)
            fail_msg("%s", cases[i].row.name);
        expect_text(cases[i].row.name, verdict.denied_by, "p");
    }
}

static void a_result_has_the_bare_message_and_the_patch(void **state) {
    (void)state;
    Verdict verdict = admit_case(&(AdmitCase){"warned", THREE_VALIDATIONS, WARN_AND_AUDIT});
    expect_text("message", verdict.results.items[0].message, "first");
    expect_text("policy", verdict_warning_policy(&verdict, verdict.warnings.items[1]), "p");
    expect_text("no policy", verdict_warning_policy(&verdict, STR("other")), "");

    verdict = admit_case(
        &(AdmitCase){"mutated", "mutations: [" ADD("/data/b", "'2'") "]", .documents = POLICY_Q});
    const PolicyResult *second = &verdict.results.items[1];
    expect_json("patch", diff_patch(test_arena(), second->before, second->after),
                "[{\"op\": \"add\", \"path\": \"/data/q\", \"value\": \"1\"}]");
}

static void a_summary_covers_both_passes(void **state) {
    (void)state;
    Verdict verdict =
        admit_case(&(AdmitCase){"reinvoked",
                                "reinvocationPolicy: IfNeeded, mutations: [" ADD(
                                    "/data/a", "object.data.?q.hasValue() ? '2' : '1'") "]",
                                .documents = POLICY_Q});
    expect_text("results", describe(&verdict.results), "p/pass q/mutated0 p/mutated0");
    size_t count = 0;
    PolicySummary summary;
    for (size_t at = 0; policy_next_summary(&verdict.results, &at, &summary); count++)
        assert_int_equal(summary.effect, POLICY_EFFECT_MUTATED);
    assert_int_equal(count, 2);
    expect_text("mutators", policy_results_mutators(test_arena(), &verdict.results), "p, q");
}

static ClusterView steady_view;
static size_t list_calls;

// Lacks the first object at first, as an informer does if the object is created during a review.
static Fact list_that_grows(void *self, Arena *arena, Gvk gvk, Str namespace_name, Value *out) {
    Fact fact = steady_view.list(self, arena, gvk, namespace_name, out);
    if (list_calls++ == 0)
        *out = value_list(out->items + 1, out->len - 1);
    return fact;
}

static void the_second_pass_has_the_params_of_the_first(void **state) {
    (void)state;
    const AdmitCase row = {
        .name = "a param is created between the passes",
        .spec = "reinvocationPolicy: IfNeeded, paramKind: {apiVersion: v1, kind: ConfigMap}, "
                "mutations: [" ADD("/data/a", "object.data.a + params.metadata.name") "]",
        .binding = "paramRef: {selector: {}, parameterNotFoundAction: Deny}",
        .documents =
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: team}}\n---\n"
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: z, namespace: team}}",
    };
    Fixture fixture;
    fixture_load(&row, &fixture);
    steady_view = fixture.view;
    fixture.view.list = list_that_grows;
    expect_text(row.name, value_text(admit_fixture(&row, &fixture).object, "data.a"), "1zz");
    assert_int_equal(list_calls, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_failure_has_a_result),
        cmocka_unit_test(an_error_has_its_cause),
        cmocka_unit_test(a_result_has_the_bare_message_and_the_patch),
        cmocka_unit_test(a_summary_covers_both_passes),
        cmocka_unit_test(the_second_pass_has_the_params_of_the_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
