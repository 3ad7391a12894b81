// Warn mode for one policy or binding.
#include "support/kyverno.h"

// clang-format off
#define MODE(value) ", annotations: {usher.internal/mode: " value "}"
#define WARN MODE("warn")
#define NATIVE(kind, version, metadata, spec) \
    "{apiVersion: admissionregistration.k8s.io/" version ", kind: " kind ", metadata: {" metadata "}, spec: {" spec "}}\n---\n"
#define VALIDATING(name, mode, spec) NATIVE("ValidatingAdmissionPolicy", "v1", "name: " name mode, ON_CONFIG_MAPS spec)
#define DENIES(name, policy, mode, spec) \
    NATIVE("ValidatingAdmissionPolicyBinding", "v1", "name: " name mode, "policyName: " policy ", validationActions: [Deny], " spec)
#define VALIDATION(name, mode, spec) VALIDATING(name, mode, spec) DENIES(name, name, "", "")
#define MUTATION(name, mode, reinvocation, spec) \
    NATIVE("MutatingAdmissionPolicy", "v1", "name: " name mode, ON_CONFIG_MAPS "reinvocationPolicy: " reinvocation ", " spec) \
    NATIVE("MutatingAdmissionPolicyBinding", "v1", "name: " name, "policyName: " name)
#define SETS(path, value) "mutations: [" JSON_PATCH("JSONPatch{op: 'add', path: '" path "', value: " value "}") "]"
#define TEMPLATE(mode) \
    "{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: never" mode "}, spec: {crd: {spec: {names: {kind: Never}}}, " \
    "targets: [{target: admission.k8s.gatekeeper.sh, code: [{engine: K8sNativeValidation, source: {" REFUSES "}}]}]}}\n---\n"
#define CONSTRAINT(name, mode) "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Never, metadata: {name: " name mode "}}\n---\n"
#define LEGACY(name, mode) \
    "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: " name mode "}, spec: {validationFailureAction: Enforce, rules: [{name: r, " \
    "match: {resources: {kinds: [ConfigMap]}}, validate: {cel: {expressions: [{expression: 'false', message: refused}]}}}]}}\n---\n"
#define WOULD_DENY(policy, message) "\"this request would have been denied: " policy "in warn mode): " message "\""
#define A "ValidatingAdmissionPolicy 'a' ("
#define WOULD_CHANGE(path) "\"MutatingAdmissionPolicy 'a' would have changed " path "\""
#define HUGE "'x'.replace('x', 'xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx')"
#define TOO_BIG "variables: [{name: a, expression: \"" HUGE "\"}, {name: b, expression: \"variables.a.replace('x', variables.a)\"}, " \
    "{name: c, expression: \"variables.b.replace('x', variables.b)\"}], " VALIDATES("variables.c.replace('x', variables.b) != ''")

