// What Kyverno's ClusterPolicy and Policy answer: results, actions and generated rules.
#include "policy/dialect/kyverno/legacy/legacy.h"
#include "support/kyverno_legacy.h"

// clang-format off
#define NAMED(action) PARAMS("name: a, parameterNotFoundAction: " action)
#define SELECTED(action) PARAMS("selector: {}, parameterNotFoundAction: " action)
#define SECRET(name, namespace_name)                                                               \
    OBJECT("v1", "Secret", "name: " name ", namespace: " namespace_name) "\n---\n"
#define NO_SUCH_KIND                                                                               \
    "paramKind: {apiVersion: example.com/v1, kind: Limit}, "                                       \
    "paramRef: {name: a, parameterNotFoundAction: Deny}, "

static const AdmitCase result_cases[] = {
    {"the whole denial", .code = 400,
     .documents = ENFORCED(REFUSING("r-10", MAPS) "," REFUSING("r-2", MAPS) "," RULE(CHECKS("true")))
                  DOCUMENT("ClusterPolicy", "name: a", ENFORCE "rules: [" RULE(CHECKS("'a' == 'b'")) "]")
                  DOCUMENT("ClusterPolicy", "name: audited", "emitWarning: true, rules: [" REFUSING("r", MAPS) "]"),
     .denied = "\n\nresource ConfigMap/team/settings was blocked due to the following policies \n\n"
               "a:\n  r: 'failed expression: ''a'' == ''b'''\np:\n  r-2: refused\n  r-10: refused\n"},
    {"a Namespace is in no namespace", .documents = ENFORCED(REFUSING("r", KINDS("Namespace"))),
     .request = "object: " OBJECT("v1", "Namespace", "name: team"),
     .denied = "resource Namespace//team was blocked due to the following policies \n\np:\n" REFUSED},
    {"several lines", .documents = ENFORCED(RULE("expressions: [{expression: 'false', message: \"a\\n\\nb\\n\"}]")),
     .denied = "  r: |-\n    a\n\n    b\n"},
    {"a message that YAML takes for a bool",
     .documents = ENFORCED(RULE("expressions: [{expression: 'false', message: 'no'}]")), .denied = "r: \"no\"\n"},
    {"only the first failure, with the rule's message",
     .documents = ENFORCED("{name: r, " MAPS ", validate: {message: 'of {{ rule }}', cel: {expressions: ["
                           "{expression: 'true'}, {expression: 'false'}, {expression: 'false', message: own}]}}}"),
     .denied = "p:\n  r: of {{ rule }}\n"},
    {"a messageExpression and variables",
     .documents = ENFORCED(RULE("variables: [{name: a, expression: 'object.data.a.orValue(0)'}], expressions: ["
                                "{expression: 'false', messageExpression: \"'a is ' + variables.a\"}]")),
     .denied = "r: a is 1\n"},
    {"a messageExpression that does not compile",
     .documents = ENFORCED(RULE("expressions: [{expression: 'false', message: refused, messageExpression: '1 +'}]")),
     .denied = REFUSED},
    {"an error is a failure, even under Ignore",
     .documents = CLUSTER(ENFORCE "failurePolicy: Ignore, rules: [" RULE(CHECKS("object.none == 1")) "]"),
     .denied = "r: 'expression ''object.none == 1'' resulted in error: no such key: none'\n"},
    {"auditAnnotations go nowhere",
     .documents = ENFORCED(RULE(CHECKS("true") ", auditAnnotations: [{key: k, valueExpression: 'string(object.none)'}]"))},
    {"a DELETE has a null object", .documents = ENFORCED(RULE(CHECKS("object != null"))),
     .request = "operation: DELETE, object: null, oldObject: " MAP_WITH(""), .denied = "object != null'\n"},
    {"an existing violation fails too", .documents = ENFORCED(REFUSING("r", MAPS)),
     .request = "operation: UPDATE, oldObject: " MAP_WITH(""), .denied = REFUSED},
    {"neither the subresource nor dryRun is shown", .request = EXEC ", dryRun: true",
     .documents = ENFORCED("{name: r, " KINDS("Pod/exec") ", validate: {cel: {"
                           CHECKS("has(request.subResource) || request.dryRun") "}}}"),
     .denied = "request.dryRun'\n"},
    {"but other dialects see them", VALIDATES("request.subResource == 'exec'"), .request = EXEC,
     .documents = DOCUMENT("ClusterPolicy", "name: a", ENFORCE "rules: [{name: r, " KINDS("Pod/exec")
                           ", validate: {cel: {" CHECKS("request.name == 'web'") "}}}]")},

    {"a false precondition", .documents = ENFORCED(REFUSING("r", MAPS ", " WHEN("false")))},
    {"a precondition that fails is a failure",
     .documents = CLUSTER(ENFORCE "failurePolicy: Ignore, rules: [" REFUSING("r", MAPS ", " WHEN("1 / 0 == 1")) "]"),
     .denied = "division by zero'\n"},
    {"a precondition reads variables, and no Namespace",
     .documents = ENFORCED("{name: r, " MAPS ", " WHEN("variables.v && namespaceObject == null")
                           ", validate: {cel: {variables: [{name: v, expression: 'true'}], " CHECKS("false") "}}}"),
     .denied = "false'\n"},
    {"a false matchCondition skips every rule",
     .documents = CLUSTER(ENFORCE HOOK(HOOK_WHEN("false")) "rules: [" REFUSING("q", MAPS) "," RULE(NAMED("Deny") CHECKS("false")) "]")},
    {"each rule keeps its own preconditions", .denied = "p:\n" REFUSED,
     .documents = CLUSTER(ENFORCE HOOK(HOOK_WHEN("true")) "rules: [" REFUSING("r", MAPS ", " WHEN("true")) ","
                          REFUSING("s", MAPS ", " WHEN("false")) "]")},
    {"a matchCondition that fails, under Fail", .denied = "division by zero'\n",
     .documents = CLUSTER(ENFORCE HOOK(HOOK_WHEN("1 / 0 == 1")) "rules: [" REFUSING("r", MAPS) "]")},
    {"and under Ignore, which outranks the older field",
     .documents = CLUSTER(ENFORCE "failurePolicy: Fail, " HOOK("failurePolicy: Ignore, " HOOK_WHEN("1 / 0 == 1"))
                          "rules: [" REFUSING("r", MAPS) "]")},

    {"a param of the object's namespace", .denied = "r: a\n",
     .documents = ENFORCED(RULE(NAMED("Deny") SAYS_PARAM)) SECRET("a", "team")},
    {"a named param is missing, even under Allow",
     .documents = ENFORCED(RULE(NAMED("Allow") CHECKS("true"))) SECRET("a", "other"),
     .denied = "r: 'error in parameterized resource: secrets \"a\" not found'\n"},
    {"that is a warning under Ignore",
     .documents = CLUSTER(ENFORCE "failurePolicy: Ignore, rules: [" RULE(NAMED("Deny") CHECKS("true")) "]"),
     .warnings = "['policy p.r: error in parameterized resource: secrets \"a\" not found']"},
    {"and never denies under Audit", .documents = CLUSTER("rules: [" RULE(NAMED("Deny") CHECKS("true")) "]")},
    {"params come before preconditions", .denied = "no params found'\n",
     .documents = ENFORCED("{name: r, " MAPS ", " WHEN("false") ", validate: {cel: {" SELECTED("Deny") CHECKS("true") "}}}")},
    {"a selector finds none under Allow", .documents = ENFORCED(RULE(SELECTED("Allow") CHECKS("false")))},
    {"the first param that fails decides", .denied = "p:\n  r: a\n",
     .documents = ENFORCED(RULE(SELECTED("Deny") SAYS_PARAM)) SECRET("a", "team") SECRET("b", "team")},
    {"a later param fails", .denied = "== ''a'''\n",
     .documents = ENFORCED(RULE(SELECTED("Deny") CHECKS("params.metadata.name == 'a'"))) SECRET("a", "team") SECRET("b", "team")},
    {"the first param that skips decides",
     .documents = ENFORCED("{name: r, " MAPS ", " WHEN("params.metadata.name != 'a'") ", validate: {cel: {"
                           SELECTED("Deny") CHECKS("false") "}}}") SECRET("a", "team") SECRET("b", "team")},
    {"a missing paramKind", .documents = ENFORCED(RULE(NO_SUCH_KIND CHECKS("true"))), .denied = "Kind=Limit'''\n"},
    {"that does not reach what the filters rule out",
     .documents = ENFORCED("{name: r, " ONLY("kinds: [ConfigMap], name: x") ", validate: {cel: {" NO_SUCH_KIND CHECKS("true") "}}}")},

    {"One stops after a failure", .denied = "p:\n  q: refused\n",
     .documents = CLUSTER(ENFORCE "applyRules: One, rules: [" REFUSING("q", MAPS) "," REFUSING("r", MAPS) "]")},
    {"One stops after a pass",
     .documents = CLUSTER(ENFORCE "applyRules: One, rules: [" RULE(CHECKS("true")) "," REFUSING("s", MAPS) "]")},
    {"One goes on after a skip, a mismatch and an error", .denied = "not found'\n  s: refused\n",
     .documents = CLUSTER(ENFORCE "applyRules: One, rules: [" REFUSING("a", MAPS ", " WHEN("false")) ","
                          REFUSING("b", KINDS("Secret")) "," RULE(NAMED("Deny") CHECKS("true")) ","
                          REFUSING("s", MAPS) "," REFUSING("t", MAPS) "]")},
    {"an audited rule does not stop an enforced one", .denied = "p:\n" REFUSED,
     .documents = CLUSTER(ENFORCE "applyRules: One, rules: [{name: q, " MAPS ", validate: {failureAction: Audit, "
                          REFUSAL "}}," REFUSING("r", MAPS) "]")},

    {"emitWarning", .warnings = "['policy p.r: refused']",
     .documents = CLUSTER("emitWarning: true, rules: [" REFUSING("r", MAPS) "]")},
    {"no admission", .documents = CLUSTER("validationFailureAction: Enforce, admission: false, rules: [" REFUSING("r", MAPS) "]")},
    {"what Kyverno leaves out by default", .options = {.applies_engine_exclusions = true},
     .documents = ENFORCED(REFUSING("r", MAPS)), .request = "userInfo: {username: n1, groups: ['system:nodes']}"},
    {"an exception", .documents = ENFORCED(REFUSING("q", MAPS) "," RULE(NAMED("Deny") CHECKS("true")))
     "{apiVersion: policies.kyverno.io/v1, kind: PolicyException, metadata: {name: e, namespace: ops}, "
     "spec: {policyRefs: [{kind: ClusterPolicy, name: p}]}}"},
    {"as kubectl prints it", .denied = REFUSED, .documents =
     "{apiVersion: kyverno.io/v2beta1, kind: ClusterPolicy, metadata: {name: p, uid: u, generation: 1}, spec: {"
     "admission: true, background: true, emitWarning: false, schemaValidation: true, useServerSideApply: false, "
     "generateExisting: false, webhookTimeoutSeconds: 5, validationFailureAction: enforce, rules: [{name: r, "
     "match: {any: [{resources: {kinds: [ConfigMap]}}], resources: {}}, exclude: {resources: {}}, mutate: {}, "
     "generate: {clone: {}, cloneList: {}}, skipBackgroundRequests: true, reportProperties: {a: b}, "
     "validate: {allowExistingViolations: true, cel: {generate: true, expressions: [{expression: 'false', "
     "message: refused, reason: Forbidden}]}}}]}, status: {autogen: {rules: []}, conditions: [{type: Ready}], "
     "validatingadmissionpolicy: {generated: true, message: ''}}}"},
};

