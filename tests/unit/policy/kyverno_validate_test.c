// ValidatingPolicy: matching, results and their wording, namespaces, and autogen.
#include "support/kyverno.h"

// clang-format off
#define NAMED(name, spec) KYVERNO("ValidatingPolicy", "name: " name, spec)
#define POLICY(spec) .documents = NAMED("v", ON_CONFIG_MAPS spec)
#define SHOWS(expression) "validations: [{expression: 'false', messageExpression: \"" expression "\"}]"
#define BREAKS VALIDATES("object.none == 1")

static const AdmitCase results[] = {
    {"all hold", POLICY(VALIDATES("object.data.a == '1'"))},
    {"there are none", POLICY("")},
    {"a message", POLICY(REFUSES), .denied = "Policy v failed: refused", .code = 400, .reason = ""},
    {"the reason is unused", POLICY("validations: [{expression: 'false', reason: Forbidden}]"),
     .denied = "at index 0", .code = 400},
    {"only the first failure counts",
     POLICY("validations: [{expression: 'true'}, {expression: 'false'}, {expression: '1 / 0 == 1'}]"),
     .denied = "Policy v failed: CEL expression validation failed at index 1"},
    {"a message is not trimmed", POLICY("validations: [{expression: 'false', message: \" a\\nb\\n\"}]"),
     .denied = "Policy v failed:  a\nb\n"},
    {"an empty messageExpression does not fall back on the message",
     POLICY("validations: [{expression: 'false', message: m, messageExpression: \"''\"}]"),
     .denied = "failed: CEL expression validation failed at index 0"},
    {"nor does one that fails",
     POLICY("validations: [{expression: 'false', message: m, messageExpression: string(object.none)}]"),
     .denied = "Policy v failed: failed to evaluate message expression: no such key: none"},
    {"an error", POLICY(BREAKS), .denied = "Policy v error: error: no such key: none"},
    {"an error denies under Ignore too", POLICY("failurePolicy: Ignore, " BREAKS),
     .denied = "Policy v error: error: no such key: none"},
    {"an error in a variable",
     POLICY("variables: [{name: x, expression: object.none}], " VALIDATES("variables.x == 1")),
     .denied = "Policy v error: error: no such key: none"},
    {"a variable is lazy", POLICY("variables: [{name: x, expression: object.none}], " VALIDATES("true"))},
    {"there is a budget", POLICY(VALIDATES(TOO_COSTLY)), .denied = "cost limit exceeded"},
    {"Warn", POLICY("validationActions: [Warn], " REFUSES), .warnings = "['Policy v failed: refused']"},
    {"Warn on an error", POLICY("validationActions: [Warn, Audit], " BREAKS),
     .warnings = "['Policy v error: error: no such key: none']"},
    {"a warning has one line",
     POLICY("validationActions: [Warn], validations: [{expression: 'false', message: \"a\\nb\\n\"}]"),
     .warnings = "['Policy v failed: a b']"},
    {"Audit tells the client nothing", POLICY("validationActions: [Audit], " BREAKS)},
    {"denials are joined",
     .documents = NAMED("b", ON_CONFIG_MAPS BREAKS) NAMED("a", ON_CONFIG_MAPS REFUSES)
                  NAMED("c", ON_CONFIG_MAPS "validationActions: [Audit], " REFUSES),
     .denied = "Policy a failed: refused; Policy b error: error: no such key: none"},
    {"admission is off", POLICY("evaluation: {admission: {enabled: false}}, " REFUSES)},
    {"annotations stay out of the audit log",
     POLICY("auditAnnotations: [{key: k, valueExpression: \"'x'\"}]")},
    {"an annotation fails", POLICY("auditAnnotations: [{key: k, valueExpression: string(object.none)}]"),
     .denied = "failed to evaluate auditAnnotation 'k': no such key: none"},
    {"that does not hide a failure",
     POLICY("auditAnnotations: [{key: k, valueExpression: string(object.none)}], " REFUSES),
     .denied = "Policy v failed: refused"},
    {"the request holds the objects",
     POLICY(SHOWS("request.object.data.a + string(request.oldObject == null)")), .denied = ": 1true"},
    {"the Namespace is whole", .denied = ": Active",
     .documents = NAMED("v", ON_CONFIG_MAPS SHOWS("namespaceObject.status.phase"))
                  "{apiVersion: v1, kind: Namespace, metadata: {name: team}, status: {phase: Active}}"},
};

