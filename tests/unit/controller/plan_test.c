#include "controller/registration/plan.h"

#include "controller/registration/group_name.h"
#include "data/build.h"
#include "data/json.h"
#include "offline/file_view.h"
#include "source/well_known.h"
#include "support/catalog.h"
#include "support/test.h"

// clang-format off
#define RULE(groups, versions, resources, more) \
    "{apiGroups: [" groups "], apiVersions: [" versions "], resources: [" resources "], " more "}"
#define CREATE "operations: [CREATE]"
#define POD_RULE RULE("''", "v1", "pods", CREATE)
#define PODS "{resourceRules: [" POD_RULE "]}"
#define ONLY(expression) "matchConditions: [{name: a, expression: '" expression "'}]"
#define BY_LABEL "objectSelector: {matchLabels: {a: b}}"
// clang-format on

static WebhookPlan plan_of(const char *config, const char *text) {
    Arena *arena = test_arena();
    const Catalog *catalog = test_catalog(config, LIST_OF(arena, test_config_map("c", text)), NULL);
    if (catalog_invalid_source(catalog, STR("c")))
        fail_msg("%s\n%s", text, catalog->problems.items[0].diag.message);
    AdmissionPhase phase = policy_kind_phase(catalog->bound.items[0].policy->kind);
    PlanInput input = {&catalog->config, phase,
                       .requirements =
                           requirements_of(arena, catalog, phase, &(WebhookGroupVec){0})};
    return plan_make(arena, &input);
}

// The first webhook that is not the policy validator.
static Value webhook_of(const char *config, const char *text) {
    WebhookPlan plan = plan_of(config, text);
    Value webhooks = plan_to_json(test_arena(), &plan);
    return value_at(webhooks, str_is(plan_group_of(value_at(webhooks, 0)), USHER_VALIDATOR_GROUP));
}

static const char *joined(const char *a, const char *b) {
    return str_concat(test_arena(), str_from(a), str_from(b)).ptr;
}

// clang-format off
static const char *const rules[] = {
    POD_RULE,
    RULE("''", "v1", "'pods/*', events", "operations: ['*']"),
    RULE("'*'", "'*'", "'*'", "operations: [UPDATE, DELETE], scope: Cluster"),
    RULE("'*'", "'*'", "'*/*'", CREATE ", scope: Namespaced"),
    RULE("apps, ''", "'*'", "'*/status', deployments", "operations: [CREATE, UPDATE]"),
    RULE("events.k8s.io", "v1", "'*'", CREATE),
    RULE("autoscaling", "v1", "horizontalpodautoscalers", CREATE),
    RULE("autoscaling", "v2", "'*/*'", "operations: ['*']"),
};

static const char *const objects[] = {
    "{apiVersion: v1, kind: Pod}", "{apiVersion: v1, kind: Node}", "{apiVersion: v1, kind: Event}",
    "{apiVersion: events.k8s.io/v1, kind: Event}", "{apiVersion: apps/v1, kind: Deployment}",
    "{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler}",
    "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler}",
};
// clang-format on

// Returns how many requests the bound policy matched. Adds to *needless those that only the webhook
// matched.
static size_t compare_matches(const char *text, const ClusterView *view, size_t *needless) {
    Arena *arena = test_arena();
    const BoundPolicy *bound =
        test_catalog("{}", LIST_OF(arena, test_config_map("c", text)), NULL)->bound.items;
    MatchCriteria webhook;
    assert_true(match_read_webhook(arena, webhook_of("{}", text), &webhook));
    size_t matched = 0;
    for (size_t i = 0; i < COUNT_OF(objects) * 6; i++) {
        AdmissionRequest request;
        Value object =
            value_with_path(arena, test_yaml(objects[i / 6]), "metadata.name", value_cstr("x"));
        assert_true(request_for_object(arena, object, NO_VALUE, STR("default"), NO_VALUE, view,
                                       &request, &(Diag){0}));
        request.operation = (AdmissionOperation)(i % 3);
        request.subresource = request.request_subresource = str_from(i % 6 < 3 ? "" : "status");
        Matcher matcher = {arena, view, &request, request.object};
        Match own = match_request(&matcher, &bound->policy->match);
        Match called = match_request(&matcher, &webhook);
        bool applies = own.outcome == MATCH_YES &&
                       match_request(&matcher, &bound->binding->match).outcome == MATCH_YES;
        if (applies && (called.outcome != MATCH_YES || !gvk_eq(own.kind, called.kind)))
            fail_msg("request %zu for %s differs under\n%s", i % 6, objects[i / 6], text);
        matched += applies;
        *needless += !applies && called.outcome == MATCH_YES;
    }
    return matched;
}

