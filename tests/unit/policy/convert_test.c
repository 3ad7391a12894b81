#include "k8s/request.h"
#include "policy/convert/convert.h"
#include "policy/convert/terms.h"
#include "support/test.h"

#define RULES(resources)                                                                           \
    "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: "          \
    "[" resources "], operations: [CREATE, DELETE]}]}"
#define DOCUMENT(version, kind, name, spec)                                                        \
    "---\n{apiVersion: " version ", kind: " kind ", metadata: {name: " name "}, spec: {" spec "}}" \
    "\n"
#define KYVERNO(kind, spec) DOCUMENT("policies.kyverno.io/v1", kind, "p", spec)
#define VALIDATING(spec) KYVERNO("ValidatingPolicy", RULES("secrets") ", " spec)
#define MUTATING(spec) KYVERNO("MutatingPolicy", RULES("secrets") ", " spec)
#define TESTS(expression) "validations: [{expression: \"" expression "\"}]"
#define IF(expression) "matchConditions: [{name: c, expression: \"" expression "\"}], "
#define PATCH(expression) "{patchType: JSONPatch, jsonPatch: {expression: \"" expression "\"}}"
#define ADD(path, value) "[JSONPatch{op: 'add', path: '" path "', value: " value "}]"
#define EXCEPTION(kind, spec)                                                                      \
    KYVERNO("PolicyException", spec "policyRefs: [{kind: " kind ", name: p}]")
#define LEGACY(spec) DOCUMENT("kyverno.io/v1", "ClusterPolicy", "p", "background: false, " spec)
#define LEGACY_RULE(name, filter, cel)                                                             \
    "{name: " name ", match: {any: [{" filter "}]}, validate: {cel: {" cel                         \
    "expressions: [{expression: 'false'}]}}}"
#define SECRETS "resources: {kinds: [Secret]}"
#define TEMPLATE                                                                                   \
    DOCUMENT("templates.gatekeeper.sh/v1", "ConstraintTemplate", "k",                              \
             "crd: {spec: {names: {kind: K}}}, targets: [{target: admission.k8s.gatekeeper.sh, "   \
             "code: [{engine: K8sNativeValidation, source: {" TESTS("false") "}}]}]")
#define CONSTRAINT(spec) DOCUMENT("constraints.gatekeeper.sh/v1beta1", "K", "c", spec)

typedef struct {
    const char *documents;
    const char *has, *lacks; // in the output, or else in the notes and the causes; may be NULL
    int release;
} ConvertCase;

static Str convert(const ConvertCase *row) {
    Arena *arena = test_arena();
    NodeVec documents = test_documents(row->documents);
    ConvertOptions options = {.policy.release = row->release,
                              .applies_engine_exclusions = true,
                              .now = request_parse_time(STR("2030-01-01T00:00:00Z"))};
    const PolicySet *set;
    ConversionVec entries = {0};
    Diag diag = {0};
    if (!policy_set_load(arena, &documents, &(PolicyOptions){0}, &set, &(DiagVec){0}, &diag) ||
        !convert_documents(arena, &documents, set, &options, &entries, &diag))
        fail_msg("%s: %s", row->documents, diag.message);
    Buf text = buf_in(arena);
    for (size_t i = 0; i < entries.len; i++) {
        const Conversion *entry = &entries.items[i];
        if (entry->outcome == CONVERSION_REFUSED || entry->outcome == CONVERSION_NO_EFFECT)
            buf_printf(&text, "%s at '%.*s': %s\n",
                       entry->outcome == CONVERSION_NO_EFFECT ? "idle" : "refused",
                       STR_ARG(span_text(entry->cause.span)), entry->cause.message);
        for (size_t j = 0; j < entry->policies.len; j++) {
            const ConvertedPolicy *policy = &entry->policies.items[j];
            buf_add(&text, policy->yaml);
            for (size_t k = 0; k < policy->notes.len; k++)
                buf_printf(&text, "note: %s\n", policy->notes.items[k].message);
            for (size_t k = 0; k < policy->general.len; k++)
                buf_printf(&text, "general: %.*s\n", STR_ARG(policy->general.items[k]));
        }
    }
    return buf_str(&text);
}

