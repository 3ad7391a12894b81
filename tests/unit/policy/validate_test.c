#include "support/policy.h"

#define FALSE_VALIDATION VALIDATES("false")
#define FAILING VALIDATES("object.none == 1")
#define FAILURE "expression 'object.none == 1' resulted in error: no such key: none"
#define WARN "validationActions: [Warn]"
#define WARNING "Validation failed for ValidatingAdmissionPolicy 'p' with binding 'b': "
#define SPENT                                                                                      \
    "validation failed due to running out of cost budget, no further validation rules will be run"

// clang-format off
static void denials(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"a true validation passes", VALIDATES("object.data.a == '1'")},
        {"the whole status", VALIDATES(" false "),
         .denied = "configmaps \"settings\" is forbidden: ValidatingAdmissionPolicy 'p' with "
                   "binding 'b' denied request: failed expression: false",
         .code = 422, .reason = "Invalid",
         .details = "name: settings, kind: configmaps, causes: [{message: \"ValidatingAdmission"
                    "Policy 'p' with binding 'b' denied request: failed expression: false\"}]"},
        {"a group and a generated name", "validations: [{expression: 'false', message: m}]",
         .request = "object: {apiVersion: apps/v1, kind: Deployment, metadata: {generateName: w-}}",
         .denied = "deployments.apps \"w-\" is forbidden: ValidatingAdmissionPolicy 'p' with "
                   "binding 'b' denied request: m"},
        {"no name at all", "validations: [{expression: 'false', message: m}]",
         .request = "object: {apiVersion: v1, kind: Pod}",
         .denied = "pods \"Unknown\" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' "
                   "denied request: m"},
        {"Forbidden", "validations: [{expression: 'false', reason: Forbidden}]",
         .denied = "false", .code = 403, .reason = "Forbidden"},
        {"too large", "validations: [{expression: 'false', reason: RequestEntityTooLarge}]",
         .denied = "false", .code = 413},
        {"an error ignores the reason and the message",
         "validations: [{expression: 'object.none == 1', reason: Forbidden, message: m}]",
         .denied = FAILURE, .code = 422},
        {"Ignore passes over an error", FAILING ", failurePolicy: Ignore"},
        {"Ignore does not pass over false", FALSE_VALIDATION ", failurePolicy: Ignore",
         .denied = "false"},
        {"the first failure is reported", "validations: [{expression: 'true'},"
         "{expression: 'false', message: one}, {expression: 'false', message: two}]",
         .denied = "one"},
        {"policies are ordered by name", FALSE_VALIDATION, .documents =
         "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicy\n"
         "metadata: {name: q}\nspec: {validations: [{expression: '1 == 2'}], matchConstraints: "
         "{resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], "
         "resources: [configmaps]}]}}\n---\n"
         "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicyBinding\n"
         "metadata: {name: a}\nspec: {policyName: q, validationActions: [Deny]}",
         .denied = "failed expression: false"},
        {"reviews are exempt", FALSE_VALIDATION,
         .request = "object: {apiVersion: authentication.k8s.io/v1, kind: TokenReview}"},
        {"the mutating phase does not validate", FALSE_VALIDATION, .options = {ADMIT_MUTATE}},
    };
    EXPECT_ADMIT(cases);
}

#define WITH_MESSAGE(expression) \
    "validations: [{expression: 'false', message: ' plain ', " \
    "messageExpression: \"" expression "\"}]"

static void messages(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"computed and trimmed", WITH_MESSAGE("' a is ' + object.data.a"), .denied = ": a is 1"},
        {"an error falls back", WITH_MESSAGE("string(object.none)"), .denied = ": plain"},
        {"so does a blank", WITH_MESSAGE("' '"), .denied = ": plain"},
        {"and two lines", WITH_MESSAGE("'a\\\\nb'"), .denied = ": plain"},
        {"5120 bytes fit", WITH_MESSAGE("lists.range(5120).map(i, 'x').join()"), .denied = "xxx"},
        {"5121 do not", WITH_MESSAGE("lists.range(5121).map(i, 'x').join()"), .denied = ": plain"},
        {"a variable has no authorizer here", WITH_MESSAGE("variables.v")
         ", variables: [{name: v, expression: \"authorizer.path('/').check('get').reason() + "
         "'x'\"}]",
         .denied = ": plain"},
    };
    EXPECT_ADMIT(cases);
}

