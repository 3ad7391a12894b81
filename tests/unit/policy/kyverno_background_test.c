// GeneratingPolicy and DeletingPolicy. The request is the default one of support/policy.h: the user
// 'dev' creates the ConfigMap team/settings with the data {a: '1'}.
#include "data/build.h"
#include "k8s/object.h"
#include "support/kyverno.h"

// The spec goes on at line 6.
#define POLICY(kind, metadata, spec)                                                               \
    "apiVersion: policies.kyverno.io/v1\nkind: " kind "\nmetadata: {" metadata "}\nspec:\n"        \
    "  matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], "                   \
    "operations: [CREATE, DELETE], resources: [configmaps, namespaces]}]}\n" spec "\n---\n"
#define GENERATING(spec) POLICY("GeneratingPolicy", "name: p", spec)
#define TENANT(spec) POLICY("NamespacedGeneratingPolicy", "name: p, namespace: team", spec)
#define DELETING(spec) POLICY("DeletingPolicy", "name: p", "  schedule: '@daily'\n" spec)

#define GENERATE "  generate:\n"
#define ITEM(expression) "  - expression: >-\n      " expression "\n"
// As the first item, its text starts at line 10.
#define TEMPLATE(text) "  - template:\n      interpolate: cel\n      value: |\n" text
#define LINE(text) "        " text "\n"
#define HEAD LINE("apiVersion: v1") LINE("kind: Secret") LINE("metadata: {name: s, namespace: n}")
#define OBJECT(kind, metadata)                                                                     \
    "{'apiVersion': 'v1', 'kind': '" kind "', 'metadata': {" metadata "}}"
#define SECRET(name) OBJECT("Secret", "'name': " name)
#define WHEN(expression) "  conditions: [{name: c, expression: \"" expression "\"}]"

#define EXCEPTION(kind, members)                                                                   \
    KYVERNO("PolicyException", "name: e, namespace: ops",                                          \
            "policyRefs: [{name: p, kind: " kind "}], " members)
#define IF(expression) "matchConditions: [{name: c, expression: \"" expression "\"}]"

#define SOURCE(name)                                                                               \
    "{apiVersion: v1, kind: Secret, type: Opaque, data: {k: dg==}, metadata: {name: " name ", "    \
    "namespace: vault, uid: u, resourceVersion: '7', creationTimestamp: '2025-01-01T00:00:00Z', "  \
    "managedFields: [{manager: m}], labels: {a: b}, ownerReferences: [{name: o}]}}\n---\n"

#define DELETION                                                                                   \
    "operation: DELETE, object: null, "                                                            \
    "oldObject: {apiVersion: v1, kind: ConfigMap, metadata: {name: gone, namespace: team}}"

typedef struct {
    const char *name, *documents;
    const char *want; // the results in brief, joined by "; "
    const char *request;
} Row;

static Verdict run(const char *documents, const char *request) {
    return admit_case(
        &(AdmitCase){.name = documents,
                     .documents = documents,
                     .request = request,
                     .options = {.audits_background = true, .previews_background = true}});
}

static Str in_brief(const PolicyResult *result) {
    Arena *arena = test_arena();
    Value made = result->after;
    switch (result->outcome) {
    case POLICY_OUTCOME_GENERATED:
        return str_format(arena, "%s %.*s/%.*s", value_exists(result->before) ? "clone" : "data",
                          STR_ARG(object_namespace(made)), STR_ARG(object_name(made)));
    case POLICY_OUTCOME_ERROR:
        return str_format(arena, "%zu: %.*s", span_position(policy_result_span(result)).line,
                          STR_ARG(result->message));
    case POLICY_OUTCOME_EXCEPTED:
        return STR("excepted");
    case POLICY_OUTCOME_DELETED:
        return STR("deleted");
    case POLICY_OUTCOME_PASS:
        return STR("pass");
    default:
        return result->message;
    }
}

// No row may be denied or warned of: these policies never change a verdict.
static void expect_rows(const Row *rows, size_t count) {
    for (const Row *row = rows; row < rows + count; row++) {
        Verdict verdict = run(row->documents, row->request);
        StrVec results = {0};
        for (size_t i = 0; i < verdict.results.len; i++)
            assert_true(VEC_PUSH(test_arena(), &results, in_brief(&verdict.results.items[i])));
        expect_text(row->name, str_join(test_arena(), &results, "; "), row->want);
        assert_true(verdict.allowed && verdict.warnings.len == 0);
    }
}