static void webhook_matches_what_policy_and_binding_both_match(void **state) {
    (void)state;
    Arena *arena = test_arena();
    FileView files = {0};
    assert_true(file_cluster_build(arena, &(NodeVec){0}, &files.cluster, &(Diag){0}));
    ClusterView view = file_view(&files);
    size_t matched = 0, needless = 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        for (size_t j = 0; j < COUNT_OF(rules); j++) {
            Str match = str_format(arena, "{resourceRules: [%s]}", rules[i]);
            Str binding = str_format(arena, "matchResources: {resourceRules: [%s]}", rules[j]);
            matched +=
                compare_matches(test_policy("p", match.ptr, "", binding.ptr), &view, &needless);
        }
    }
    assert_true(matched > 100);
    // The webhook's rules ignore the binding's versions, and its group where that may mean Events.
    assert_in_range(needless, 0, matched / 10);
}

static void policies_share_a_webhook_only_if_their_keys_are_equal(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        const char *match, *spec, *binding;
        size_t webhooks; // in all, together with a policy for PODS
    } cases[] = {
        {"{resourceRules: [" RULE("apps", "v1", "deployments", CREATE) "]}", "", "", 1},
        {"{matchPolicy: Exact, resourceRules: [" POD_RULE "]}", "", "", 1},
        {"{resourceRules: [" RULE("autoscaling", "v2", "'*'", CREATE) "]}", "", "", 2},
        {"{resourceRules: [" RULE("events.k8s.io", "v1", "events", CREATE) "]}", "", "", 2},
        {PODS, "failurePolicy: Ignore", "", 2},
        {PODS, "", "validationActions: [Audit]", 2},
        {PODS, "", "matchResources: {" BY_LABEL "}", 2},
        {"{resourceRules: [" RULE("authorization.k8s.io", "v2", "'*'", CREATE) "]}", "", "", 1},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *second = test_policy("q", cases[i].match, cases[i].spec, cases[i].binding);
        WebhookPlan plan = plan_of("{}", joined(test_policy("p", PODS, "", ""), second));
        if (plan.groups.len != cases[i].webhooks)
            fail_msg("%zu webhooks with\n%s", plan.groups.len, second);
    }
}

static void conditions_go_to_the_api_server_only_where_safe(void **state) {
    (void)state;
    // clang-format off
#define OPEN "failurePolicy: Ignore, "
#define PARAMS "paramKind: {apiVersion: v1, kind: ConfigMap}, "
#define MAY_ERR ONLY("object.spec.a == 1")
#define MUTATES "reinvocationPolicy: Never, mutations: [{patchType: JSONPatch, " \
                "jsonPatch: {expression: '[JSONPatch{}]'}}], "
#define TWO "matchConditions: [{name: a, expression: 'true'}, {name: b, expression: 'params == null'}]"
    static const struct {
        const char *config, *match, *spec, *binding;
        size_t pushed;
    } cases[] = {
        {"{}", PODS, ONLY("true"), "", 1},
        {"{}", PODS, ONLY("true"), "matchResources: {" BY_LABEL "}", 1},
        {"{}", PODS, OPEN MAY_ERR, "validationActions: [Warn]", 1},
        {"{}", PODS, OPEN PARAMS TWO, "", 1},
        {"{mode: warn}", PODS, OPEN MAY_ERR, "", 1},
        {"{}", PODS, PARAMS TWO, "", 0},
        {"{}", PODS, OPEN ONLY("namespaceObject == null"), "", 0},
        {"{}", PODS, OPEN ONLY("usher.sha256(request.name) != request.name"), "", 0},
        {"{}", PODS, MAY_ERR, "", 0},
        {"{}", PODS, MAY_ERR, "validationActions: [Warn]", 0},
        {"{}", PODS, ONLY("request.namespace != \"a\""), "", 0},
        {"{}", PODS, ONLY("request.operation.matches(request.kind.kind)"), "", 0},
        {"{}", PODS, ONLY("object.request.operation == \"a\" || false"), "", 0},
        {"{}", PODS, ONLY("!request.userInfo.username.startsWith(\"system:\") && "
                          "(\"a\" in request.userInfo.groups || request.operation in [\"b\"])"),
         "validationActions: [Deny, Audit]", 1},
        {"{}", PODS, MUTATES MAY_ERR, "", 1},
        {"{}", PODS, MUTATES MAY_ERR, "matchResources: {" BY_LABEL "}", 1},
        {"{}", PODS, MUTATES PARAMS MAY_ERR, "", 0},
        {"{mode: warn}", PODS, MUTATES MAY_ERR, "", 0},
        {"{objectSelector: c=d}", PODS, MUTATES MAY_ERR, "matchResources: {" BY_LABEL "}", 0},
        {"{}", "{" BY_LABEL ", resourceRules: [" POD_RULE "]}", MUTATES MAY_ERR,
         "matchResources: {" BY_LABEL "}", 0},
        {"{}", PODS, MUTATES MAY_ERR, "matchResources: {excludeResourceRules: [" POD_RULE "]}", 0},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = test_policy("p", cases[i].match, cases[i].spec, cases[i].binding);
        Value webhook = webhook_of(cases[i].config, text);
        if (!value_exists(webhook) ||
            value_item_count(value_field(webhook, "matchConditions")) != cases[i].pushed)
            fail_msg("case %zu:\n%s", i, text);
    }
    const char *two =
        joined(test_policy("p", PODS, ONLY("true"), ""), test_policy("q", PODS, ONLY("true"), ""));
    assert_false(value_exists(value_field(webhook_of("{}", two), "matchConditions")));
}

