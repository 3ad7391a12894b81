// PolicyExceptions, mostly for native policies. Each other dialect's tests have an exception too.
#include "support/kyverno.h"

// clang-format off
#define EXCEPTION_FOR(name, refs, spec) \
    KYVERNO("PolicyException", "name: " name ", namespace: ops", "policyRefs: [" refs "], " spec)
#define POLICY_P "{kind: ValidatingAdmissionPolicy, name: p}"
#define EXCEPTION(spec) EXCEPTION_FOR("e", POLICY_P, spec)
#define WHEN(expression) "matchConditions: [" CONDITION(expression) "]"
#define ADDS_B "mutations: [" JSON_PATCH("JSONPatch{op: 'add', path: '/data/b', value: '2'}") "]"

static const AdmitCase cases[] = {
    {"with no conditions, every request is excused", REFUSES, .documents = EXCEPTION("")},
    {"a condition holds", REFUSES,
     .documents = EXCEPTION(WHEN("object.metadata.name == 'settings'"))},
    {"a condition is false", REFUSES,
     .documents = EXCEPTION(WHEN("request.userInfo.username == 'ops'")), .denied = "refused"},
    {"a condition reads the Namespace", REFUSES,
     .documents = EXCEPTION(WHEN("namespaceObject.metadata.labels.legacy == 'true'"))
                  "{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {legacy: 'true'}}}"},
    {"a binding is named", REFUSES,
     .documents = EXCEPTION_FOR("e", "{kind: ValidatingAdmissionPolicyBinding, name: b}", "")},
    {"the kind is compared", REFUSES,
     .documents = EXCEPTION_FOR("e", "{kind: ValidatingPolicy, name: p}", ""), .denied = "refused"},
    {"a name is no pattern", REFUSES,
     .documents = EXCEPTION_FOR("e", "{kind: ValidatingAdmissionPolicy, name: '*'}", ""),
     .denied = "refused"},
    {"one that fails excuses nothing", REFUSES,
     .documents = EXCEPTION(WHEN("object.none == 1")), .denied = "refused"},
    {"nor under Ignore", REFUSES ", failurePolicy: Ignore",
     .documents = EXCEPTION(WHEN("object.none == 1")), .denied = "refused"},
    {"one that fails denies no compliant object", VALIDATES("true"),
     .documents = EXCEPTION(WHEN("object.none == 1"))},
    {"nor does one that runs out of budget", VALIDATES("true"),
     .documents = EXCEPTION(WHEN(TOO_COSTLY))},
    {"one that fails does not hinder another", REFUSES,
     .documents = EXCEPTION(WHEN("object.none == 1")) EXCEPTION_FOR("f", POLICY_P, "")},
    {"lists alone excuse nothing", REFUSES,
     .documents = EXCEPTION("images: [nginx]"), .denied = "refused"},
    {"missing params are excused too", REFUSES ", paramKind: {apiVersion: v1, kind: Secret}",
     "paramRef: {name: gone, parameterNotFoundAction: Deny}", EXCEPTION("")},
    {"a mutation is not made", ADDS_B,
     .documents = EXCEPTION_FOR("e", "{kind: MutatingAdmissionPolicy, name: p}", "")},
    {"a mutation is made if the exception fails", ADDS_B,
     .documents = EXCEPTION_FOR("e", "{kind: MutatingAdmissionPolicy, name: p}", WHEN("1 / 0 == 1")),
     .changes = "data: {a: '1', b: '2'}"},
};

#define READS_LISTS KYVERNO("ValidatingPolicy", "name: v", ON_CONFIG_MAPS \
    "validations: [{expression: 'false', messageExpression: " \
    "\"(exceptions.allowedImages + exceptions.allowedValues).join(' ') + '.'\"}]")
#define POLICY_V "{kind: ValidatingPolicy, name: v}"