static Value first_generated(const char *documents) {
    Verdict verdict = run(documents, NULL);
    assert_true(verdict.results.len > 0);
    if (verdict.results.items[0].outcome != POLICY_OUTCOME_GENERATED)
        fail_msg("%s", str_chars(in_brief(&verdict.results.items[0])));
    return verdict.results.items[0].after;
}

// ---- Generating ----

static void applies_objects(void **state) {
    (void)state;
    // clang-format off
    static const Row rows[] = {
        {"the argument is the namespace",
         GENERATING(GENERATE ITEM("generator.Apply('n', [" OBJECT("Secret", "'name': 's', 'namespace': 'x'") "])")),
         "data n/s"},
        {"lower case, in a loop",
         GENERATING(GENERATE ITEM("['a', 'b'].all(n, generator.apply(n, [" SECRET("'s'") "]))")),
         "data a/s; data b/s"},
        {"a cluster-scoped kind has none",
         GENERATING(GENERATE ITEM("generator.Apply('n', [" OBJECT("Namespace", "'name': 'x'") "])")),
         "data /x"},
        {"a List stands for its items",
         GENERATING(GENERATE ITEM("generator.Apply('n', [resource.List('v1', 'secrets', 'vault')])"))
         SOURCE("a") SOURCE("b"), "clone n/a; clone n/b"},
        {"an empty List",
         GENERATING(GENERATE ITEM("generator.Apply('n', [resource.List('v1', 'secrets', 'vault')])")),
         "pass"},
        {"a false value stops nothing",
         GENERATING(GENERATE ITEM("false") ITEM("generator.Apply('n', [" SECRET("'s'") "])")),
         "data n/s"},
        {"one object twice",
         GENERATING(GENERATE ITEM("generator.Apply('n', [" SECRET("'s'") ", " SECRET("'s'") "])")),
         "data n/s"},
        {"a variable generates once",
         GENERATING("  variables: [{name: v, expression: \"generator.Apply('n', [" SECRET("'s'") "])\"}]\n"
                    GENERATE ITEM("variables.v") ITEM("variables.v")), "data n/s"},
        {"a deletion is a trigger",
         GENERATING(GENERATE ITEM("generator.Apply('n', [" SECRET("oldObject.metadata.name") "])")),
         "data n/gone", DELETION},
        {"a dry run is none", GENERATING(GENERATE ITEM("true")), "", "dryRun: true"},
        {"generateExisting sees no deletion",
         GENERATING("  evaluation: {admission: {enabled: false}, generateExisting: {enabled: true}}\n"
                    GENERATE ITEM("true")), "", DELETION},
        {"but it sees a creation",
         GENERATING("  evaluation: {admission: {enabled: false}, generateExisting: {enabled: true}}\n"
                    GENERATE ITEM("true")), "pass"},
        {"a false condition", GENERATING("  " IF("false") "\n" GENERATE ITEM("true")), ""},
        {"an exception", GENERATING(GENERATE ITEM("true")) EXCEPTION("GeneratingPolicy", IF("true")),
         "excepted"},
        {"an exception with values",
         GENERATING(GENERATE ITEM("generator.Apply(exceptions.allowedValues[0], [" SECRET("'s'") "])"))
         EXCEPTION("GeneratingPolicy", "allowedValues: [x]"), "data x/s"},
    };
    // clang-format on
    expect_rows(rows, COUNT_OF(rows));
}

static void clears_what_the_server_owns(void **state) {
    (void)state;
#define CLONE(to)                                                                                  \
    GENERATING(GENERATE ITEM("generator.Apply('" to "', [resource.Get('v1', 'secrets', 'vault', "  \
                             "'a')])"))                                                            \
    SOURCE("a")
    expect_value("to another namespace", first_generated(CLONE("n")),
                 test_members("apiVersion: v1, kind: Secret, type: Opaque, data: {k: dg==}, "
                              "metadata: {name: a, namespace: 'n', labels: {a: b}}"));
    Value owners = value_path(first_generated(CLONE("vault")), "metadata.ownerReferences");
    expect_text("within one", value_text(value_at(owners, 0), "name"), "o");
}