#define WHEN(conditions) "matchConditions: [" conditions "], "
#define FAILS CONDITION("object.none == 1")
#define NAMELESS                                                                                   \
    "object: {apiVersion: v1, kind: ConfigMap, metadata: {generateName: web-a-, namespace: team}}"
#define AUTOSCALERS(version)                                                                       \
    .documents = NAMED("v", "matchConstraints: {resourceRules: [{apiGroups: [autoscaling], "       \
                 "apiVersions: [" version "], operations: [CREATE], "                              \
                 "resources: [horizontalpodautoscalers]}]}, " REFUSES)
#define AUTOSCALER REQUEST_FOR("autoscaling/v2", "HorizontalPodAutoscaler", "")

static const AdmitCase matching[] = {
    {"a condition is false", POLICY(WHEN(CONDITION("false")) REFUSES)},
    {"after one that failed", POLICY(WHEN(FAILS "," CONDITION("false")) REFUSES)},
    {"and no later one runs", POLICY(WHEN(CONDITION("false") "," CONDITION(TOO_COSTLY)) REFUSES)},
    {"conditions fail", POLICY(WHEN(FAILS "," CONDITION("true") "," CONDITION("1 / 0 == 1"))),
     .denied = "Policy v error: failed to load context: no such key: none; division by zero"},
    {"under Ignore", POLICY("failurePolicy: Ignore, " WHEN(FAILS) REFUSES)},
    {"under Audit", POLICY("validationActions: [Audit], " WHEN(FAILS) REFUSES)},
    {"a condition reads the Namespace",
     POLICY(WHEN(CONDITION("namespaceObject.metadata.name == 'team'")) REFUSES), .denied = "refused"},
    {"a name", .documents = NAMED("v", ON_RULE("", "configmaps", "resourceNames: [settings]") REFUSES),
     .denied = "refused"},
    {"a name is no prefix of a name",
     .documents = NAMED("v", ON_RULE("", "configmaps", "resourceNames: [set]") REFUSES)},
    {"but of a generateName", .request = NAMELESS, .denied = "refused",
     .documents = NAMED("v", ON_RULE("", "configmaps", "resourceNames: [web]") REFUSES)},
    {"another generateName", .request = NAMELESS,
     .documents = NAMED("v", ON_RULE("", "configmaps", "resourceNames: [db]") REFUSES)},
    {"the version that was sent", AUTOSCALERS("v2"), .request = AUTOSCALER, .denied = "refused"},
    {"another version", AUTOSCALERS("v1"), .request = AUTOSCALER},
    {"the API server has converted the request", AUTOSCALERS("v2"), .denied = "refused",
     .request = AUTOSCALER ", requestKind: {group: autoscaling, version: v1, kind: HorizontalPodAutoscaler}, "
                "requestResource: {group: autoscaling, version: v1, resource: horizontalpodautoscalers}"},
    {"an unknown scope matches nothing",
     .documents = NAMED("v", ON_RULE("", "configmaps", "scope: namespaced") REFUSES)},
};

#define OF_TENANT(namespace_name, spec)                                                            \
    .documents = KYVERNO("NamespacedValidatingPolicy", "name: v, namespace: " namespace_name,      \
                         "matchConstraints: {resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], " \
                         "operations: ['*'], resources: ['*']}]}, " spec)

static const AdmitCase namespaced[] = {
    {"its own namespace", OF_TENANT("team", REFUSES), .denied = "Policy v failed: refused"},
    {"another namespace", OF_TENANT("other", REFUSES)},
    {"nor do its errors reach that", OF_TENANT("other", WHEN(FAILS) BREAKS)},
    {"a cluster-scoped object", OF_TENANT("team", REFUSES),
     .request = "object: {apiVersion: v1, kind: Node, metadata: {name: team}}"},
    {"its own Namespace", OF_TENANT("team", REFUSES),
     .request = "namespace: team, object: {apiVersion: v1, kind: Namespace, metadata: {name: team}}"},
    {"a Namespace that claims its name", .request = "object: {apiVersion: v1, kind: ConfigMap, "
                                                    "metadata: {name: c, namespace: forged}}",
     OF_TENANT("team", REFUSES) "{apiVersion: v1, kind: Namespace, metadata: {name: forged, "
                                "labels: {kubernetes.io/metadata.name: team}}}"},
    {"its copies are confined too", .request = DEPLOYMENT,
     .documents = KYVERNO("NamespacedValidatingPolicy", "name: v, namespace: other", ON_PODS REFUSES)},
};