static void expect_cases(const ConvertCase *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Str got = convert(&rows[i]);
        expect_contains(rows[i].documents, got, rows[i].has);
        if (rows[i].lacks && str_contains(got, str_from(rows[i].lacks)))
            fail_msg("%s\nhas '%s':\n%.*s", rows[i].documents, rows[i].lacks, STR_ARG(got));
    }
}

// clang-format off
static void expressions_change_only_where_they_must(void **state) {
    (void)state;
    static const ConvertCase rows[] = {
        {VALIDATING(TESTS("object.?a.orValue(1)  ==  1")), "object.?a.orValue(1)  ==  1\n", "note:"},
        {VALIDATING(TESTS("object.a.orValue([]).size() > 0")), ": object.a.size() > 0\n"},
        {VALIDATING(TESTS("([1] + [2]).orValue(0) == 1")), ": dyn([1] + [2]) == 1\n"},
        {VALIDATING(TESTS("request.?name.orValue(0) == 1")), "(request.?name).orValue(dyn(0))"},
        {VALIDATING(TESTS("[dyn(object.?a)].all(x, x.orValue(1) == 1)")), "type(x) == optional_type"},
        {VALIDATING(TESTS("object.?a.orValue(object.b) == 1")), "note: the argument of orValue"},
        {VALIDATING(TESTS("!!has(request.object.a.b) || request.?oldObject.hasValue()")),
         "!!has(object.a.b) || optional.of(oldObject).hasValue()"},
        {VALIDATING(TESTS("dyn(request).object == null")), "note: `request` no longer has"},
        {VALIDATING(TESTS("cel.bind(x, 1, x == 1)")), "[1].map(x, x == 1)[0]"},
        {VALIDATING(TESTS("'a' in exceptions.allowedImages")), "'a' in []"},
        {VALIDATING("validations: [{expression: 'false', messageExpression: '''a\\n'' + ''b'''}]"),
         ".replace("},
        {VALIDATING(TESTS("false")), "message: CEL expression validation failed at index 0"},
    };
    expect_cases(rows, COUNT_OF(rows));
}

static void what_kubernetes_lacks_is_refused_at_its_place(void **state) {
    (void)state;
    static const ConvertCase rows[] = {
        {VALIDATING(TESTS("true && sha256('a') == ''")), "refused at 'sha256': it calls sha256"},
        {VALIDATING(TESTS("request.uid == ''")), "refused at 'uid': the API server would refuse"},
        {VALIDATING(TESTS("[1].all(object, request.object == null)")), "variable hides `object`"},
        {VALIDATING(TESTS("[[1]].flatten() == [1]")), "refused at 'flatten'", .release = 34},
        {VALIDATING("variables: [{name: a-b, expression: '1'}], " TESTS("true")),
         "'a-b' is not a CEL identifier"},
        {VALIDATING("evaluation: {admission: {enabled: false}}, " TESTS("true")), "only on stored"},
        {KYVERNO("ValidatingPolicy", RULES("nodes") ", " TESTS("true")), "none of its rules matches"},
        {KYVERNO("DeletingPolicy", RULES("pods") ", schedule: '@daily'"), "it deletes objects"},
        {MUTATING("mutations: [" PATCH(ADD("/a", "1")) "]"), "does not serve", .release = 30},
        {MUTATING("evaluation: {useServerSideApply: true}, mutations: [{patchType: "
                  "ApplyConfiguration, applyConfiguration: {expression: 'Object{}'}}]"), "atomic"},
    };
    expect_cases(rows, COUNT_OF(rows));
}

static void errors_keep_their_effect_or_get_a_note(void **state) {
    (void)state;
    static const ConvertCase rows[] = {
        {VALIDATING("failurePolicy: Ignore, " TESTS("true")), "failurePolicy: Fail", "note:"},
        {VALIDATING("failurePolicy: Ignore, " IF("object.a == 1") TESTS("true")),
         "note: under `failurePolicy: Ignore`", "failurePolicy: Fail"},
        {VALIDATING("validationActions: [Deny, Warn, Audit], " TESTS("true")), "- Deny\n  - Audit\n"},
        {VALIDATING("validationActions: [Warn], validations: [{expression: 'true'}, "
                    "{expression: 'true'}]"), "note: each validation that fails"},
        {VALIDATING("auditAnnotations: [{key: a, valueExpression: '''b'''}], " TESTS("true")),
         "note: its auditAnnotations are left out", "valueExpression"},
        {MUTATING("failurePolicy: Ignore, mutations: [" PATCH(ADD("/a", "1")) ", "
                  PATCH(ADD("/b", "1")) "]"), "note: if one mutation fails", "DELETE"},
        {MUTATING("mutations: [" PATCH(ADD("/a", "{}")) ", " PATCH(ADD("/a/b", "1")) "]"),
         "a later patch that adds to it can fail"},
        {MUTATING("variables: [{name: a, expression: object.a}], mutations: ["
                  PATCH(ADD("/a", "variables.a")) ", " PATCH(ADD("/b", "variables.a")) "]"),
         "note: a variable that reads `object`"},
    };
    expect_cases(rows, COUNT_OF(rows));
}

