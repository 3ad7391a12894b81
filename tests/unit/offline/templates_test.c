#include "offline/templates.h"
#include "support/policy.h"
#include "support/scan.h"

#define PODS RULE("", "v1", "pods", "CREATE")
#define NO_HOST_PID                                                                                \
    "validations: [{expression: '!object.spec.?hostPID.orValue(false)', message: no hostPID}]"
#define HAS_LIMITS VALIDATES("object.spec.containers.all(c, has(c.resources.limits))")

#define TEMPLATE(labels, spec)                                                                     \
    "template: {metadata: {labels: {" labels "}}, spec: {containers: [{name: a, image: a}], " spec \
    "}}"
#define BAD TEMPLATE("", "hostPID: true")
#define OBJECT(version, kind, metadata, spec)                                                      \
    "{apiVersion: " version ", kind: " kind ", metadata: {name: web, namespace: team, " metadata   \
    "}, spec: {" spec "}}"
#define WEB(spec) OBJECT("apps/v1", "Deployment", "", spec)
#define OWNED_SET                                                                                  \
    OBJECT(                                                                                        \
        "apps/v1", "ReplicaSet",                                                                   \
        "ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: w, controller: true}]",   \
        BAD)

#define ANNOTATED_BINDING(value, actions)                                                          \
    "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, "  \
    "metadata: {name: p, annotations: {" value "}}, "                                              \
    "spec: {policyName: p, validationActions: [" actions "]}}\n"
#define ANNOTATED(value) VALIDATING("p", PODS, NO_HOST_PID) ANNOTATED_BINDING(value, "Deny")

typedef struct {
    const char *name, *documents, *object;
    const char *old_object, *user;
    WorkloadMode mode;
    bool warn_only;
    const char *denied, *warned; // a part of the message and of the only warning; NULL for none
} TemplateCase;

static Verdict admit_workload(const TemplateCase *row) {
    Arena *arena = test_arena();
    Fixture fixture;
    fixture_load(
        &(AdmitCase){row->name, .documents = row->documents, .policy_options.workloads = row->mode},
        &fixture);
    Value user = MAP_OF(arena, FIELD("username", value_cstr(row->user ? row->user : "dev")));
    AdmitOptions options = {.phase = ADMIT_VALIDATE, .warn_only = row->warn_only};
    AdmissionRequest request;
    Verdict verdict = {0};
    Diag diag = {0};
    if (!request_for_object(arena, test_yaml(row->object),
                            row->old_object ? test_yaml(row->old_object) : NO_VALUE, STR(""), user,
                            &fixture.view, &request, &diag) ||
        !admit(arena, fixture.set, &request, &fixture.view, &options, &verdict, &diag) ||
        !template_admit(arena, fixture.set, fixture.set, &request, &fixture.view, &options,
                        &verdict, &diag))
        fail_msg("%s: %s", row->name, diag.message);
    expect_value(row->name, verdict.object, test_yaml(row->object));
    return verdict;
}

static void expect_verdicts(const TemplateCase *cases, size_t count) {
    for (const TemplateCase *row = cases; row < cases + count; row++) {
        Verdict verdict = admit_workload(row);
        Str warnings = str_join(test_arena(), &verdict.warnings, "\n");
        if (verdict.allowed != !row->denied || verdict.warnings.len != (row->warned != NULL))
            fail_msg("%s: denial '%.*s', warnings '%.*s'", row->name, STR_ARG(verdict.message),
                     STR_ARG(warnings));
        expect_contains(row->name, verdict.message, row->denied ? row->denied : "");
        expect_contains(row->name, warnings, row->warned ? row->warned : "");
    }
}

#define DENY .mode = WORKLOADS_DENY
#define DENIED DENY, .denied = "no hostPID"
#define POLICY DENYING("p", PODS, NO_HOST_PID)