#define FOR_PODS(spec) .documents = NAMED("v", ON_PODS spec)
#define IMAGE SHOWS("string(object.spec.containers[0].image)")
#define ONLY(controllers) "autogen: {podControllers: {controllers: [" controllers "]}}, "
#define CONSTRAINED(more)                                                                          \
    .request = DEPLOYMENT,                                                                         \
    .documents = NAMED("v", "matchConstraints: {" more ", resourceRules: [{apiGroups: [''], "      \
                       "apiVersions: [v1], operations: [CREATE], resources: [pods]}]}, " REFUSES)

static const AdmitCase autogen[] = {
    {"the Pod", FOR_PODS(IMAGE), .request = POD_REQUEST, .denied = "Policy v failed: nginx"},
    {"a Deployment", FOR_PODS(IMAGE), .request = DEPLOYMENT, .denied = "Policy v failed: nginx"},
    {"a CronJob", FOR_PODS(IMAGE), .request = CRON_JOB, .denied = "Policy v failed: nginx"},
    {"a Job", FOR_PODS(IMAGE), .request = REQUEST_FOR("batch/v1", "Job", POD_TEMPLATE(POD_SPEC)),
     .denied = "nginx"},
    {"no ReplicationController", FOR_PODS(IMAGE),
     .request = REQUEST_FOR("v1", "ReplicationController", POD_TEMPLATE(POD_SPEC))},
    {"a listed controller", FOR_PODS(ONLY("cronjobs") IMAGE), .request = CRON_JOB, .denied = "nginx"},
    {"another", FOR_PODS(ONLY("cronjobs, jobs") IMAGE), .request = DEPLOYMENT},
    {"none", FOR_PODS(ONLY("") IMAGE), .request = DEPLOYMENT},
    {"a kind is no controller", FOR_PODS(ONLY("Deployment") IMAGE), .request = DEPLOYMENT},
    {"a subresource turns it off", .request = DEPLOYMENT,
     .documents = NAMED("v", ON_RULE("", "pods, pods/ephemeralcontainers", "") REFUSES)},
    {"so do names", .request = DEPLOYMENT,
     .documents = NAMED("v", ON_RULE("", "pods", "resourceNames: [web]") REFUSES)},
    {"and an objectSelector",
     CONSTRAINED("objectSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}")},
    {"and an excluded rule", CONSTRAINED("excludeResourceRules: [{apiGroups: [a], apiVersions: [v1], "
                                         "operations: [CREATE], resources: [b]}]")},
    {"but not an empty objectSelector", CONSTRAINED("objectSelector: {}"), .denied = "refused"},
    {"the namespaceSelector is kept", CONSTRAINED("namespaceSelector: {matchLabels: {a: b}}")},
    {"so are the operations", FOR_PODS(REFUSES), .request = "operation: DELETE, " DEPLOYMENT},
    {"labels are the template's", FOR_PODS(SHOWS("string(object.metadata.labels.app)")),
     .request = DEPLOYMENT, .denied = ": web"},
    {"the namespace and the kind are the workload's",
     FOR_PODS(SHOWS("string(object.metadata.namespace + object.kind)")), .request = DEPLOYMENT,
     .denied = ": teamDeployment"},
    {"the name is the template's", FOR_PODS(VALIDATES("object.metadata.name != ''")),
     .request = DEPLOYMENT, .denied = "error: no such key: name"},
    {"other spellings read the workload",
     FOR_PODS(VALIDATES("has(object['spec'].template) && object.?spec.template.hasValue()")),
     .request = DEPLOYMENT},
    {"request.object is rewritten", FOR_PODS(VALIDATES("has(request.object.spec.containers)")),
     .request = CRON_JOB},
    {"namespaceObject is not", FOR_PODS(VALIDATES("namespaceObject.metadata.name == 'team'")),
     .request = DEPLOYMENT},
    {"messages and literals are", .request = DEPLOYMENT,
     FOR_PODS("validations: [{expression: \"'oldObject.spec'.size() == 14\", "
              "message: 'object.metadata.namespaces, object.metadata.namespace'}]"),
     .denied = ": object.spec.template.metadata.namespaces, object.metadata.namespace"},
    {"a shared expression reads the copy's variables", .request = CRON_JOB, .denied = ": nginx",
     FOR_PODS("variables: [{name: all, expression: object.spec.containers}], "
              WHEN(CONDITION("has(object.spec.containers)")) SHOWS("string(variables.all[0].image)"))},
};
// clang-format on