static void failing_closed_on_nodes_is_warned_of(void **state) {
    (void)state;
    // clang-format off
#define ALL(more) "{resourceRules: [" RULE("'*'", "'*'", "'*/*'", more) "]}"
    static const struct {
        const char *config, *match, *spec, *binding;
        size_t warnings;
    } cases[] = {
        {"{}", ALL(CREATE), "", "", 1},
        {"{}", "{resourceRules: [" RULE("''", "v1", "nodes", CREATE) "]}", "", "", 1},
        {"{}", "{resourceRules: [" RULE("certificates.k8s.io", "v1", "'*'", CREATE) "]}", "", "", 1},
        {"{}", ALL(CREATE ", scope: Namespaced"), "", "", 0},
        {"{}", ALL("operations: [DELETE]"), "", "", 0},
        {"{}", ALL(CREATE), "failurePolicy: Ignore", "", 0},
        {"{}", ALL(CREATE), "", "validationActions: [Warn]", 0},
        {"{}", ALL(CREATE), "", "matchResources: " PODS, 0},
        {"{mode: warn}", ALL(CREATE), "", "", 0},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = test_policy("p", cases[i].match, cases[i].spec, cases[i].binding);
        Value config_maps = LIST_OF(test_arena(), test_config_map("c", text));
        SourceProblemVec problems = test_catalog(cases[i].config, config_maps, NULL)->problems;
        if (problems.len != cases[i].warnings ||
            (problems.len > 0 && !strstr(problems.items[0].diag.message, "keep new nodes")))
            fail_msg("case %zu:\n%s", i, text);
    }
}

static void path_follows_members_and_name_does_not(void **state) {
    (void)state;
    const char *p = test_policy("p", PODS, "", ""), *q = test_policy("q", PODS, "", "");
    Value one = webhook_of("{}", p), both = webhook_of("{}", joined(p, q));
    expect_value("order", webhook_of("{}", joined(q, p)), both);
    expect_value("name", value_field(one, "name"), value_field(both, "name"));
    assert_false(str_eq(plan_group_of(one), plan_group_of(both)));
    Str edited = plan_group_of(webhook_of("{}", test_policy("p", PODS, ONLY("true"), "")));
    assert_false(str_eq(edited, plan_group_of(one)));
    assert_true(str_eq(group_name_base_of(edited), group_name_base_of(plan_group_of(one))));
}

// Each policy has a namespaceSelector of its own, and `spec`.
static WebhookPlan plan_of_many(size_t count, const char *spec, size_t ca_bundle_size) {
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < count; i++) {
        Str binding = str_format(
            test_arena(), "matchResources: {namespaceSelector: {matchLabels: {t: n%zu}}}", i);
        buf_add_cstr(&text,
                     test_policy(str_format(test_arena(), "p%zu", i).ptr, PODS, spec, binding.ptr));
    }
    buf_add_cstr(&text, test_policy("open", PODS, "failurePolicy: Ignore", ""));
    PlanInput input = plan_of("{}", buf_cstr(&text)).input;
    input.ca_bundle_size = ca_bundle_size;
    return plan_make(test_arena(), &input);
}

static void webhooks_are_merged_only_past_a_limit(void **state) {
    (void)state;
    assert_int_equal(plan_of_many(PLAN_MAX_WEBHOOKS - 1, "", 0).groups.len, PLAN_MAX_WEBHOOKS);
    WebhookPlan plan = plan_of_many(PLAN_MAX_WEBHOOKS, "", 0);
    assert_int_equal(plan.groups.len, 2);
    assert_true(str_has_prefix(plan.groups.items[0].name, STR("ignore-")));
    assert_false(str_contains(plan.groups.items[0].name, STR("wide")));
    assert_true(str_has_prefix(plan.groups.items[1].name, STR("fail-wide-")));
    assert_int_equal(plan.groups.items[1].members.len, PLAN_MAX_WEBHOOKS);
    expect_contains("selector", json_text(test_arena(), plan.webhooks.items[2].key.namespace_terms),
                    "\"NotIn\",\"values\":[\"kube-system\"");

    plan.input.omits_revisions = true;
    assert_int_equal(plan_make(test_arena(), &plan.input).groups.len, PLAN_MAX_WEBHOOKS + 1);

    assert_int_equal(plan_of_many(10, "", PLAN_MAX_SIZE / 13).groups.len, 11);
    assert_int_equal(plan_of_many(10, "", PLAN_MAX_SIZE / 11).groups.len, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(webhooks_are_merged_only_past_a_limit),
        cmocka_unit_test(webhook_matches_what_policy_and_binding_both_match),
        cmocka_unit_test(policies_share_a_webhook_only_if_their_keys_are_equal),
        cmocka_unit_test(conditions_go_to_the_api_server_only_where_safe),
        cmocka_unit_test(failing_closed_on_nodes_is_warned_of),
        cmocka_unit_test(path_follows_members_and_name_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
