// Kyverno's functions that look outside the request, and what a Namespaced policy may learn by
// them.
#include "data/json.h"
#include "support/policy.h"

#define OBJECT(api_version, kind, metadata, rest)                                                  \
    "---\n{apiVersion: " api_version ", kind: " kind ", metadata: {" metadata "}, " rest "}\n"

// clang-format off
static const char cluster[] =
    OBJECT("v1", "Secret", "namespace: team, name: own, labels: {app: web}", "")
    OBJECT("v1", "Secret", "namespace: team, name: plain", "")
    OBJECT("v1", "Secret", "namespace: other, name: theirs, labels: {app: web}", "")
    OBJECT("v1", "Node", "name: n1", "")
    OBJECT("a.test/v1", "Toy", "namespace: team, name: ball", "")
    OBJECT("a.test/v1", "Planet", "name: mars", "")
    OBJECT("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: geese.a.test",
           "spec: {group: a.test, scope: Cluster, names: {kind: Goose, plural: geese}, versions: "
           "[{name: v1, served: true, schema: {openAPIV3Schema: {type: object}}}]}")
    OBJECT("a.test/v1", "Goose", "name: grey", "")
    OBJECT("rbac.authorization.k8s.io/v1", "ClusterRole", "name: reader",
           "rules: [{apiGroups: [''], resources: ['*'], verbs: [get]}]")
    OBJECT("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "name: ann",
           "roleRef: {kind: ClusterRole, name: reader}, subjects: [{kind: User, name: ann}]")
    OBJECT("cli.kyverno.io/v1alpha1", "Context", "",
           "spec: {images: [{image: 'web:1', config: {os: linux}}], resources: "
           "[{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, namespace: team}}]}");
// clang-format on

#define NAMES ".items.map(o, o.metadata.name).join()"
#define REVIEW(resource, user, attributes)                                                         \
    "resource.Post('authorization.k8s.io/v1', " resource ", {'spec': {'user': dyn('" user "'), "   \
    "'resourceAttributes': dyn({'verb': 'get', " attributes "})}}).status.allowed"
#define ACCESS(user, attributes) REVIEW("'subjectaccessreviews'", user, attributes)

// A policy that denies with the expression's value as its message.
static const char *policy_text(bool is_namespaced, const char *expression) {
    Arena *arena = test_arena();
    Str quoted = json_text(arena, value_cstr(expression));
    return str_format(arena,
                      "{apiVersion: policies.kyverno.io/v1, kind: %sValidatingPolicy, metadata: "
                      "{name: p%s}, spec: {matchConstraints: {resourceRules: [{apiGroups: [''], "
                      "apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}, "
                      "variables: [{name: gvr, expression: \"resource.ToGVR('v1', 'Secret')\"}, "
                      "{name: got, expression: %s}], validations: [{expression: "
                      "\"dyn(variables.got) == 1.5\", messageExpression: "
                      "\"'<%%s>'.format([dyn(variables.got)])\"}]}}\n",
                      is_namespaced ? "Namespaced" : "", is_namespaced ? ", namespace: team" : "",
                      quoted.ptr)
        .ptr;
}

// Each row is an expression, and a part of the denial that it leads to.
static void expect_answers(bool is_namespaced, const char *const (*rows)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        Str documents = str_concat(test_arena(), str_from(policy_text(is_namespaced, rows[i][0])),
                                   str_from(cluster));
        Verdict verdict = admit_case(&(AdmitCase){rows[i][0], .documents = documents.ptr});
        expect_contains(rows[i][0], verdict.message, rows[i][1]);
    }
}

static bool load(bool is_namespaced, const char *expression, const PolicySet **out, Diag *diag) {
    NodeVec documents = test_documents(policy_text(is_namespaced, expression));
    return policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, out, &(DiagVec){0}, diag);
}

