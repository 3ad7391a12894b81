// Which requests a rule of Kyverno's ClusterPolicy or Policy matches.
#include "data/json.h"
#include "policy/dialect/kyverno/legacy/legacy.h"
#include "support/kyverno_legacy.h"

// clang-format off
static const struct {
    const char *name, *request;
} requests[] = {
    {"map", "object: " MAP_WITH("labels: {app: web-1}, annotations: {example.com/owner: ann}")},
    {"relabel", "operation: UPDATE, object: " MAP_WITH("") ", oldObject: " MAP_WITH("labels: {app: web-1}")},
    {"delete", "operation: DELETE, object: null, oldObject: " MAP_WITH("labels: {app: web-1}")},
    {"elsewhere", "userInfo: {username: 'system:serviceaccount:other:ci', groups: [ops]}, object: "
                  OBJECT("v1", "ConfigMap", "generateName: job-, namespace: other")},
    {"nobody", "userInfo: {}, object: " OBJECT("v1", "Secret", IN_TEAM)},
    {"pod", "object: " POD},
    {"ephemeral", SUBRESOURCE("", "pods", "ephemeralcontainers", "UPDATE", POD) ", oldObject: " POD},
    {"status", SUBRESOURCE("", "pods", "status", "UPDATE", POD) ", oldObject: " POD},
    {"exec", EXEC},
    {"scale", SCALE("apps", "deployments")},
    {"goose", "object: " OBJECT("farm.example/v1", "Goose", IN_TEAM)},
    {"goose-scale", SCALE("farm.example", "geese")},
    {"namespace", "object: " OBJECT("v1", "Namespace", "name: team, labels: {tier: gold}")},
    {"role", "object: " OBJECT("rbac.authorization.k8s.io/v1", "ClusterRole", "name: web")},
};

#define ALL_MAPS "map relabel delete elsewhere"