#define ELSEWHERE "object: " OBJECT("v1", "ConfigMap", "name: settings, namespace: other")

static const AdmitCase tenant_cases[] = {
    {"its own namespace", .documents = TENANT(REFUSING("r", KINDS("'*'"))), .denied = "p:\n" REFUSED},
    {"another namespace", .documents = TENANT(REFUSING("r", KINDS("'*'"))), .request = ELSEWHERE},
    {"its Namespace", .documents = TENANT(REFUSING("r", KINDS("'*'"))),
     .request = "object: " OBJECT("v1", "Namespace", "name: team")},
    {"a cluster-scoped object", .documents = TENANT(REFUSING("r", KINDS("'*Role'"))),
     .request = "object: " OBJECT("rbac.authorization.k8s.io/v1", "ClusterRole", "name: web")},
    {"its errors stay inside", .documents = TENANT(RULE(NO_SUCH_KIND CHECKS("true"))), .request = ELSEWHERE},
    {"a selector finds only its own params", .denied = "r: b\n",
     .documents = TENANT(RULE(SELECTED("Deny") SAYS_PARAM)) SECRET("a", "other") SECRET("b", "team")},
    {"a cluster-scoped CRD is not read", .denied = "for a cluster-scoped `paramKind`'\n",
     .documents = TENANT(RULE(NO_SUCH_KIND SAYS_PARAM)) OBJECT("example.com/v1", "Limit", "name: a") "\n---\n"
     "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: limits.example.com}, "
     "spec: {group: example.com, scope: Cluster, names: {kind: Limit, plural: limits}, versions: [{name: v1, "
     "served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}"},
    {"it cannot stop a ClusterPolicy of the same name", .denied = REFUSED,
     .documents = ENFORCED(REFUSING("r", MAPS))
                  DOCUMENT("Policy", "name: p, namespace: team", "applyRules: One, rules: [" RULE(CHECKS("true")) "]")},
};
// clang-format on

