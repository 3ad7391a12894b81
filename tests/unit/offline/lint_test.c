#include "offline/lint/lint.h"
#include "support/policy.h"

#define RULE(groups, versions, resources)                                                          \
    "{apiGroups: [" groups "], apiVersions: [" versions                                            \
    "], operations: ['*'], resources: [" resources "]}"
#define MATCHES(rules) "matchConstraints: {resourceRules: [" rules "]}, "
#define PODS MATCHES(RULE("''", "v1", "pods"))
#define WORKLOADS MATCHES(RULE("'', apps, batch", "v1", "pods, deployments, cronjobs"))
#define WIDGETS MATCHES(RULE("example.com", "'*'", "widgets"))
#define READS(expression)                                                                          \
    "variables: [{name: v, expression: \"" expression "\"}], " VALIDATES("true")
#define PATCHES(members) "mutations: [" JSON_PATCH("JSONPatch{op: 'add', " members "}") "]"
#define APPLIES(object) "mutations: [" APPLY(object) "]"

static const char widget_crd[] =
    "apiVersion: apiextensions.k8s.io/v1\n"
    "kind: CustomResourceDefinition\n"
    "metadata: {name: widgets.example.com}\n"
    "spec:\n"
    "  group: example.com\n"
    "  names: {kind: Widget, plural: widgets}\n"
    "  versions:\n"
    "  - {name: v1, served: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {\n"
    "      type: object, properties: {ttlStrategy: {type: object, properties: {after: {type: "
    "integer}}},\n"
    "        free: {type: object, x-kubernetes-preserve-unknown-fields: true,\n"
    "               properties: {a: {type: string}}},\n"
    "        parts: {type: object, additionalProperties: {type: object, properties: {size: "
    "{}}}}}}}}}}\n"
    "  - {name: v2, served: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {\n"
    "      type: object, properties: {lifetime: {type: integer}}}}}}}\n";

typedef struct {
    const char *spec;
    const char *want; // a part of the one warning; NULL for none
    const char *binding;
} LintCase;

static Str warnings_of(const AdmitCase *row) {
    Fixture fixture;
    fixture_load(row, &fixture);
    DiagVec warnings = {0};
    assert_true(lint_policy(test_arena(), policy_set_at(fixture.set, 0), &fixture.view,
                            &(MapBuilder){.arena = test_arena()}, &warnings));
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < warnings.len; i++) {
        buf_add_cstr(&text, i ? "\n" : "");
        diag_render_brief(&text, &warnings.items[i]);
    }
    return buf_str(&text);
}

static void expect_cases(const LintCase *cases, size_t count) {
    size_t failed = 0;
    for (const LintCase *row = cases; row < cases + count; row++) {
        Str got = warnings_of(&(AdmitCase){row->spec, row->spec, row->binding, widget_crd});
        if (row->want ? str_contains(got, str_from(row->want)) && !str_contains(got, STR("\n"))
                      : got.len == 0)
            continue;
        print_error("%s\n   got: %.*s\n  want: %s\n", row->spec, STR_ARG(got),
                    row->want ? row->want : "no warning");
        failed++;
    }
    assert_int_equal(failed, 0);
}

#define IMAGE "Pod has no field 'spec.containers[].imagee' (did you mean 'image'?)"

static void a_read_is_followed_to_its_schema(void **state) {
    (void)state;
    static const LintCase cases[] = {
        {PODS READS("object.spec.containers[0].imagee"), IMAGE},
        {PODS READS("oldObject.?spec.?containers[?0].?imagee"), IMAGE},
        {PODS READS("object['spec']['containers'][size(object.kind)]['imagee']"), IMAGE},
        {PODS READS("object.spec.containers.all(c, has(c.imagee) && c.imagee != '')"), IMAGE},
        {PODS READS("object.spec.containers.all(i, c, 'imagee' in c)"), IMAGE},
        {PODS READS("object.spec.containers.filter(c, true).map(c, [c]).flatten()[0].imagee"),
         IMAGE},
        {PODS READS("object.spec.containers.map(c, c.imagee == '', 1)"), IMAGE},
        {PODS READS("(object.spec.?containers.orValue([]) + []).first().value().imagee"), IMAGE},
        {PODS READS("object.?spec.optMap(s, s.containers).value().sortBy(c, 1)[0].imagee"), IMAGE},
        {PODS READS("(true ? dyn(object.spec) : null).containers[0].imagee"), IMAGE},
        {PODS READS("usher.list('v1', 'Pod', '').all(p, p.spec.containers[0].imagee == '')"),
         IMAGE},
        {PODS "variables: [{name: a, expression: object.spec}, {name: b, expression: "
              "variables.a.containers}], " VALIDATES("variables.b.all(c, c.imagee == '')"),
         IMAGE},
        {PODS "matchConditions: [{name: c, expression: has(object.specc)}], " VALIDATES("true"),
         "'specc'"},
        {PODS "validations: [{expression: 'true', messageExpression: string(object.specc)}]",
         "'specc'"},
        {PODS "auditAnnotations: [{key: k, valueExpression: string(object.specc)}]", "'specc'"},
        {PODS READS("dyn(namespaceObject).metadata.lables"),
         "Namespace has no field 'metadata.lables'"},
        {PODS "paramKind: {apiVersion: v1, kind: ConfigMap}, " READS("params.date.a"),
         "ConfigMap has no field 'date' (did you mean 'data'?)"},
        {WIDGETS READS("has(object.spec.ttlStrategie)"),
         "Widget has no field 'spec.ttlStrategie' (did you mean 'ttlStrategy'?)"},
        {WIDGETS READS("object.spec.parts.all(k, object.spec.parts[k].sise == 1)"),
         "'spec.parts[].sise'"},
        {WIDGETS READS("object.spec.parts.all(k, part, part.sise == 1)"), "'spec.parts[].sise'"},
        {WORKLOADS READS("object.spec.replica"),
         "Pod, Deployment and CronJob have no field 'spec.replica' (did you mean 'replicas'?)"},
        {MATCHES(RULE("apps", "v1", "deployments")) READS("object.spec.containers"),
         "(did you mean 'template.spec.containers'?)"},
        {MATCHES(RULE("apps", "v1", "statefulsets/scale")) READS("object.spec.template"),
         "Scale has no field"},
        {MATCHES(RULE("'*'", "'*'", "'*'")) READS("object.metadata.lables"), "'labels'"},
        {PODS READS("object.spec.containers.image"), "is a list"},
        {PODS READS("object.metadata.labels.example.com"), "['a.b']"},
        {PODS READS("object.spec.fromTheFuture"), LINT_KNOWN_FIELDS},
    };
    expect_cases(cases, COUNT_OF(cases));
}