static const struct {
    const char *filters, *matched;
} filter_rows[] = {
    {KINDS("ConfigMap"), ALL_MAPS},
    {KINDS("v1/ConfigMap"), ALL_MAPS},
    {KINDS("v2/ConfigMap, apps/v1/ConfigMap, Configmap"), ""},
    {KINDS("'Co*M?p'"), ALL_MAPS},
    {KINDS("Pod"), "pod ephemeral"},
    {KINDS("'*/Pod'"), "pod ephemeral"},
    {KINDS("Pod/exec, Pod.status"), "status exec"},
    {KINDS("v1/Pod/status"), "status"},
    {KINDS("'Pod/*'"), "pod ephemeral status exec"},
    {KINDS("'*/scale'"), "scale goose-scale"},
    {KINDS("apps/v1/Deployment/scale, Scale, PodExecOptions"), "scale"},
    {KINDS("Goose"), "goose"},
    {KINDS("'farm.example/v2*/Goose'"), "goose"},
    {KINDS("'farm.example/v3*/Goose'"), ""},
    {KINDS("Goose") ", exclude: {resources: {kinds: ['farm.example/v2*/Goose']}}", "goose"},
    {KINDS("'farm.*/*/Goose', Goose/scale"), "goose goose-scale"},
    {KINDS("'*'"), ALL_MAPS " nobody pod ephemeral goose namespace role"},
    {KINDS("'*/*'"), ALL_MAPS " nobody pod ephemeral status exec scale goose goose-scale namespace role"},

    {ONLY("kinds: [ConfigMap], operations: [UPDATE, DELETE]"), "relabel delete"},
    {ONLY("kinds: [ConfigMap], name: 'set*'"), "map relabel delete"},
    {ONLY("kinds: [ConfigMap], names: [none, 'job-*']"), "elsewhere"},
    {ONLY("kinds: [Pod/exec], names: [web]"), "exec"},
    {ONLY("kinds: [ConfigMap, Namespace, ClusterRole], namespaces: [team]"), "map relabel delete namespace"},
    {ONLY("kinds: [ConfigMap], namespaces: [team, 'o*']"), ALL_MAPS},
    {ONLY("kinds: [ConfigMap], annotations: {'*/owner': 'a?n'}"), "map"},
    {ONLY("kinds: [ConfigMap], annotations: {'*/owner': ann, absent: '*'}"), ""},
    {ONLY("kinds: [ConfigMap], selector: {matchLabels: {app: web-1}}"), "map delete"},
    {ONLY("kinds: [ConfigMap], selector: {matchLabels: {app: 'web-*'}}"), "map delete"},
    {ONLY("kinds: [ConfigMap], selector: {matchLabels: {'a*': web-1}}"), "map delete"},
    {ONLY("kinds: [ConfigMap, Pod/exec], selector: {matchExpressions: [{key: app, operator: DoesNotExist}]}"),
     "relabel elsewhere exec"},
    {ONLY("kinds: [ConfigMap, Namespace, ClusterRole], namespaceSelector: {matchLabels: {tier: 'g*'}}"),
     "map relabel delete"},
    {ONLY("kinds: [ConfigMap, Namespace, ClusterRole], "
          "namespaceSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [gold]}]}"),
     "elsewhere role"},
    {"match: {any: [{resources: {kinds: [ConfigMap], namespaces: [other]}}, "
     "{resources: {kinds: [Secret], selector: {}}}]}", "elsewhere nobody"},
    {"match: {any: [{resources: {kinds: [ConfigMap], namespaces: [other]}}, "
     "{resources: {kinds: [Secret], namespaces: [team]}}]}", "elsewhere nobody"},
    {"match: {all: [{resources: {kinds: ['*'], namespaces: ['t*'], operations: [CREATE, DELETE]}}, "
     "{resources: {kinds: [ConfigMap], namespaces: [team, other]}}]}", "map delete"},

    {SUBJECTS("subjects: [{kind: User, name: 'd*'}]"), "map relabel delete nobody"},
    {SUBJECTS("subjects: [{kind: Group, name: 'op?'}]"), "elsewhere nobody"},
    {SUBJECTS("subjects: [{kind: ServiceAccount, namespace: '*', name: ci}]"), "elsewhere nobody"},
    {SUBJECTS("subjects: [{kind: Group, name: dev}, {kind: User, name: devs}]"), "nobody"},
    {SUBJECTS("clusterRoles: [cluster-admin]"), "elsewhere nobody"},
    {SUBJECTS("clusterRoles: [edit]"), "map relabel delete nobody"},
    {SUBJECTS("clusterRoles: [admin, deploy, 'e*']"), "nobody"},
    {SUBJECTS("roles: ['other:deploy']"), "elsewhere nobody"},
    {SUBJECTS("roles: ['team:deploy', 'team:edit']"), "nobody"},
    {SUBJECTS("clusterRoles: [edit], subjects: [{kind: Group, name: ops}]"), "nobody"},

    {BUT("{resources: {namespaces: [team]}}"), "elsewhere"},
    {BUT("{resources: {kinds: [Secret], namespaces: [team]}}"), ALL_MAPS},
    {BUT("{resources: {operations: [CREATE], namespaces: [team]}}"), "relabel delete elsewhere"},
    {BUT("{any: [{resources: {namespaces: [other]}}, {resources: {operations: [DELETE]}}]}"),
     "map relabel nobody"},
    {BUT("{all: [{resources: {namespaces: [team]}}, {resources: {operations: [DELETE]}}]}"),
     "map relabel elsewhere nobody"},
    {BUT("{any: [{resources: {namespaces: [team]}, subjects: [{kind: User, name: '*'}]}]}"),
     "elsewhere nobody"},
    {BUT("{resources: {namespaceSelector: {matchLabels: {tier: gold}}}}"), "elsewhere"},
    {BUT("{clusterRoles: [cluster-admin]}"), "map relabel delete nobody"},
    {BUT("{any: [{}, {resources: {}}], resources: {}}"), ALL_MAPS " nobody"},
};
// clang-format on

// The filters and the whole engine must agree: a request that only the filters accept is one that
// the criteria, and so the webhook, would let through unseen.
static void filters_match_and_criteria_cover_them(void **state) {
    (void)state;
    Arena *arena = test_arena();
    for (size_t i = 0; i < COUNT_OF(filter_rows); i++) {
        AdmitCase row = {filter_rows[i].filters};
        row.documents = str_format(arena,
                                   DOCUMENT("ClusterPolicy",
                                            "name: p, annotations: "
                                            "{pod-policies.kyverno.io/autogen-controllers: none}",
                                            ENFORCE "rules: [" REFUSING("r", "%s") "]") "%s",
                                   row.name, CLUSTER_OBJECTS)
                            .ptr;
        StrVec accepted = {0}, denied = {0};
        for (size_t j = 0; j < COUNT_OF(requests); j++) {
            Fixture fixture;
            row.request = requests[j].request;
            fixture_load(&row, &fixture);
            const Policy *policy = policy_set_at(fixture.set, 0);
            Matcher matcher = {arena, &fixture.view, &fixture.request, fixture.request.object};
            Match match = kyverno_legacy_dialect.match(&matcher, (BoundPolicy){policy});
            if (match.outcome == MATCH_YES)
                assert_true(VEC_PUSH(arena, &accepted, str_from(requests[j].name)));
            if (!admit_fixture(&row, &fixture).allowed)
                assert_true(VEC_PUSH(arena, &denied, str_from(requests[j].name)));
        }
        expect_text(row.name, str_join(arena, &accepted, " "), filter_rows[i].matched);
        expect_text(row.name, str_join(arena, &denied, " "), filter_rows[i].matched);
    }
}