static void the_mode_says_what_a_failure_does(void **state) {
    (void)state;
    static const TemplateCase cases[] = {
        {"off", POLICY, WEB(BAD)},
        {"deny", POLICY, WEB(BAD), DENY,
         .denied = "deployments.apps \"web\" is forbidden: ValidatingAdmissionPolicy 'p' with "
                   "binding 'p' denied request: pod template (spec.template) of Deployment "
                   "team/web: no hostPID"},
        {"warn", POLICY, WEB(BAD), .mode = WORKLOADS_WARN,
         .warned = "of Deployment team/web, whose pods will be denied: no hostPID"},
        {"a good template", POLICY, WEB(TEMPLATE("", "")), DENY},
        {"a CronJob", POLICY, OBJECT("batch/v1", "CronJob", "", "jobTemplate: {spec: {" BAD "}}"),
         DENY, .denied = "(spec.jobTemplate.spec.template) of CronJob team/web"},
        {"the annotation turns it on", ANNOTATED("usher.internal/workloads: deny"), WEB(BAD),
         .denied = "no hostPID"},
        {"and off", ANNOTATED("usher.internal/workloads: 'off'"), WEB(BAD), DENY},
        {"a binding in warn mode", ANNOTATED("usher.internal/mode: warn"), WEB(BAD), DENY,
         .warned = "would have been denied"},
        {"a binding that warns", VALIDATING("p", PODS, NO_HOST_PID) BINDING("p", "p", "Warn", ""),
         WEB(BAD), DENY, .warned = "team/web: no hostPID"},
        {"a server in warn mode", POLICY, WEB(BAD), DENY, .warn_only = true,
         .warned = "would have been denied"},
        {"an error under warn", DENYING("p", PODS, VALIDATES("object.spec.hostIPC == false")),
         WEB(BAD), .mode = WORKLOADS_WARN, .warned = "hostIPC"},
        {"another engine's policy",
         KYVERNO_VALIDATING("p", PODS,
                            NO_HOST_PID ", autogen: {podControllers: {controllers: []}}"),
         WEB(BAD), DENY},
    };
    expect_verdicts(cases, COUNT_OF(cases));
}

static void only_a_new_template_is_judged(void **state) {
    (void)state;
    static const TemplateCase cases[] = {
        {"scaling", POLICY, WEB("replicas: 3, " BAD), WEB(BAD), DENY},
        {"a changed template", POLICY, WEB(TEMPLATE("a: b", "hostPID: true")), WEB(BAD), DENIED},
        {"a workload that is being deleted", POLICY, WEB(TEMPLATE("a: b", "hostPID: true")),
         OBJECT("apps/v1", "Deployment", "deletionTimestamp: '2025-01-01T00:00:00Z'", BAD), DENY},
        {"a forged owner", POLICY, OWNED_SET, DENIED},
        {"the Deployment controller", POLICY, OWNED_SET, DENY,
         .user = "system:serviceaccount:kube-system:deployment-controller"},
        {"its namesake elsewhere", POLICY, OWNED_SET, DENIED,
         .user = "system:serviceaccount:team:deployment-controller"},
    };
    expect_verdicts(cases, COUNT_OF(cases));
}

// clang-format off
#define ASKS(value) ", annotations: {usher.internal/workloads: " value "}"
#define NO_COPIES "autogen: {podControllers: {controllers: []}}, "
#define KYVERNO_POLICY(metadata, spec) KYVERNO("ValidatingPolicy", "name: p" metadata, ON_PODS spec NO_HOST_PID)
#define KYVERNO_ADDS(path) "---\n" KYVERNO("MutatingPolicy", "name: m", ON_PODS NO_COPIES "mutations: [" JSON_PATCH("JSONPatch{op: 'add', path: " path "}") "]")
#define GATEKEEPER(on_template, on_constraint, spec) \
    "{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: pid" on_template "}, spec: {crd: {spec: {names: {kind: Pid}}}, " \
    "targets: [{target: admission.k8s.gatekeeper.sh, code: [{engine: K8sNativeValidation, source: {" NO_HOST_PID "}}]}]}}\n---\n" \
    "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Pid, metadata: {name: c" on_constraint "}, " \
    "spec: {match: {kinds: [{apiGroups: [''], kinds: [Pod]}]}, " spec "}}"
// clang-format on

static void other_engines_policies_need_the_annotation(void **state) {
    (void)state;
    static const TemplateCase cases[] = {
        {"a constraint without it", GATEKEEPER("", "", ""), WEB(BAD), DENY},
        {"on a constraint", GATEKEEPER("", ASKS("deny"), ""), WEB(BAD),
         .denied = "[c] pod template (spec.template) of Deployment team/web: no hostPID"},
        {"on its template", GATEKEEPER(ASKS("warn"), "", ""), WEB(BAD),
         .warned = "whose pods will be denied: no hostPID"},
        {"the constraint's counts first", GATEKEEPER(ASKS("deny"), ASKS("'off'"), ""), WEB(BAD)},
        {"a constraint that warns", GATEKEEPER("", ASKS("deny"), "enforcementAction: warn"),
         WEB(BAD), .warned = "team/web: no hostPID"},
        {"on Kyverno's policy", KYVERNO_POLICY(ASKS("deny"), NO_COPIES), WEB(BAD),
         .denied = "Policy p failed: pod template (spec.template) of Deployment team/web: no"},
        {"which only warns", KYVERNO_POLICY(ASKS("warn"), NO_COPIES), WEB(BAD),
         .warned = "whose pods will be denied: no hostPID"},
    };
    expect_verdicts(cases, COUNT_OF(cases));
}