static void stops_at_an_error(void **state) {
    (void)state;
    // clang-format off
    static const Row rows[] = {
        {"what came before stays",
         GENERATING(GENERATE ITEM("generator.Apply('n', [" SECRET("'a'") "])") ITEM("object.b == 1")
                    ITEM("generator.Apply('n', [" SECRET("'c'") "])")),
         "data n/a; 9: no such key: b"},
        {"a missing source",
         GENERATING(GENERATE ITEM("generator.Apply('n', [resource.Get('v1', 'secrets', 'vault', 'a')])")),
         "7: cannot generate null, which a lookup gives if it finds nothing"},
        {"no name", GENERATING(GENERATE ITEM("generator.Apply('n', [" OBJECT("Secret", "") "])")),
         "7: an object to generate needs a string as its metadata.name"},
        {"no namespace", GENERATING(GENERATE ITEM("generator.Apply('', [" SECRET("'s'") "])")),
         "7: cannot generate the Secret 's': it needs a namespace"},
        {"a bad namespace", GENERATING(GENERATE ITEM("generator.Apply(' n', [" SECRET("'s'") "])")),
         "7: cannot generate the Secret 's': no namespace can be called ' n'"},
        {"in a condition", GENERATING("  " IF("generator.Apply('n', [])") "\n" GENERATE ITEM("true")),
         "6: only the items of `generate` can generate objects"},
    };
    // clang-format on
    expect_rows(rows, COUNT_OF(rows));
}

static void generates_nothing_for_a_denied_request(void **state) {
    (void)state;
    Verdict verdict =
        admit_case(&(AdmitCase){.spec = VALIDATES("false"),
                                .documents = GENERATING(GENERATE ITEM(
                                    "generator.Apply('n', [" SECRET("'s'") "])")) DELETING(""),
                                .options.previews_background = true});
    assert_false(verdict.allowed);
    expect_json("generated", policy_results_generated(test_arena(), &verdict.results), "[]");
    assert_true(policy_results_would_delete(&verdict.results));
}

static void confines_a_tenant(void **state) {
    (void)state;
#define OUTSIDE                                                                                    \
    "cannot generate the Secret 's': it is for the namespace 'n', and the policy is "              \
    "confined to 'team'"
#define CLUSTER                                                                                    \
    "cannot generate the Namespace 'x': it is cluster-scoped, and the policy is "                  \
    "confined to 'team'"
    // clang-format off
    static const Row rows[] = {
        {"the object's own namespace is replaced",
         TENANT(GENERATE ITEM("generator.Apply([" OBJECT("Secret", "'name': 's', 'namespace': 'n'") "])")),
         "data team/s"},
        {"naming its own", TENANT(GENERATE ITEM("generator.Apply('team', [" SECRET("'s'") "])")),
         "data team/s"},
        {"naming another", TENANT(GENERATE ITEM("generator.Apply('n', [" SECRET("'s'") "])")),
         "7: " OUTSIDE},
        {"by a template", TENANT(GENERATE TEMPLATE(HEAD)), "10: " OUTSIDE},
        {"by a List in a template",
         TENANT(GENERATE TEMPLATE(LINE("kind: List") LINE("items: [{apiVersion: v1, kind: Secret, "
                                                          "metadata: {name: s, namespace: n}}]"))),
         "10: " OUTSIDE},
        {"a template with no namespace",
         TENANT(GENERATE TEMPLATE(LINE("{apiVersion: v1, kind: Secret, metadata: {name: s}}"))),
         "data team/s"},
        {"a cluster-scoped kind",
         TENANT(GENERATE ITEM("generator.Apply([" OBJECT("Namespace", "'name': 'x'") "])")),
         "7: " CLUSTER},
        {"a cluster-scoped kind that claims a namespace",
         TENANT(GENERATE TEMPLATE(LINE("{apiVersion: v1, kind: Namespace, "
                                       "metadata: {name: x, namespace: team}}"))), "10: " CLUSTER},
        {"a name that is a path",
         TENANT(GENERATE ITEM("generator.Apply([" SECRET("'../../n/secrets/s'") "])")),
         "7: no object can be called '../../n/secrets/s'"},
        {"cloning from another namespace",
         TENANT(GENERATE ITEM("generator.Apply([resource.List('v1', 'secrets')])")) SOURCE("a"), "pass"},
        {"a trigger elsewhere", TENANT(GENERATE ITEM("true")), "",
         "object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: other}}"},
        {"its own Namespace as the trigger", TENANT(GENERATE ITEM("true")), "",
         "object: {apiVersion: v1, kind: Namespace, metadata: {name: team}}"},
        {"deleting its own Namespace",
         POLICY("NamespacedDeletingPolicy", "name: p, namespace: team", "  schedule: '@daily'"), "",
         "object: {apiVersion: v1, kind: Namespace, metadata: {name: team}}"},
        {"deleting elsewhere",
         POLICY("NamespacedDeletingPolicy", "name: p, namespace: other", "  schedule: '@daily'"), ""},
        {"deleting at home",
         POLICY("NamespacedDeletingPolicy", "name: p, namespace: team", "  schedule: '@daily'"),
         "deleted"},
    };
    // clang-format on
    expect_rows(rows, COUNT_OF(rows));
}