static Str describe_criteria(const MatchCriteria *criteria) {
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < criteria->rules.len; i++) {
        json_write(&text, criteria->rules.items[i].resources, JSON_COMPACT);
        buf_printf(&text, " %u; ", criteria->rules.items[i].operations);
    }
    selector_write(&text, criteria->namespace_selector);
    buf_add_cstr(&text, "; ");
    selector_write(&text, criteria->object_selector);
    return buf_str(&text);
}

static void criteria_are_narrow(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        const char *documents, *criteria;
    } rows[] = {
        {ENFORCED(REFUSING("r", ONLY("kinds: [Pod], operations: [CREATE]")
                  ", exclude: {resources: {kinds: [Pod], namespaces: [ops, 'test-*']}}")),
         "[\"pods\",\"pods/ephemeralcontainers\"] 1; kubernetes.io/metadata.name notin (ops); "},
        {ENFORCED(REFUSING("r", ONLY("kinds: [Secret], namespaces: [a, b], "
                  "selector: {matchLabels: {x: '?*', z: '1'}}, namespaceSelector: {matchLabels: {t: g}}"))),
         "[\"secrets\"] 15; t in (g),kubernetes.io/metadata.name in (a,b); z in (1),x"},
        {ENFORCED(REFUSING("r", "match: {all: [{resources: {kinds: [Secret]}}, "
                                "{resources: {kinds: ['*'], operations: [DELETE]}}]}")),
         "[\"secrets\"] 4; ; "},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_text(rows[i].documents,
                    describe_criteria(&policy_set_at(load_documents(rows[i].documents), 0)->match),
                    rows[i].criteria);
}

// In one webhook, a rule for "*" would keep the API server from converting the other kinds.
static void kinds_in_other_versions_get_parts_of_their_own(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        const char *filters, *parts;
    } rows[] = {
        {KINDS("Goose, Secret, 'a.example/*/Duck'"), "* *;"},
        {KINDS("a.example/v1/Duck, b.example/v1/Goose"), "v1 v1;"},
        {KINDS("autoscaling/v2/HorizontalPodAutoscaler, Secret"), "v2 *;"},
        {KINDS("autoscaling/v2/HorizontalPodAutoscaler, Goose"), "v2;*;"},
        {KINDS("a.example/v1/Duck, a.example/v2/Goose"), "v1;v2;"},
        {KINDS("a.example/v1/Duck, a.example/v2/Duck, a.example/v1/Goose"), "v1 v2;v1;"},
        {KINDS("'events.k8s.io/*/Event', Goose"), "*;*;"},
        {"match: {any: [{resources: {kinds: [Goose]}}, {resources: {kinds: [v2/Duck]}}]}", "*;v2;"},
        {"match: {all: [{resources: {kinds: [Goose, v2/Duck]}}, {resources: {kinds: ['*']}}]}", "*;v2;"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const PolicySet *set = load_documents(
            str_format(test_arena(), ENFORCED(REFUSING("r", "%s")), rows[i].filters).ptr);
        Buf text = buf_in(test_arena());
        for (size_t j = 0; j < policy_set_count(set); j++) {
            MatchRules rules = policy_set_at(set, j)->match.rules;
            for (size_t k = 0; k < rules.len; k++)
                buf_printf(&text, "%.*s%s", STR_ARG(value_str(rules.items[k].versions.items[0])),
                           k + 1 < rules.len ? " " : ";");
        }
        expect_text(rows[i].filters, buf_str(&text), rows[i].parts);
    }
    // clang-format off
    static const AdmitCase cases[] = {
        {"a later part runs", .documents = ENFORCED(REFUSING("r", KINDS("Goose, v1/ConfigMap"))),
         .denied = "p:\n" REFUSED},
        {"parts that overlap give one result",
         .documents = ENFORCED(REFUSING("r", KINDS("'Config*', v1/ConfigMap"))),
         .denied = "p:\n" REFUSED},
    };
    // clang-format on
    EXPECT_ADMIT(cases);
}

