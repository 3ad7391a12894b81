// MutatingPolicy: plain JSON, errors, namespaces, and autogen.
#include "offline/preview.h"
#include "support/kyverno.h"

// clang-format off
#define NAMED(name, spec) KYVERNO("MutatingPolicy", "name: " name, spec)
#define POLICY(spec) .documents = NAMED("m", ON_CONFIG_MAPS spec)
#define FOR_PODS(spec) .documents = NAMED("m", ON_PODS spec)
#define MUTATES(mutations) "mutations: [" mutations "]"
#define ADD(path, value) JSON_PATCH("JSONPatch{op: 'add', path: '" path "', value: " value "}")
#define ADD_B ADD("/data/b", "'2'")
#define BROKEN ADD("/data/c", "object.none")
#define CONTAINER(fields) APPLY("Object{spec: Object.spec{containers: [Object.spec.containers{name: 'app', " fields "}]}}")
#define TWO_ENTRIES "env: [{name: A, value: '1'}, {name: A, value: '2'}]"
#define WITH_TWO_ENTRIES REQUEST_FOR("v1", "Pod", "containers: [{name: app, " TWO_ENTRIES "}]")

static const AdmitCase plain[] = {
    {"an empty map stays", POLICY(MUTATES(ADD("/binaryData", "{}") "," ADD("/binaryData/k", "'dg=='"))),
     .changes = "binaryData: {k: dg==}"},
    {"an unknown field stays", POLICY(MUTATES(ADD("/extra", "1"))), .changes = "extra: 1"},
    {"nothing is defaulted", FOR_PODS(MUTATES(CONTAINER("image: 'other'"))), .request = POD_REQUEST,
     .changes = "spec: {containers: [{name: app, image: other}]}"},
    {"an empty list is a list", .request = POD_REQUEST,
     FOR_PODS(MUTATES(APPLY("Object{spec: Object.spec{volumes: []}}") "," ADD("/spec/volumes/-", "{'name': 'v'}"))),
     .changes = "spec: {" POD_SPEC ", volumes: [{name: v}]}"},
    {"a variable keeps its first value, and the object moves on",
     POLICY("variables: [{name: count, expression: string(size(object.data))}], "
            MUTATES(ADD("/data/b", "variables.count") ","
                    ADD("/data/c", "variables.count + string(size(object.data)) + string(size(request.object.data))"))),
     .changes = "data: {a: '1', b: '1', c: '121'}"},
    {"a condition reads variables",
     POLICY("variables: [{name: wanted, expression: \"object.data.a == '1'\"}], "
            "matchConditions: [" CONDITION("variables.wanted") "], " MUTATES(ADD_B)),
     .changes = "data: {a: '1', b: '2'}"},
    {"a failed test skips one mutation",
     POLICY(MUTATES(JSON_PATCH("JSONPatch{op: 'remove', path: '/data/a'}, JSONPatch{op: 'test', path: '/kind', value: 'Pod'}")
                    "," ADD_B)),
     .changes = "data: {a: '1', b: '2'}"},
    {"an atomic list is refused", FOR_PODS(MUTATES(CONTAINER("args: ['x']"))), .request = POD_REQUEST,
     .denied = "may not mutate atomic arrays, maps or structs: .spec.containers[0].args]"},
    {"and with useServerSideApply replaced",
     FOR_PODS("evaluation: {useServerSideApply: true}, " MUTATES(CONTAINER("args: ['x']"))),
     .request = REQUEST_FOR("v1", "Pod", "containers: [{name: app, args: [a, b]}]"),
     .changes = "spec: {containers: [{name: app, args: [x]}]}"},
    {"the object's duplicate keys stay", .request = WITH_TWO_ENTRIES,
     FOR_PODS(MUTATES(CONTAINER("env: [Object.spec.containers.env{name: 'B'}]"))),
     .changes = "spec: {containers: [{name: app, env: [{name: A, value: '1'}, {name: A, value: '2'}, {name: B}]}]}"},
    {"unless the patch has that key", .request = WITH_TWO_ENTRIES,
     FOR_PODS(MUTATES(CONTAINER("env: [Object.spec.containers.env{name: 'A'}]"))),
     .changes = "spec: {containers: [{name: app, env: [{name: A}]}]}"},
    {"a policy runs once, and sees those before it",
     .documents = NAMED("a", ON_CONFIG_MAPS "reinvocationPolicy: IfNeeded, " MUTATES(ADD("/data/a", "object.data.a + 'a'")))
                  NAMED("b", ON_CONFIG_MAPS MUTATES(ADD("/data/a", "object.data.a + 'b'"))),
     .changes = "data: {a: 1ab}"},
    {"mutateExisting mutates the request too",
     POLICY("evaluation: {mutateExisting: {enabled: true}}, " MUTATES(ADD_B)),
     .changes = "data: {a: '1', b: '2'}"},
    {"but not if there are targets",
     POLICY("evaluation: {mutateExisting: {enabled: true}}, targetMatchConstraints: {resourceRules: "
            "[{apiGroups: [''], apiVersions: [v1], resources: [secrets]}]}, " MUTATES(ADD_B))},
};

