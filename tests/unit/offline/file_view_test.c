#include "support/policy.h"

#define OBJECT(api_version, kind, metadata, rest)                                                  \
    "---\n{apiVersion: " api_version ", kind: " kind ", metadata: {" metadata "}, " rest "}\n"
#define SECRET(metadata) OBJECT("v1", "Secret", metadata, "")
#define WIDGET_CRD                                                                                 \
    OBJECT(                                                                                        \
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: widgetry.example.com",       \
        "spec: {group: example.com, scope: Cluster, names: {kind: Widget, plural: widgetry}, "     \
        "versions: [{name: v2, served: true}, {name: v1, served: true, schema: "                   \
        "{openAPIV3Schema: {type: object, properties: {size: {type: integer, default: 3}}}}}]}")

static Fixture fixture;

static void load(const char *documents) {
    fixture_load(&(AdmitCase){"cluster", .documents = documents}, &fixture);
}

static Gvk kind_of(const char *api_version, const char *kind) {
    return gvk_make(str_from(api_version), str_from(kind));
}

static Str names_in(const char *namespace_name) {
    Value list;
    Fact fact = fixture.view.list(&fixture.files, test_arena(), kind_of("v1", "Secret"),
                                  str_from(namespace_name), &list);
    assert_int_equal(fact.state, FACT_KNOWN);
    Buf names = buf_in(test_arena());
    for (size_t i = 0; i < value_item_count(list); i++)
        buf_printf(&names, "%.*s/%.*s ", STR_ARG(value_text(list.items[i], "metadata.namespace")),
                   STR_ARG(value_text(list.items[i], "metadata.name")));
    return buf_str(&names);
}

static Fact get(Gvk gvk, const char *name, Value *out) {
    return fixture.view.get(&fixture.files, test_arena(), gvk, STR(""), str_from(name), out);
}

static void lists_are_ordered(void **state) {
    (void)state;
    load(SECRET("name: b, namespace: x") SECRET("name: a, namespace: x") SECRET("name: c")
             SECRET("name: a, namespace: x") OBJECT("v1", "ConfigMap", "name: a", ""));
    expect_text("all", names_in(""), "default/c x/a x/b ");
    expect_text("one namespace", names_in("x"), "x/a x/b ");
    expect_text("none", names_in("z"), "");
}

static void a_crd_gives_scope_defaults_and_versions(void **state) {
    (void)state;
    load(OBJECT("example.com/v1", "Widget", "name: w, namespace: stray", "")
             WIDGET_CRD OBJECT("example.com/v1", "Gadget", "name: g", ""));
    Value object;
    assert_int_equal(get(kind_of("example.com/v2", "Widget"), "w", &object).state, FACT_KNOWN);
    expect_value("widget", object,
                 test_members("apiVersion: example.com/v2, kind: Widget, metadata: {name: w}, "
                              "size: 3"));
    assert_int_equal(get(kind_of("example.com/v2", "Widget"), "x", &object).state, FACT_MISSING);
    expect_text("no CRD", get(kind_of("example.com/v2", "Gadget"), "g", &object).error,
                "the Gadget 'g' was given as example.com/v1, and is needed as example.com/v2");
    assert_int_equal(fixture.files.assumptions.len, 0);
}

static void assumptions_are_reported_once(void **state) {
    (void)state;
    load("");
    Value object;
    KindInfo info;
    const Schema *schema;
    Gvk gadget = kind_of("example.com/v1", "Gadget");
    for (int i = 0; i < 2; i++) {
        get(NAMESPACE_KIND, "new", &object);
        fixture.view.kind(&fixture.files, test_arena(), gadget, &info);
        fixture.view.schema(&fixture.files, test_arena(), gadget, &schema);
    }
    expect_value("labels", value_path(object, "metadata.labels"),
                 test_members(NAMESPACE_NAME_LABEL ": new"));
    assert_ptr_equal(schema, schema_schemaless());
    assert_int_equal(fixture.files.assumptions.len, 2);
    expect_contains("namespace", fixture.files.assumptions.items[0], "'new' was not given");
    expect_contains("kind", fixture.files.assumptions.items[1], "namespaced resource 'gadgets'");
}

static void bad_objects_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"kind: Secret", "test.yaml:1:1: this is not a Kubernetes object: it has no apiVersion"},
        {SECRET(""), "it has no metadata.name"},
        {SECRET("name: a") SECRET("name: a, labels: {a: b}"),
         "test.yaml:4:49: there is a second, different Secret 'a' (keep one; the first is at "
         "test.yaml:2)"},
        {OBJECT("v1", "ConfigMap", "name: a", "data: {max: 3}"),
         "a cluster would refuse this ConfigMap"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        NodeVec objects = test_documents(cases[i][0]);
        const FileCluster *cluster;
        Diag diag = {0};
        assert_false(file_cluster_build(test_arena(), &objects, &cluster, &diag));
        Buf text = buf_in(test_arena());
        diag_render_brief(&text, &diag);
        expect_contains(cases[i][0], buf_str(&text), cases[i][1]);
    }
}

