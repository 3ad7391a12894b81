// Kyverno's ClusterPolicy and Policy.
#include "data/json.h"
#include "policy/dialect/kyverno/legacy/legacy.h"
#include "support/policy.h"

// clang-format off
#define DOCUMENT(kind, metadata, spec)                                                             \
    "{apiVersion: kyverno.io/v1, kind: " kind ", metadata: {" metadata "}, spec: {" spec "}}\n---\n"
#define CLUSTER(spec) DOCUMENT("ClusterPolicy", "name: p", spec)
#define ENFORCE "validationFailureAction: Enforce, background: false, "
#define ENFORCED(rules) CLUSTER(ENFORCE "rules: [" rules "]")
#define TENANT(rules) DOCUMENT("Policy", "name: p, namespace: team", ENFORCE "rules: [" rules "]")
#define KINDS(kinds) "match: {any: [{resources: {kinds: [" kinds "]}}]}"
#define MAPS KINDS("ConfigMap")
#define CHECKS(expression) "expressions: [{expression: \"" expression "\"}]"
#define REFUSAL "cel: {expressions: [{expression: 'false', message: refused}]}"
#define REFUSING(name, filters) "{name: " name ", " filters ", validate: {" REFUSAL "}}"
#define RULE(cel) "{name: r, " MAPS ", validate: {cel: {" cel "}}}"
#define WHEN(expression) "celPreconditions: [{name: c, expression: \"" expression "\"}]"
#define REFUSED "  r: refused\n"

#define OBJECT(api_version, kind, metadata)                                                        \
    "{apiVersion: " api_version ", kind: " kind ", metadata: {" metadata "}}"
#define MAP_WITH(metadata) OBJECT("v1", "ConfigMap", "name: settings, namespace: team, " metadata)
#define IN_TEAM "name: web, namespace: team"
#define SUBRESOURCE(group, resource, subresource, operation, object)                               \
    "resource: {group: '" group "', version: v1, resource: " resource "}, subResource: "           \
    subresource ", operation: " operation ", " IN_TEAM ", object: " object
#define POD OBJECT("v1", "Pod", IN_TEAM)
#define EXEC SUBRESOURCE("", "pods", "exec", "CONNECT", "{apiVersion: v1, kind: PodExecOptions}")
#define SCALE(group, resource)                                                                     \
    SUBRESOURCE(group, resource, "scale", "UPDATE", OBJECT("autoscaling/v1", "Scale", IN_TEAM))    \
    ", oldObject: " OBJECT("autoscaling/v1", "Scale", IN_TEAM)
#define RBAC(kind, metadata, role_kind, role, subject)                                             \
    "{apiVersion: rbac.authorization.k8s.io/v1, kind: " kind ", metadata: {" metadata "}, "        \
    "roleRef: {kind: " role_kind ", name: " role "}, subjects: [{" subject "}]}\n---\n"

#define CLUSTER_OBJECTS                                                                            \
    OBJECT("v1", "Namespace", "name: team, labels: {tier: gold}") "\n---\n"                        \
    OBJECT("v1", "Namespace", "name: other") "\n---\n"                                             \
    RBAC("ClusterRoleBinding", "name: a", "ClusterRole", "cluster-admin", "kind: Group, name: ops") \
    RBAC("RoleBinding", "name: b, namespace: team", "ClusterRole", "edit", "kind: User, name: dev") \
    RBAC("RoleBinding", "name: c, namespace: other", "Role", "deploy",                             \
         "kind: ServiceAccount, name: ci")                                                         \
    RBAC("RoleBinding", "name: d, namespace: team", "ClusterRole", "admin", "kind: User, name: '*'") \
    "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, "                       \
    "metadata: {name: geese.farm.example}, spec: {group: farm.example, scope: Namespaced, "        \
    "names: {kind: Goose, plural: geese}, versions: [{name: v1, served: true, storage: true, "     \
    "schema: {openAPIV3Schema: {type: object}}}, {name: v2, served: true, storage: false, "        \
    "schema: {openAPIV3Schema: {type: object}}}]}}\n---\n"

// ---- Matching ----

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