#define NO_KEY "failed to evaluate policy: no such key: none"

static const AdmitCase errors[] = {
    {"errors are listed", .code = 400,
     .documents = NAMED("a", ON_CONFIG_MAPS MUTATES(BROKEN "," BROKEN))
                  NAMED("b", ON_CONFIG_MAPS "matchConditions: [" CONDITION("object.none == 1") "]"),
     .denied = "Resource: team/settings, Kind: ConfigMap, Errors: [Policy a: " NO_KEY " Policy b: " NO_KEY "]"},
    {"under Ignore a policy is left out whole, and the others apply",
     .documents = NAMED("a", ON_CONFIG_MAPS "failurePolicy: Ignore, " MUTATES(ADD("/data/x", "''") "," BROKEN))
                  NAMED("b", ON_CONFIG_MAPS MUTATES(ADD_B)),
     .changes = "data: {a: '1', b: '2'}"},
    {"Ignore covers a patch that changes the kind",
     POLICY("failurePolicy: Ignore, " MUTATES(ADD("/kind", "'Secret'")))},
    {"an annotation sees the result",
     POLICY("auditAnnotations: [{key: k, valueExpression: string(object.data.b)}], " MUTATES(ADD_B)),
     .changes = "data: {a: '1', b: '2'}"},
    {"and its error undoes that",
     POLICY("failurePolicy: Ignore, auditAnnotations: [{key: k, valueExpression: string(object.none)}], " MUTATES(ADD_B))},
};

#define ON_ANY ON_RULE("", "'*'", "")
#define OF_TENANT(namespace_name, spec)                                                            \
    .documents = KYVERNO("NamespacedMutatingPolicy", "name: m, namespace: " namespace_name,        \
                         ON_ANY spec)
#define MOVES ADD("/metadata/namespace", "'other'")
#define STAYS "a namespaced policy cannot change the object's namespace]"

static const AdmitCase namespaced[] = {
    {"its own namespace", OF_TENANT("team", MUTATES(ADD_B)), .changes = "data: {a: '1', b: '2'}"},
    {"another namespace", OF_TENANT("other", MUTATES(ADD_B))},
    {"its own Namespace", OF_TENANT("team", MUTATES(ADD("/metadata/labels", "{'a': 'b'}"))),
     .request = "namespace: team, object: {apiVersion: v1, kind: Namespace, metadata: {name: team}}"},
    {"a cluster-scoped object", OF_TENANT("team", MUTATES(ADD("/metadata/labels", "{'a': 'b'}"))),
     .request = "object: {apiVersion: v1, kind: Node, metadata: {name: team}}"},
    {"it cannot move the object", OF_TENANT("team", MUTATES(MOVES)), .denied = STAYS},
    {"nor by merging", .denied = STAYS,
     OF_TENANT("team", MUTATES(APPLY("Object{metadata: {'namespace': 'other'}}")))},
    {"nor by replacing the metadata", OF_TENANT("team", MUTATES(ADD("/metadata", "{'name': 'c'}"))),
     .denied = STAYS},
    {"nor under Ignore", OF_TENANT("team", "failurePolicy: Ignore, " MUTATES(MOVES))},
};

#define RENAMES                                                                                    \
    APPLY(" Object{spec: Object.spec{containers: object.spec.containers.map(c, "                   \
          "Object.spec.containers{name: c.name, image: 'r/' + object.metadata.name})}}")
#define RENAMED "containers: [{name: app, image: r/web}]"