static void a_rule_gives_one_result(void **state) {
    (void)state;
    EXPECT_ADMIT(result_cases);
}

static void a_policy_stays_in_its_namespace(void **state) {
    (void)state;
    EXPECT_ADMIT(tenant_cases);
    const PolicyNeeds *needs =
        policy_set_needs(load_documents(TENANT(RULE(NAMED("Deny") SAYS_PARAM))));
    assert_int_equal(needs->watches.len, 1);
    expect_text("watch", needs->watches.items[0].namespace_name, "team");
}

// A webhook may be called for a subset that holds only the later rule.
static void one_holds_in_a_subset(void **state) {
    (void)state;
    AdmitCase row = {"subset", .documents = CLUSTER(ENFORCE "applyRules: One, rules: [" RULE(
                                   CHECKS("object.data.a == '2'")) "," REFUSING("s", MAPS) "]")};
    Fixture fixture;
    fixture_load(&row, &fixture);
    const Policy *later = policy_set_at(fixture.set, 1);
    BoundPolicy member = {later, later->bindings};
    assert_true(
        policy_set_subset(test_arena(), fixture.set, &(BoundPolicyVec){&member, 1}, &fixture.set));
    assert_int_equal(admit_fixture(&row, &fixture).results.len, 0);
}

static void both_ways_of_deciding_must_enforce(void **state) {
    (void)state;
    // clang-format off
#define OF_RULE(overrides) "failureActionOverrides: [" overrides "], "
#define GOLD_IN(action, namespaces)                                                                \
    "{action: " action ", namespaces: [" namespaces "], namespaceSelector: {matchLabels: {tier: gold}}}"
    static const struct {
        const char *of_policy, *of_rule;
        bool denies;
    } rows[] = {
        {"", "", false},
        {"validationFailureAction: enforce, ", "", true},
        {"", "failureAction: Enforce, ", true},
        {ENFORCE, "failureAction: Audit, ", false},
        {OF_POLICY(IN("Enforce", "'te*'")), "", true},
        {OF_POLICY(IN("Enforce", "other")), "", false},
        {OF_POLICY("{action: Enforce}"), "", true},
        {ENFORCE OF_POLICY(IN("audit", "team") "," IN("Enforce", "'*'")), "", false},
        {OF_POLICY(GOLD_IN("Enforce", "")), "", true},
        {OF_POLICY(GOLD_IN("Enforce", "other")), "", false},
        {ENFORCE OF_POLICY(GOLD_IN("Audit", "other")), "", false},
        {OF_POLICY(IN("Audit", "team")), "failureAction: Enforce, ", false},
        {OF_POLICY(IN("Enforce", "team")), "failureAction: Audit, ", false},
        {"", "failureAction: Audit, " OF_RULE(IN("Enforce", "team")), true},
        {OF_POLICY(IN("Audit", "team")), "failureAction: Enforce, " OF_RULE(IN("Audit", "other")), true},
        {OF_POLICY(IN("Enforce", "team")), OF_RULE(IN("Audit", "other")), false},
        {ENFORCE OF_POLICY(IN("Audit", "team")), OF_RULE(IN("Audit", "other")), false},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AdmitCase row = {"actions"};
        row.documents =
            str_format(test_arena(),
                       CLUSTER("%srules: [{name: r, " MAPS ", validate: {%s" REFUSAL "}}]") "%s",
                       rows[i].of_policy, rows[i].of_rule, CLUSTER_OBJECTS)
                .ptr;
        const PolicyResult *result = admit_case(&row).results.items;
        if (result->actions != (rows[i].denies ? ACTION_DENY : ACTION_AUDIT) ||
            (result->actions & ~result->source.binding->actions))
            fail_msg("%s%s gives the actions %u", rows[i].of_policy, rows[i].of_rule,
                     result->actions);
    }
}

