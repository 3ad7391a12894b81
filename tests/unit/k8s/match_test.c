#include "k8s/match.h"
#include "support/policy.h"

typedef struct {
    const char *resources; // members of a matchResources
    const char *request;
    const char *why;
    const char *version; // that a match must pick, if it is given
} MatchCase;

#define CLUSTER                                                                                    \
    "apiVersion: v1\nkind: Namespace\nmetadata: {name: team, labels: {tier: gold}}\n---\n"         \
    "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n"                        \
    "metadata: {name: widgets.example.com}\n"                                                      \
    "spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, "       \
    "versions: [{name: v1, served: true}, {name: v2, served: true}, {name: v3, served: false}]}"

static void expect_matches(const MatchCase *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Fixture fixture;
        fixture_load(&(AdmitCase){cases[i].why, .documents = CLUSTER, .request = cases[i].request},
                     &fixture);
        MatchCriteria criteria;
        assert_true(
            match_read_resources(test_arena(), test_members(cases[i].resources), &criteria));
        Matcher matcher = {test_arena(), &fixture.view, &fixture.request, fixture.request.object};
        Match match = match_request(&matcher, &criteria);
        expect_text(cases[i].resources, match_explain(&matcher, &criteria, &match), cases[i].why);
        if (cases[i].version)
            expect_text(cases[i].resources, match.kind.version, cases[i].version);
    }
}

#define RULE(group, version, operation, resource, more)                                            \
    "{apiGroups: ['" group "'], apiVersions: ['" version "'], operations: ['" operation "'], "     \
    "resources: ['" resource "']," more "}"
#define RULES(...) "resourceRules: [" RULE(__VA_ARGS__) "]"
#define RESOURCE(resource) RULES("*", "*", "*", resource, "")
#define MATCHES "rule 1 matches"
#define ANY "it takes in every resource"
#define BUT_NOT "rule 1 lists the resource, but not the "
#define OBJECT(api_version, kind, metadata)                                                        \
    "{apiVersion: " api_version ", kind: " kind ", metadata: {" metadata "}}"
#define NAMESPACE(labels) OBJECT("v1", "Namespace", "name: team, labels: {" labels "}")
#define POD(labels) OBJECT("v1", "Pod", "name: web, namespace: team, labels: {" labels "}")

// clang-format off
static void rules(void **state) {
    (void)state;
    static const MatchCase cases[] = {
        {RULES("", "v1", "CREATE", "configmaps", ""), NULL, MATCHES},
        {RULES("", "v1", "CREATE", "pods", ""), NULL, "no rule lists the resource 'configmaps'"},
        {RULES("", "v1", "UPDATE", "configmaps", ""), NULL, BUT_NOT "operation 'CREATE'"},
        {RULES("apps", "v1", "*", "*", ""), NULL, BUT_NOT "group ''"},
        {RULES("", "v2", "*", "*", ""), NULL, BUT_NOT "version 'v1'"},
        {RULES("*", "*", "*", "*", "resourceNames: [settings]"), NULL, MATCHES},
        {RULES("*", "*", "*", "*", "resourceNames: [other]"), NULL, BUT_NOT "name 'settings'"},
        {RULES("*", "*", "*", "*", "scope: Cluster"), NULL, BUT_NOT "scope 'Namespaced'"},
        {RULES("*", "*", "*", "*", "scope: Cluster"), "object: " NAMESPACE(""), MATCHES},
        {RESOURCE("*"), "subResource: status", "no rule lists the resource 'configmaps/status'"},
        {RESOURCE("*/status"), "subResource: status", MATCHES},
        {RESOURCE("*/status"), NULL, "no rule lists the resource 'configmaps'"},
        {RESOURCE("configmaps/*"), NULL, MATCHES},
        {"resourceRules: [" RULE("", "v1", "CREATE", "pods", "") ","
         RULE("", "v1", "DELETE", "configmaps", "") "]", NULL,
         "rule 2 lists the resource, but not the operation 'CREATE'"},
        {"", NULL, ANY},
        {"excludeResourceRules: [" RULE("", "v1", "*", "configmaps", "") "]", NULL,
         "rule 1 of excludeResourceRules matches"},
    };
    expect_matches(cases, COUNT_OF(cases));
}