static const AdmitCase autogen[] = {
    {"a Deployment", .request = DEPLOYMENT, .changes = "spec: {" POD_TEMPLATE(RENAMED) "}",
     FOR_PODS("matchConditions: [" CONDITION("object.metadata.labels.app == 'web'") "], " MUTATES(RENAMES))},
    {"a CronJob", FOR_PODS(MUTATES(RENAMES)), .request = CRON_JOB,
     .changes = "spec: {jobTemplate: {spec: {" POD_TEMPLATE(RENAMED) "}}}"},
    {"metadata as a map", FOR_PODS(MUTATES(APPLY("Object{metadata: {'labels': {'a': 'b'}}}"))),
     .request = DEPLOYMENT,
     .changes = "spec: {template: {metadata: {labels: {app: web, a: b}}, spec: {" POD_SPEC "}}}"},
    {"Object.metadata is renamed", .request = DEPLOYMENT,
     FOR_PODS(MUTATES(APPLY("Object{metadata: Object.metadata{labels: Object.metadata.labels{a: object.metadata.name}}}"))),
     .changes = "spec: {template: {metadata: {labels: {app: web, a: web}}, spec: {" POD_SPEC "}}}"},
    {"and so for a CronJob", .request = CRON_JOB,
     FOR_PODS(MUTATES(APPLY("Object{metadata: Object.metadata{finalizers: ['a/b']}}"))),
     .changes = "spec: {jobTemplate: {spec: {template: {metadata: {labels: {app: web}, finalizers: [a/b]}, "
                "spec: {" POD_SPEC "}}}}}"},
    {"an expression that starts with a condition is not moved", .request = DEPLOYMENT,
     FOR_PODS(MUTATES(APPLY("true ? Object{metadata: Object.metadata{generateName: 'g'}} : Object{}"))),
     .changes = "metadata: {name: web, namespace: team, generateName: g}"},
    {"a JSONPatch and variables are untouched", .request = DEPLOYMENT,
     FOR_PODS("variables: [{name: t, expression: has(object.spec.template)}], "
              MUTATES(ADD("/spec/paused", "variables.t && has(object.spec.template)"))),
     .changes = "spec: {paused: true, " POD_TEMPLATE(POD_SPEC) "}"},
};
// clang-format on

static void the_object_stays_plain_json(void **state) {
    (void)state;
    EXPECT_ADMIT(plain);
}

static void a_policy_applies_whole_or_not_at_all(void **state) {
    (void)state;
    EXPECT_ADMIT(errors);
}

static void a_namespaced_policy_changes_nothing_outside_its_namespace(void **state) {
    (void)state;
    EXPECT_ADMIT(namespaced);
}

static void a_pod_policy_is_copied_for_workloads(void **state) {
    (void)state;
    EXPECT_ADMIT(autogen);
}

static Verdict preview_pod(const char *documents) {
    Fixture fixture;
    fixture_load(&(AdmitCase){"preview", .documents = documents, .request = POD_REQUEST}, &fixture);
    PreviewResult result = {0};
    Diag diag = {0};
    assert_true(preview_document(test_arena(), &(PreviewSetup){fixture.set, fixture.files.cluster},
                                 node_make(fixture.request.object, NULL),
                                 &(DryRunOptions){.user_info = fixture.request.user_info}, &result,
                                 &diag));
    return result.verdict;
}

static void a_manifest_is_decoded_before_it_is_validated(void **state) {
    (void)state;
    // clang-format off
    Verdict verdict = preview_pod(
        NAMED("m", ON_PODS MUTATES(ADD("/spec/containers/-", "{'name': 'b', 'image': 'b:1'}") ","
                                   ADD("/spec/nodeSelector", "{}")))
        KYVERNO("ValidatingPolicy", "name: v", ON_PODS
                VALIDATES("object.spec.containers[1].imagePullPolicy == 'IfNotPresent' && "
                          "!has(object.spec.nodeSelector)")));
    // clang-format on
    expect_text("message", verdict.message, "");
    verdict = preview_pod(
        NAMED("m", ON_PODS "failurePolicy: Ignore, " MUTATES(ADD("/spec/hostPID", "'yes'"))));
    assert_false(verdict.allowed);
    assert_int_equal(verdict.code, 500);
    expect_contains("message", verdict.message, "hostPID");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_object_stays_plain_json),
        cmocka_unit_test(a_policy_applies_whole_or_not_at_all),
        cmocka_unit_test(a_namespaced_policy_changes_nothing_outside_its_namespace),
        cmocka_unit_test(a_pod_policy_is_copied_for_workloads),
        cmocka_unit_test(a_manifest_is_decoded_before_it_is_validated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
