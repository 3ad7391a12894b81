// Traces, from the policy to the text that a person reads.
#include "policy/trace/tracer.h"
#include "report/trace_text.h"
#include "support/kyverno.h"

static Str trace_of(const AdmitCase *row, const char *only) {
    Fixture fixture;
    fixture_load(row, &fixture);
    Str name = str_from(only);
    TracerOptions options = {{&name, only ? 1 : 0}};
    Value trace;
    Diag diag = {0};
    AdmitCase watched = *row;
    watched.options.phase = ADMIT_BOTH;
    Tracer *tracer =
        tracer_start(test_arena(), fixture.set, &fixture.view, &options, &watched.options);
    assert_non_null(tracer);
    admit_fixture(&watched, &fixture);
    if (!tracer_finish(tracer, &fixture.request, &trace, &diag))
        fail_msg("%s", diag.message);
    Buf text = buf_in(test_arena());
    trace_text_write(&text, test_arena(), trace, 0);
    return buf_str(&text);
}

#define POD                                                                                        \
    "object: {apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}}, spec: "        \
    "{priority: 7, containers: [{image: 'a:1', name: a}, {image: b, name: b, tty: true}]}}"
#define VARIABLES                                                                                  \
    "variables: [{name: labels, expression: object.metadata.labels}, {name: limit, expression: "   \
    "'5'}, {name: high, expression: "                                                              \
    "'object.spec.priority > variables.limit'}, {name: broken, expression: object.spec.nope + "    \
    "1}], "

// The lines below those of the policy and the validation, less their common indentation.
static Str explanation_of(const char *expression, const char *request) {
    const char *spec = str_format(test_arena(), VARIABLES VALIDATES("%s"), expression).ptr;
    Str rest = trace_of(&(AdmitCase){expression, spec, .request = request}, NULL);
    Buf text = buf_in(test_arena());
    for (Str line; str_next_part(&rest, '\n', &line);)
        if (str_take_prefix(&line, STR("    ")))
            buf_printf(&text, "%.*s\n", STR_ARG(line));
    return buf_str(&text);
}