static const AdmitCase list_cases[] = {
    {"the lists start empty", .documents = READS_LISTS, .denied = ": ."},
    {"the lists of those that apply are joined",
     .documents = READS_LISTS EXCEPTION_FOR("a", POLICY_V, "images: [i1], allowedValues: [v1]")
                  EXCEPTION_FOR("b", POLICY_V, "images: [i2], " WHEN("false"))
                  EXCEPTION_FOR("c", POLICY_V "," POLICY_V, "images: [i3]"),
     .denied = ": i1 i3 v1."},
    {"one with no lists outranks them",
     .documents = READS_LISTS EXCEPTION_FOR("a", POLICY_V, "images: [i1]")
                  EXCEPTION_FOR("b", POLICY_V, "")},
};
// clang-format on

static void an_exception_only_ever_excuses(void **state) {
    (void)state;
    EXPECT_ADMIT(cases);
    EXPECT_ADMIT(list_cases);
}

static void expiry_is_tested_on_each_request(void **state) {
    (void)state;
    static const struct {
        const char *now;
        bool allowed;
    } times[] = {{"2027-01-31T08:29:59.999Z", true},
                 {"2027-01-31T08:30:00Z", false},
                 {"2026-01-01T00:00:00Z", true},
                 {"there is no clock", false}};
    AdmitCase row = {"expiry", REFUSES,
                     .documents = EXCEPTION("expiresAt: '2027-01-31T09:30:00+01:00'")};
    Fixture fixture;
    fixture_load(&row, &fixture);
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        fixture.request.time = request_parse_time(str_from(times[i].now));
        assert_int_equal(admit_fixture(&row, &fixture).allowed, times[i].allowed);
    }
}

static void the_results_say_what_each_exception_did(void **state) {
    (void)state;
    // clang-format off
    Verdict verdict = admit_case(&(AdmitCase){"results", REFUSES, .documents =
        EXCEPTION_FOR("a", POLICY_P, "")
        EXCEPTION_FOR("b", POLICY_P, WHEN("object.none == 1"))
        EXCEPTION_FOR("c, labels: {polex.kyverno.io/priority: '5'}", POLICY_P, "reportResult: pass")});
    // clang-format on
    assert_int_equal(verdict.results.len, 2);
    const PolicyResult *failed = &verdict.results.items[0], *excused = &verdict.results.items[1];
    expect_text("failed", failed->message,
                "the exception 'ops/b' was not applied: no such key: none");
    assert_int_equal(failed->actions, 0);
    assert_int_equal(excused->outcome, POLICY_OUTCOME_EXCEPTED);
    expect_text("excused", excused->message,
                "rule is passed due to policy exception: ops/a, ops/c");
}

// For a policy, a Namespace that cannot be read means that there is no verdict.
static void a_fact_that_only_an_exception_lacks_leaves_a_verdict(void **state) {
    (void)state;
    AdmitCase row = {"no Namespace", VALIDATES("true"),
                     .documents = EXCEPTION(WHEN("namespaceObject.metadata.name == 'team'"))};
    Fixture fixture;
    fixture_load(&row, &fixture);
    fixture.view.get = test_fail_to_get;
    Verdict verdict = admit_fixture(&row, &fixture);
    assert_true(verdict.allowed);
    expect_contains("error", verdict.results.items[0].message, "the API server is away");
}

// Each of these builds some megabytes, and together they would fill the request's arena.
static void exceptions_leave_memory_for_the_policies(void **state) {
    (void)state;
    Buf documents = buf_in(test_arena());
    for (int i = 0; i < 40; i++)
        buf_printf(&documents,
                   EXCEPTION_FOR("e%d", POLICY_P, WHEN("lists.range(100000).size() < 0")), i);
    AdmitCase row = {"greedy", VALIDATES("true"),
                     .documents = str_copy(test_arena(), buf_str(&documents)).ptr};
    Fixture fixture;
    fixture_load(&row, &fixture);
    Arena arena = arena_make(32 * MIB);
    Verdict verdict;
    Diag diag = {0};
    assert_true(admit(&arena, fixture.set, &fixture.request, &fixture.view,
                      &(AdmitOptions){ADMIT_BOTH}, &verdict, &diag));
    assert_true(verdict.allowed);
    expect_contains("error", verdict.results.items[0].message, "memory");
    arena_free(&arena);
}

