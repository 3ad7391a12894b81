// Loading Kyverno's ClusterPolicy and Policy: what is refused, and what gets a warning.
#include "support/kyverno_legacy.h"

typedef struct {
    const char *document, *at, *message, *fix;
} DiagCase;

static void expect_diag(const DiagCase *want, const Diag *got) {
    expect_contains(want->document, span_text(got->span), want->at);
    expect_contains(want->document, str_from(got->message), want->message);
    expect_contains(want->document, str_from(got->fix), want->fix ? want->fix : "");
}

static void expect_refusals(const DiagCase *rows, size_t count, bool are_unsupported) {
    for (size_t i = 0; i < count; i++) {
        NodeVec documents = test_documents(rows[i].document);
        const PolicySet *set;
        Diag diag = {0};
        if (policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, &set, &(DiagVec){0},
                            &diag))
            fail_msg("%s was loaded", rows[i].document);
        expect_diag(&rows[i], &diag);
        assert_int_equal(diag.code == DIAG_UNSUPPORTED, are_unsupported);
    }
}

static void what_usher_cannot_run_is_unsupported(void **state) {
    (void)state;
    // clang-format off
#define OLD(fields) ENFORCED(RULE(CHECKS("1 +")) ", {name: old, unknown: 1, " fields "}")
#define DENY_RULE(name) "{name: " name ", validate: {deny: {}}}"
    static const DiagCase rows[] = {
        {OLD("validate: {pattern: {a: '{{ request.name }}'}}"), "old",
         "the rule 'old' uses validate.pattern and {{ }} variables", "to a ValidatingPolicy"},
        {OLD("validate: {anyPattern: [{}]}"), "old", "validate.anyPattern", "||"},
        {OLD("validate: {deny: {}}"), "old", "validate.deny", "opposite"},
        {OLD("validate: {assert: {object: {a: b}}}"), "old", "validate.assert", "ValidatingPolicy"},
        {OLD("validate: {foreach: [{context: [{imageRegistry: {reference: a}}]}]}"), "old",
         "validate.foreach", "image.GetMetadata"},
        {OLD("validate: {podSecurity: {level: baseline}}"), "old", "podSecurity", "--pack pod-security"},
        {OLD("validate: {manifests: {attestors: []}}"), "old", "manifests", "keep Kyverno"},
        {OLD("mutate: {patchesJson6902: a}"), "old", "uses mutate", "MutatingPolicy (policies.kyverno.io/v1); patchesJson6902"},
        {OLD("mutate: {patchStrategicMerge: {spec: {nodeName: null}}}"), "old", "uses mutate"},
        {OLD("generate: {kind: Secret}"), "old", "uses generate", "GeneratingPolicy"},
        {OLD("verifyImages: [{}]"), "old", "uses verifyImages", "an ImageValidatingPolicy"},
        {OLD("context: [{configMap: {name: a}}], preconditions: {all: [{}]}, validate: {" REFUSAL "}"), "old",
         "uses context and preconditions", "resource.Get"},
        {TENANT(DENY_RULE("a") ", {name: b, mutate: {foreach: [{}]}}"), "a", "; the rule 'b' uses mutate",
         "move mutate to a NamespacedMutatingPolicy"},
        {ENFORCED(DENY_RULE("a") "," DENY_RULE("b") "," DENY_RULE("c") "," DENY_RULE("d") "," DENY_RULE("e")), "a",
         "and 1 more"},
        {"{apiVersion: kyverno.io/v2, kind: ClusterCleanupPolicy}", "ClusterCleanupPolicy", "cleanup", "a DeletingPolicy"},
        {"{apiVersion: kyverno.io/v2, kind: CleanupPolicy}", "CleanupPolicy", "cleanup", "NamespacedDeletingPolicy"},
        {"{apiVersion: kyverno.io/v2, kind: PolicyException}", "PolicyException", "legacy", "policyRefs"},

        {TENANT(RULE(PARAMS("name: a, namespace: other, parameterNotFoundAction: Deny") SAYS_PARAM)), "other",
         "cannot take params from another", "ClusterPolicy"},
        {TENANT(RULE("paramKind: {apiVersion: v1, kind: Node}, paramRef: {selector: {}, "
                     "parameterNotFoundAction: Deny}, " SAYS_PARAM)), "Node", "cluster-scoped params"},
        {TENANT(RULE(CHECKS("authorizer.requestResource.namespace('other').check('get').allowed()"))), "r", "authorizer"},
        {TENANT(REFUSING("r", SUBJECTS("roles: ['other:deploy']"))), "roles", "outside", "subjects"},
    };
    // clang-format on
    expect_refusals(rows, COUNT_OF(rows), true);
}

