#include "policy/policy.h"
#include "support/policy.h"

// Line 4 opens the spec.
#define HEAD(version, kind, name)                                                                  \
    "apiVersion: admissionregistration.k8s.io/" version "\nkind: " kind "\nmetadata: {name: " name \
    "}\nspec:\n"
#define RULE(members) "  matchConstraints: {resourceRules: [{" members "}]}\n"
#define RESOURCES(list)                                                                            \
    RULE("apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [" list "]")
#define TRUE_VALIDATION "  validations: [{expression: 'true'}]\n"
#define VAP_HEAD HEAD("v1", "ValidatingAdmissionPolicy", "p")
// What follows these starts on line 6.
#define VAP VAP_HEAD RESOURCES("pods")
#define MAP HEAD("v1beta1", "MutatingAdmissionPolicy", "p") RESOURCES("pods")
#define NEVER "  reinvocationPolicy: Never\n"
#define BINDING HEAD("v1", "ValidatingAdmissionPolicyBinding", "b") "  policyName: p\n"
#define DENIES "  validationActions: [Deny]\n"
#define BOUND "---\n" BINDING DENIES

typedef struct {
    const char *documents;
    const char *message; // part of the error, or else of the warnings; "" if there are none
    int release;
} LoadCase;

static const PolicySet *load(const LoadCase *row, Buf *message) {
    NodeVec documents = test_documents(row->documents);
    const PolicySet *set = NULL;
    DiagVec warnings = {0};
    Diag diag = {0};
    if (!policy_set_load(test_arena(), &documents, &(PolicyOptions){row->release}, &set, &warnings,
                         &diag)) {
        diag_render_brief(message, &diag);
        return NULL;
    }
    for (size_t i = 0; i < warnings.len; i++)
        diag_render_brief(message, &warnings.items[i]);
    return set;
}

static void expect_loads(const LoadCase *cases, size_t count, bool loads) {
    size_t failed = 0;
    for (size_t i = 0; i < count; i++) {
        Buf message = buf_in(test_arena());
        bool loaded = load(&cases[i], &message) != NULL;
        Str want = str_from(cases[i].message);
        if (loaded == loads &&
            (want.len ? str_contains(buf_str(&message), want) : message.len == 0))
            continue;
        print_error("%s\n   got: %s\n  want: %s\n", cases[i].documents, buf_cstr(&message),
                    want.ptr);
        failed++;
    }
    assert_int_equal(failed, 0);
}

#define EXPECT_REFUSED(cases) expect_loads((cases), COUNT_OF(cases), false)

// clang-format off
static void shapes(void **state) {
    (void)state;
    static const LoadCase cases[] = {
        {VAP "  validation: []\n",
         "test.yaml:6:3: unknown field 'validation' in spec (did you mean 'validations'?)"},
        {VAP TRUE_VALIDATION "  resourceRules: []\n", "check the indentation; the fields here are"},
        {VAP "  validations: [{expression: true}]\n",
         "test.yaml:6:30: spec.validations[0].expression must be a string, not a boolean (put it "
         "in quotes)"},
        {VAP "  validations: {expression: 'true'}\n",
         "must be a list, not a map (start each item with '- ')"},
        {VAP "  validations: [{message: m}]\n",
         "test.yaml:6:17: spec.validations[0].expression is required"},
        {VAP "  validations: [{expression: ' '}]\n", "expression must not be empty"},
        {VAP TRUE_VALIDATION "  failurePolicy: ignore\n",
         "test.yaml:7:18: spec.failurePolicy cannot be 'ignore' (did you mean 'Ignore'?)"},
        {VAP, "test.yaml:4:1: spec: it needs validations or auditAnnotations"},
        {VAP_HEAD TRUE_VALIDATION, "spec.matchConstraints is required"},
        {VAP_HEAD TRUE_VALIDATION "  matchConstraints: {}\n", "needs resourceRules"},
        {HEAD("v1", "ValidatingAdmissionPolicy", "P") RESOURCES("pods"),
         "metadata.name: 'P' is not valid"},
        {HEAD("v1", "ValidatingAdmissionPolicy", "p, generateName: P-"),
         "generateName: 'P' is not valid"},
        {HEAD("v1", "ValidatingAdmissionPolicies", "p"),
         "did you mean 'ValidatingAdmissionPolicy'?"},
        {HEAD("v2", "ValidatingAdmissionPolicy", "p"), "test.yaml:1:13: apiVersion cannot be"},
        {VAP TRUE_VALIDATION "---\n" VAP TRUE_VALIDATION,
         "test.yaml:10:18: there is a second ValidatingAdmissionPolicy 'p' (rename or remove one; "
         "the first is at test.yaml:3)"},
    };
    EXPECT_REFUSED(cases);
}