static void an_exception_never_excuses_more_than_it_did(void **state) {
    (void)state;
    static const ConvertCase rows[] = {
        {VALIDATING(TESTS("false")) EXCEPTION("ValidatingPolicy", IF("request.operation == 'DELETE'")),
         "expression: \"!(request.operation == 'DELETE')\""},
        {VALIDATING(IF("object.b == 1") TESTS("1 > 2")) EXCEPTION("ValidatingPolicy", IF("object.a == 1")),
         "variables.excepted || (!variables.applies ? true : 1 > 2)"},
        {VALIDATING("failurePolicy: Ignore, " IF("object.b == 1") TESTS("false"))
         EXCEPTION("ValidatingPolicy", IF("object.a == 1")), "note: the failurePolicy becomes Fail"},
        {MUTATING("mutations: [" PATCH(ADD("/a", "1")) "]") EXCEPTION("MutatingPolicy", IF("object.a == 1")),
         "note: an error in the conditions of the exception"},
        {VALIDATING(TESTS("false"))
         EXCEPTION("ValidatingPolicy", IF("object.a['b'] == 1 || !object.c.all(x, object.d)")),
         "(has(object.a) && 'b' in object.a && object.a['b'] == 1) || (has(object.c) && !object.c"},
        {VALIDATING(TESTS("false")) EXCEPTION("ValidatingPolicy", "expiresAt: '2031-01-01T00:00:00Z', "),
         "would never expire", "except-"},
        {VALIDATING(TESTS("false")) EXCEPTION("ValidatingPolicy", "expiresAt: '2029-01-01T00:00:00Z', "),
         "it has expired", "except-"},
        {VALIDATING(TESTS("false")) EXCEPTION("ValidatingPolicy", IF("md5('a') == ''")),
         "note: the exception 'default/p' cannot move"},
        {VALIDATING(TESTS("false")) EXCEPTION("ValidatingPolicy", ""), "whatever its namespace"},
        {DOCUMENT("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "p",
                  RULES("pods") ", " TESTS("false"))
         DOCUMENT("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "p",
                  "policyName: p, validationActions: [Deny]")
         EXCEPTION("ValidatingAdmissionPolicy", ""), "it names the native policy 'p'"},
    };
    expect_cases(rows, COUNT_OF(rows));
}

static void legacy_rules_and_constraints(void **state) {
    (void)state;
    static const ConvertCase rows[] = {
        {LEGACY("rules: [" LEGACY_RULE("A b", SECRETS, "") "]"), "name: p.a-b\n", "name: match"},
        {LEGACY("rules: [" LEGACY_RULE("a", SECRETS, "") ", " LEGACY_RULE("A", SECRETS, "") "]"),
         "name: p.a-2\n"},
        {LEGACY("rules: [" LEGACY_RULE("a", SECRETS, "") ", "
                LEGACY_RULE("b", SECRETS ", clusterRoles: [admin]", "") "]"),
         "it matches by role", "apiVersion"},
        {LEGACY("applyRules: One, rules: [" LEGACY_RULE("a", SECRETS, "") ", "
                LEGACY_RULE("b", SECRETS, "") "]"), "refused at 'One'"},
        {LEGACY("rules: [" LEGACY_RULE("a", "resources: {kinds: [Widget/scale]}", "") "]"),
         "the resource of the kind 'Widget' is not known"},
        {LEGACY("rules: [" LEGACY_RULE("a", SECRETS, "paramKind: {apiVersion: v1, kind: ConfigMap}, "
                "paramRef: {name: a, parameterNotFoundAction: Deny}, ") "]"),
         "parameterNotFoundAction: Allow"},
        {TEMPLATE CONSTRAINT("match: {kinds: [{apiGroups: [''], kinds: [Pod]}]}"),
         "- pods/ephemeralcontainers\n", "- DELETE"},
        {TEMPLATE CONSTRAINT("enforcementAction: scoped, scopedEnforcementActions: [{action: warn, "
                             "enforcementPoints: [{name: vap.k8s.io}]}]"), "- Warn\n"},
        {TEMPLATE CONSTRAINT("enforcementAction: scoped, scopedEnforcementActions: [{action: warn, "
                             "enforcementPoints: [{name: audit.gatekeeper.sh}]}]"),
         "it has no action at admission"},
        {TEMPLATE, "idle at 'k': nothing puts it in force"},
    };
    expect_cases(rows, COUNT_OF(rows));
}

