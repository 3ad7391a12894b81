#include "scan/object.h"
#include "support/scan.h"

#define CONFIG_MAP                                                                                 \
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: team}, data: {a: x}}"
#define SCALER(version)                                                                            \
    "{apiVersion: autoscaling/" version ", kind: HorizontalPodAutoscaler, "                        \
    "metadata: {name: a, namespace: team}, spec: {maxReplicas: 1}}"
#define SCALERS(version) RULE("autoscaling", version, "horizontalpodautoscalers", "*")
#define FAILS(message) "validations: [{expression: 'false', message: \"" message "\"}]"
#define SET(path, value) "JSONPatch{op: 'add', path: '" path "', value: " value "}"

typedef struct {
    const char *name, *documents;
    const char *want; // a line for each outcome
    size_t runs;      // of the engine; checked unless 0
    const char *patch, *denial;
    const char *object;        // NULL for CONFIG_MAP
    FactState namespace_state; // what the cluster answers when asked for the object's Namespace
    bool get_fails;
} ScanCase;

// A cluster of files, whose answers about Namespaces a case can spoil.
static struct {
    const ScanCase *row;
    Fixture fixture;
    size_t runs;
    bool has_failed;
} fake;

static Fact fake_view_get(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name,
                          Value *out) {
    if (!str_is(gvk.kind, "Namespace") || fake.row->namespace_state == FACT_KNOWN)
        return fake.fixture.view.get(self, arena, gvk, namespace_name, name, out);
    fake.has_failed |= fake.row->namespace_state == FACT_FAILED;
    return (Fact){fake.row->namespace_state, STR("forbidden")};
}

static bool fake_admit(void *self, Arena *arena, const PolicySet *set,
                       const AdmissionRequest *request, const AdmitOptions *options, Verdict *out,
                       Diag *diag) {
    (void)self;
    ClusterView view = fake.fixture.view;
    view.get = fake_view_get;
    fake.runs++;
    fake.has_failed = false;
    bool has_verdict = admit(arena, set, request, &view, options, out, diag);
    return fake.has_failed ? diag_fail(diag, NO_SPAN, "forbidden") : has_verdict;
}

static bool fake_schema(void *self, Arena *arena, const KindInfo *kind, const Schema **out,
                        Diag *diag) {
    (void)self, (void)arena, (void)diag;
    *out = schema_builtin(kind->gvk);
    return true;
}

static bool fake_has_status(void *self, const KindInfo *kind, bool *out, Diag *diag) {
    (void)self, (void)kind, (void)diag;
    *out = true;
    return true;
}

static bool fake_get(void *self, Arena *arena, const KindInfo *version, Str namespace_name,
                     Str name, Value *out, Diag *diag) {
    (void)self, (void)arena, (void)version, (void)namespace_name, (void)name;
    *out = test_yaml(SCALER("v1"));
    return !fake.row->get_fails || diag_fail(diag, NO_SPAN, "no answer");
}

static ScanResult scan_case(const ScanCase *row) {
    fake.row = row;
    fake.runs = 0;
    ScanPlan plan = test_scan_plan(row->documents, false, &fake.fixture);
    assert_int_equal(plan.targets.len, 1);
    ScanCluster cluster = {.view = &fake.fixture.view,
                           .admit = fake_admit,
                           .schema = fake_schema,
                           .has_status = fake_has_status,
                           .get = fake_get};
    ScanObject scan = {.arena = test_arena(),
                       .cluster = &cluster,
                       .target = plan.targets.items,
                       .time = request_time(0)};
    Value object = test_yaml(row->object ? row->object : CONFIG_MAP);
    scan_mutate(&scan, object);
    scan_validate(&scan, object);
    assert_int_equal(scan.errors.len > 0, scan_result_has(&scan.result, SCAN_NOT_CHECKED));
    scan_result_redact(test_arena(), &scan.result, object, NO_VALUE);
    return scan.result;
}

static Str describe(const ScanResult *result) {
    static const char *const effects[SCAN_EFFECT_COUNT] = {"passed",  "denied",    "warned",
                                                           "changes", "fixed",     "refused",
                                                           "ignored", "unchecked", "excepted"};
    Buf out = buf_in(test_arena());
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        buf_printf(&out, "%.*s/%.*s %s%s%.*s\n", STR_ARG(outcome->policy),
                   STR_ARG(outcome->binding), effects[outcome->effect],
                   outcome->message.len ? ": " : "", STR_ARG(outcome->message));
    }
    return buf_str(&out);
}

