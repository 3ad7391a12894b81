#include "policy/dialect/status.h"

#include "data/build.h"
#include "support/test.h"

static Value object_of(const char *api_version, const char *kind, const char *status) {
    return test_yaml(str_chars(str_format(
        test_arena(), "{apiVersion: %s, kind: %s, metadata: {generation: 2, uid: u}, status: %s}",
        api_version, kind, status)));
}

static Value with_status(Value object, PolicyStatus status, int64_t now) {
    Arena *arena = test_arena();
    return value_with(arena, object, STR("status"),
                      policy_status_make(arena, object, &status, now));
}

static void only_kinds_with_a_known_form_get_a_status_and_it_is_stable(void **state) {
    (void)state;
    static const struct {
        const char *api_version, *kind;
        bool is_written;
    } cases[] = {
        {"policies.kyverno.io/v1", "NamespacedDeletingPolicy", true},
        {"kyverno.io/v1", "Policy", true},
        {"templates.gatekeeper.sh/v1", "ConstraintTemplate", true},
        {"constraints.gatekeeper.sh/v1beta1", "K8sAnything", true},
        {"policies.kyverno.io/v1", "PolicyException"},
        {"kyverno.io/v2", "ClusterCleanupPolicy"},
        {"mutations.gatekeeper.sh/v1", "Assign"},
        {"admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value object = object_of(cases[i].api_version, cases[i].kind, "{}");
        Value first = with_status(object, (PolicyStatus){0}, 100);
        assert_int_equal(policy_status_is_written(gvk_of(object)), cases[i].is_written);
        assert_int_equal(!value_equal(first, object), cases[i].is_written);
        expect_value(cases[i].kind, with_status(first, (PolicyStatus){0}, 200), first);
    }
}

static void the_transition_time_moves_only_when_readiness_does(void **state) {
    (void)state;
    Value object = object_of("kyverno.io/v1", "ClusterPolicy", "{}");
    object = with_status(object, (PolicyStatus){"Invalid", STR("one")}, 0);
    object = with_status(object, (PolicyStatus){"Invalid", STR("two")}, 60);
    assert_true(policy_status_is_unready(object));
    expect_text(
        "unready",
        value_text(value_at(value_path(object, "status.conditions"), 0), "lastTransitionTime"),
        "1970-01-01T00:00:00Z");
    object = with_status(object, (PolicyStatus){0}, 120);
    assert_false(policy_status_is_unready(object));
    expect_text(
        "ready",
        value_text(value_at(value_path(object, "status.conditions"), 0), "lastTransitionTime"),
        "1970-01-01T00:02:00Z");
}

static void the_last_run_stays_until_there_is_a_newer_one(void **state) {
    (void)state;
    Value object =
        object_of("policies.kyverno.io/v1", "DeletingPolicy", "{lastExecutionTime: old}");
    const char *path = "status.lastExecutionTime";
    expect_text("none", value_text(with_status(object, (PolicyStatus){0}, 0), path), "old");
    expect_text("new", value_text(with_status(object, (PolicyStatus){.last_run_at = 60}, 0), path),
                "1970-01-01T00:01:00Z");
}

static void a_constraint_loses_the_results_of_gatekeepers_audit(void **state) {
    (void)state;
    Value object = object_of("constraints.gatekeeper.sh/v1beta1", "K8sAnything",
                             "{totalViolations: 3, byPod: [{id: gatekeeper-audit}]}");
    expect_value("status",
                 value_field(with_status(object, (PolicyStatus){.is_in_force = true}, 0), "status"),
                 test_yaml("byPod: [{id: usher, observedGeneration: 2, constraintUID: u, "
                           "enforced: true}]"));
}

static void the_crd_of_a_template_has_its_short_names(void **state) {
    (void)state;
    Value template = test_yaml("{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, "
                               "spec: {crd: {spec: {names: {kind: NoLabel, shortNames: [nl]}}}}}");
    expect_value("names",
                 value_path(policy_template_crd(test_arena(), template), "spec.names.shortNames"),
                 test_yaml("[nl]"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_kinds_with_a_known_form_get_a_status_and_it_is_stable),
        cmocka_unit_test(the_transition_time_moves_only_when_readiness_does),
        cmocka_unit_test(the_last_run_stays_until_there_is_a_newer_one),
        cmocka_unit_test(the_crd_of_a_template_has_its_short_names),
        cmocka_unit_test(a_constraint_loses_the_results_of_gatekeepers_audit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