#define RBAC(kind, metadata, rest) OBJECT("rbac.authorization.k8s.io/v1", kind, metadata, rest)
#define BINDING(kind, metadata, role_kind, role, subject)                                          \
    RBAC(kind, metadata,                                                                           \
         "roleRef: {kind: " role_kind ", name: " role "}, subjects: [{" subject "}]")
#define GATHERS(label) "aggregationRule: {clusterRoleSelectors: [{matchLabels: {" label "}}]}"
#define ON(members) "resourceAttributes: {" members "}"
#define ANN_IN_TEAM(members) "user: ann, " ON("namespace: team, " members)
#define BY_LOCAL "RBAC: allowed by RoleBinding \"local/team\" of Role \"local\" to User \"ann\""
#define BY_OPS "RBAC: allowed by ClusterRoleBinding \"ops\" of ClusterRole \"top\" to Group \"ops\""

// clang-format off
static const char rbac_objects[] =
    RBAC("Role", "name: local, namespace: team", "rules: ["
         "{verbs: [get], apiGroups: [''], resources: [pods, pods/log]},"
         "{verbs: ['*'], apiGroups: ['*'], resources: ['*/scale']},"
         "{verbs: [get], apiGroups: [''], resources: [secrets], resourceNames: [own]}]")
    BINDING("RoleBinding", "name: local, namespace: team", "Role", "local", "kind: User, name: ann")
    BINDING("RoleBinding", "name: robot, namespace: team", "ClusterRole", "cluster-admin",
            "kind: ServiceAccount, name: robot")
    RBAC("ClusterRole", "name: top, labels: {in: middle}", GATHERS("in: top")
         ", rules: [{verbs: [delete], nonResourceURLs: ['*']}]")
    RBAC("ClusterRole", "name: middle, labels: {in: top}", GATHERS("in: middle"))
    RBAC("ClusterRole", "name: bottom, labels: {in: middle}",
         "rules: [{verbs: [get], nonResourceURLs: [/healthz, /logs/*]}]")
    BINDING("ClusterRoleBinding", "name: ops", "ClusterRole", "top", "kind: Group, name: ops")
    BINDING("ClusterRoleBinding", "name: lost", "ClusterRole", "gone", "kind: User, name: bob");

static const struct {
    const char *spec;
    bool allowed;
    const char *reason;
} access_cases[] = {
    {ANN_IN_TEAM("verb: get, resource: pods"), true, BY_LOCAL},
    {ANN_IN_TEAM("verb: get, resource: pods, subresource: log"), true, BY_LOCAL},
    {ANN_IN_TEAM("verb: get, resource: pods, subresource: exec"), false, ""},
    {ANN_IN_TEAM("verb: list, resource: pods"), false, ""},
    {ANN_IN_TEAM("verb: get, group: apps, resource: pods"), false, ""},
    {ANN_IN_TEAM("verb: patch, group: apps, resource: sets, subresource: scale"), true, BY_LOCAL},
    {ANN_IN_TEAM("verb: get, resource: secrets, name: own"), true, BY_LOCAL},
    {ANN_IN_TEAM("verb: get, resource: secrets"), false, ""},
    {"user: ann, " ON("verb: get, resource: pods"), false, ""},
    {"user: 'system:serviceaccount:team:robot', " ON("namespace: team, verb: v, resource: r"), true,
     "RBAC: allowed by RoleBinding \"robot/team\" of ClusterRole \"cluster-admin\" to "
     "ServiceAccount \"robot/team\""},
    {"user: 'system:serviceaccount:other:robot', " ON("namespace: team, verb: v, resource: r"),
     false, ""},
    {"groups: [ops], nonResourceAttributes: {verb: get, path: /logs/a}", true, BY_OPS},
    {"groups: [ops], nonResourceAttributes: {verb: get, path: /healthz/a}", false, ""},
    {"groups: [ops], nonResourceAttributes: {verb: delete, path: /healthz}", false, ""},
    {"groups: ['system:masters'], " ON("verb: v, resource: r"), true, ""},
    {"user: bob, " ON("verb: v, resource: r"), false,
     "RBAC: clusterrole.rbac.authorization.k8s.io \"gone\" not found"},
};
// clang-format on

static void access_follows_rbac(void **state) {
    (void)state;
    load(rbac_objects);
    for (size_t i = 0; i < COUNT_OF(access_cases); i++) {
        const char *spec = access_cases[i].spec;
        Value status;
        fixture.view.review_access(&fixture.files, test_arena(), test_members(spec), &status);
        expect_value(spec, value_field(status, "allowed"), value_bool(access_cases[i].allowed));
        expect_text(spec, value_text(status, "reason"), access_cases[i].reason);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_are_ordered),
        cmocka_unit_test(a_crd_gives_scope_defaults_and_versions),
        cmocka_unit_test(assumptions_are_reported_once),
        cmocka_unit_test(bad_objects_are_refused),
        cmocka_unit_test(access_follows_rbac),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
