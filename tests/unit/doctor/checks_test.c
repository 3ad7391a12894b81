// Tests checks on evidence that the end-to-end tests cannot produce: a cloud's nodes, an API server
// bug, and waits of half a minute.
#include "support/test.h"

#include "data/build.h"
#include "doctor/checks.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/admitter.h"
#include "doctor/evidence/response.h"
#include "doctor/samples/offline_evaluation.h"

#include <stdlib.h>

#define AKS_NODE "[{metadata: {labels: {kubernetes.azure.com/cluster: c}}}]"
#define OLD_TERM "{key: control-plane, operator: DoesNotExist}"
#define NEW_TERMS                                                                                  \
    "{key: control-plane, operator: NotIn, values: ['true']}, "                                    \
    "{key: kubernetes.azure.com/managedby, operator: NotIn, values: [aks]}"

static KubeFetched fetch(const char *yaml) {
    return (KubeFetched){{KUBE_FETCH_OK}, test_yaml(yaml)};
}

static DoctorEvidence cluster(const char *namespaces) {
    Arena *arena = test_arena();
    DoctorEvidence evidence = {
        .discovered = {KUBE_FETCH_OK}, .namespaces = fetch(namespaces), .nodes = fetch("[]")};
    assert_true(kube_discovery_add_list(
        arena,
        test_yaml("{groupVersion: v1, resources: ["
                  "{name: configmaps, kind: ConfigMap, namespaced: true, verbs: [create]}, "
                  "{name: pods, kind: Pod, namespaced: true, verbs: [create]}]}"),
        &evidence.discovery));
    for (size_t i = 0; i < value_item_count(evidence.namespaces.value); i++) {
        Value one = evidence.namespaces.value.items[i];
        evidence.namespace_index =
            value_with(arena, evidence.namespace_index, value_text(one, "metadata.name"), one);
    }
    return evidence;
}

static DoctorWebhook *add_webhook(DoctorEvidence *evidence, const char *metadata,
                                  const char *fields) {
    Str yaml = str_format(test_arena(),
                          "{kind: MutatingWebhookConfiguration, metadata: {name: c, %s}, "
                          "webhooks: [{name: w, rules: [{apiGroups: [''], apiVersions: [v1], "
                          "resources: [pods], operations: [CREATE]}], %s}]}",
                          metadata, fields);
    assert_true(doctor_read_webhooks(test_arena(), test_yaml(yaml.ptr), &evidence->webhooks));
    DoctorWebhook *webhook = &evidence->webhooks.items[evidence->webhooks.len - 1];
    webhook->examined = true;
    return webhook;
}

static DoctorReport *run(const DoctorEvidence *evidence, const DoctorCheck *check) {
    DoctorReport *report = ARENA_NEW(test_arena(), DoctorReport, 1);
    if (!report)
        abort();
    *report = (DoctorReport){test_arena(), evidence};
    doctor_run_check(report, check);
    return report;
}

// `words` is a part of the one finding's summary, or NULL if there must be none.
static void expect_finding(const char *what, const DoctorReport *report, const char *words) {
    if (report->findings.len != (words != NULL))
        fail_msg("%s: %zu findings", what, report->findings.len);
    else if (words)
        expect_contains(what, report->findings.items[0]->summary, words);
}

static void the_enforcer_is_known_by_the_nodes(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        const char *name, *nodes, *terms, *metadata, *asked, *words;
    } cases[] = {
        {"the old term", AKS_NODE, OLD_TERM, "", "", "in kubeflow and ml,"},
        {"the new terms", AKS_NODE, NEW_TERMS, "", "", "in ml,"},
        {"not on AKS", "[]", OLD_TERM, "", "", NULL},
        {"opted out", AKS_NODE, OLD_TERM, "labels: {admissions.enforcer/disabled: 'true'}", "",
         NULL},
        {"left out anyway", AKS_NODE, OLD_TERM ", {key: a, operator: Exists}", "", "", NULL},
        {"asked about another", AKS_NODE, OLD_TERM, "", "default", NULL},
        {"asked about the system", AKS_NODE, NEW_TERMS, "", "kube-system", NULL},
        {"asked about an add-on", AKS_NODE, NEW_TERMS, "", "gatekeeper-system",
         "in gatekeeper-system,"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DoctorEvidence evidence = cluster(
            "[{metadata: {name: default}}, "
            "{metadata: {name: kube-system, labels: {control-plane: 'true'}}}, "
            "{metadata: {name: gatekeeper-system, labels: {kubernetes.azure.com/managedby: aks}}}, "
            "{metadata: {name: kubeflow, labels: {control-plane: kubeflow}}}, "
            "{metadata: {name: ml, labels: {control-plane: 'true'}}}]");
        evidence.nodes = fetch(cases[i].nodes);
        evidence.options.namespace_name = str_from(cases[i].asked);
        add_webhook(
            &evidence, cases[i].metadata,
            str_format(test_arena(), "namespaceSelector: {matchExpressions: [%s]}", cases[i].terms)
                .ptr);
        expect_finding(cases[i].name, run(&evidence, &check_aks_enforcer_excludes_namespace),
                       cases[i].words);
    }
}

