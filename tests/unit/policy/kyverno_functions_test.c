// Kyverno's functions inside policies: who may call them, and what the request gives them.
#include "support/kyverno.h"

// clang-format off
#define KYVERNO_POLICY(validation) \
    KYVERNO("ValidatingPolicy", "name: v", ON_CONFIG_MAPS "validations: [{" validation "}]")
#define NATIVE_POLICY(validation)                                                                  \
    "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, "              \
    "metadata: {name: p}, spec: {matchConstraints: {resourceRules: [{apiGroups: [''], "            \
    "apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}, "                        \
    "validations: [{" validation "}]}}"
// clang-format on

static void no_release_holds_a_function_back(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"functions of 1.32 and 1.34 under 1.30",
         .documents = KYVERNO_POLICY("expression: 'lists.range(2).all(i, n, i == n)'"),
         .policy_options.release = 30},
    };
    EXPECT_ADMIT(cases);
}

static void no_dialect_has_the_functions_of_another(void **state) {
    (void)state;
    static const char *const documents[] = {
        NATIVE_POLICY("expression: 'cel.bind(a, true, a)'"),
        NATIVE_POLICY("expression: 'isImage(object.metadata.name)'"),
        KYVERNO_POLICY("expression: 'usher.now() > timestamp(0)'"),
    };
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        NodeVec nodes = test_documents(documents[i]);
        const PolicySet *set;
        Diag diag = {0};
        assert_false(
            policy_set_load(test_arena(), &nodes, &(PolicyOptions){0}, &set, &(DiagVec){0}, &diag));
        expect_contains(documents[i], str_from(diag.message), "undeclared reference");
    }
}

// A review that waits for a fact is evaluated again, and must come to the same answer.
static void random_strings_repeat_only_for_the_same_request(void **state) {
    (void)state;
    AdmitCase row = {"random",
                     .documents = KYVERNO_POLICY(
                         "expression: 'random() == random()', messageExpression: 'random()'")};
    Fixture fixture;
    fixture_load(&row, &fixture);
    Verdict first = admit_fixture(&row, &fixture);
    assert_false(first.allowed);
    assert_int_equal(first.results.items[0].message.len, 8);
    assert_true(str_eq(admit_fixture(&row, &fixture).message, first.message));
    fixture.request.uid = STR("another");
    assert_false(str_eq(admit_fixture(&row, &fixture).message, first.message));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_release_holds_a_function_back),
        cmocka_unit_test(no_dialect_has_the_functions_of_another),
        cmocka_unit_test(random_strings_repeat_only_for_the_same_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
