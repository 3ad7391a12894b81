// What admit does when the view has no answer, or the arena no room.
#include "policy/standalone.h"
#include "support/policy.h"

// The answer that the view below gives to every question, and how many questions it has had.
static FactState answer;
static int questions;
static bool pending;

// As an answer, this makes the view pending.
#define NOT_YET ((FactState)-1)

static Fact unanswered(void) {
    questions++;
    pending = answer == NOT_YET;
    if (pending)
        return (Fact){FACT_FAILED, STR("not yet")};
    return (Fact){answer, answer == FACT_FAILED ? STR("no connection") : STR("")};
}

static Fact no_kind(void *self, Arena *arena, Gvk gvk, KindInfo *out) {
    (void)self, (void)arena, (void)gvk, (void)out;
    return unanswered();
}

static Fact no_versions(void *self, Arena *arena, Str group, Str resource, KindInfoVec *out) {
    (void)self, (void)arena, (void)group, (void)resource, (void)out;
    return unanswered();
}

static Fact no_schema(void *self, Arena *arena, Gvk gvk, const Schema **out) {
    (void)self, (void)arena, (void)gvk, (void)out;
    return unanswered();
}

static Fact no_object(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out) {
    (void)self, (void)arena, (void)gvk, (void)namespace_name, (void)name, (void)out;
    return unanswered();
}

static Fact no_access(void *self, Arena *arena, Value spec, Value *out) {
    (void)self, (void)arena, (void)spec, (void)out;
    return unanswered();
}

static bool admit_blind(AdmitCase row, FactState state, Verdict *verdict) {
    static const ClusterView view = {NULL,
                                     no_kind,
                                     no_versions,
                                     no_schema,
                                     no_object,
                                     .review_access = no_access,
                                     .pending = &pending};
    row.request = "object: {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}";
    Fixture fixture;
    fixture_load(&row, &fixture);
    answer = state;
    questions = 0;
    pending = false;
    Diag diag = {0};
    return admit(test_arena(), fixture.set, &fixture.request, &view, &(AdmitOptions){ADMIT_BOTH},
                 verdict, &diag);
}

#define IGNORE "failurePolicy: Ignore, "
#define SELECTS(key) "matchResources: {namespaceSelector: {matchLabels: {" key ": default}}}"
#define READS_NAMESPACE VALIDATES("has(namespaceObject.metadata.labels) || true")
#define ASKS "authorizer.path('/').check('get')"
#define PATCHES "mutations: [" JSON_PATCH("JSONPatch{op: 'add', path: '/spec', value: 1}") "]"
#define APPLIES "mutations: [" APPLY("Object{spec: 1}") "]"

static void a_pending_fact_is_never_absorbed(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"selector", IGNORE VALIDATES("true"), SELECTS("a")},
        {"namespaceObject", IGNORE READS_NAMESPACE},
        {"in a variable",
         IGNORE VALIDATES("variables.v || true") ", variables: [{name: v, "
                                                 "expression: \"" ASKS ".allowed()\"}]"},
        {"in a condition",
         IGNORE PATCHES ", matchConditions: [{name: c, expression: \"" ASKS ".allowed()\"}]"},
        {"params", IGNORE VALIDATES("true") ", paramKind: {apiVersion: v1, kind: Secret}"},
        {"versions", IGNORE VALIDATES("true"),
         "matchResources: {resourceRules: [{apiGroups: ['*'], apiVersions: [v2], operations: "
         "['*'], resources: ['*']}]}"},
        {"schema", IGNORE APPLIES},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Verdict verdict;
        if (admit_blind(cases[i], NOT_YET, &verdict) || !pending || verdict.allowed)
            fail_msg("%s", cases[i].name);
    }
}

// The validating policy 'q', which runs after 'p'.
#define POLICY_Q(spec)                                                                             \
    "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: "    \
    "{name: q}, spec: {matchConstraints: {resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], " \
    "operations: ['*'], resources: ['*']}]}, " spec "}}\n---\n"                                    \
    "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, "       \
    "metadata: {name: q}, spec: {policyName: q, validationActions: [Deny]}}"
#define MAY "{expression: \"" ASKS ".allowed()\"}"

static void one_run_collects_the_independent_questions(void **state) {
    (void)state;
    static const struct {
        AdmitCase row;
        int questions;
    } cases[] = {
        {{"later validations", "validations: [" MAY "," MAY "," MAY "]"}, 3},
        {{"later policies", "validations: [" MAY "]",
          .documents = POLICY_Q("validations: [" MAY "]")},
         2},
        {{"after namespaceObject",
          "validations: [{expression: 'has(namespaceObject.spec)'}," MAY "]",
          .documents = POLICY_Q("validations: [" MAY "]")},
         3},
        {{"after a selector", VALIDATES("true"), SELECTS("a"),
          .documents = POLICY_Q("validations: [" MAY "]")},
         2},
        {{"after params", VALIDATES("true") ", paramKind: {apiVersion: v1, kind: Secret}",
          .documents = POLICY_Q("validations: [" MAY "]")},
         2},
        {{"not one that depends on an answer",
          VALIDATES(ASKS ".allowed() ? true : " ASKS ".allowed()")},
         1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Verdict verdict;
        if (admit_blind(cases[i].row, NOT_YET, &verdict) || questions != cases[i].questions)
            fail_msg("%s: %d questions", cases[i].row.name, questions);
    }
}

static void the_view_is_asked_only_what_matters(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"no Namespace is read", VALIDATES("true || has(namespaceObject.spec)")},
        {"only its name is", VALIDATES("true"), SELECTS(NAMESPACE_NAME_LABEL)},
        {"the object is ruled out first", VALIDATES("true"),
         "matchResources: {objectSelector: {matchLabels: {a: b}}, namespaceSelector: "
         "{matchLabels: {a: b}}}"},
        {"an empty patch", "mutations: [{patchType: JSONPatch, jsonPatch: {expression: "
                           "'true ? [] : [JSONPatch{}]'}}]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Verdict verdict;
        if (!admit_blind(cases[i], NOT_YET, &verdict) || questions > 0)
            fail_msg("%s", cases[i].name);
    }
}