static const AdmitCase validations[] = {
    {"on the policy", .documents = VALIDATION("a", WARN, REFUSES), .warnings = "[" WOULD_DENY(A, "refused") "]"},
    {"enforce is the default", .documents = VALIDATION("a", MODE("enforce"), REFUSES), .denied = "refused"},
    {"on one of two bindings", .denied = "with binding 'z' denied request: refused",
     .documents = VALIDATING("a", MODE("enforce"), REFUSES) DENIES("x", "a", WARN, "") DENIES("z", "a", "", ""),
     .warnings = "[" WOULD_DENY(A "x, ", "refused") "]"},
    {"a binding cannot overrule its policy", .warnings = "[" WOULD_DENY(A, "refused") "]",
     .documents = VALIDATING("a", WARN, REFUSES) DENIES("a", "a", MODE("enforce"), "")},
    {"another policy still denies", .documents = VALIDATION("a", WARN, REFUSES) VALIDATION("z", "", REFUSES),
     .denied = "'z' denied request: refused", .warnings = "[" WOULD_DENY(A, "refused") "]"},
    {"an error", .documents = VALIDATION("a", WARN, VALIDATES("1 / 0 == 1")),
     .warnings = "[" WOULD_DENY(A, "expression '1 / 0 == 1' resulted in error: division by zero") "]"},
    {"an error that is ignored", .documents = VALIDATION("a", WARN, "failurePolicy: Ignore, " VALIDATES("1 / 0 == 1"))},
    {"an error of the policy itself",
     .documents = VALIDATING("a", "", "paramKind: {apiVersion: a.example/v1, kind: A}, " REFUSES) DENIES("a", "a", WARN, ""),
     .warnings = "[" WOULD_DENY(A, "failed to configure policy: failed to find resource referenced by paramKind: 'a.example/v1, Kind=A'") "]"},
    {"which denies if another binding is enforced", .denied = "Kind=A'",
     .documents = VALIDATING("a", "", "paramKind: {apiVersion: a.example/v1, kind: A}, " REFUSES) DENIES("x", "a", WARN, "") DENIES("z", "a", "", "")},
    {"too much memory leaves the others their verdict", .denied = "Policy z failed: refused",
     .documents = KYVERNO("ValidatingPolicy", "name: a" WARN, ON_CONFIG_MAPS TOO_BIG) KYVERNO("ValidatingPolicy", "name: z", ON_CONFIG_MAPS REFUSES),
     .warnings = "[" WOULD_DENY("ValidatingPolicy 'a' (", "the policies in warn mode would take too much memory") "]"},
    {"and leaves a tenant's other policies their memory",
     .documents = KYVERNO("NamespacedValidatingPolicy", "name: a, namespace: team" WARN, ON_CONFIG_MAPS TOO_BIG)
                  KYVERNO("NamespacedValidatingPolicy", "name: z, namespace: team", ON_CONFIG_MAPS VALIDATES("true")),
     .warnings = "[" WOULD_DENY("NamespacedValidatingPolicy 'team/a' (", "the policies of the namespace 'team' would take too much memory") "]"},
    {"a template", .documents = TEMPLATE(WARN) CONSTRAINT("x", ""),
     .warnings = "[" WOULD_DENY("ConstraintTemplate 'never' (x, ", "refused") "]"},
    {"one constraint", .documents = TEMPLATE("") CONSTRAINT("x", WARN) CONSTRAINT("z", ""), .denied = "[z] refused",
     .warnings = "[" WOULD_DENY("ConstraintTemplate 'never' (x, ", "refused") "]"},
    {"a ClusterPolicy", .documents = LEGACY("a", WARN) LEGACY("z", ""), .denied = "policies \n\nz:\n  r: refused\n",
     .warnings = "[" WOULD_DENY("ClusterPolicy 'a' (r, ", "refused") "]"},
    {"the API server ignores the annotation", .policy_options.ignores_annotations = true, .denied = "refused",
     .documents = VALIDATION("a", WARN, REFUSES) VALIDATION("z", MODE("wran"), REFUSES)},
};

static const AdmitCase mutations[] = {
    {"it is not applied", .documents = MUTATION("a", WARN, "Never", SETS("/data/b", "'2'")), .warnings = "[" WOULD_CHANGE("/data/b") "]"},
    {"no later policy sees it", .changes = "data: {a: '1', z: '1'}", .warnings = "[" WOULD_CHANGE("/data/b") "]",
     .documents = MUTATION("a", WARN, "IfNeeded", SETS("/data/b", "'2'")) MUTATION("z", "", "Never", SETS("/data/z", "string(size(object.data))"))
                  VALIDATION("v", "", VALIDATES("!has(object.data.b)"))},
    {"it is reinvoked", .changes = "data: {a: '1', z: '1'}", .warnings = "[" WOULD_CHANGE("/data/a") "]",
     .documents = MUTATION("a", WARN, "IfNeeded", SETS("/data/a", "string(size(object.data))")) MUTATION("z", "", "Never", SETS("/data/z", "'1'"))},
    {"Kyverno's", .documents = KYVERNO("MutatingPolicy", "name: a" WARN, ON_CONFIG_MAPS SETS("/data/b", "'2'")),
     .warnings = "[\"MutatingPolicy 'a' would have changed /data/b\"]"},
    {"in an installation that only warns", .options = {.phase = ADMIT_VALIDATE, .warn_only = true},
     .documents = MUTATION("a", WARN, "Never", SETS("/data/b", "'2'")) VALIDATION("v", "", VALIDATES("!has(object.data.b)"))},
};
// clang-format on