static void unread_nodes_leave_the_enforcer_unchecked(void **state) {
    (void)state;
    DoctorEvidence evidence =
        cluster("[{metadata: {name: kubeflow, labels: {control-plane: kubeflow}}}]");
    evidence.nodes = (KubeFetched){kube_fetch_failed(STR("needs list on nodes"))};
    add_webhook(&evidence, "", "namespaceSelector: {matchExpressions: [" OLD_TERM "]}");
    const DoctorReport *report = run(&evidence, &check_aks_enforcer_excludes_namespace);
    expect_finding("no nodes", report, NULL);
    assert_int_equal(report->unchecked.len, 1);
}

static void params_that_exist_but_that_the_api_server_does_not_find(void **state) {
    (void)state;
    DoctorEvidence evidence = cluster("[]");
    evidence.policy_lists[POLICY_VALIDATING] =
        fetch("[{metadata: {name: p}, spec: {paramKind: {apiVersion: v1, kind: ConfigMap}}}]");
    evidence.binding_lists[POLICY_VALIDATING] = fetch(
        "[{metadata: {name: b}, spec: {policyName: p, paramRef: {name: a, namespace: one}}}]");
    assert_true(doctor_read_policies(test_arena(), &evidence));
    DoctorBinding *binding = evidence.policies.items[0].bindings.items;
    binding->params = fetch("[{metadata: {name: a, namespace: one}}]");
    binding->evaluation.dry_run = (DoctorDryRun){{KUBE_FETCH_OK}, .ok = true};
    expect_finding("seen", run(&evidence, &check_policy_params_missing), NULL);
    binding->evaluation.dry_run = (DoctorDryRun){
        {KUBE_FETCH_OK},
        .message = STR("ValidatingAdmissionPolicy 'p' with binding 'b' denied request: failed to "
                       "configure binding: no params found for policy binding with `Deny`")};
    expect_finding("unseen", run(&evidence, &check_policy_params_missing), "does not see them");
}

static void a_policy_that_usher_cannot_compile_is_still_checked(void **state) {
    (void)state;
    DoctorEvidence evidence = cluster("[{metadata: {name: default}}]");
    evidence.policy_lists[POLICY_VALIDATING] =
        fetch("[{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, "
              "metadata: {name: p}, spec: {validations: [{expression: 'fromTheFuture()'}], "
              "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], "
              "operations: [CREATE], resources: [pod]}]}}}]");
    evidence.binding_lists[POLICY_VALIDATING] =
        fetch("[{apiVersion: admissionregistration.k8s.io/v1, "
              "kind: ValidatingAdmissionPolicyBinding, metadata: {name: b}, "
              "spec: {policyName: p, validationActions: [Deny]}}]");
    assert_true(doctor_read_policies(test_arena(), &evidence));
    expect_finding("its rule", run(&evidence, &check_rule_matches_nothing), "serves no \"pod\"");
    const DoctorPolicy *policy = evidence.policies.items;
    policy->bindings.items[0].params.fetch.state = KUBE_FETCH_NOT_FOUND;
    DoctorEvaluation evaluation =
        doctor_evaluate_policy(test_arena(), &evidence, policy, policy->bindings.items);
    expect_contains("its expression", evaluation.fetch.reason, "usher cannot run it");
}

static void a_binding_belongs_only_to_a_policy_of_its_own_kind(void **state) {
    (void)state;
    DoctorEvidence evidence = cluster("[]");
    evidence.policy_lists[POLICY_MUTATING] = fetch("[{metadata: {name: p}}]");
    evidence.binding_lists[POLICY_VALIDATING] =
        fetch("[{metadata: {name: b}, spec: {policyName: p}}]");
    assert_true(doctor_read_policies(test_arena(), &evidence));
    assert_int_equal(evidence.policies.items[0].bindings.len, 0);
    assert_int_equal(evidence.orphan_bindings.len, 1);
}