#define ONLY(fields) "match: {resources: {" fields "}}"
#define ALL_MAPS "map relabel delete elsewhere"
#define SUBJECTS(subject) "match: {resources: {kinds: [ConfigMap, Secret]}, " subject "}"
#define BUT(filters) KINDS("ConfigMap, Secret") ", exclude: " filters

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

static const PolicySet *load(const char *documents) {
    Fixture fixture;
    fixture_load(&(AdmitCase){documents, .documents = documents}, &fixture);
    return fixture.set;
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
                    describe_criteria(&policy_set_at(load(rows[i].documents), 0)->match),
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
        const PolicySet *set =
            load(str_format(test_arena(), ENFORCED(REFUSING("r", "%s")), rows[i].filters).ptr);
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
        policy_set_needs(load(ENFORCED(REFUSING("r", BUT("{clusterRoles: [admin]}")))));
    assert_int_equal(needs->watches.len, 2);
    assert_int_equal(needs->namespaces.len, 0);
    needs = policy_set_needs(
        load(ENFORCED(REFUSING("r", BUT("{resources: {namespaceSelector: {}}}")))));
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

// ---- Results ----

// clang-format off
#define PARAMS(ref) "paramKind: {apiVersion: v1, kind: Secret}, paramRef: {" ref "}, "
#define NAMED(action) PARAMS("name: a, parameterNotFoundAction: " action)
#define SELECTED(action) PARAMS("selector: {}, parameterNotFoundAction: " action)
#define SECRET(name, namespace_name)                                                               \
    OBJECT("v1", "Secret", "name: " name ", namespace: " namespace_name) "\n---\n"
#define NO_SUCH_KIND                                                                               \
    "paramKind: {apiVersion: example.com/v1, kind: Limit}, "                                       \
    "paramRef: {name: a, parameterNotFoundAction: Deny}, "
#define HOOK(fields) "webhookConfiguration: {" fields "}, "
#define HOOK_WHEN(expression) "matchConditions: [{name: h, expression: \"" expression "\"}]"
#define SAYS_PARAM "expressions: [{expression: 'false', messageExpression: 'string(params.metadata.name)'}]"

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
    const PolicyNeeds *needs = policy_set_needs(load(TENANT(RULE(NAMED("Deny") SAYS_PARAM))));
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
#define OF_POLICY(overrides) "validationFailureActionOverrides: [" overrides "], "
#define OF_RULE(overrides) "failureActionOverrides: [" overrides "], "
#define IN(action, namespaces) "{action: " action ", namespaces: [" namespaces "]}"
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

// ---- Autogen ----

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
#define PODS REFUSING("r", KINDS("Pod"))
#define FOR(controllers, rules)                                                                    \
    DOCUMENT("ClusterPolicy", "name: p, annotations: {pod-policies.kyverno.io/autogen-controllers: '" \
             controllers "'}", ENFORCE "rules: [" rules "]")
#define X55 "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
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
        expect_text(rows[i].documents, describe_parts(load(rows[i].documents)), rows[i].parts);
    EXPECT_ADMIT(cases);
}

// ---- Loading ----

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
        cmocka_unit_test(filters_match_and_criteria_cover_them),
        cmocka_unit_test(criteria_are_narrow),
        cmocka_unit_test(kinds_in_other_versions_get_parts_of_their_own),
        cmocka_unit_test(the_criteria_of_a_custom_kind_accept_no_other),
        cmocka_unit_test(filters_say_what_a_server_must_watch),
        cmocka_unit_test(a_stale_or_missing_fact_excuses_nothing),
        cmocka_unit_test(globs_have_a_budget),
        cmocka_unit_test(a_rule_gives_one_result),
        cmocka_unit_test(a_policy_stays_in_its_namespace),
        cmocka_unit_test(one_holds_in_a_subset),
        cmocka_unit_test(both_ways_of_deciding_must_enforce),
        cmocka_unit_test(autogen_is_decided_for_the_whole_policy),
        cmocka_unit_test(what_usher_cannot_run_is_unsupported),
        cmocka_unit_test(what_kyverno_refuses_is_invalid),
        cmocka_unit_test(what_has_no_effect_gets_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