static void a_policy_gives_one_result(void **state) {
    (void)state;
    EXPECT_ADMIT(results);
}

static void rules_and_conditions_choose_the_requests(void **state) {
    (void)state;
    EXPECT_ADMIT(matching);
}

static void a_namespaced_policy_sees_only_its_namespace(void **state) {
    (void)state;
    EXPECT_ADMIT(namespaced);
}

static void a_pod_policy_is_copied_for_workloads(void **state) {
    (void)state;
    EXPECT_ADMIT(autogen);
}

static Fact get_nothing(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name,
                        Value *out) {
    (void)self, (void)arena, (void)gvk, (void)namespace_name, (void)name;
    *out = NO_VALUE;
    return (Fact){FACT_MISSING};
}

static void an_unknown_namespace_has_only_its_name(void **state) {
    (void)state;
    AdmitCase row = {
        "unknown",
        .documents =
            NAMED("v", "matchConstraints: {namespaceSelector: {matchLabels: "
                       "{kubernetes.io/metadata.name: team}, matchExpressions: [{key: a, operator: "
                       "DoesNotExist}]}, resourceRules: [{apiGroups: [''], apiVersions: [v1], "
                       "operations: [CREATE], resources: [configmaps]}]}, " SHOWS(
                           "string(namespaceObject == null)"))};
    Fixture fixture;
    fixture_load(&row, &fixture);
    fixture.view.get = get_nothing;
    expect_text("message", admit_fixture(&row, &fixture).message, "Policy v failed: true");
}

static void annotations_are_results_unless_empty(void **state) {
    (void)state;
    Verdict verdict = admit_case(&(AdmitCase){
        "annotations", POLICY("auditAnnotations: [{key: empty, valueExpression: \"''\"}, "
                              "{key: a, valueExpression: string(object.data.a)}]")});
    assert_int_equal(verdict.results.len, 2);
    assert_int_equal(verdict.results.items[0].outcome, POLICY_OUTCOME_ANNOTATION);
    assert_int_equal(verdict.results.items[0].rule, 1);
    expect_text("value", verdict.results.items[0].message, "1");
    assert_int_equal(verdict.results.items[1].outcome, POLICY_OUTCOME_PASS);
}

static void a_copy_shares_what_is_not_rewritten(void **state) {
    (void)state;
    Fixture fixture;
    fixture_load(
        &(AdmitCase){"shared",
                     FOR_PODS("variables: [{name: s, expression: object.spec}], " VALIDATES(
                         "variables.s.name == request.name"))},
        &fixture);
    assert_int_equal(policy_set_count(fixture.set), 3);
    const Policy *original = policy_set_at(fixture.set, 0), *copy = policy_set_at(fixture.set, 2);
    assert_ptr_equal(copy->validations.items[0].expression.program,
                     original->validations.items[0].expression.program);
    assert_ptr_not_equal(copy->variables.items[0].expression.program,
                         original->variables.items[0].expression.program);
    assert_int_equal(copy->reads, original->reads);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_policy_gives_one_result),
        cmocka_unit_test(rules_and_conditions_choose_the_requests),
        cmocka_unit_test(a_namespaced_policy_sees_only_its_namespace),
        cmocka_unit_test(a_pod_policy_is_copied_for_workloads),
        cmocka_unit_test(an_unknown_namespace_has_only_its_name),
        cmocka_unit_test(annotations_are_results_unless_empty),
        cmocka_unit_test(a_copy_shares_what_is_not_rewritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