#define WIDGET(version) "object: " OBJECT("example.com/" version, "Widget", "name: w")
#define WIDGETS(version) RULE("example.com", version, "*", "widgets/*", "")
#define GADGET_SENT_AS_V2 "object: " OBJECT("example.com/v2", "Gadget", "name: g") \
    ", resource: {group: example.com, version: v2, resource: gadgets}" \
    ", requestResource: {group: example.com, version: v1, resource: gadgets}"

static void equivalents(void **state) {
    (void)state;
    static const MatchCase cases[] = {
        {"resourceRules: [" WIDGETS("v2") "]", WIDGET("v1"), MATCHES, "v2"},
        {"resourceRules: [" WIDGETS("v2") "], matchPolicy: Exact", WIDGET("v1"),
         BUT_NOT "version 'v1'"},
        {"resourceRules: [" WIDGETS("v3") "]", WIDGET("v1"), MATCHES, "v3"},
        {"resourceRules: [" WIDGETS("v4") "]", WIDGET("v1"), BUT_NOT "version 'v1'"},
        {"resourceRules: [" WIDGETS("v2") "," WIDGETS("v1") "]", WIDGET("v1"), "rule 2 matches",
         "v1"},
        {"excludeResourceRules: [" WIDGETS("v2") "]", WIDGET("v1"),
         "rule 1 of excludeResourceRules matches"},
        {"resourceRules: [" WIDGETS("v2") "]",
         "object: " OBJECT("autoscaling/v1", "Scale", "name: w")
         ", resource: {group: example.com, version: v1, resource: widgets}, subResource: scale",
         MATCHES, "v1"},
        {RULES("events.k8s.io", "v1", "*", "events", ""),
         "object: " OBJECT("v1", "Event", "name: e"),
         MATCHES},
        {RESOURCE("gadgets"), GADGET_SENT_AS_V2, MATCHES, "v1"},
        {RULES("*", "v2", "*", "gadgets", ""), GADGET_SENT_AS_V2, MATCHES, "v2"},
        {RULES("*", "v2", "*", "gadgets", "") ", matchPolicy: Exact", GADGET_SENT_AS_V2,
         BUT_NOT "version 'v1'"},
    };
    expect_matches(cases, COUNT_OF(cases));
}

#define OBJECT_HAS_A "objectSelector: {matchLabels: {a: b}}"
#define OBJECT_LACKS_A "objectSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}"
#define TIER(tier) "namespaceSelector: {matchLabels: {tier: " tier "}}"

static void selectors(void **state) {
    (void)state;
    static const MatchCase cases[] = {
        {OBJECT_HAS_A, "object: " POD("a: b"), ANY},
        {OBJECT_HAS_A, "object: " POD("a: c"), "the object's labels do not meet 'a=b'"},
        {OBJECT_HAS_A, "object: " POD("") ", oldObject: " POD("a: b"), ANY},
        {OBJECT_LACKS_A, "object: " POD("a: b"), "the object's labels do not meet '!a'"},
        {OBJECT_LACKS_A, "operation: CONNECT, object: {apiVersion: v1, kind: PodExecOptions}",
         "the objectSelector has no object with labels to read"},
        {TIER("gold"), NULL, ANY},
        {TIER("tin"), NULL, "the namespace's labels do not meet 'tier=tin'"},
        {TIER("tin"), "object: " OBJECT("v1", "Node", "name: node"), ANY},
        {TIER("tin"), "object: " NAMESPACE("tier: tin") ", oldObject: " NAMESPACE(""), ANY},
        {TIER("tin"), "object: " NAMESPACE("") ", oldObject: " NAMESPACE("tier: tin"),
         "the namespace's labels do not meet 'tier=tin'"},
        {TIER("tin"), "object: " NAMESPACE("") ", oldObject: " NAMESPACE("tier: tin")
         ", subResource: status", ANY},
        {"namespaceSelector: {matchLabels: {" NAMESPACE_NAME_LABEL ": other}}",
         "namespace: other", ANY},
    };
    expect_matches(cases, COUNT_OF(cases));
}