// Each part's rule, and the kinds of its first filter.
static Str describe_parts(const PolicySet *set) {
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const LegacyRule *rule = policy_set_at(set, i)->details;
        const KindPatternVec *kinds = &rule->match.filters.items[0].kinds;
        buf_printf(&text, "%s%.*s", i ? " " : "", STR_ARG(policy_set_at(set, i)->bindings->key));
        for (size_t j = 0; rule->rewriter.find && j < kinds->len; j++)
            buf_printf(&text, "%c%.*s", j ? ',' : '=', STR_ARG(kinds->items[j].kind));
    }
    return buf_str(&text);
}

static void autogen_is_decided_for_the_whole_policy(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        const char *documents, *parts;
    } rows[] = {
        {FOR("Job,CronJob", PODS), "r autogen-r=Job autogen-cronjob-r=CronJob"},
        {FOR("CronJob", PODS), "r autogen-cronjob-r=CronJob"},
        {FOR("none", PODS), "r"},
        {FOR("Rollout,CronJob", PODS), "r autogen-r=Rollout autogen-cronjob-r=CronJob"},
        {FOR("Rollout,Job", PODS), "r autogen-r=Job"},
        {FOR("Job", REFUSING("r", KINDS("v1/Pod"))), "r"},
        {FOR("Job", REFUSING("r", KINDS("v1/Pod")) "," REFUSING("s", KINDS("Job"))), "r s autogen-r=Job"},
        {FOR("Job", REFUSING("r", KINDS("Pod, Service"))), "r"},
        {FOR("Job", PODS "," REFUSING("s", ONLY("kinds: [Service], name: a"))), "r s"},
        {FOR("Job", REFUSING("r", KINDS("Pod") ", exclude: {resources: {selector: {}}}")), "r"},
        {FOR("Job", REFUSING("r", KINDS("Pod") ", exclude: {resources: {kinds: [Job]}}")), "r"},
        {FOR("Job", REFUSING("r", KINDS("Pod") ", exclude: {resources: {namespaces: [a]}}")), "r autogen-r=Job"},
        {FOR("Job", PODS "," REFUSING("autogen-s", KINDS("Pod"))), "r autogen-r=Job"},
        {FOR("Job", REFUSING("autogen-s", KINDS("Pod"))), "autogen-s"},
        {FOR("Job", REFUSING(X55 "a", KINDS("Pod")) "," REFUSING(X55 "b", KINDS("Pod")) "," REFUSING("a/b", MAPS)),
         X55 "a " X55 "b #2 autogen-" X55 "=Job #4=Job"},
    };