#define METADATA(members) HEAD("v1", "ValidatingAdmissionPolicy", "p, " members)
#define OWNER(version, kind) \
    "{apiVersion: " version ", kind: " kind ", name: a, uid: u, controller: true}"

static void what_a_cluster_adds(void **state) {
    (void)state;
    static const LoadCase cases[] = {
        {METADATA("creationTimestamp: today"), "creationTimestamp: it must be a time"},
        {METADATA("managedFields: [{tim: x}]"), "did you mean 'time'?"},
        {METADATA("finalizers: [orphan, foregroundDeletion]"), "cannot go together"},
        {METADATA("ownerReferences: [{}]"), "ownerReferences[0].apiVersion is required"},
        {METADATA("ownerReferences: [" OWNER("a/b/c", "A") "]"), "must be GROUP/VERSION"},
        {METADATA("ownerReferences: [" OWNER("v1", "Event") "]"), "an Event cannot be an owner"},
        {METADATA("ownerReferences: [" OWNER("v1", "A") "," OWNER("a/v1", "Event") "]"),
         "only one owner can be the controller"},
        {VAP TRUE_VALIDATION "status: {validations: []}", "unknown field 'validations' in status"},
        {VAP TRUE_VALIDATION "status: {conditions: [{lastTransitionTime: x}]}", "must be a time"},
    };
    EXPECT_REFUSED(cases);
}

#define SELECTOR(text) BINDING DENIES "  matchResources: {objectSelector: " text "}\n"

static void rules_and_selectors(void **state) {
    (void)state;
    static const LoadCase cases[] = {
        {VAP_HEAD RULE("apiVersions: [v1]"), "resourceRules[0].apiGroups is required"},
        {VAP_HEAD RULE("apiGroups: ['*', apps]"), "apiGroups: '*' must be the only item"},
        {VAP_HEAD RULE("apiGroups: [''], apiVersions: ['']"),
         "apiVersions[0]: it must not be empty"},
        {VAP_HEAD RULE("apiGroups: [''], apiVersions: [v1], operations: [PATCH]"),
         "cannot be 'PATCH'"},
        {VAP_HEAD RESOURCES("'*', pods"), "'*' already covers 'pods'"},
        {VAP_HEAD RESOURCES("pods/log, '*/*'"), "'*/*' already covers 'pods/log'"},
        {VAP_HEAD RESOURCES("pods/*, pods/log"), "'pods/*' already covers 'pods/log'"},
        {VAP_HEAD RESOURCES("'*/scale', sets/scale"), "'*/scale' already covers 'sets/scale'"},
        {VAP_HEAD RESOURCES("pods], resourceNames: [a, a"), "resourceNames has 'a' twice"},
        {VAP_HEAD RESOURCES("pods], resourceNames: [a/b"), "contain '/'"},
        {SELECTOR("{matchLabels: {a: true}}"), "matchLabels.a must be a string"},
        {SELECTOR("{matchLabels: {'a b': c}}"), "'a b' is not valid"},
        {SELECTOR("{matchExpressions: [{key: a, operator: In}]}"), "In needs values"},
        {SELECTOR("{matchExpressions: [{key: a, operator: Exists, values: [b]}]}"),
         "takes no values"},
    };
    EXPECT_REFUSED(cases);
}