static void a_validation_only_warns(void **state) {
    (void)state;
    EXPECT_ADMIT(validations);
}

static void a_mutation_is_only_reported(void **state) {
    (void)state;
    EXPECT_ADMIT(mutations);
}

static void an_error_that_ends_the_phase_ends_only_its_binding(void **state) {
    (void)state;
    Verdict verdict = admit_case(
        &(AdmitCase){"decoding", .documents = MUTATION("a", WARN, "Never", SETS("/data", "1"))
                                     MUTATION("z", "", "Never", SETS("/data/z", "'1'"))});
    assert_true(verdict.allowed);
    assert_int_equal(verdict.results.items[0].cause, POLICY_ERROR_DECODING);
    assert_true(verdict.results.items[0].would_deny);
    assert_true(value_exists(value_path(verdict.object, "data.z")));
}

static Fact no_namespace(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name,
                         Value *out) {
    (void)self, (void)arena, (void)gvk, (void)namespace_name, (void)name, (void)out;
    return (Fact){FACT_MISSING, STR("no such namespace")};
}

static void a_missing_fact_leaves_a_verdict(void **state) {
    (void)state;
    AdmitCase row = {"fact",
                     .documents = VALIDATION("a", WARN, VALIDATES("namespaceObject != null"))};
    Fixture fixture;
    fixture_load(&row, &fixture);
    for (int is_missing = 0; is_missing <= 1; is_missing++) {
        fixture.view.get = is_missing ? no_namespace : test_fail_to_get;
        Verdict verdict = admit_fixture(&row, &fixture);
        assert_true(verdict.allowed);
        assert_int_equal(verdict.warnings.len, 1);
    }
}

static void mistakes_are_reported(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        const char *documents, *error, *warning;
    } rows[] = {
        {VALIDATION("a", MODE("Warn"), REFUSES), .error = "usher.internal/mode must be warn or enforce, not 'Warn'"},
        {TEMPLATE("") CONSTRAINT("x", MODE("''")), .error = "usher.internal/mode must be warn or enforce, not ''"},
        {KYVERNO("PolicyException", "name: e" WARN, "policyRefs: [{kind: ValidatingPolicy, name: a}]"),
         .error = "an exception has no warn mode: it excuses whatever it matches"},
        {VALIDATION("a", ", labels: {usher.internal/mode: warn}", REFUSES), .warning = "a label sets no mode, so this is enforced"},
        {VALIDATION("a", ", annotations: {usher.io/mode: warn}", REFUSES),
         .warning = "usher has no annotation 'usher.io/mode', so this is enforced"},
        {VALIDATING("a", WARN, REFUSES) DENIES("x", "a", MODE("enforce"), ""),
         .warning = "'x' only warns, because its policy 'a' is in warn mode"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        NodeVec documents = test_documents(rows[i].documents);
        const PolicySet *set;
        DiagVec warnings = {0};
        Diag diag = {0};
        bool loads =
            policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, &set, &warnings, &diag);
        assert_string_equal(loads ? "" : diag.message, rows[i].error ? rows[i].error : "");
        if (loads)
            assert_string_equal(warnings.len ? warnings.items[0].message : "", rows[i].warning);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_validation_only_warns),
        cmocka_unit_test(a_mutation_is_only_reported),
        cmocka_unit_test(an_error_that_ends_the_phase_ends_only_its_binding),
        cmocka_unit_test(a_missing_fact_leaves_a_verdict),
        cmocka_unit_test(mistakes_are_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
