// What admit tells an observer.
#include "policy/observer.h"
#include "support/policy.h"

static void write_event(void *self, const PolicyEvent *event) {
    static const char *const steps[] = {
        [POLICY_EVENT_BEGIN] = "begin",
        [POLICY_EVENT_SECOND_PASS] = "again",
        [POLICY_EVENT_POLICY_MATCH] = "policy",
        [POLICY_EVENT_SELECTORS_MATCH] = "narrowing",
        [POLICY_EVENT_BINDING_MATCH] = "binding",
        [POLICY_EVENT_NO_PARAMS] = "params",
        [POLICY_EVENT_MISCONFIGURED] = "configuration",
        [POLICY_EVENT_CONDITIONS] = "condition",
        [POLICY_EVENT_VALIDATION] = "validation",
        [POLICY_EVENT_MESSAGE] = "message",
        [POLICY_EVENT_AUDIT_ANNOTATION] = "annotation",
        [POLICY_EVENT_MUTATION] = "mutation",
    };
    static const char results[] = {[POLICY_OUTCOME_PASS] = '+',
                                   [POLICY_OUTCOME_FAIL] = '-',
                                   [POLICY_OUTCOME_ERROR] = '!',
                                   [POLICY_OUTCOME_MUTATED] = '*'};
    Buf *out = self;
    buf_printf(out, "%s%s", out->len ? " " : "", steps[event->type]);
    if (event->inputs)
        buf_printf(out, "%zu", event->index);
    if (event->policy)
        buf_add_char(out, results[event->outcome]);
    assert_true((event->outcome == POLICY_OUTCOME_ERROR) == (event->error.len > 0));
}

#define MATCHED "begin policy+ binding+ "
#define PARAMS VALIDATES("true") ", paramKind: {apiVersion: v1, kind: ConfigMap}"
#define SETS(value) JSON_PATCH("JSONPatch{op: 'add', path: '/data/a', value: " value "}")

static void every_step_sends_an_event(void **state) {
    (void)state;
    static const struct {
        AdmitCase row;
        const char *want;
    } cases[] = {
        {{"validations", "validations: [{expression: 'true'}, {expression: 'false'}, "
                         "{expression: 'object.x == 1'}]"},
         MATCHED "condition0+ validation0+ validation1- validation2!"},
        {{"a message",
          "validations: [{expression: 'false', messageExpression: 'string(object.x)'}]"},
         MATCHED "condition0+ validation0- message0!"},
        {{"an annotation", "auditAnnotations: [{key: k, valueExpression: 'string(object.x)'}]"},
         MATCHED "condition0+ annotation0!"},
        {{"a false condition outranks an error",
          VALIDATES("true") ", matchConditions: [{name: a, expression: 'object.x == 1'}, "
                            "{name: b, expression: 'false'}, {name: c, expression: 'false'}]"},
         MATCHED "condition1-"},
        {{"the first error of a condition",
          VALIDATES("true") ", matchConditions: [{name: a, expression: 'true'}, {name: b, "
                            "expression: 'object.x == 1'}, {name: c, expression: 'true'}]"},
         MATCHED "condition1!"},
        {{"a binding's selector", VALIDATES("true"),
          "matchResources: {objectSelector: {matchLabels: {a: b}}}"},
         "begin policy+ binding-"},
        {{"the set's selector", VALIDATES("true"), .policy_options.object_selector = STR_INIT("a")},
         "begin policy+ narrowing-"},
        {{"no params", PARAMS, "paramRef: {name: x, parameterNotFoundAction: Allow}"},
         MATCHED "params-"},
        {{"params that must exist", PARAMS, "paramRef: {name: x, parameterNotFoundAction: Deny}"},
         MATCHED "configuration!"},
        {{"mutations", "mutations: [" SETS("'1'") ", " SETS("'2'") "]"},
         MATCHED "condition0+ mutation0+ mutation1* again policy+ binding+ condition0+"},
        {{"an ignored error", "failurePolicy: Ignore, mutations: [" SETS("object.x") "]"},
         MATCHED "condition0+ mutation0!"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buf told = buf_in(test_arena());
        AdmitCase row = cases[i].row;
        Verdict unwatched = admit_case(&row);
        row.options.observer = &(PolicyObserver){&told, write_event};
        Verdict watched = admit_case(&row);
        expect_text(row.name, buf_str(&told), cases[i].want);
        assert_true(str_eq(watched.message, unwatched.message));
        expect_value(row.name, watched.object, unwatched.object);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_step_sends_an_event)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