static void missing_and_failed_facts(void **state) {
    (void)state;
    static const struct {
        AdmitCase row;
        FactState state;
    } cases[] = {
        {{"selector", VALIDATES("true"), SELECTS("a"), .code = 422,
          .denied = "failed to configure binding: namespaces \"default\" not found"},
         FACT_MISSING},
        {{"ignored selector", IGNORE VALIDATES("false"), SELECTS("a")}, FACT_FAILED},
        {{"namespaceObject", IGNORE READS_NAMESPACE, .code = 404, .denied = "not found"},
         FACT_MISSING},
        {{"authorizer", VALIDATES(ASKS ".error() == 'no connection'")}, FACT_FAILED},
        {{"a JSONPatch needs no schema", PATCHES}, FACT_FAILED},
        {{"an ApplyConfiguration does", IGNORE APPLIES, .code = 503,
          .denied = "Resource kind example.com/v1, Kind=Widget not found"},
         FACT_MISSING},
    };
    Verdict verdict;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const AdmitCase *row = &cases[i].row;
        assert_true(admit_blind(*row, cases[i].state, &verdict));
        expect_contains(row->name, verdict.message, row->denied ? row->denied : "");
        assert_int_equal(verdict.code, row->code);
    }
    assert_false(admit_blind((AdmitCase){"failed", READS_NAMESPACE}, FACT_FAILED, &verdict));
}

// Leaves `room` bytes in an arena that can take no more from the system.
static Arena arena_with_room(size_t room) {
    Arena arena = arena_make(64 * MIB);
    while ((size_t)(arena.end - arena.next) < room + 1)
        assert_non_null(arena_alloc(&arena, 1024, 1, 1));
    assert_non_null(arena_alloc(&arena, (size_t)(arena.end - arena.next) - room, 1, 1));
    arena.limit = arena.reserved;
    return arena;
}

static void a_full_arena_gives_no_verdict(void **state) {
    (void)state;
    // clang-format off
    static const AdmitCase cases[] = {
        {"validating", IGNORE VALIDATES("size(variables.v) == 0")
         ", variables: [{name: v, expression: '[request.name].map(x, x + x)'}]"
         ", auditAnnotations: [{key: k, valueExpression: namespaceObject.metadata.name}]"
         ", matchConditions: [{name: c, expression: \"!" ASKS ".allowed()\"}]",
         "validationActions: [Deny, Audit]"},
        {"mutating", IGNORE "reinvocationPolicy: IfNeeded, mutations: ["
         APPLY("Object{data: {'b': request.name}}") ","
         JSON_PATCH("JSONPatch{op: 'add', path: '/data/c', value: object.data.b}") "]"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Fixture fixture;
        fixture_load(&cases[i], &fixture);
        Verdict want = admit_case(&cases[i]), got;
        bool has_verdict = false;
        for (size_t room = 0; !has_verdict; room += 16) {
            Arena arena = arena_with_room(room);
            Diag diag = {0};
            fixture.files.assumptions = (StrVec){0};
            has_verdict = admit(&arena, fixture.set, &fixture.request, &fixture.view,
                                &(AdmitOptions){ADMIT_BOTH}, &got, &diag);
            assert_int_equal(got.allowed, has_verdict && want.allowed);
            if (has_verdict)
                expect_value(cases[i].name, got.object, want.object);
            else
                expect_text(cases[i].name, str_from(diag.message), "the memory limit was reached");
            arena_free(&arena);
        }
    }
}

static bool evaluate(const char *text, Value params, StandaloneResult *out, Diag *diag) {
    static Source source;
    source = (Source){STR("expression"), str_from(text)};
    Fixture fixture;
    fixture_load(&(AdmitCase){text}, &fixture);
    StandaloneExpression evaluation = {&source, &fixture.request, params};
    return standalone_evaluate(test_arena(), &evaluation, &fixture.view, out, diag);
}

static void one_expression_on_its_own(void **state) {
    (void)state;
    StandaloneResult out;
    Diag diag = {0};
    assert_true(evaluate("Object{a: [namespaceObject.metadata.name, request.name], b: params}",
                         value_int(1), &out, &diag));
    expect_json("value", out.value, "{\"a\": [\"team\", \"settings\"], \"b\": 1}");
    assert_true(evaluate("object.none", NO_VALUE, &out, &diag));
    expect_text("error", out.error, "no such key: none");
    assert_int_equal(out.cost, 2);
    assert_false(evaluate("1 + params", NO_VALUE, &out, &diag));
    assert_int_equal(diag.span.start, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pending_fact_is_never_absorbed),
        cmocka_unit_test(one_run_collects_the_independent_questions),
        cmocka_unit_test(the_view_is_asked_only_what_matters),
        cmocka_unit_test(missing_and_failed_facts),
        cmocka_unit_test(a_full_arena_gives_no_verdict),
        cmocka_unit_test(one_expression_on_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