static void objects_are_found_by_their_plural(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"resource.Get('v1', 'secrets', 'other', 'theirs').metadata.name", "<theirs>"},
        {"resource.get('v1', 'secrets', 'team', 'theirs') == null", "<true>"},
        {"resource.Get('v1', 'nodes/status', '', 'n1').kind", "<Node>"},
        {"resource.Get('v1', 'configmaps', 'team', 'limits').kind", "<ConfigMap>"},
        {"resource.Get('v1', 'namespaces', '', request.namespace).metadata.name", "<team>"},
        {"resource.Get('v1', 'namespaces', '', 'other') == null", "<true>"},
        {"resource.Get(variables.gvr, 'team', 'own').metadata.name", "<own>"},
        {"resource.Get('v1', 'secrets', 'team', '')", "failed to get resource: name is required"},
        {"resource.List('v1', 'secrets', '')" NAMES, "<theirsownplain>"},
        {"resource.list('v1', 'secrets', '', {'app': 'web'})" NAMES, "<theirsown>"},
        {"resource.List('v1', 'secrets', 'team', {'app': 'w' + 'eb'})" NAMES, "<own>"},
        {"resource.List('v1', 'secrets', 'team', {'app': request.name + '!'})", "is not valid"},
        {"resource.List(resource.toGVR('v1', 'Node'), '')" NAMES, "<n1>"},
        {"resource.List('v1', 'nodes', 'team')", "failed to list resource: Node is cluster-scoped"},
        {"resource.List('a.test/v1', 'geese', '')" NAMES, "<grey>"},
        {"resource.List('a.test/v1', 'toys', 'team')" NAMES, "<ball>"},
        {"resource.List('a.test/v1', 'kites', 'team').items", "<[]>"},
        {"resource.List('v1', 'secret', 'team')", "the cluster does not serve v1 secret"},
        {"resource.List('a.test/v2', 'toys', 'team')", "was given as a.test/v1"},
    };
    expect_answers(false, rows, COUNT_OF(rows));
}

static void reviews_and_images_are_answered_from_files(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {ACCESS("ann", "'resource': 'nodes'"), "<true>"},
        {ACCESS("bob", "'resource': 'nodes'"), "<false>"},
        {ACCESS("", "'resource': 'nodes'"), "spec must have a user or a group"},
        {REVIEW("'localsubjectaccessreviews', 'team'", "ann",
                "'resource': 'pods', 'namespace': 'team'"),
         "<true>"},
        {REVIEW("'localsubjectaccessreviews', 'team'", "ann", "'resource': 'pods'"),
         "namespace must be 'team'"},
        {"image.GetMetadata('web:1').config.os", "<linux>"},
        {"image.getMetadata('web:2')", "add the image 'web:2' to the spec.images of a Context"},
    };
    expect_answers(false, rows, COUNT_OF(rows));
}

static void a_namespaced_policy_learns_only_of_its_namespace(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"resource.List('v1', 'secrets')" NAMES, "<ownplain>"},
        {"resource.List(variables.gvr, {'app': 'web'})" NAMES, "<own>"},
        {"resource.List('a.test/v1', 'toys')" NAMES, "<ball>"},
        {"resource.Get('v1', 'secrets', 'theirs') == null", "<true>"},
        {"resource.Get('v1', 'secrets', 'other/theirs') == null", "<true>"},
        {"resource.List('v1', 'secrets', dyn('other'))", "no such overload"},
        {"resource.List('v1', 'nodes')", "cannot read the cluster-scoped nodes"},
        {"resource.Get('v1', 'namespaces', 'other')", "cannot read the cluster-scoped namespaces"},
        {"resource.Get(resource.ToGVR('v1', 'Node'), 'n1')", "cannot read the cluster-scoped"},
        {"resource.Get('a.test/v1', 'geese', 'grey')", "cannot read the cluster-scoped geese"},
        {"resource.List('a.test/v1', 'planets')", "cannot read the cluster-scoped planets"},
        {ACCESS("ann", "'resource': 'pods', 'namespace': 'team'"), "<true>"},
        {ACCESS("ann", "'resource': 'pods', 'namespace': 'other'"), "cannot review access outside"},
        {ACCESS("ann", "'resource': 'pods'"), "cannot review access outside"},
        {ACCESS("ann", "'resource': 'nodes', 'namespace': 'team'"), "not known to be namespaced"},
        {ACCESS("ann", "'resource': '*', 'namespace': 'team'"), "not known to be namespaced"},
    };
    expect_answers(true, rows, COUNT_OF(rows));
}