#define SELECTING(labels)                                                                          \
    VALIDATING("p", PODS, NO_HOST_PID)                                                             \
    BINDING("p", "p", "Deny", "matchResources: {objectSelector: {matchLabels: {" labels "}}}")
#define DROPS_HOST_PID MUTATING("m", PODS, "JSONPatch{op: 'remove', path: '/spec/hostPID'}")

static void policies_see_the_pod_that_would_be_created(void **state) {
    (void)state;
    static const TemplateCase cases[] = {
        {"the pod's labels", SELECTING("a: b"), WEB(TEMPLATE("a: b", "hostPID: true")), DENIED},
        {"not the workload's", SELECTING("a: b"),
         OBJECT("apps/v1", "Deployment", "labels: {a: b}", BAD), DENY},
        {"a mutation puts it right", POLICY DROPS_HOST_PID, WEB(BAD), DENY},
        {"also in warn mode", POLICY DROPS_HOST_PID, WEB(BAD), DENY, .warn_only = true},
        {"a mutation fails", POLICY DROPS_HOST_PID, WEB(TEMPLATE("", "")), DENY,
         .warned = "on whose pods a mutation will fail"},
        {"a mutation leaves no valid pod", POLICY KYVERNO_ADDS("'/spec/hostPID', value: 'x'"),
         WEB(BAD), DENY, .warned = "on whose pods a mutation will fail: Internal error"},
        {"what a mutation adds gets its defaults",
         DENYING("p", PODS, VALIDATES("object.spec.containers[0].ports[0].protocol == 'TCP'"))
             KYVERNO_ADDS("'/spec/containers/0/ports', value: [{'containerPort': 80}]"),
         WEB(BAD), DENY},
        {"defaults", DENYING("p", PODS, VALIDATES("object.spec.serviceAccountName == 'default'")),
         WEB(BAD), DENY},
        {"no limits", DENYING("p", PODS, HAS_LIMITS), WEB(BAD), DENY, .denied = "limits"},
        {"a LimitRange",
         DENYING("p", PODS,
                 HAS_LIMITS) "---\n{apiVersion: v1, kind: LimitRange, metadata: {name: l, "
                             "namespace: team}, spec: {limits: [{type: Container, "
                             "default: {cpu: '1'}}]}}",
         WEB(BAD), DENY},
        {"the controller is the user",
         DENYING("p", PODS, VALIDATES("request.userInfo.username == 'dev'")), WEB(BAD), DENY,
         .denied = "username"},
        {"an exception",
         POLICY "---\n{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {name: "
                "e, namespace: team}, "
                "spec: {policyRefs: [{kind: ValidatingAdmissionPolicy, name: p}], matchConditions: "
                "[{name: c, expression: \"object.kind == 'Pod' && "
                "object.metadata.name.startsWith('web-')\"}]}}",
         WEB(BAD), DENY},
    };
    expect_verdicts(cases, COUNT_OF(cases));
}

static void results_are_marked_and_hold_no_mutation(void **state) {
    (void)state;
    Verdict verdict = admit_workload(&(TemplateCase){"", POLICY DROPS_HOST_PID, WEB(BAD), DENY});
    assert_int_equal(verdict.results.len, 1);
    for (size_t i = 0; i < verdict.results.len; i++) {
        assert_int_equal(verdict.results.items[i].outcome, POLICY_OUTCOME_PASS);
        assert_string_equal(verdict.results.items[i].template_path, "spec.template");
    }
}

static void a_wrong_annotation_is_reported(void **state) {
    (void)state;
    static const struct {
        const char *documents, *message;
        bool loads;
    } cases[] = {
        {ANNOTATED("usher.internal/workloads: block"), "must be off, warn or deny, not 'block'"},
        {VALIDATING("p", CONFIG_MAPS, REFUSES)
             ANNOTATED_BINDING("usher.internal/workloads: deny", "Deny"),
         "has no effect on 'p', which does not validate new pods", true},
        {KYVERNO_POLICY(ASKS("deny"), ""), "which has copies for workloads already", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        NodeVec documents = test_documents(cases[i].documents);
        const PolicySet *set;
        DiagVec warnings = {0};
        Diag diag = {0};
        assert_int_equal(
            policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, &set, &warnings, &diag),
            cases[i].loads);
        expect_contains(cases[i].documents,
                        str_from(warnings.len ? warnings.items[0].message : diag.message),
                        cases[i].message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_mode_says_what_a_failure_does),
        cmocka_unit_test(only_a_new_template_is_judged),
        cmocka_unit_test(other_engines_policies_need_the_annotation),
        cmocka_unit_test(policies_see_the_pod_that_would_be_created),
        cmocka_unit_test(results_are_marked_and_hold_no_mutation),
        cmocka_unit_test(a_wrong_annotation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