static void a_malformed_exception_is_refused_at_its_place(void **state) {
    (void)state;
    static const struct {
        const char *document, *at, *message, *fix;
    } refused[] = {
        {EXCEPTION("expiresAt: 2027-01-31"), "2027-01-31", "a date needs a time",
         "\"2027-01-31T00:00:00Z\""},
        {EXCEPTION("expiresAt: 2027-01-31T09:30:00"), "2027-01-31T09:30:00", "RFC 3339", "Z\""},
        {EXCEPTION("expiresAt: ''"), "''", "RFC 3339", "Z\""},
        {EXCEPTION("matchCondition: []"), "matchCondition", "unknown field", "matchConditions"},
        {EXCEPTION("matchConditions: [{name: c}]"), "{", "expression is required", ""},
        {EXCEPTION(WHEN("object.kind")), "object.kind", "must evaluate to bool", "== true"},
        {EXCEPTION(WHEN("variables.a == 1")), "variables", "undeclared", "an exception cannot"},
        {EXCEPTION_FOR("e", "{name: p}", ""), "{", "kind is required", ""},
        {EXCEPTION_FOR("e", "", ""), "policyRefs", "must not be empty", ""},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        NodeVec documents = test_documents(refused[i].document);
        const PolicySet *set;
        Diag diag = {0};
        PolicyOptions options = {.skipping = POLICY_SKIP_UNSUPPORTED};
        assert_false(
            policy_set_load(test_arena(), &documents, &options, &set, &(DiagVec){0}, &diag));
        expect_contains(refused[i].document, span_text(diag.span), refused[i].at);
        expect_contains(refused[i].document, str_from(diag.message), refused[i].message);
        expect_contains(refused[i].document, str_from(diag.fix), refused[i].fix);
    }
}

static void a_reference_that_excuses_nothing_gets_a_warning(void **state) {
    (void)state;
    NodeVec documents = test_documents(
        READS_LISTS EXCEPTION_FOR("a", POLICY_V ", {kind: ClusterPolicy, name: v}", ""));
    const PolicySet *set;
    DiagVec warnings = {0};
    Diag diag = {0};
    assert_true(
        policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, &set, &warnings, &diag));
    assert_int_equal(warnings.len, 1);
    expect_text("message", str_from(warnings.items[0].message),
                "the exception 'ops/a' names the ClusterPolicy 'v', which is not loaded");
    expect_text("fix", str_from(warnings.items[0].fix), "did you mean `kind: ValidatingPolicy`?");
}

static void lists_for_a_deleting_policy_get_no_warning(void **state) {
    (void)state;
    // clang-format off
    NodeVec documents = test_documents(
        "{apiVersion: policies.kyverno.io/v1, kind: DeletingPolicy, metadata: {name: d}, spec: {schedule: '@daily', "
        "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods]}]}}}\n---\n"
        EXCEPTION_FOR("a", "{kind: DeletingPolicy, name: d}", "images: [i]"));
    // clang-format on
    const PolicySet *set;
    DiagVec warnings = {0};
    assert_true(policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, &set, &warnings,
                                &(Diag){0}));
    assert_int_equal(warnings.len, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exception_only_ever_excuses),
        cmocka_unit_test(expiry_is_tested_on_each_request),
        cmocka_unit_test(the_results_say_what_each_exception_did),
        cmocka_unit_test(a_fact_that_only_an_exception_lacks_leaves_a_verdict),
        cmocka_unit_test(exceptions_leave_memory_for_the_policies),
        cmocka_unit_test(a_malformed_exception_is_refused_at_its_place),
        cmocka_unit_test(a_reference_that_excuses_nothing_gets_a_warning),
        cmocka_unit_test(lists_for_a_deleting_policy_get_no_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