// `usher audit` lists every resource that the criteria accept.
static void the_criteria_of_a_custom_kind_accept_no_other(void **state) {
    (void)state;
    Fixture fixture;
    fixture_load(&(AdmitCase){"goose", .documents = ENFORCED(REFUSING("r", KINDS("Goose")))},
                 &fixture);
    Matcher matcher = {test_arena(), &fixture.view, &fixture.request, fixture.request.object};
    assert_int_equal(match_request(&matcher, &policy_set_at(fixture.set, 0)->match).outcome,
                     MATCH_NOT_FILTER);
}

static void filters_say_what_a_server_must_watch(void **state) {
    (void)state;
    const PolicyNeeds *needs =
        policy_set_needs(load_documents(ENFORCED(REFUSING("r", BUT("{clusterRoles: [admin]}")))));
    assert_int_equal(needs->watches.len, 2);
    assert_int_equal(needs->namespaces.len, 0);
    needs = policy_set_needs(
        load_documents(ENFORCED(REFUSING("r", BUT("{resources: {namespaceSelector: {}}}")))));
    expect_text("namespaces", needs->namespaces, "p");
}

static bool label_as_gold(void *self, Arena *arena, Value *object) {
    (void)self;
    *object = value_with_path(arena, *object, "metadata.labels.tier", value_cstr("gold"));
    return true;
}

static Fact fail_to_look_up(void *self, Arena *arena, const CelLookup *lookup, Value *out) {
    return test_fail_to_get(self, arena, (Gvk){0}, lookup->namespace_name, lookup->name, out);
}

static void a_stale_or_missing_fact_excuses_nothing(void **state) {
    (void)state;
    // clang-format off
    static const char *const policies[] = {
        ENFORCED(REFUSING("r", BUT("{resources: {namespaceSelector: "
                                   "{matchExpressions: [{key: tier, operator: DoesNotExist}]}}}"))),
        CLUSTER("validationFailureActionOverrides: [{action: Enforce, namespaceSelector: "
                "{matchLabels: {tier: gold}}}], rules: [" REFUSING("r", MAPS) "]"),
    };
    // clang-format on
    Fixture fixture;
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        AdmitCase row = {policies[i], .documents = policies[i]};
        fixture_load(&row, &fixture);
        assert_true(admit_fixture(&row, &fixture).allowed);
        fixture.view.recheck_namespace = label_as_gold;
        assert_false(admit_fixture(&row, &fixture).allowed);
        fixture.view.get = test_fail_to_get;
        assert_false(admit_fixture(&row, &fixture).allowed);
    }
    AdmitCase other = {"a request that the filters rule out needs no Namespace",
                       .documents = ENFORCED(
                           REFUSING("r", ONLY("kinds: [ConfigMap], names: [other], "
                                              "namespaceSelector: {matchLabels: {tier: gold}}")))};
    fixture_load(&other, &fixture);
    fixture.view.get = test_fail_to_get;
    assert_true(admit_fixture(&other, &fixture).allowed);
    AdmitCase row = {"roles", .documents = ENFORCED(REFUSING("r", SUBJECTS("clusterRoles: [a]")))};
    fixture_load(&row, &fixture);
    fixture.view.look_up = fail_to_look_up;
    expect_contains("roles", admit_fixture(&row, &fixture).message,
                    "cannot read the user''s roles: the API server is away");
}

static void globs_have_a_budget(void **state) {
    (void)state;
    Buf pattern = buf_in(test_arena()), text = buf_in(test_arena());
    buf_add_repeat(&pattern, '?', 1000);
    buf_add_repeat(&text, 'a', 200 * KIB);
    AdmitCase row = {"budget"};
    row.documents =
        str_format(test_arena(),
                   ENFORCED(REFUSING("r", BUT("{resources: {annotations: {k: '*%sb*'}}}"))),
                   buf_cstr(&pattern))
            .ptr;
    row.request =
        str_format(test_arena(), "object: " MAP_WITH("annotations: {k: %s}"), buf_cstr(&text)).ptr;
    expect_contains("budget", admit_case(&row).message, "would take too long");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_match_and_criteria_cover_them),
        cmocka_unit_test(criteria_are_narrow),
        cmocka_unit_test(kinds_in_other_versions_get_parts_of_their_own),
        cmocka_unit_test(the_criteria_of_a_custom_kind_accept_no_other),
        cmocka_unit_test(filters_say_what_a_server_must_watch),
        cmocka_unit_test(a_stale_or_missing_fact_excuses_nothing),
        cmocka_unit_test(globs_have_a_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