static void what_cannot_be_answered_is_refused_at_load(void **state) {
    (void)state;
    static const struct {
        const char *expression, *message;
        bool is_mistake, is_namespaced;
    } rows[] = {
        {"http.Get('https://a.test')", "makes no HTTP requests"},
        {"http.client('pem').post('https://a.test', {})", "makes no HTTP requests"},
        {"globalContext.get('nodes', '')", "has no GlobalContextEntries"},
        {"resource.Post('v1', 'configmaps', 'team', {})", "creates v1 configmaps"},
        {"resource.List('v1', request.name, '')", "the resource of resource.List is computed"},
        {"resource.Get(object.gvr, '', 'a')", "the resource of resource.Get is computed"},
        {"resource.ToGVR('v1', object.kind)", "the kind of resource.ToGVR is computed"},
        {"resource.Get('v1', 'pods/log', 'a', 'b')", "'pods/log' cannot be watched"},
        {"resource.List('v1', 'Secret', '')", "'Secret' is not a resource", true},
        {"resource.Get('v1', 'secrets', 'other', 'theirs')", "no matching overload", true, true},
        {"resource.List('v1', 'secrets', '')", "no matching overload", true, true},
        {"usher.list('v1', 'Secret', '')", "undeclared reference", true, true},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const PolicySet *set;
        Diag diag = {0};
        assert_false(load(rows[i].is_namespaced, rows[i].expression, &set, &diag));
        expect_contains(rows[i].expression, str_from(diag.message), rows[i].message);
        assert_int_equal(diag.code == DIAG_UNSUPPORTED, !rows[i].is_mistake);
        assert_true(rows[i].is_mistake || diag.fix[0] != '\0');
    }
}

static void needs_follow_from_the_text(void **state) {
    (void)state;
    static const struct {
        bool is_namespaced;
        const char *expression, *watches;
    } rows[] = {
        {false, "resource.List('v1', 'pods', 'a', {'x': 'y'})", "Pod in 'a' with 'x=y';"},
        {false, "resource.List('v1', 'pods', request.namespace, {'x': request.name})",
         "Pod in '' with '';"},
        {false, "resource.Get('a.test/v1', 'geese', '', 'a')", "geese in '' with '';"},
        {true, "resource.Get(variables.gvr, 'a')", "Secret in 'team' with '';"},
        {true, "resource.List('v1', 'nodes')", ""},
        {false,
         "[resource.List('v1', 'pods', 'a'), resource.List('v1', 'pods', ''), "
         "resource.Get('v1', 'pods', 'a', 'b')]",
         "Pod in 'a' with '';Pod in '' with '';"},
    };
    const PolicySet *set;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_true(load(rows[i].is_namespaced, rows[i].expression, &set, &(Diag){0}));
        const PolicyNeeds *needs = policy_set_needs(set);
        Buf text = buf_in(test_arena());
        for (size_t j = 0; j < needs->watches.len; j++) {
            PolicyWatch watch = needs->watches.items[j];
            buf_printf(&text, "%.*s in '%.*s' with '%.*s';", STR_ARG(watch.gvk.kind),
                       STR_ARG(watch.namespace_name), STR_ARG(watch.label_selector));
        }
        expect_text(rows[i].expression, buf_str(&text), rows[i].watches);
        assert_null(policy_set_at(set, 0)->cluster_limit);
    }
    assert_true(load(false, ACCESS("ann", "'resource': 'pods'"), &set, &(Diag){0}));
    expect_text("authorizer", policy_set_needs(set)->authorizer, "p");
}

static void only_a_few_labels_narrow_a_watch(void **state) {
    (void)state;
    Buf labels = buf_in(test_arena());
    for (int count = 1; count <= 33; count++) {
        buf_printf(&labels, "'k%d': 'v',", count);
        Str call =
            str_format(test_arena(), "resource.List('v1', 'pods', '', {%s})", buf_cstr(&labels));
        const PolicySet *set;
        assert_true(load(false, call.ptr, &set, &(Diag){0}));
        assert_int_equal(policy_set_needs(set)->watches.items[0].label_selector.len > 0,
                         count <= 32);
    }
}

static void long_arguments_are_charged_for(void **state) {
    (void)state;
    static const char *const rows[][2] = {
        {"cel.bind(r, lists.range(2000), cel.bind(m, r.transformMapEntry(i, v, {string(i): 'a'}), "
         "r.all(i, resource.List('v1', 'pods', '', m).items == [])))",
         "cost limit exceeded"},
        {"cel.bind(r, lists.range(2000), cel.bind(s, r.map(i, 'abcde').join(), "
         "r.all(i, image.GetMetadata(s) == null || true)))",
         "cost limit exceeded"},
    };
    expect_answers(false, rows, COUNT_OF(rows));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_are_found_by_their_plural),
        cmocka_unit_test(reviews_and_images_are_answered_from_files),
        cmocka_unit_test(a_namespaced_policy_learns_only_of_its_namespace),
        cmocka_unit_test(what_cannot_be_answered_is_refused_at_load),
        cmocka_unit_test(only_a_few_labels_narrow_a_watch),
        cmocka_unit_test(long_arguments_are_charged_for),
        cmocka_unit_test(needs_follow_from_the_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