static void a_condition_that_moves_keeps_its_meaning(void **state) {
    (void)state;
#define TWO_CONDITIONS                                                                             \
    "matchConditions: [{name: a, expression: object.a == 1}, "                                     \
    "{name: b, expression: namespaceObject != null}], "
    static const ConvertCase rows[] = {
        {VALIDATING(TWO_CONDITIONS TESTS("false")), "object.a == 1 && namespaceObject != null"},
        {MUTATING(TWO_CONDITIONS "mutations: [" PATCH(ADD("/a", "1")) ", " PATCH(ADD("/b", "1")) "]"),
         "note: an error in the condition 'a' now denies"},
        {LEGACY("rules: [" LEGACY_RULE("a", SECRETS, "") "], webhookConfiguration: {"
                IF("namespaceObject == null") "}") EXCEPTION("ClusterPolicy", IF("object.a == 1")),
         "dyn(null) == null", "namespaceObject"},
        {TEMPLATE CONSTRAINT("match: {labelSelector: {matchExpressions: [{key: a, operator: "
                             "DoesNotExist}]}}"), "name: label-selector", "objectSelector"},
        {TEMPLATE CONSTRAINT("match: {labelSelector: {matchLabels: {a: b}}}"), "objectSelector",
         "name: label-selector"},
        {TEMPLATE CONSTRAINT("match: {labelSelector: {matchLabels: {a: b}}, namespaceSelector: "
                             "{matchLabels: {c: d}}}"), "\"a\" in each.metadata"},
        {TEMPLATE CONSTRAINT("match: {name: web}"), "CONNECT"},
    };
    expect_cases(rows, COUNT_OF(rows));
}

static void a_policy_never_denies_what_it_is_not_about(void **state) {
    (void)state;
#define PARAMS(ref) "paramKind: {apiVersion: v1, kind: ConfigMap}, paramRef: {selector: {}, " ref "}, "
#define FOR_KIND(kind, cel) "rules: [" LEGACY_RULE("a", "resources: {kinds: [" kind "]}", cel) "]"
#define FOR_PODS(patch) KYVERNO("MutatingPolicy", RULES("pods") ", mutations: [" PATCH(patch) "]")
    static const ConvertCase rows[] = {
        {DOCUMENT("kyverno.io/v1", "Policy", "p, namespace: t", FOR_KIND("Secret", "")),
         "- secrets\n      scope: Namespaced\n    namespaceSelector:\n      matchLabels:\n"
         "        kubernetes.io/metadata.name: t\n      matchExpressions:"},
        {LEGACY(FOR_KIND("Widget", PARAMS("parameterNotFoundAction: Allow"))),
         "'Widget' is matched as every resource", "policyName"},
        {LEGACY("validationFailureAction: Enforce, "
                FOR_KIND("Widget", PARAMS("namespace: t, parameterNotFoundAction: Deny"))),
         "'Widget' is matched as every resource", "policyName"},
        {LEGACY(FOR_KIND("Widget", PARAMS("namespace: t, parameterNotFoundAction: Allow"))),
         "paramKind:", "refused"},
        {LEGACY(FOR_KIND("'a.io/v1*/Widget'", "")), "unless its own version fits v1*"},
        {LEGACY(FOR_KIND("a.io/v1/Widget", PARAMS("parameterNotFoundAction: Allow"))),
         "paramKind:", "refused"},
        {LEGACY(FOR_KIND("MutatingWebhookConfiguration", "")), "note: it now takes effect on webhook"},
        {FOR_PODS(ADD("/spec/hostname", "'a'")), "note: autogen does not point the path /spec/hostname"},
        {FOR_PODS(ADD("/spec/activeDeadlineSeconds", "1")), "|| request.kind.kind == "},
        {MUTATING(IF("object.a == 1") "mutations: [" PATCH(ADD("/a", "1")) "]"), "again on the mutated"},
        {MUTATING("mutations: [" PATCH(ADD("/a", "1")) "]"), "--runtime-config", .release = 34},
        {FOR_PODS(ADD("/spec/replicas", "1")), "p.autogen", "filter"},
        {MUTATING("mutations: [" PATCH("has(object.a) ? [] : " ADD("/a", "{}")) ", "
                  PATCH(ADD("/a/b", "1")) "]"), "its patch is repeated"},
    };
    expect_cases(rows, COUNT_OF(rows));
}
// clang-format on