// clang-format off
static const ScanCase cases[] = {
    {"one run gives every binding its own outcome",
     DENYING("a", CONFIG_MAPS, FAILS("first")) DENYING("b", CONFIG_MAPS, FAILS("second"))
     BINDING("b-audit", "b", "Audit", "") BINDING("b-warn", "b", "Warn", "")
     DENYING("c", CONFIG_MAPS, VALIDATES("true")),
     "a/a denied: first\nb/b denied: second\nb/b-audit warned: second\nb/b-warn warned: second\n"
     "c/c passed\n", .runs = 1, .denial = "with binding 'a' denied request: first"},
    {"policies of different kinds that share a name are told apart",
     DENYING("a", CONFIG_MAPS, FAILS("native")) KYVERNO_VALIDATING("a", CONFIG_MAPS, FAILS("other")),
     "ValidatingPolicy:a/ denied: other\na/a denied: native\n", .denial = "Policy a failed: other"},
    {"an exception",
     KYVERNO_VALIDATING("a", CONFIG_MAPS, FAILS("no"))
     KYVERNO("PolicyException", "name: e", "policyRefs: [{name: a, kind: ValidatingPolicy}]"),
     "a/ excepted: rule is skipped due to policy exception: default/e\n"},
    {"a policy that skips admission only audits",
     KYVERNO_VALIDATING("a", CONFIG_MAPS, "evaluation: {admission: {enabled: false}}, " FAILS("no")),
     "a/ warned: no\n"},
    {"an error that the failurePolicy ignores",
     DENYING("a", CONFIG_MAPS, "failurePolicy: Ignore, " VALIDATES("1 / 0 == 1")),
     "a/a ignored: expression '1 / 0 == 1' resulted in error: division by zero\n"},
    {"a repeated warning is listed once",
     VALIDATING("a", CONFIG_MAPS, "validations: [{expression: 'false', message: one}, "
                "{expression: '1 == 2', message: one}, {expression: '1 == 3', message: two}]")
     BINDING("a", "a", "Warn", ""),
     "a/a warned: one\na/a warned: two\n"},
    {"an error of the policy itself counts for each binding",
     DENYING("a", CONFIG_MAPS, "paramKind: {apiVersion: x.test/v1, kind: X}, " VALIDATES("true"))
     BINDING("a2", "a", "Deny", ""),
     "a/a denied: failed to configure policy: failed to find resource referenced by paramKind: 'x.test/v1, Kind=X'\n"
     "a/a2 denied: failed to configure policy: failed to find resource referenced by paramKind: 'x.test/v1, Kind=X'\n",
     .runs = 1},
    {"an unreadable fact leaves only the policy that needs it unchecked",
     DENYING("a", CONFIG_MAPS, FAILS("first"))
     DENYING("b", CONFIG_MAPS, "failurePolicy: Ignore, " VALIDATES("namespaceObject != null")),
     "a/a denied: first\nb/ unchecked: forbidden\n", .namespace_state = FACT_FAILED},
    {"a missing Namespace denies only under the policy that needs it",
     DENYING("a", CONFIG_MAPS, FAILS("first"))
     DENYING("b", CONFIG_MAPS, VALIDATES("namespaceObject != null"))
     DENYING("c", CONFIG_MAPS, VALIDATES("true")),
     "a/a denied: first\nb/b denied: namespaces \"team\" not found\nc/c passed\n",
     .denial = "denied request: first", .namespace_state = FACT_MISSING},
    {"a validation sees the version that it names",
     DENYING("a", SCALERS("v2"), VALIDATES("object.apiVersion == 'autoscaling/v2'"))
     DENYING("b", SCALERS("v1"), VALIDATES("object.apiVersion == 'autoscaling/v1'")),
     "a/a passed\nb/b passed\n", .object = SCALER("v2")},
    {"a version that cannot be read",
     DENYING("a", SCALERS("v2"), VALIDATES("true")) DENYING("b", SCALERS("v1"), VALIDATES("true")),
     "a/a passed\nb/ unchecked: no answer\n", .object = SCALER("v2"), .get_fails = true},

    {"validations do not see the mutations' changes",
     MUTATING("m", CONFIG_MAPS, SET("/data/b", "'y'"))
     DENYING("v", CONFIG_MAPS, VALIDATES("!has(object.data.b)")),
     "m/m changes\nv/v passed\n", .patch = "[{op: add, path: /data/b, value: 'y'}]"},
    {"a change that only a second update would make is included",
     MUTATING("a", CONFIG_MAPS, SET("/data/a", "object.data.?b.orValue('x')"))
     MUTATING("b", CONFIG_MAPS, SET("/data/b", "'z'")),
     "a/a changes\nb/b changes\n",
     .patch = "[{op: replace, path: /data/a, value: z}, {op: add, path: /data/b, value: z}]"},
    {"a mutation that never stops changing the object",
     MUTATING("m", CONFIG_MAPS, SET("/data/a", "object.data.a + 'x'")),
     "m/m refused: every update would change it again, so --fix leaves it alone\n"},
    {"a change to a status subresource would not be stored",
     MUTATING("a", SCALERS("v2"), SET("/spec/maxReplicas", "2"))
     MUTATING("b", SCALERS("v2"), SET("/status", "{'desiredReplicas': 5}")),
     "a/a changes\nb/b passed\n", .object = SCALER("v2"),
     .patch = "[{op: replace, path: /spec/maxReplicas, value: 2}]"},
    {"an object that is being deleted is not mutated",
     MUTATING("m", CONFIG_MAPS, SET("/data", "{'b': 'y'}")), "",
     .object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: team, "
               "deletionTimestamp: '2025-01-01T00:00:00Z'}}"},
};
// clang-format on