static void a_write_is_followed_to_its_schema(void **state) {
    (void)state;
    static const LintCase cases[] = {
        {PODS APPLIES(
             "Object{spec: Object.spec{containers: [Object.spec.containers{imagee: ''}]}}"),
         IMAGE},
        {PODS APPLIES("true ? Object{} : Object{spec: {'containers': object.spec.containers.map(c, "
                      "{'imagee': ''})}}"),
         IMAGE},
        {PODS "variables: [{name: c, expression: \"{'imagee': ''}\"}], " APPLIES(
             "Object{spec: Object.spec{containers: [variables.c]}}"),
         IMAGE},
        {PODS PATCHES("path: '/spec/containers/0/imagee', value: ''"), IMAGE},
        {PODS PATCHES("path: '/spec/containers/' + string(1) + '/imagee', value: ''"), IMAGE},
        {PODS "variables: [{name: p, expression: \"'/spec/containers/0/imagee'\"}], " PATCHES(
             "path: variables.p, value: ''"),
         IMAGE},
        {PODS "variables: [{name: p, expression: \"'/spec/containers/0'\"}], " PATCHES(
             "path: variables.p + '/imagee', value: ''"),
         IMAGE},
        {PODS PATCHES("value: {'imagee': ''}, path: '/spec/containers/-'"), IMAGE},
        {PODS PATCHES("path: '/spec/nodeName', from: '/spec/containers/0/imagee'"), IMAGE},
        {PODS PATCHES("path: true ? '/spec' : '/spec/containers/0/imagee', value: 1"), IMAGE},
        {PODS PATCHES("path: '/metadata/labels/example.com/team', value: ''"), "'~1'"},
        {WIDGETS PATCHES("path: '/spec/ttlStrategy', value: {'afer': 1}"),
         "(did you mean 'after'?)"},
    };
    expect_cases(cases, COUNT_OF(cases));
}

static void what_may_exist_is_not_warned_of(void **state) {
    (void)state;
    static const LintCase cases[] = {
        {WORKLOADS READS(
            "(object.kind == 'Pod' ? object.spec : object.kind == 'CronJob' ? "
            "object.spec.jobTemplate.spec.template.spec : object.spec.template.spec).containers")},
        {WIDGETS READS("has(object.spec.lifetime) || has(object.spec.ttlStrategy.after)")},
        {WIDGETS READS("object.spec.free.any.thing[0] == object.spec.parts.any.size.unit")},
        {PODS READS(
            "object.metadata.labels.any == object.spec.containers[0].resources.limits.gpu")},
        {PODS READS("'x' in object.metadata.finalizers || 'x' in object.metadata.labels")},
        {PODS READS("object.spec[object.kind].any")},
        {PODS READS("object.?spec.orValue({'own': 1}).own")},
        {PODS READS("object.spec.containers.map(c, {'own': c.name}).all(c, c.own == '')")},
        {PODS READS("[{'own': 1}].all(object, object.own == 1)")},
        {PODS READS("usher.parseJSON(object.metadata.name).any")},
        {PODS "paramKind: {apiVersion: example.org/v1, kind: Unknown}, " READS("params.any")},
        {MATCHES(RULE("'*'", "'*'", "'*'")) READS("object.spec.any")},
        {MATCHES(RULE("apps", "v1", "'*'")) READS("object.spec.any")},
        {MATCHES(RULE("'', example.org", "v1", "pods, gadgets")) READS("object.spec.any")},
        {MATCHES(RULE("networking.k8s.io", "v1, v1beta1", "ingresses"))
             READS("object.spec.backend")},
        {MATCHES(RULE("''", "v1", "pods/exec")) READS("object.command")},
        {MATCHES(RULE("''", "v1", "pods/binding")) READS("object.target")},
        {MATCHES(RULE("''", "v1", "pods/status")) READS("object.status.phase")},
        {MATCHES(RULE("''", "v1", "'pods/*'"))
             READS("[object.deleteOptions, object.spec.containers]")},
        {PODS PATCHES("path: '/metadata/labels/example.com~1team', value: ''")},
        {PODS PATCHES("path: '/metadata/labels/' + jsonpatch.escapeKey('a/b'), value: ''")},
        {PODS PATCHES("path: '/spec/node' + object.kind + '/any', value: {'any': 1}")},
        {PODS PATCHES("path: '', value: {'spec': {}}")},
        {PODS APPLIES("Object{metadata: Object.metadata{labels: {'any': ''}}}")},
    };
    expect_cases(cases, COUNT_OF(cases));
}