#define ONLY(rule) "matchConstraints: {resourceRules: [" rule "]}, "
#define HPA "object: " OBJECT("autoscaling/v1", "HorizontalPodAutoscaler", "name: h")
#define HPA_V2 ONLY(RULE("autoscaling", "v2", "*", "horizontalpodautoscalers", ""))

static void policies_see_their_own_version(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"relabelled", ONLY(WIDGETS("v2")) "validations: [{expression: 'false', messageExpression: "
         "\"[string(object.apiVersion), request.kind.version, request.requestKind.version].join(' "
         "')\"}]",
         .documents = CLUSTER, .request = WIDGET("v1"), .denied = "example.com/v2 v2 v1"},
        {"and back after a mutation", ONLY(WIDGETS("v2")) "mutations: ["
         JSON_PATCH("JSONPatch{op: 'add', path: '/spec', value: {'seen': object.apiVersion}}") "]",
         .documents = CLUSTER, .request = WIDGET("v1"), .changes = "spec: {seen: example.com/v2}"},
        {"a conversion that only the server can make", HPA_V2 VALIDATES("has(object.spec)"),
         .request = HPA, .denied = "as autoscaling/v2, but usher was given it as autoscaling/v1 "
                                   "and cannot convert between the two"},
        {"falls under the failurePolicy",
         HPA_V2 "failurePolicy: Ignore," VALIDATES("has(object.spec)"),
         .request = HPA},
        {"and is not needed if no object is read", HPA_V2 VALIDATES("request.kind.version == 'v2'"),
         .request = HPA},
    };
    EXPECT_ADMIT(cases);
}

static Str team = STR_INIT("team");

static void options_narrow_every_binding(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"in the namespaces", VALIDATES("false"), .documents = CLUSTER,
         .policy_options = {.namespace_selector = STR_INIT("tier in (gold)")}, .denied = "false"},
        {"outside them", VALIDATES("false"), .documents = CLUSTER,
         .policy_options = {.namespace_selector = STR_INIT("tier!=gold")}},
        {"outside the objects", VALIDATES("false"),
         .policy_options = {.object_selector = STR_INIT("a=b")}},
        {"excluded", VALIDATES("false"), .policy_options = {.excluded_namespaces = {&team, 1}}},
        {"but judged", VALIDATES("false"), .policy_options = {.excluded_namespaces = {&team, 1}},
         .options = {.evaluate_excluded = true}, .denied = "false"},
    };
    EXPECT_ADMIT(cases);
    assert_true(admit_case(&cases[4]).excluded);
    assert_false(admit_case(&cases[0]).excluded);
}
// clang-format on

static void a_webhook_with_no_rules_matches_nothing(void **state) {
    (void)state;
    Fixture fixture;
    fixture_load(&(AdmitCase){"webhook"}, &fixture);
    Matcher matcher = {test_arena(), &fixture.view, &fixture.request, fixture.request.object};
    MatchCriteria criteria;
    assert_true(match_read_webhook(test_arena(), test_members(""), &criteria));
    assert_int_equal(match_request(&matcher, &criteria).outcome, MATCH_NO_RULE);
    Value webhook = test_members("rules: [" RULE("", "v1", "*", "*", "") "]");
    assert_true(match_read_webhook(test_arena(), webhook, &criteria));
    assert_int_equal(match_request(&matcher, &criteria).outcome, MATCH_YES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules),
        cmocka_unit_test(equivalents),
        cmocka_unit_test(selectors),
        cmocka_unit_test(policies_see_their_own_version),
        cmocka_unit_test(options_narrow_every_binding),
        cmocka_unit_test(a_webhook_with_no_rules_matches_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