#define CONDITION(name) "{name: " name ", expression: 'true'},"

static void parts_of_policies(void **state) {
    (void)state;
    static const LoadCase cases[] = {
        {VAP "  validations: [{expression: 'true', reason: Unauthorized}]\n",
         "cannot be 'Unauthorized'"},
        {VAP "  validations: [{expression: 'true', message: \"a\\nb\"}]\n", "line breaks"},
        {VAP "  validations: [{expression: 'true', messageExpression: ' '}]\n",
         "must not be blank"},
        {VAP "  matchConditions: [" CONDITION("a") CONDITION("a") "]\n", "has 'a' twice"},
        {VAP "  matchConditions: [" CONDITION("a b") "]\n", "'a b' is not valid"},
        {VAP "  variables: [" CONDITION("a-b") "]\n", "'a-b' is not a CEL identifier"},
        {VAP "  variables: [" CONDITION("namespace") "]\n", "reserved word"},
        {VAP "  auditAnnotations: [{key: a/b, valueExpression: 'null'}]\n", "must not contain '/'"},
        {VAP "  paramKind: {apiVersion: a/b/c, kind: K}\n", "'b/c' is not valid"},
        {MAP "  mutations: [" APPLY("Object{}") "]\n",
         "spec.reinvocationPolicy is required (for example `reinvocationPolicy: Never`)"},
        {MAP NEVER "  mutations: [{patchType: JSONPatch}]\n", "needs `jsonPatch`"},
        {MAP NEVER "  mutations: [{patchType: JSONPatch, applyConfiguration: {expression: a}}]\n",
         "takes `jsonPatch`, not `applyConfiguration`"},
        {HEAD("v1", "MutatingAdmissionPolicyBinding", "b") "  policyName: p\n  matchResources: "
         "{resourceRules: [{apiGroups: [a], apiVersions: [v], operations: [DELETE], resources: "
         "[r]}]}",
         "a DELETE cannot be mutated"},
        {BINDING, "spec.validationActions is required (for example `validationActions: [Deny]`)"},
        {BINDING "  validationActions: [Deny, Warn]\n", "Deny and Warn cannot go together"},
        {BINDING "  validationActions: [Audit, Audit]\n", "has 'Audit' twice"},
        {BINDING DENIES "  paramRef: {name: a}\n", "parameterNotFoundAction is required"},
        {BINDING DENIES "  paramRef: {name: a, selector: {}}\n", "a name or a selector, not both"},
    };
    EXPECT_REFUSED(cases);
}

static void expressions(void **state) {
    (void)state;
    static const LoadCase cases[] = {
        {VAP "  validations:\n  - expression: >\n      true &&\n      request.nam == 'a'\n",
         "test.yaml:9:15: undefined field 'nam'"},
        {VAP "  " VALIDATES("object.spec.flag"),
         "test.yaml:6:31: a validation must evaluate to bool but got dyn (the types of an object's "
         "fields are not known in advance: compare it, as in `(...) == true`)"},
        {VAP "  " VALIDATES("params == null"), "give the policy a paramKind"},
        {VAP "  " VALIDATES("Object{} == null"), "Object"},
        {VAP TRUE_VALIDATION "  matchConditions: [{name: c, expression: variables.a}]\n",
         "matchConditions run before variables exist"},
        {VAP TRUE_VALIDATION "  variables: [{name: a, expression: variables.b}," CONDITION("b")
         "]\n",
         "undefined field 'b'"},
        {VAP "  variables: [{name: a, expression: '[1]'}]\n  " VALIDATES("variables.a[0] == 'x'"),
         "(int, string)"},
        {VAP "  validations: [{expression: 'true', messageExpression: string(authorizer)}]\n",
         "a messageExpression cannot use the authorizer"},
        {MAP NEVER "  mutations: [" JSON_PATCH("") "]",
         "must evaluate to list(JSONPatch) but got list(dyn)"},
        {MAP NEVER "  mutations: [" APPLY("Object.spec{}") "]",
         "must evaluate to Object but got Object.spec"},
    };
    EXPECT_REFUSED(cases);
}