static void the_parts_that_decided_are_shown(void **state) {
    (void)state;
    static const struct {
        const char *expression, *want; // after the first line
    } cases[] = {
        {"object.kind == 'Pod' && (object.spec.priority + 1) * 2 < 3 && false",
         "  (object.spec.priority + 1) * 2 < 3  => false\n"
         "    (object.spec.priority + 1) * 2  => 16\n"
         "      object.spec.priority + 1  => 8\n"
         "        object.spec.priority  => 7\n"},
        {"object.kind == 'Job' || // why\\n !has(object.spec)", "  object.kind == 'Job'  => false\n"
                                                                "    object.kind  => \"Pod\"\n"
                                                                "  !has(object.spec)  => false\n"},
        {"object.spec.containers.all(c, c.image.contains(':'))",
         "  c = object.spec.containers[1]  => {\"name\": \"b\", \"image\": \"b\", \"tty\": true}\n"
         "    c.image.contains(':')  => false\n"
         "      c.image  => \"b\"\n"},
        {"!object.spec.containers.exists(i, c, c.?tty.orValue(false))",
         "  i, c  => 1, {\"name\": \"b\", \"image\": \"b\", \"tty\": true}\n"
         "    c.?tty.orValue(false)  => true\n"},
        {"object.metadata.labels.exists(k, object.metadata.labels[k] == 'db')",
         "  object.metadata.labels  => {\"app\": \"web\"}\n"
         "  k  => \"app\"\n"
         "    object.metadata.labels[k] == 'db'  => false\n"
         "      object.metadata.labels[k]  => \"web\"\n"},
        {"size(object.spec.containers.filter(c, has(c.tty))) == 0",
         "  size(object.spec.containers.filter(c, has(c.tty)))  => 1\n"
         "    object.spec.containers.filter(c, has(c.tty))  => [{\"name\": \"b\", \"image\": "
         "\"b\", \"tty\": true}]\n"
         "      c = object.spec.containers[1]  => {\"name\": \"b\", \"image\": \"b\", \"tty\": "
         "true}\n"
         "        has(c.tty)  => true\n"},
        {"object.spec.containers.map(c, has(c.tty), c.name) == []",
         "  object.spec.containers.map(c, has(c.tty), c.name)  => [\"b\"]\n"
         "    c = object.spec.containers[1]  => {\"name\": \"b\", \"image\": \"b\", \"tty\": "
         "true}\n"
         "      has(c.tty)  => true\n"},
        {"object.spec.?volumes.orValue([]).exists(v, true)",
         "  object.spec.?volumes.orValue([])  => []\n"
         "    object.spec.?volumes  => optional.none()\n"},
        {"object.spec.?priority.optMap(p, p < 2.0).orValue(true)",
         "  object.spec.?priority  => optional.of(7)\n"
         "  p < 2.0  => false\n"},
        {"object.kind == 'Job' ? true : object.kind == 'Pod' ? !variables.high : true",
         "  object.kind == 'Job'  => false\n"
         "    object.kind  => \"Pod\"\n"
         "  object.kind == 'Pod'  => true\n"
         "    object.kind  => \"Pod\"\n"
         "  !variables.high  => false\n"
         "    variables.high  => true\n"
         "      object.spec.priority > variables.limit  => true\n"
         "        object.spec.priority  => 7\n"
         "        variables.limit  => 5\n"},
        {"variables.high && object.spec.containers.all(c, size([c.tty]) == 1)",
         "  c = object.spec.containers[0]  => {\"name\": \"a\", \"image\": \"a:1\"}\n"
         "    c.tty  => error: no such key: tty\n"
         "      note: c has: image, name\n"},
        {"has(variables.labels.a) || has(variables.labels.b)",
         "  has(variables.labels.a)  => false\n"
         "    variables.labels  => {\"app\": \"web\"}\n"
         "      object.metadata.labels  => {\"app\": \"web\"}\n"
         "  has(variables.labels.b)  => false\n"},
        {"variables.broken == 1 || false", "  variables.broken  => error\n"
                                           "    object.spec.nope  => error: no such key: nope\n"
                                           "      note: object.spec has: priority, containers\n"},
        {"object.spec.priority / (size(object.kind) - 3) == 1",
         "  object.spec.priority / (size(object.kind) - 3)  => error: division by zero\n"
         "    object.spec.priority  => 7\n"
         "    size(object.kind) - 3  => 0\n"
         "      size(object.kind)  => 3\n"
         "        object.kind  => \"Pod\"\n"},
        {"object.spec.containers[2].name == ''",
         "  object.spec.containers[2]  => error: index out of bounds: 2\n"
         "    note: object.spec.containers is [{\"name\": \"a\", \"image\": \"a:1\"}, {\"name\": "
         "\"b\", \"image\": \"b\", \"tty\": true}]\n"},
        {"lists.range(9).all(n, n < 2)", "  n  => 2\n"
                                         "    n < 2  => false\n"
                                         "  n  => 3\n"
                                         "    n < 2  => false\n"
                                         "  n  => 4\n"
                                         "    n < 2  => false\n"
                                         "  note: the first 3 of 7 such elements are shown\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str first, rest;
        str_cut(explanation_of(cases[i].expression, POD), '\n', &first, &rest);
        expect_text(cases[i].expression, rest, cases[i].want);
    }
}

static void values_are_cut_and_printable(void **state) {
    (void)state;
    Buf request = buf_in(test_arena());
    buf_add_cstr(&request, "object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: "
                           "{\"k\\e\": \"\\e[2J\\n");
    buf_add_repeat(&request, 'x', 5000);
    buf_add_cstr(&request, "\", b: '', c: ''}}");
    Str text = explanation_of("object.data == {} || object.data.nope == ''", buf_cstr(&request));
    expect_contains("keys", text, "object.data has: k\\x1b, b, c\n");
    text = explanation_of("object.data == {}", buf_cstr(&request));
    expect_contains("escapes", text, "{\"k\\x1b\": \"\\x1b[2J\\nxxx");
    expect_contains("the cut", text, "x\"... (5005 bytes), ... 2 more}\n");
    assert_in_range(text.len, 0, 200);
}

static void a_costly_or_long_expression_ends_the_search(void **state) {
    (void)state;
    Str text = explanation_of("lists.range(900).all(a, lists.range(900).all(b, a + b >= 0))", POD);
    expect_contains("error", text, "error: operation cancelled: actual cost limit exceeded");
    Buf sum = buf_in(test_arena());
    buf_add_cstr(&sum, "0 == size(object.kind)");
    for (int i = 0; i < 200; i++)
        buf_add_cstr(&sum, " + 1");
    size_t lines = 0;
    text = explanation_of(buf_cstr(&sum), POD);
    expect_contains("note", text, "there is too much to show it all");
    for (Str line; str_next_part(&text, '\n', &line);)
        lines++;
    assert_in_range(lines, 70, 90);
}

#define SECRET                                                                                     \
    "{apiVersion: v1, kind: Secret, data: {password: hunter22}, type: Opaque, metadata: {name: "   \
    "s, "                                                                                          \
    "namespace: default, annotations: {kubectl.kubernetes.io/last-applied-configuration: "         \
    "hunter22}}}"

static void the_data_of_a_secret_is_hidden(void **state) {
    (void)state;
    static const char *const values[] = {
        "object",
        "object.data",
        "object.metadata",
        "object.data.password",
        "params.data['password']",
        "object.?data.?password",
        "object.data.password.substring(0, 6)",
        "[object][0]",
        "object.data.map(k, object.data[k])",
        "object.data.transformList(k, v, v + '!')",
        "{object.data.password: 1}",
        "{'a': 1}[object.data.password]",
        "ip(object.data.password)",
        "object.metadata.annotations.transformMap(k, v, v)",
        "object[object.type == '' ? '' : 'data']",
        "usher.toJSON(object)",
        "usher.get('v1', 'Secret', 'default', 's').optMap(s, s.data)",
        "usher.list('v1', 'Secret', '').filter(s, s.data.password != '')",
        "object.data.password.split('2').filter(part, part != '')",
    };
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        Str spec = str_format(test_arena(),
                              "paramKind: {apiVersion: v1, kind: Secret}, variables: [{name: v, "
                              "expression: \"%s\"}], " VALIDATES("dyn(variables.v) == 0"),
                              values[i]);
        Str text = trace_of(&(AdmitCase){values[i], spec.ptr,
                                         "paramRef: {name: s, parameterNotFoundAction: Deny}",
                                         SECRET, "object: " SECRET},
                            NULL);
        expect_contains(values[i], text, "<hidden>");
        if (str_contains(text, STR("hunter")))
            fail_msg("%.*s", STR_ARG(text));
    }
    expect_contains("keys", explanation_of("object.data == {}", "object: " SECRET),
                    "object.data  => {\"password\": <hidden>}\n");
    expect_contains("the rest", explanation_of("object.type == ''", "object: " SECRET),
                    "object.type  => \"Opaque\"\n");
}