static void what_kyverno_refuses_is_invalid(void **state) {
    (void)state;
    // clang-format off
#define SCANNING(filters) CLUSTER("rules: [" REFUSING("r", filters) "]")
    static const DiagCase rows[] = {
        {"{apiVersion: kyverno.io/v1, kind: ClusterPolicie}", "ClusterPolicie", "no kind", "ClusterPolicy"},
        {"{apiVersion: kyverno.io, kind: ClusterPolicy}", "kyverno.io", "apiVersion", "kyverno.io/v1"},
        {CLUSTER("admission: false, background: false"), "false", "both be false"},
        {CLUSTER("webhookTimeoutSeconds: 31"), "31", "from 1 to 30"},
        {ENFORCED(REFUSING("r", MAPS) "," REFUSING("r", MAPS)), "r", "twice"},
        {ENFORCED(REFUSING(X55 "123456789", MAPS)), X55, "at most 63"},
        {ENFORCED("{name: r, " MAPS ", validate: {message: a}}"), "validate", "cel is required"},
        {ENFORCED(RULE(CHECKS("object.kind =="))), "", "Syntax error"},
        {ENFORCED(RULE(CHECKS("has(request.object)"))), "", "object"},
        {ENFORCED(RULE(CHECKS("usher.now() == usher.now()"))), "", "undeclared"},
        {ENFORCED(RULE("paramKind: {apiVersion: v1, kind: Secret}")), "paramKind", "both"},
        {ENFORCED(RULE(PARAMS("name: a") SAYS_PARAM)), "paramRef", "parameterNotFoundAction"},
        {CLUSTER(HOOK(HOOK_WHEN("params == null"))), "params", "undeclared"},
        {SCANNING(ONLY("namespaces: [a]")), "match", "must list kinds"},
        {SCANNING(KINDS("'*', Pod")), "*", "only item"},
        {SCANNING(KINDS("a/b/c/d/e")), "a/b/c/d/e", "names no kind"},
        {SCANNING(KINDS("'*'")), "*", "'*'", "background: false"},
        {SCANNING(KINDS("Pod/exec")), "Pod/exec", "subresource", "background: false"},
        {SCANNING(BUT("{clusterRoles: [a]}")), "exclude", "user or role", "background: false"},
        {SCANNING(MAPS ", exclude: {resources: {kinds: [ConfigMap]}}"), "exclude", "excludes all"},
        {SCANNING("match: {any: [{}], all: [{}]}"), "all", "only one of"},
        {SCANNING("match: {any: [{}], resources: {kinds: [Pod]}}"), "resources", "only one of"},
        {SCANNING(ONLY("kinds: [Pod], name: a, names: [b]")), "name", "both"},
        {SCANNING(ONLY("kinds: [Pod], name: '{{ request.name }}'")), "{{", "variables", "celPreconditions"},
        {SCANNING(ONLY("kinds: [Pod], selector: {matchExpressions: [{key: a, operator: In, values: ['b*']}]}")),
         "b*", "not valid"},
        {SCANNING(SUBJECTS("roles: [admin]")), "admin", "NAMESPACE:NAME"},
        {FOR("all", PODS), "all", "cannot be 'all'"},
        {TENANT(REFUSING("r", KINDS("Namespace"))), "Namespace", "own namespace", "ClusterPolicy"},
        {TENANT(REFUSING("r", ONLY("kinds: [Pod], namespaces: [other]"))), "namespaces", "own namespace"},
        {DOCUMENT("Policy", "name: p, namespace: team", OF_POLICY(IN("Audit", "a"))), "Overrides", "own namespace"},
    };
    // clang-format on
    expect_refusals(rows, COUNT_OF(rows), false);
}

static void what_has_no_effect_gets_one_warning(void **state) {
    (void)state;
    // clang-format off
    static const DiagCase rows[] = {
        {CLUSTER(""), "spec", "has no rules"},
        {ENFORCED(RULE("")), "cel", "nothing to check"},
        {ENFORCED(REFUSING("r", KINDS("pods"))), "pods", "unlikely to exist"},
        {ENFORCED(REFUSING("r", KINDS("apps/Deployment"))), "apps/Deployment", "the kind 'apps'"},
        {ENFORCED(REFUSING("r", BUT("{any: [{resources: {name: a}}], clusterRoles: [a]}"))), "exclude", "ignored"},
        {ENFORCED("{name: r, " KINDS("Pod") ", validate: {message: '{{ a }}', " REFUSAL "}}"), "{{", "not replaced"},
        {ENFORCED("{name: r, " KINDS("Pod") ", validate: {cel: {expressions: [{expression: 'true', "
                  "messageExpression: object.kind}]}}}"), "object.kind", "never used"},
        {ENFORCED(REFUSING("r", KINDS("PodExecOptions"))), "PodExecOptions", "pods/exec"},
        {FOR("Job, Deployment", PODS), "Job", "' Deployment'"},
        {FOR("Job,Rollout", PODS), "Job", "'Rollout'"},
        {ENFORCED(PODS "," REFUSING("autogen-s", MAPS)), "autogen-s", "does not run"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        NodeVec documents = test_documents(rows[i].document);
        const PolicySet *set;
        DiagVec warnings = {0};
        Diag diag = {0};
        if (!policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, &set, &warnings,
                             &diag) ||
            warnings.len != 1)
            fail_msg("%s: %zu warnings; %s", rows[i].document, warnings.len, diag.message);
        expect_diag(&rows[i], warnings.items);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_usher_cannot_run_is_unsupported),
        cmocka_unit_test(what_kyverno_refuses_is_invalid),
        cmocka_unit_test(what_has_no_effect_gets_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