#define OLD_VAP HEAD("v1alpha1", "ValidatingAdmissionPolicy", "p") RESOURCES("pods")

static void releases(void **state) {
    (void)state;
    static const LoadCase cases[] = {
        {VAP, "Kubernetes 1.29 does not serve ValidatingAdmissionPolicy in "
              "admissionregistration.k8s.io/v1 (use admissionregistration.k8s.io/v1beta1)", 29},
        {OLD_VAP, "(use admissionregistration.k8s.io/v1)", 34},
        {MAP, "it has no such kind", 31},
        {OLD_VAP "  variables: []\n", "Kubernetes 1.27 has no field 'variables' in spec", 27},
        {OLD_VAP "  " VALIDATES("namespaceObject == null"), "a later release", 27},
        {VAP "  " VALIDATES("[1].sort() == [1]"), "sort", 34},
    };
    EXPECT_REFUSED(cases);
}

static void what_loads(void **state) {
    (void)state;
    static const LoadCase cases[] = {
        {VAP TRUE_VALIDATION "  paramKind: null\nstatus: {observedGeneration: 1}\n" BOUND, "", 34},
        {HEAD("v1", "ValidatingAdmissionPolicy", "p, uid: u, managedFields: [{fieldsV1: {}}]")
         RESOURCES("pods, '*', pods/log, pods/*") TRUE_VALIDATION BOUND, ""},
        {"apiVersion: v1\nkind: ConfigMap\n", ""},
        {VAP "  validations:\n  - expression: 'false'\n    expression: 'true'\n" BOUND,
         "test.yaml:7:5: this 'expression' is ignored: spec.validations[0] has another further on"},
        {VAP "  validations: [&v {expression: 'true'}, {<<: *v, expression: 'false'}]\n" BOUND, ""},
        {VAP TRUE_VALIDATION, "test.yaml:3:18: the policy 'p' has no binding, so it does nothing"},
        {MAP NEVER "  mutations: [" APPLY("Object{}") "]\n" BOUND,
         "there is no ValidatingAdmissionPolicy 'p'"},
        {VAP TRUE_VALIDATION "---\n" HEAD("v1alpha1", "ValidatingAdmissionPolicyBinding", "b")
         DENIES
         "  policyName: p\n  paramRef: {name: a}\n", "paramRef is ignored"},
        {VAP TRUE_VALIDATION "  variables: [" CONDITION("a") CONDITION("a") "]\n" BOUND,
         "replaces an earlier one"},
        {VAP "  " VALIDATES("true ||\\n true") "\n---\n" BINDING "  validationActions: [Warn]\n",
         "a Warn binding cannot report this validation"},
    };
    expect_loads(cases, COUNT_OF(cases), true);
}
// clang-format on