static void a_condition_cannot_grow_exponentially(void **state) {
    (void)state;
    Buf variables = buf_in(test_arena());
    for (int i = 1; i < 30; i++)
        buf_printf(&variables, ", {name: v%d, expression: variables.v%d + variables.v%d}", i, i - 1,
                   i - 1);
    Str documents = str_format(test_arena(),
                               MUTATING("variables: [{name: v0, expression: '1'}%s], " IF(
                                   "variables.v29 > 0") "mutations: [" PATCH(ADD("/a", "1")) "]"),
                               buf_cstr(&variables));
    expect_cases(&(ConvertCase){documents.ptr, "its native form would be too long"}, 1);
}

static void more_conditions_than_the_api_server_takes_are_joined(void **state) {
    (void)state;
    Buf conditions = buf_in(test_arena());
    for (int i = 0; i < 70; i++)
        buf_printf(&conditions, "{name: c, expression: object.a != %d}, ", i);
    Str documents = str_format(test_arena(), VALIDATING("matchConditions: [%s], " TESTS("false")),
                               buf_cstr(&conditions));
    expect_cases(&(ConvertCase){documents.ptr, "object.a != 68 && object.a != 69\n"}, 1);
}

static void globs_become_the_simplest_test(void **state) {
    (void)state;
    expect_text("globs", term_matches_any(test_arena(), "s", test_json("[\"a\", \"b*\", \"*c\"]")),
                "s == \"a\" || s.startsWith(\"b\") || s.endsWith(\"c\")");
    expect_text("regex", term_matches_glob(test_arena(), "s", STR("a.?*b")),
                "s.matches(\"(?s)^a\\\\...*b$\")");
    expect_text("any", term_matches_glob(test_arena(), "s", STR("*")), "true");
}

static void a_lack_of_memory_is_not_blamed_on_the_policy(void **state) {
    (void)state;
    NodeVec documents = test_documents(VALIDATING(TESTS("false")));
    const PolicySet *set;
    Diag diag = {0};
    assert_true(
        policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, &set, &(DiagVec){0}, &diag));
    bool fits = false;
    for (size_t limit = 0; !fits; limit += 512) {
        Arena arena = arena_make(limit);
        ConversionVec entries = {0};
        fits = convert_documents(&arena, &documents, set, &(ConvertOptions){0}, &entries, &diag);
        assert_true(!fits || entries.items[0].outcome == CONVERSION_PRINTED);
        arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_change_only_where_they_must),
        cmocka_unit_test(what_kubernetes_lacks_is_refused_at_its_place),
        cmocka_unit_test(errors_keep_their_effect_or_get_a_note),
        cmocka_unit_test(an_exception_never_excuses_more_than_it_did),
        cmocka_unit_test(legacy_rules_and_constraints),
        cmocka_unit_test(a_condition_that_moves_keeps_its_meaning),
        cmocka_unit_test(a_policy_never_denies_what_it_is_not_about),
        cmocka_unit_test(a_condition_cannot_grow_exponentially),
        cmocka_unit_test(more_conditions_than_the_api_server_takes_are_joined),
        cmocka_unit_test(a_lack_of_memory_is_not_blamed_on_the_policy),
        cmocka_unit_test(globs_become_the_simplest_test),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