static void actions(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"Warn gives each text once", "validations: [{expression: 'false', message: a},"
         "{expression: 'false', message: b}, {expression: 'false', message: a}]", WARN,
         .warnings = "[\"" WARNING "a\", \"" WARNING "b\"]"},
        {"an error only warns", FAILING, WARN, .warnings = "[\"" WARNING FAILURE "\"]"},
        {"a warning with a line break is dropped", VALIDATES("false ||\\n false"), WARN},
        {"Audit keeps the first failure", "validations: [{expression: 'true'},"
         "{expression: 'false', message: 'a<b'}, {expression: 'false'}]",
         "validationActions: [Audit]",
         .audit_annotations = AUDIT_FAILURE_KEY ": '[{\"message\":\"a\\u003cb\",\"policy\":\"p\","
                              "\"binding\":\"b\",\"expressionIndex\":1,"
                              "\"validationActions\":[\"Audit\"]}]'"},
        {"annotations are trimmed, and empty ones left out",
         "auditAnnotations: [{key: a, valueExpression: \"' x '\"}, {key: b, valueExpression: "
         "'null'},"
         "{key: c, valueExpression: \"''\"}]", .audit_annotations = "p/a: x"},
        {"an annotation's error denies under Warn",
         "auditAnnotations: [{key: a, valueExpression: 'string(object.none)'}]", WARN,
         .denied = "no such key: none"},
        {"unless it is ignored", "failurePolicy: Ignore, auditAnnotations: ["
         "{key: a, valueExpression: 'string(object.none)'}, {key: b, valueExpression: \"'x'\"}]",
         .audit_annotations = "p/b: x"},
        {"no failurePolicy excuses one of the wrong type",
         "failurePolicy: Ignore, auditAnnotations: "
         "[{key: a, valueExpression: \"(['a'] + dyn([1]))[1]\"}]",
         .denied = "unsupported return type: int. Return type must be either string or null."},
        {"annotations have no authorizer", "auditAnnotations: [{key: a, valueExpression: "
         "\"authorizer.path('/').check('get').reason()\"}]",
         .denied = "no such attribute(s): authorizer"},
        {"warn_only does not deny", "validations: [{expression: 'false', message: m}]",
         .options = {.warn_only = true},
         .warnings = "[\"this request would have been denied: configmaps \\\"settings\\\" is "
                     "forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: "
                     "m\"]"},
    };
    EXPECT_ADMIT(cases);
}

#define CONDITIONS(first, second) FALSE_VALIDATION ", matchConditions: [" \
    "{name: a, expression: '" first "'}, {name: b, expression: '" second "'}]"

static void conditions(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"all hold", CONDITIONS("true", "true"), .denied = "failed expression: false"},
        {"false outranks an error", CONDITIONS("object.none == 1", "false")},
        {"equal errors are merged", CONDITIONS("object.none == 1", "object.none == 1"),
         .denied = "request: " FAILURE},
        {"others are listed", CONDITIONS("object.none == 1", "object.x == 1"),
         .denied = "[" FAILURE ", expression 'object.x == 1' resulted in error: no such key: x]"},
        {"Ignore skips the policy",
         CONDITIONS("object.none == 1", "true") ", failurePolicy: Ignore"},
        {"namespaceObject is null", CONDITIONS("namespaceObject != null", "true")},
    };
    EXPECT_ADMIT(cases);
}

static void variables(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"one that is not read is not run",
         VALIDATES("true") ", variables: [{name: bad, expression: object.none}]"},
        {"errors name each variable on the way", VALIDATES("variables.b == 1")
         ", variables: [{name: a, expression: object.none}, {name: b, expression: variables.a}]",
         .denied = "composited variable \"b\" fails to evaluate: composited variable \"a\" fails "
                   "to evaluate: no such key: none"},
        {"an error can be absorbed", VALIDATES("variables.bad == 1 || true")
         ", variables: [{name: bad, expression: object.none}]"},
        {"the last of one name wins everywhere", VALIDATES("variables.b == 2") ", variables: ["
         "{name: a, expression: '1'}, {name: b, expression: variables.a}, {name: a, expression: "
         "'2'}]"},
        {"a cycle is an error", VALIDATES("variables.a == 2")
         ", variables: [{name: a, expression: '1'}, {name: a, expression: variables.a + 1}]",
         .denied = "it depends on itself"},
        {"a name that looks escaped", VALIDATES("variables.a__b__c == 1")
         ", variables: [{name: a__b__c, expression: '1'}]", .denied = "no such key: a__b__c"},
    };
    EXPECT_ADMIT(cases);
}