#define NAMES(groups, versions, resources)                                                         \
    MATCHES(RULE(groups, versions, resources)) VALIDATES("true")

static void a_rule_must_name_a_resource_that_exists(void **state) {
    (void)state;
    static const LintCase cases[] = {
        {NAMES("apps", "v1", "deployment"),
         "no resource 'deployment' (did you mean 'deployments'?)"},
        {NAMES("''", "v1", "Pods"), "'pods'?"},
        {NAMES("'*'", "'*'", "pod/exec"), "'pods'?"},
        {NAMES("''", "v1", "confgmaps"), "'configmaps'?"},
        {NAMES("''", "v1", "gadgets"), "no resource 'gadgets'"},
        {NAMES("example.com", "v1", "Widget"), "'widgets'?"},
        {NAMES("''", "v1", "deployments"), "('deployments' is in the group 'apps')"},
        {NAMES("core", "v1", "pods"), "('pods' is in the group '')"},
        {NAMES("apps", "apps/v1", "deployments"), "(list the version 'v1')"},
        {VALIDATES("true"), "'pods'?",
         "matchResources: {excludeResourceRules: [" RULE("''", "v1", "pod") "]}"},
        {NAMES("'', apps, extensions", "v1", "pods, deployments/scale")},
        {NAMES("'*'", "v1", "gadgets")},
        {NAMES("serving.knative.dev", "v1", "services")},
        {NAMES("certificates.k8s.io", "'*'", "clustertrustbundles")},
        {NAMES("policy", "v1beta1", "podsecuritypolicies")},
        {NAMES("batch", "v1beta1", "cronjobs")},
    };
    expect_cases(cases, COUNT_OF(cases));
}

static void a_warning_points_at_the_name_unless_that_is_declared(void **state) {
    (void)state;
    static const char policy[] =
        "apiVersion: admissionregistration.k8s.io/v1\n"
        "kind: MutatingAdmissionPolicy\n"
        "metadata: {name: p, annotations: {" LINT_KNOWN_FIELDS ": 'other, newer'}}\n"
        "spec:\n"
        "  reinvocationPolicy: Never\n"
        "  matchConstraints: {resourceRules: [" RULE(
            "''", "v1", "pods") "]}\n"
                                "  mutations:\n"
                                "  - patchType: JSONPatch\n"
                                "    jsonPatch:\n"
                                "      expression: >-\n"
                                "        [JSONPatch{op: 'add', value: object.spec.newer.any + "
                                "object.spec.nodName,\n"
                                "                   path: '/spec/hostnam'}]\n";
    expect_text("warnings", warnings_of(&(AdmitCase){"places", .documents = policy}),
                "test.yaml:11:74: Pod has no field 'spec.nodName' (did you mean 'nodeName'?)\n"
                "test.yaml:12:33: Pod has no field 'spec.hostnam' (did you mean 'hostname'?)");
}

static void a_full_arena_is_a_failure(void **state) {
    (void)state;
    Fixture fixture;
    fixture_load(
        &(AdmitCase){"full", WORKLOADS PATCHES(
                                 "path: '/spec/x', value: object.spec.containers.map(c, c.y)")},
        &fixture);
    bool fits = false;
    size_t failures = 0;
    for (size_t limit = 0; !fits; limit += 256) {
        Arena arena = arena_make(limit);
        DiagVec warnings = {0};
        fits = lint_policy(&arena, policy_set_at(fixture.set, 0), &fixture.view,
                           &(MapBuilder){.arena = &arena}, &warnings);
        assert_true(!fits || warnings.len == 2);
        failures += !fits;
        fixture.files.assumptions = (StrVec){0};
        arena_free(&arena);
    }
    assert_true(failures > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_is_followed_to_its_schema),
        cmocka_unit_test(a_write_is_followed_to_its_schema),
        cmocka_unit_test(what_may_exist_is_not_warned_of),
        cmocka_unit_test(a_rule_must_name_a_resource_that_exists),
        cmocka_unit_test(a_warning_points_at_the_name_unless_that_is_declared),
        cmocka_unit_test(a_full_arena_is_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