#define SETS(value) JSON_PATCH("JSONPatch{op: 'add', path: '/data/a', value: " value "}")
#define PARAMS "paramKind: {apiVersion: v1, kind: ConfigMap}, "
#define CONFIG_MAP(name)                                                                           \
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: " name ", namespace: team}}\n"

static void every_policy_says_why(void **state) {
    (void)state;
    static const struct {
        AdmitCase row;
        const char *want;
    } cases[] = {
        {{"no binding", VALIDATES("true"), "policyName: other"},
         "p: not matched: it has no binding\n"},
        {{"a selector", VALIDATES("true"),
          "matchResources: {objectSelector: {matchLabels: {a: b}}}"},
         "p with binding b: not matched: by the binding's matchResources, the object's labels do "
         "not meet 'a=b'\n"},
        {{"a condition",
          VALIDATES("true") ", matchConditions: [{name: c, expression: has(object.x)}]"},
         "p with binding b: not matched: a matchCondition is false\n"
         "  matchCondition c: false\n"
         "    has(object.x)  => false\n"},
        {{"no params", PARAMS VALIDATES("true"),
          "paramRef: {name: x, parameterNotFoundAction: Allow}"},
         "p with binding b: not matched: the binding's paramRef finds nothing, and its "
         "parameterNotFoundAction is Allow\n"},
        {{"params that must exist", PARAMS VALIDATES("true"),
          "paramRef: {name: x, parameterNotFoundAction: Deny}"},
         "p with binding b: rule 1 matches\n"
         "  configuration: error\n"
         "    failed to configure binding: no params found for policy binding with `Deny` "
         "parameterNotFoundAction\n"},
        {{"each param", PARAMS VALIDATES("true"),
          "paramRef: {selector: {}, parameterNotFoundAction: Deny}",
          CONFIG_MAP("one") "---\n" CONFIG_MAP("two")},
         "p with binding b and params team/one: rule 1 matches\n"
         "  validation 1: true\n"
         "p with binding b and params team/two: rule 1 matches\n"
         "  validation 1: true\n"},
        {{"a message that is not used",
          "validations: [{expression: 'false', messageExpression: \"''\"}]"},
         "p with binding b: rule 1 matches\n"
         "  validation 1: false\n"
         "    false  => false\n"
         "  messageExpression 1: unusable\n"
         "    ''  => \"\"\n"},
        {{"two passes", "reinvocationPolicy: IfNeeded, mutations: [" SETS("'2'") "]"},
         "p with binding b: rule 1 matches\n"
         "  mutation 1: changed /data/a\n"
         "p with binding b: run again, since the object has changed\n"
         "  mutation 1: unchanged\n"},
        {{"a patch that fails",
          "mutations: [" JSON_PATCH("JSONPatch{op: 'remove', path: '/x'}") "]"},
         "p with binding b: rule 1 matches\n"
         "  mutation 1: error\n"
         "    [JSONPatch{op: 'remove', path: '/x'}]  => [JSONPatch{\"op\": \"remove\", \"path\": "
         "\"/x\"}]\n"
         "    JSON Patch: error in remove for path: '/x': Unable to remove nonexistent key: x: "
         "missing value\n"},
        {{"a deletion", "mutations: [" SETS("'2'") "]",
          .request = "operation: DELETE, object: null, oldObject: " CONFIG_MAP("c")},
         "p: not matched: mutating policies do not run on a DELETE\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(cases[i].row.name, trace_of(&cases[i].row, NULL), cases[i].want);
}

static const char *many_policies(void) {
    Buf documents = buf_in(test_arena());
    for (int i = 100; i < 400; i++)
        buf_printf(
            &documents,
            "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, "
            "metadata: {name: p%d}, spec: {matchConstraints: {resourceRules: [{apiGroups: [''], "
            "apiVersions: [v1], operations: [CREATE], resources: [%s]}]}, "
            "validations: [{expression: object.data.a == '1'}]}}\n"
            "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: "
            "ValidatingAdmissionPolicyBinding, "
            "metadata: {name: p%d}, spec: {policyName: p%d, validationActions: [Deny]}}\n",
            i, i < 200 ? "configmaps" : "pods", i, i);
    return buf_cstr(&documents);
}

static void many_policies_share_lines_unless_one_is_named(void **state) {
    (void)state;
    AdmitCase row = {"many", .documents = many_policies()};
    expect_text("all", trace_of(&row, NULL),
                "p100, p101, p102, p103, p104, p105 and 94 more: matched and passed\n"
                "p200, p201, p202, p203, p204, p205 and 194 more: not matched: no rule lists the "
                "resource 'configmaps'\n");
    expect_text("one", trace_of(&row, "p101"),
                "p101: rule 1 matches\n"
                "  validation 1: true  (test.yaml:6)\n"
                "    object.data.a == '1'  => true\n"
                "      object.data.a  => \"1\"\n");
}

// clang-format off
#define NO_NGINX                                                                                   \
    KYVERNO("ValidatingPolicy", "name: v", ON_PODS VALIDATES("object.spec.containers[0].image != 'nginx'"))
#define EXCEPTION(name, spec)                                                                      \
    KYVERNO("PolicyException", "namespace: ops, name: " name,                                      \
            "policyRefs: [{kind: ValidatingPolicy, name: v}], " spec)
// clang-format on

static void only_the_copy_that_applies_is_shown(void **state) {
    (void)state;
    expect_text("a workload",
                trace_of(&(AdmitCase){"copy", .documents = NO_NGINX, .request = DEPLOYMENT}, NULL),
                "v (autogen): rule 1 matches\n"
                "  validation 1: false  (test.yaml:1)\n"
                "    object.spec.template.spec.containers[0].image != 'nginx'  => false\n"
                "      object.spec.template.spec.containers[0].image  => \"nginx\"\n");
    expect_text("neither", trace_of(&(AdmitCase){"none", .documents = NO_NGINX}, NULL),
                "v: not matched: no rule lists the resource 'configmaps'\n");
}

static void each_exception_says_whether_it_applied(void **state) {
    (void)state;
    // clang-format off
    AdmitCase row = {"exceptions", .request = POD_REQUEST,
                     .documents = NO_NGINX EXCEPTION("a", "expiresAt: '2020-01-01T00:00:00Z'")
                                  EXCEPTION("b", "matchConditions: [" CONDITION("false") "]")
                                  EXCEPTION("c", "matchConditions: [" CONDITION("1 / 0 == 1") "]")
                                  EXCEPTION("d", "")};
    // clang-format on
    expect_text("trace", trace_of(&row, NULL),
                "v: not matched: rule is skipped due to policy exception: ops/d\n"
                "  exception ops/a: not applied  (test.yaml:3)\n"
                "    it has expired\n"
                "  exception ops/b: not applied  (test.yaml:5)\n"
                "    its matchCondition 'when' is false\n"
                "  exception ops/c: error  (test.yaml:7)\n"
                "    division by zero\n"
                "  exception ops/d: applied  (test.yaml:9)\n");
}

static void a_secret_in_the_request_is_hidden(void **state) {
    (void)state;
    // clang-format off
    AdmitCase row = {
        "secret", .request = "object: {apiVersion: v1, kind: Secret, metadata: {name: s}, data: {k: c2VjcmV0}}",
        .documents = KYVERNO("ValidatingPolicy", "name: v", ON_RULE("", "secrets", "")
                             VALIDATES("request.object.data.k == request.name || dyn(request).object == 1"))};
    // clang-format on
    Str trace = trace_of(&row, NULL);
    expect_contains("data", trace, "request.object.data.k  => <hidden>");
    expect_contains("name", trace, "request.name  => \"s\"");
    assert_false(str_contains(trace, STR("c2VjcmV0")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_parts_that_decided_are_shown),
        cmocka_unit_test(values_are_cut_and_printable),
        cmocka_unit_test(a_costly_or_long_expression_ends_the_search),
        cmocka_unit_test(the_data_of_a_secret_is_hidden),
        cmocka_unit_test(every_policy_says_why),
        cmocka_unit_test(many_policies_share_lines_unless_one_is_named),
        cmocka_unit_test(only_the_copy_that_applies_is_shown),
        cmocka_unit_test(each_exception_says_whether_it_applied),
        cmocka_unit_test(a_secret_in_the_request_is_hidden),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