#define TEAM "apiVersion: v1\nkind: Namespace\nstatus: {phase: Active}\n" \
    "metadata: {name: team, labels: {tier: gold}, managedFields: [{manager: m}], " \
    "ownerReferences: [{apiVersion: v1, kind: K, name: o, uid: u}]}"

static void inputs(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"request", VALIDATES("request.operation == 'CREATE' && request.name == 'settings' && "
         "request.resource.resource == 'configmaps' && request.userInfo.groups == ['devs'] && "
         "!request.dryRun && !has(request.subResource) && dyn(request).uid == '' && "
         "dyn(request).object == null && oldObject == null")},
        {"namespaceObject", VALIDATES("namespaceObject.metadata.labels.tier == 'gold' && "
         "namespaceObject.status.phase == 'Active' && !has(dyn(namespaceObject).kind) && "
         "dyn(namespaceObject).metadata.all(key, key in ['name', 'labels'])"), .documents = TEAM},
        {"annotations see its owners", "auditAnnotations: [{key: k, valueExpression: "
         "'string(dyn(namespaceObject).metadata.ownerReferences[0].name)'}]", .documents = TEAM,
         .audit_annotations = "p/k: o"},
        {"a Namespace is in none", VALIDATES("namespaceObject == null && request.namespace == 'x'"),
         .request = "object: {apiVersion: v1, kind: Namespace, metadata: {name: x}}"},
    };
    EXPECT_ADMIT(cases);
}

// Each check costs 350,000, so this costs a little over 700,000.
#define COSTLY "authorizer.path('/a').check('get').allowed() == " \
    "authorizer.path('/b').check('get').allowed()"
#define ITEM "{expression: \"" COSTLY "\"},"
#define ITEMS_14 ITEM ITEM ITEM ITEM ITEM ITEM ITEM ITEM ITEM ITEM ITEM ITEM ITEM ITEM
#define CONDITION(name) "{name: " name ", expression: \"" COSTLY "\"},"
#define CONDITIONS_3 CONDITION("a") CONDITION("b") CONDITION("c")
#define COSTLY_TEXT "string(sets.contains(lists.range(500), lists.range(500)))"

static void budgets(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"one expression", VALIDATES(COSTLY " && " COSTLY),
         .denied = "operation cancelled: actual cost limit exceeded"},
        {"a variable's cost is not its reader's, and counts once",
         "variables: [{name: v, expression: \"" COSTLY "\"}], "
         VALIDATES("lists.range(20).all(i, variables.v) && " COSTLY)},
        {"under the budget", "validations: [" ITEMS_14 "]"},
        {"over it, in place of a failure", "validations: [{expression: 'false'}," ITEMS_14 ITEM "]",
         .denied = "request: " SPENT},
        {"which Ignore then lets pass",
         "failurePolicy: Ignore, validations: [{expression: 'false'}," ITEMS_14 ITEM "]"},
        {"variables count", "variables: [{name: v, expression: \"" COSTLY "\"}], "
         "validations: [" ITEMS_14 "{expression: variables.v}]", .denied = SPENT},
        {"so does the message of a passing validation",
         "validations: [" ITEMS_14 "{expression: 'true', messageExpression: '" COSTLY_TEXT "'}]",
         .denied = "failed messageExpression: " SPENT},
        {"annotations have their own", "validations: [" ITEMS_14 "], "
         "auditAnnotations: [{key: k, valueExpression: '" COSTLY_TEXT "'}]",
         .audit_annotations = "p/k: 'true'"},
        {"conditions under theirs", VALIDATES("true") ", matchConditions: [" CONDITIONS_3 "]"},
        {"and over it, though one is false", VALIDATES("true") ", matchConditions: ["
         "{name: f, expression: 'false'}," CONDITIONS_3 CONDITION("d") "]", .denied = SPENT},
    };
    EXPECT_ADMIT(cases);
}
// clang-format on

static Verdict admit_chain_of_variables(int length) {
    Buf spec = buf_in(test_arena());
    buf_printf(&spec, VALIDATES("variables.v%d") ", variables: [{name: v0, expression: 'true'}",
               length);
    for (int i = 1; i <= length; i++)
        buf_printf(&spec, ", {name: v%d, expression: variables.v%d}", i, i - 1);
    buf_add_char(&spec, ']');
    return admit_case(&(AdmitCase){"a chain", buf_cstr(&spec)});
}

static void a_chain_of_variables_is_bounded(void **state) {
    (void)state;
    assert_true(admit_chain_of_variables(500).allowed);
    expect_contains("too long", admit_chain_of_variables(2100).message, "nested too deeply");
}