static Str last_error(const char *documents, size_t generated) {
    Verdict verdict = run(documents, NULL);
    assert_true(verdict.allowed);
    assert_int_equal(policy_results_generated(test_arena(), &verdict.results).len, generated);
    return verdict.results.items[verdict.results.len - 1].message;
}

static void has_limits(void **state) {
    (void)state;
#define MANY(count)                                                                                \
    GENERATING(GENERATE ITEM("generator.Apply('n', lists.range(" count                             \
                             ").map(i, " SECRET("string(i)") ")) || true"))
    expect_text("at the limit", last_error(MANY("1000"), 1000), "");
    expect_text("past it", last_error(MANY("1001"), 1000),
                "one run may generate at most 1000 objects");
    expect_contains("a value that shares its parts",
                    last_error(GENERATING(GENERATE ITEM(
                                   "[lists.range(2000)].all(a, generator.Apply('n', [{'x': "
                                   "a.map(i, a)}]))")),
                               0),
                    "may hold at most 1000000 values");
    expect_contains("cost",
                    last_error(GENERATING(GENERATE ITEM(
                                   "[lists.range(2000)].all(a, a.all(i, a.all(j, i + j >= 0)))")),
                               0),
                    "cost");
}

// ---- Templates ----

static void fills_templates(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        const char *documents, *want;
    } cases[] = {
#define X(text) GENERATING(GENERATE TEMPLATE(HEAD LINE("x: " text)))
        {X("(( object.data ))"), "{\"a\": \"1\"}"},
        {X("((object.data.a))"), "\"1\""},
        {X("'(( [1, null, 9007199254740993] ))'"), "[1, null, 9007199254740993]"},
        {X("(( 1 ))-(( 2u ))/(( 0.5 )) (( true ))(( 'x' ))"), "\"1-2/0.5 truex\""},
        {X("(( string((1)) + ')) \\' (' + \"))\" ))"), "\"1)) ' ())\""},
        {X("{'\\((a))': '\\((b)) (( 1 ))'}"), "{\"((a))\": \"((b)) 1\"}"},
        {X("a(( '\\nkind' + ':' + ' (( 1 ))' ))"), "\"a\\nkind: (( 1 ))\""},
        {X("[on, no, true, &a '(( 1 ))', *a]"), "[\"on\", \"no\", true, 1, 1]"},
        {GENERATING(GENERATE "  - template:\n      value: |\n" HEAD LINE("x: (( 1 )) \\((")),
         "\"(( 1 )) \\\\((\""},
    };
    static const Row rows[] = {
        {"several documents, each to its namespace",
         GENERATING(GENERATE TEMPLATE(HEAD LINE("---") LINE("---") LINE("(( object ))"))),
         "data n/s; data team/settings"},
        {"an error has its placeholder's line",
         GENERATING(GENERATE TEMPLATE(HEAD LINE("---") HEAD LINE("x: (( 1 ))") LINE("y: a (( object.b ))"))),
         "data n/s; 18: no such key: b"},
        {"a map in a text", X("a (( object.data ))"),
         "13: a placeholder inside a longer text must give a string, a number or a bool, and this "
         "one gave a map"},
        {"a document that is no object", GENERATING(GENERATE TEMPLATE(LINE("(( 1 ))"))),
         "10: cannot generate an integer, which is not an object"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_json(cases[i].documents, value_field(first_generated(cases[i].documents), "x"),
                    cases[i].want);
    expect_rows(rows, COUNT_OF(rows));
}

// ---- Deleting ----

static void judges_stored_objects(void **state) {
    (void)state;
    // clang-format off
    static const Row rows[] = {
        {"no conditions", DELETING(""), "deleted"},
        {"operations are ignored", DELETING(""), "deleted",
         "operation: UPDATE, oldObject: {apiVersion: v1, kind: ConfigMap}"},
        {"a deletion leaves nothing", DELETING(""), "", DELETION},
        {"variables", DELETING("  variables: [{name: v, expression: object.data.a}]\n"
                               WHEN("variables.v == '1'")), "deleted"},
        {"a false condition", DELETING(WHEN("object.data.a == '2'")), "pass"},
        {"an error", DELETING(WHEN("object.data.b == '2'")), "7: no such key: b"},
        {"there is no request", DELETING(WHEN("request.operation == 'CREATE'")),
         "7: `request` is not set, since a stored object is judged with no request"},
        {"an exception", DELETING("") EXCEPTION("DeletingPolicy", IF("true")), "excepted"},
        {"one with values", DELETING("") EXCEPTION("DeletingPolicy", "allowedValues: [a]"), "excepted"},
        {"one that does not apply", DELETING("") EXCEPTION("DeletingPolicy", IF("false")), "deleted"},
        {"one that fails", DELETING("") EXCEPTION("DeletingPolicy", IF("object.b == 1")),
         "9: the exception 'ops/e' was not applied: no such key: b; 1: one of its exceptions failed"},
    };
    // clang-format on
    expect_rows(rows, COUNT_OF(rows));
}

// ---- Loading ----

// The error, or else the first warning, as "LINE:COLUMN: MESSAGE".
static Str load_problem(const char *text) {
    NodeVec documents = test_documents(text);
    const PolicySet *set;
    DiagVec warnings = {0};
    Diag diag = {0};
    if (policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, &set, &warnings, &diag)) {
        if (warnings.len == 0)
            return STR("loads");
        diag = warnings.items[0];
    }
    SourcePosition at = span_position(diag.span);
    return str_format(test_arena(), "%zu:%zu: %s%s", at.line, at.column,
                      warnings.len ? "warning: " : "", diag.message);
}