#define WORKLOAD(api_version, kind, spec)                                                          \
    "object: {apiVersion: " api_version ", kind: " kind ", metadata: {" IN_TEAM "}, spec: " spec "}"
#define TEMPLATE "{template: {metadata: {labels: {a: b}}, spec: {hostPID: true}}}"
#define NO_PID(filters)                                                                            \
    "rules: [{name: r, " filters ", " WHEN("has(object.metadata.labels)")                          \
    ", validate: {message: see object.spec, cel: {" CHECKS("!object.spec.hostPID") "}}}]"
    static const AdmitCase cases[] = {
        {"a ReplicationController", .documents = CLUSTER(ENFORCE NO_PID(KINDS("Pod"))),
         .request = WORKLOAD("v1", "ReplicationController", TEMPLATE),
         .denied = "autogen-r: see object.spec.template.spec\n"},
        {"a CronJob", .documents = CLUSTER(ENFORCE NO_PID(KINDS("Pod"))),
         .request = WORKLOAD("batch/v1", "CronJob", "{jobTemplate: {spec: " TEMPLATE "}}"),
         .denied = "autogen-cronjob-r: see object.spec.jobTemplate.spec.template.spec\n"},
        {"exclude is copied too", .request = WORKLOAD("apps/v1", "Deployment", TEMPLATE),
         .documents = CLUSTER(ENFORCE NO_PID(KINDS("Pod") ", exclude: {resources: {kinds: [Pod], namespaces: ['t*']}}"))},
        {"matchConditions are not rewritten", .request = WORKLOAD("apps/v1", "Deployment", TEMPLATE),
         .documents = CLUSTER(ENFORCE HOOK(HOOK_WHEN("object.metadata.name != 'web'")) NO_PID(KINDS("Pod")))},
        {"the namespace is rewritten", .request = WORKLOAD("batch/v1", "Job", TEMPLATE),
         .documents = ENFORCED("{name: r, " KINDS("Pod") ", validate: {cel: {" CHECKS("object.metadata.namespace == 'team'") "}}}"),
         .denied = "no such key: namespace'\n"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_text(rows[i].documents, describe_parts(load_documents(rows[i].documents)),
                    rows[i].parts);
    EXPECT_ADMIT(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_gives_one_result),
        cmocka_unit_test(a_policy_stays_in_its_namespace),
        cmocka_unit_test(one_holds_in_a_subset),
        cmocka_unit_test(both_ways_of_deciding_must_enforce),
        cmocka_unit_test(autogen_is_decided_for_the_whole_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