static void each_binding_gets_its_outcome(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const ScanCase *row = &cases[i];
        ScanResult result = scan_case(row);
        expect_text(row->name, describe(&result), row->want);
        if (row->runs)
            assert_int_equal(fake.runs, row->runs);
        if (row->patch)
            expect_value(row->name, result.patch, test_yaml(row->patch));
        if (row->denial)
            expect_contains(row->name, result.message, row->denial);
    }
}

// Together the two warnings pass the API server's limit of 4096 characters.
static void the_warnings_of_one_binding_do_not_cut_those_of_another(void **state) {
    (void)state;
    Buf message = buf_in(test_arena());
    buf_add_repeat(&message, 'x', 3000);
    Str documents = str_format(test_arena(),
                               VALIDATING("a", CONFIG_MAPS, FAILS("%s"))
                                   BINDING("one", "a", "Warn", "") BINDING("two", "a", "Warn", ""),
                               buf_cstr(&message));
    ScanResult result = scan_case(&(ScanCase){.documents = documents.ptr});
    assert_int_equal(result.warnings.len, 2);
    for (size_t i = 0; i < 2; i++) {
        expect_contains("warning", result.warnings.items[i], buf_cstr(&message));
        expect_text("message", result.outcomes.items[i].message, buf_cstr(&message));
    }
}

static void redaction_covers_messages_warnings_and_changes(void **state) {
    (void)state;
    Arena *arena = test_arena();
    ScanResult result = {
        .kind = gvk_make(STR("v1"), STR("ConfigMap")),
        .message = STR("got hunter22"),
        .before = test_yaml("{data: {a: hunter22}}"),
        .patch = test_yaml("[{op: add, path: /data/b, value: hunter22}]"),
    };
    assert_true(VEC_PUSH(arena, &result.warnings, STR("saw hunter22")));
    assert_true(VEC_PUSH(arena, &result.outcomes,
                         (ScanOutcome){.effect = SCAN_DENIED, .message = STR("aHVudGVyMjI=")}));
    scan_result_redact(arena, &result, result.before, test_yaml("[{data: {p: aHVudGVyMjI=}}]"));
    expect_text("denial", result.message, "got (hidden)");
    expect_text("warning", result.warnings.items[0], "saw (hidden)");
    expect_text("outcome", result.outcomes.items[0].message, "(hidden)");
    expect_value("before", result.before, test_yaml("{data: {a: (hidden)}}"));
    expect_value("patch", result.patch, test_yaml("[{op: add, path: /data/b, value: (hidden)}]"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_binding_gets_its_outcome),
        cmocka_unit_test(the_warnings_of_one_binding_do_not_cut_those_of_another),
        cmocka_unit_test(redaction_covers_messages_warnings_and_changes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