static void limits_hold_on_both_sides(void **state) {
    (void)state;
    static const struct {
        const char *start, *before, *after, *end;
        int most;
    } lists[] = {
        {"matchConditions: [", "{name: c", ", expression: 'true'},", "]", 64},
        {"auditAnnotations: [", "{key: k", ", valueExpression: 'null'},", "]", 20},
        // 1280 pieces of four bytes, less the one that holds the rest.
        {"auditAnnotations: [{key: k, valueExpression: \"'xx", "", "", "'\"}]", 1279},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (int count = lists[i].most; count <= lists[i].most + 1; count++) {
            Buf text = buf_in(test_arena()), message = buf_in(test_arena());
            buf_printf(&text, VAP TRUE_VALIDATION "  %s", lists[i].start);
            for (int item = 0; item < count; item++)
                buf_printf(&text, "%s%04d%s", lists[i].before, item, lists[i].after);
            buf_add_cstr(&text, lists[i].end);
            bool loaded = load(&(LoadCase){buf_cstr(&text)}, &message) != NULL;
            assert_int_equal(loaded, count == lists[i].most);
            expect_contains(lists[i].start, buf_str(&message), loaded ? "no binding" : "at most");
        }
}

static Str found_for(const PolicySet *set, const char *resource) {
    Buf names = buf_in(test_arena());
    PolicyCursor cursor = policy_set_find(set, false, str_from(resource));
    for (const Policy *policy; (policy = policy_cursor_next(&cursor));)
        buf_add(&names, policy->name);
    return buf_str(&names);
}

#define BOUND_POLICY(name, resources)                                                              \
    "---\n" HEAD("v1", "ValidatingAdmissionPolicy", name) RESOURCES(resources) TRUE_VALIDATION     \
        "---\n" HEAD("v1", "ValidatingAdmissionPolicyBinding", name) DENIES "  policyName: " name  \
                                                                            "\n"

static void the_index_gives_each_candidate_once_by_name(void **state) {
    (void)state;
    Buf message = buf_in(test_arena());
    const PolicySet *set =
        load(&(LoadCase){VAP TRUE_VALIDATION BOUND_POLICY("d", "pods, pods/log") BOUND_POLICY(
                 "c", "'*/scale', pods") BOUND_POLICY("b", "secrets") BOUND_POLICY("a", "'*'")},
             &message);
    assert_int_equal(policy_set_count(set), 5);
    expect_text("pods", found_for(set, "pods"), "acd");
    expect_text("secrets", found_for(set, "secrets"), "abc");
    expect_text("nodes", found_for(set, "nodes"), "ac");
}

static Str needs_of(AdmitCase row) {
    Fixture fixture;
    fixture_load(&row, &fixture);
    const PolicyNeeds *needs = policy_set_needs(fixture.set);
    return str_format(test_arena(), "%s%s%s%s%zu", needs->namespaces.len ? "namespaces " : "",
                      needs->authorizer.len ? "authorizer " : "",
                      needs->schemas.len ? "schemas " : "", needs->params.len ? "params " : "",
                      needs->param_kinds.len);
}

#define SELECTS(key) "matchResources: {namespaceSelector: {matchLabels: {" key ": a}}}"
#define SECRETS "paramKind: {apiVersion: v1, kind: Secret}, "

static void needs(void **state) {
    (void)state;
    // The name is the expected result.
    static const AdmitCase cases[] = {
        {"0", "mutations: [" JSON_PATCH("JSONPatch{}") "]", SELECTS(NAMESPACE_NAME_LABEL)},
        {"schemas 0", "mutations: [" APPLY("Object{}") "]"},
        {"namespaces 0", VALIDATES("true"), SELECTS("tier")},
        {"namespaces 0", VALIDATES("true"),
         .policy_options = {.namespace_selector = STR_INIT("a")}},
        {"namespaces 0", VALIDATES("namespaceObject != null")},
        {"authorizer 0", VALIDATES("authorizer.requestResource.check('get').allowed()")},
        {"0", SECRETS VALIDATES("true")},
        {"params 1", SECRETS VALIDATES("true"),
         "paramRef: {name: a, parameterNotFoundAction: Deny}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(cases[i].spec, needs_of(cases[i]), cases[i].name);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes),
        cmocka_unit_test(what_a_cluster_adds),
        cmocka_unit_test(rules_and_selectors),
        cmocka_unit_test(parts_of_policies),
        cmocka_unit_test(expressions),
        cmocka_unit_test(releases),
        cmocka_unit_test(what_loads),
        cmocka_unit_test(limits_hold_on_both_sides),
        cmocka_unit_test(the_index_gives_each_candidate_once_by_name),
        cmocka_unit_test(needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