static void variables_cannot_double_a_type_without_end(void **state) {
    (void)state;
    Buf spec = buf_in(test_arena());
    buf_add_cstr(&spec, VALIDATES("variables.v0 == 1") ", variables: [{name: v0, expression: '1'}");
    for (int i = 0; i < 60; i++)
        buf_printf(&spec, ", {name: v%d, expression: '{variables.v%d: variables.v%d}'}", i + 1, i,
                   i);
    buf_add_char(&spec, ']');
    assert_true(admit_case(&(AdmitCase){"doubling", buf_cstr(&spec)}).allowed);
}

// The variables are read in order, so no variable is evaluated inside another.
static Verdict admit_wrapping_variables(int count) {
    Buf spec = buf_in(test_arena());
    buf_add_cstr(&spec, "variables: [{name: v0, expression: '1'}");
    for (int i = 1; i <= count; i++) {
        buf_printf(&spec, ", {name: v%d, expression: 'dyn(", i);
        buf_add_repeat(&spec, '[', 99);
        buf_printf(&spec, "variables.v%d", i - 1);
        buf_add_repeat(&spec, ']', 99);
        buf_add_cstr(&spec, ")'}");
    }
    buf_add_cstr(&spec, "], validations: [");
    for (int i = 1; i <= count; i++)
        buf_printf(&spec, "{expression: 'size(variables.v%d) == 1'},", i);
    buf_add_char(&spec, ']');
    return admit_case(&(AdmitCase){"wrapping", buf_cstr(&spec)});
}

static void variables_cannot_build_a_bottomless_value(void **state) {
    (void)state;
    assert_true(admit_wrapping_variables(200).allowed);
    expect_contains("too deep", admit_wrapping_variables(201).message, "nested too deeply");
}

static Verdict admit_warnings(int count, int length) {
    Buf spec = buf_in(test_arena());
    buf_add_cstr(&spec, "validations: [");
    for (int i = 0; i < count; i++)
        buf_printf(&spec, "{expression: 'false', message: m%02d%0*d},", i,
                   length - (int)strlen(WARNING "m00"), 0);
    buf_add_char(&spec, ']');
    return admit_case(&(AdmitCase){"warnings", buf_cstr(&spec), WARN});
}

static void many_warnings_are_cut_as_the_server_cuts_them(void **state) {
    (void)state;
    Verdict fitting = admit_warnings(4, 1024);
    assert_int_equal(fitting.warnings.len, 4);
    assert_int_equal(fitting.warnings.items[3].len, 1024);
    Verdict cut = admit_warnings(20, 1024);
    assert_int_equal(cut.warnings.len, 16);
    assert_int_equal(cut.warnings.items[0].len, 256);
}

static void outcomes_say_what_each_policy_did(void **state) {
    (void)state;
    static const struct {
        AdmitCase row;
        PolicyEffect effect;
        const char *error;
    } cases[] = {
        {{"passed", VALIDATES("true")}, POLICY_EFFECT_PASSED, ""},
        {{"denied", FALSE_VALIDATION}, POLICY_EFFECT_DENIED, ""},
        {{"warned", FAILING, WARN}, POLICY_EFFECT_WARNED, FAILURE},
        {{"ignored", FAILING ", failurePolicy: Ignore"}, POLICY_EFFECT_PASSED, FAILURE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Verdict verdict = admit_case(&cases[i].row);
        PolicySummary summary;
        size_t at = 0;
        assert_true(policy_next_summary(&verdict.results, &at, &summary));
        assert_int_equal(verdict.results.len, 1);
        assert_int_equal(summary.effect, cases[i].effect);
        expect_text(cases[i].row.name, summary.error, cases[i].error);
    }
    assert_int_equal(admit_case(&(AdmitCase){"unmet", CONDITIONS("true", "false")}).results.len, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(denials),
        cmocka_unit_test(messages),
        cmocka_unit_test(actions),
        cmocka_unit_test(conditions),
        cmocka_unit_test(variables),
        cmocka_unit_test(inputs),
        cmocka_unit_test(budgets),
        cmocka_unit_test(a_chain_of_variables_is_bounded),
        cmocka_unit_test(variables_cannot_double_a_type_without_end),
        cmocka_unit_test(variables_cannot_build_a_bottomless_value),
        cmocka_unit_test(many_warnings_are_cut_as_the_server_cuts_them),
        cmocka_unit_test(outcomes_say_what_each_policy_did),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