static void points_at_mistakes(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        const char *documents, *want;
    } cases[] = {
        {X("a (( objet.data ))"), "13:17: undeclared reference to 'objet'"},
        {X("\"\\t (( 'a' + objet ))\""), "13:25: undeclared reference to 'objet'"},
        {X("a (( size('a') )"), "13:14: this placeholder has no '))'"},
        {X("(( ))"), "13:12: this placeholder is empty"},
        {X("{(( 'k' )): v}"), "13:13: a key cannot hold a placeholder"},
        {X("a: b"), "13:13: in the template: "},
        {GENERATING(GENERATE TEMPLATE(LINE("- a"))), "10:9: each document of a template must be an object"},
        {GENERATING(GENERATE TEMPLATE(LINE("# nothing"))), "10:9: the template has no document"},
        {GENERATING(GENERATE "  - {}"), "exactly one of `expression` and `template`"},
        {GENERATING("  generate: []"), "spec.generate"},
        {GENERATING(GENERATE ITEM("'a'")), "bool"},
        {GENERATING("  evaluation: {admission: {enabled: false}}\n" GENERATE ITEM("true")),
         "6:16: warning: with admission off and no generateExisting"},
        {GENERATING("  useServerSideApply: true\n  webhookConfiguration: {timeoutSeconds: 5}\n"
                    "  auditAnnotations: [{key: k, valueExpression: \"'v'\"}]\n"
                    "  evaluation: {synchronize: {enabled: true}, skipBackgroundRequests: false, "
                    "orphanDownstreamOnPolicyDelete: {enabled: true}}\n" GENERATE ITEM("true")), "loads"},
        {DELETING("  deletionPropagationPolicy: Orphan"), "loads"},
        {DELETING(WHEN("generator.Apply('n', [])")), "undeclared reference to"},
        {DELETING(WHEN("request.name == 'a'")), "7:3: warning: `request`, `oldObject` and"},
        {POLICY("DeletingPolicy", "name: p", "  schedule: 0 24 * * *"),
         "6:15: spec.schedule: '24' is not valid for the hour"},
        {POLICY("DeletingPolicy", "name: p", "  schedule: 0 0 31 4 *"), "6:13: warning: no month"},
        {"{apiVersion: policies.kyverno.io/v1, kind: DeletingPolicy, metadata: {name: p}, "
         "spec: {schedule: '@daily'}}", "it has no matchConstraints"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_contains(cases[i].documents, load_problem(cases[i].documents), cases[i].want);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(applies_objects),
        cmocka_unit_test(clears_what_the_server_owns),
        cmocka_unit_test(stops_at_an_error),
        cmocka_unit_test(generates_nothing_for_a_denied_request),
        cmocka_unit_test(confines_a_tenant),
        cmocka_unit_test(has_limits),
        cmocka_unit_test(fills_templates),
        cmocka_unit_test(judges_stored_objects),
        cmocka_unit_test(points_at_mistakes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