static void a_deadline_alone_is_no_timeout(void **state) {
    (void)state;
    DoctorEvidence evidence = cluster("[]");
    DoctorWebhook *webhook = add_webhook(&evidence, "", "timeoutSeconds: 30");
    DoctorCallFailure deadline = {FAILURE_IN_EVENT, .symptom = SYMPTOM_DEADLINE};
    webhook->failures.items = &deadline;
    webhook->failures.len = 1;
    expect_finding("nothing known of the path", run(&evidence, &check_webhook_timeout), NULL);
    webhook->handshake.fetch.state = KUBE_FETCH_OK;
    expect_finding("the port is open", run(&evidence, &check_webhook_timeout), "in 30 s");
}

static void giving_up_before_the_api_server_would_proves_nothing(void **state) {
    (void)state;
    DoctorEvidence evidence = cluster("[]");
    DoctorWebhook *webhook = add_webhook(&evidence, "", "timeoutSeconds: 30");
    DoctorReview review = {
        &(DoctorEndpoint){.ready = true},
        .answer = {{KUBE_FETCH_OK}, .symptom = SYMPTOM_DEADLINE, .elapsed_ms = 11000}};
    webhook->reviews.items = &review;
    webhook->reviews.len = 1;
    const DoctorReport *report = run(&evidence, &check_webhook_timeout);
    expect_finding("30 s", report, NULL);
    assert_int_equal(report->unchecked.len, 1);
    webhook->timeout_seconds = 10;
    expect_finding("10 s", run(&evidence, &check_webhook_timeout), "in 10 s");
    webhook->proof = STR("it answered a dry run");
    expect_finding("only the proxy is slow", run(&evidence, &check_webhook_timeout), NULL);
}

static void policies_are_not_absent_if_their_group_did_not_answer(void **state) {
    (void)state;
    DoctorEvidence evidence = cluster("[]");
    DoctorCollector collector = {test_arena(), &evidence};
    StrVec *unavailable = &evidence.discovery.unavailable;
    assert_true(VEC_PUSH(test_arena(), unavailable, STR("metrics.k8s.io/v1beta1")));
    collect_policy_lists(&collector);
    assert_int_equal(run(&evidence, &check_policy_not_bound)->unchecked.len, 0);

    assert_true(VEC_PUSH(test_arena(), unavailable, STR("admissionregistration.k8s.io/v1")));
    collect_policy_lists(&collector);
    const DoctorReport *report = run(&evidence, &check_policy_not_bound);
    assert_int_equal(report->unchecked.len, 1);
    expect_text("the reason", report->unchecked.items[0].reason,
                "discovery of admissionregistration.k8s.io/v1 failed");
}

static void a_denial_that_looks_like_a_conflict_proves_no_later_call(void **state) {
    (void)state;
    static const struct {
        const char *message;
        bool proves_call;
    } cases[] = {
        {"pods \"a\" already exists", true},
        {"admission webhook \"earlier\" denied the request: that host already exists", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DoctorEvidence evidence = cluster("[]");
        DoctorWebhook *webhook = add_webhook(&evidence, "", "failurePolicy: Fail");
        DoctorDryRun refused = {
            {KUBE_FETCH_OK}, .status = 409, .message = str_from(cases[i].message)};
        webhook->dry_run = &refused;
        webhook->sample.surely_matches = true;
        collect_call_outcomes(&(DoctorCollector){test_arena(), &evidence});
        assert_int_equal(doctor_call_succeeded(webhook), cases[i].proves_call);
        assert_int_equal(response_of_dry_run(test_arena(), webhook, &refused).kind ==
                             RESPONSE_ALLOWED,
                         cases[i].proves_call);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(policies_are_not_absent_if_their_group_did_not_answer),
        cmocka_unit_test(a_denial_that_looks_like_a_conflict_proves_no_later_call),
        cmocka_unit_test(the_enforcer_is_known_by_the_nodes),
        cmocka_unit_test(unread_nodes_leave_the_enforcer_unchecked),
        cmocka_unit_test(params_that_exist_but_that_the_api_server_does_not_find),
        cmocka_unit_test(a_policy_that_usher_cannot_compile_is_still_checked),
        cmocka_unit_test(a_binding_belongs_only_to_a_policy_of_its_own_kind),
        cmocka_unit_test(a_deadline_alone_is_no_timeout),
        cmocka_unit_test(giving_up_before_the_api_server_would_proves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
