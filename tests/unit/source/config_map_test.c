#include "source/config_map.h"

#include "data/build.h"
#include "support/test.h"

// `kubectl create configmap --from-file=FOLDER` makes such a ConfigMap.
static void skips_tests_but_not_other_objects(void **state) {
    (void)state;
    Value data = test_yaml("policy.yaml: '{apiVersion: admissionregistration.k8s.io/v1, "
                           "kind: ValidatingAdmissionPolicy}'\n"
                           "test.yaml: '{apiVersion: usher.internal/v1, kind: PolicyTest}'\n"
                           "params.yaml: '{apiVersion: v1, kind: ConfigMap}'\n");
    NodeVec documents = {0};
    DiagVec warnings = {0};
    PolicySource source =
        config_map_source(test_arena(), STR("usher"), MAP_OF(test_arena(), FIELD("data", data)));
    assert_true(source.read(test_arena(), &(UsherConfig){.name = STR("usher")}, &source, &documents,
                            &warnings, &(Diag){0}));
    assert_int_equal(documents.len, 1);
    assert_int_equal(warnings.len, 1);
    expect_contains("the warning", str_from(warnings.items[0].message), "ConfigMap is ignored");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(skips_tests_but_not_other_objects)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
