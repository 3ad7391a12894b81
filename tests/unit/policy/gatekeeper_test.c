#include "support/policy.h"

#include "policy/policy.h"

// The template K, with these members of `validation`, of its target and of its CEL source.
#define TEMPLATE_IN(version, validation, target, source)                                           \
    "---\n{apiVersion: templates.gatekeeper.sh/" version ", kind: ConstraintTemplate, "            \
    "metadata: {name: k}, spec: {crd: {spec: {names: {kind: K}, validation: {" validation "}}}, "  \
    "targets: [{target: admission.k8s.gatekeeper.sh, " target                                      \
    " code: [{engine: K8sNativeValidation, source: {" source "}}]}]}}\n"
#define TEMPLATE(source) TEMPLATE_IN("v1", "", "", source)
#define NAMED(name, spec)                                                                          \
    "---\n{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: K, metadata: {name: " name "}, "   \
    "spec: {" spec "}}\n"
#define CONSTRAINT(spec) NAMED("c", spec)
#define HOLDS(expression) TEMPLATE(VALIDATES(expression))
#define SCOPED(action, point) "{action: " action ", enforcementPoints: [{name: '" point "'}]}"
#define SCOPES(list) "enforcementAction: scoped, scopedEnforcementActions: [" list "]"
#define REGO_TEMPLATE                                                                              \
    "---\n{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: k}," \
    " spec: {targets: [{rego: package k}]}}\n"
#define OTHER(group, kind, spec)                                                                   \
    "{apiVersion: " group ".gatekeeper.sh/v1, kind: " kind ", metadata: {name: x}, spec: {" spec   \
    "}}"

#define OBJECT(type, metadata) "{" type ", metadata: {" metadata "}}"
#define POD(metadata) OBJECT("apiVersion: v1, kind: Pod", "namespace: team, " metadata)
#define NAMESPACE(metadata) OBJECT("apiVersion: v1, kind: Namespace", metadata)
#define NODE "object: " OBJECT("apiVersion: v1, kind: Node", "name: n1")
#define SUBRESOURCE(group, resource, subresource, type)                                            \
    "resource: {group: '" group "', version: v1, resource: " resource                              \
    "}, subResource: " subresource ", object: " OBJECT(type, "name: web, namespace: team")

static void a_violation_has_the_action_and_the_words_of_its_constraint(void **state) {
    (void)state;
    // clang-format off
    static const AdmitCase cases[] = {
        {"deny is the default", .documents = TEMPLATE(REFUSES) CONSTRAINT(""),
         .denied = "[c] refused", .code = 403, .reason = "Forbidden"},
        {"every violation of every constraint is a line",
         .documents = TEMPLATE("validations: [{expression: '1 > 2'}, {expression: 'true'}, "
                               "{expression: 'false', messageExpression: \"'a' + 'b'\"}]")
                      NAMED("d", "") CONSTRAINT(""),
         .denied = "[c] failed expression: 1 > 2\n[c] ab\n[d] failed expression: 1 > 2\n[d] ab"},
        {"a messageExpression that fails falls back",
         .documents = TEMPLATE("validations: [{expression: 'false', message: plain, "
                               "messageExpression: 'string(object.x)'}]") CONSTRAINT(""),
         .denied = "[c] plain"},
        {"warn", .documents = TEMPLATE(REFUSES) CONSTRAINT("enforcementAction: warn"),
         .warnings = "['[c] refused']"},
        {"a warning is one line",
         .documents = HOLDS("1 >\\n2") CONSTRAINT("enforcementAction: warn"),
         .warnings = "['[c] failed expression: 1 > 2']"},
        {"dryrun", .documents = TEMPLATE(REFUSES) CONSTRAINT("enforcementAction: dryrun")},
        {"an error is a violation", .documents = HOLDS("object.x == 1") CONSTRAINT(""),
         .denied = "[c] expression 'object.x == 1' resulted in error: no such key: x"},
        {"an error has the constraint's action",
         .documents = HOLDS("1 / 0 == 1") CONSTRAINT("enforcementAction: warn"),
         .warnings = "[\"[c] expression '1 / 0 == 1' resulted in error: division by zero\"]"},
        {"failurePolicy Ignore",
         .documents = TEMPLATE(VALIDATES("object.x == 1") ", failurePolicy: Ignore") CONSTRAINT("")},
        {"the budget is for all validations together",
         .documents = TEMPLATE("validations: [&v {expression: 'lists.range(350).all(a, "
                               "lists.range(350).all(b, b >= 0))'}, *v, *v]") CONSTRAINT(""),
         .denied = "no further validation rules will be run"},
        {"one of those fits the budget",
         .documents = HOLDS("lists.range(350).all(a, lists.range(350).all(b, b >= 0))")
                      CONSTRAINT("")},
        {"an exception names one constraint",
         .documents = TEMPLATE(REFUSES) CONSTRAINT("") NAMED("d", "enforcementAction: warn")
                      "---\n{apiVersion: policies.kyverno.io/v1, kind: PolicyException, "
                      "metadata: {name: e}, spec: {policyRefs: [{kind: K, name: c}]}}",
         .warnings = "['[d] refused']"},
    };
    // clang-format on
    EXPECT_ADMIT(cases);
}

static void expressions_see_what_gatekeeper_shows_them(void **state) {
    (void)state;
    // clang-format off
    static const AdmitCase cases[] = {
        {"parameters",
         .documents = HOLDS("variables.params.most == 3") CONSTRAINT("parameters: {most: 3}")},
        {"no parameters",
         .documents = HOLDS("variables.params == null && !has(variables.params.x)") CONSTRAINT("")},
        {"a variable reads the whole constraint",
         .documents = TEMPLATE("variables: [{name: own, expression: params.spec.enforcementAction}], "
                               VALIDATES("variables.own == 'deny'")) CONSTRAINT("")},
        {"anyObject", .documents = HOLDS("variables.anyObject.data.a == '1'") CONSTRAINT("")},
        {"anyObject of a DELETE",
         .documents = HOLDS("object == null && variables.anyObject.kind == 'Pod'") CONSTRAINT(""),
         .request = "operation: DELETE, object: " POD("name: a") ", oldObject: " POD("name: a")},
        {"namespaceObject",
         .documents = HOLDS("namespaceObject.metadata.name == 'team'") CONSTRAINT("")},
        {"a matchCondition reads variables",
         .documents = TEMPLATE(REFUSES ", matchCondition: [{name: m, "
                                       "expression: 'variables.params.is_on == true'}]")
                      CONSTRAINT("parameters: {is_on: false}") NAMED("d", "parameters: {is_on: true}"),
         .denied = "[d] refused"},
        {"the plural is not read",
         .documents = TEMPLATE(REFUSES ", matchConditions: [{name: m, expression: 'false'}]")
                      CONSTRAINT(""),
         .denied = "refused"},
        {"other operations",
         .documents = TEMPLATE_IN("v1", "", "operations: [UPDATE],", REFUSES) CONSTRAINT("")},
        {"CEL runs, and not the Rego beside it",
         .documents = TEMPLATE_IN("v1", "", "operations: ['*'], rego: package k,", REFUSES)
                      CONSTRAINT(""),
         .denied = "refused"},
    };
    // clang-format on
    EXPECT_ADMIT(cases);
}

#define SCHEMA                                                                                     \
    "openAPIV3Schema: {type: object, properties: {most: {type: integer, default: 5}, "             \
    "items: {type: array, items: {type: object, properties: {kept: {type: string, default: "       \
    "k}}}}}}"
#define WITH_SCHEMA(version, more, expression)                                                     \
    TEMPLATE_IN(version, SCHEMA more, "", VALIDATES(expression))

static void parameters_are_defaulted_and_pruned(void **state) {
    (void)state;
    // clang-format off
    static const AdmitCase cases[] = {
        {"defaults",
         .documents = WITH_SCHEMA("v1", "", "variables.params.most == 5 && "
                                            "variables.params.items[0].kept == 'k'")
                      CONSTRAINT("parameters: {most: null, items: [{}]}")},
        {"no defaults without parameters",
         .documents = WITH_SCHEMA("v1", "", "variables.params == null") CONSTRAINT("")},
        {"v1 prunes",
         .documents = WITH_SCHEMA("v1", "", "!has(variables.params.x)")
                      CONSTRAINT("parameters: {x: 1}")},
        {"v1beta1 does not",
         .documents = WITH_SCHEMA("v1beta1", "", "variables.params.items[0].x == 1")
                      CONSTRAINT("parameters: {items: [{x: 1}]}")},
        {"legacySchema in v1",
         .documents = WITH_SCHEMA("v1", ", legacySchema: true", "has(variables.params.x)")
                      CONSTRAINT("parameters: {x: 1}")},
        {"no legacySchema in v1beta1",
         .documents = WITH_SCHEMA("v1beta1", ", legacySchema: false", "!has(variables.params.x)")
                      CONSTRAINT("parameters: {x: 1}")},
        {"a loose schema",
         .documents = TEMPLATE_IN("v1alpha1", "openAPIV3Schema: {properties: {a: {type: array, "
                                  "items: string}, b: {default: 2}}}", "",
                                  VALIDATES("variables.params.b == 2"))
                      CONSTRAINT("parameters: {a: [x]}")},
    };
    // clang-format on
    EXPECT_ADMIT(cases);
}

// ---- Matching ----

static void load_match(const char *match, const char *request, Fixture *out) {
    Str documents = str_format(test_arena(),
                               TEMPLATE(REFUSES) CONSTRAINT("match: {%s}") "---\n" NAMESPACE(
                                   "name: team, labels: {env: prod}"),
                               match);
    fixture_load(&(AdmitCase){match, .documents = documents.ptr, .request = request}, out);
}

#define KINDS(groups, kinds) "kinds: [{apiGroups: [" groups "], kinds: [" kinds "]}]"
#define IN_PROD "namespaceSelector: {matchLabels: {env: prod}}"
#define IN_TEST "namespaceSelector: {matchLabels: {env: test}}"

static void every_field_of_match_must_hold(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        bool matches;
        const char *match, *request;
    } cases[] = {
        {true, KINDS("''", "Secret, ConfigMap")},
        {false, KINDS("''", "Secret")},
        {false, KINDS("apps", "ConfigMap")},
        {true, KINDS("'*'", "ConfigMap")},
        {true, KINDS("", "")},
        {true, "kinds: [{apiGroups: [apps], kinds: ['*']}, {kinds: [ConfigMap]}]"},
        {true, KINDS("example.com", "Mouse"),
         "resource: {group: example.com, version: v9, resource: mice}, "
         "object: " OBJECT("apiVersion: example.com/v9, kind: Mouse", "name: m")},
        {true, KINDS("'*'", "Service"),
         "resource: {group: example.com, version: v1, resource: svcs}, "
         "object: " OBJECT("apiVersion: example.com/v1, kind: Service", "name: s")},
        {false, KINDS("example.com", "Mouse"),
         "object: " OBJECT("apiVersion: example.com/v9, kind: Cat", "name: m")},
        {true, KINDS("''", "Pod"),
         SUBRESOURCE("", "pods", "ephemeralcontainers", "apiVersion: v1, kind: Pod")},
        {false, KINDS("''", "Pod"), SUBRESOURCE("", "pods", "status", "apiVersion: v1, kind: Pod")},
        {false, KINDS("apps", "Deployment"),
         SUBRESOURCE("apps", "deployments", "scale", "apiVersion: autoscaling/v1, kind: Scale")},
        {true, KINDS("autoscaling", "Scale"),
         SUBRESOURCE("apps", "statefulsets", "scale", "apiVersion: autoscaling/v1, kind: Scale")},
        {true, "", SUBRESOURCE("", "pods", "eviction", "apiVersion: policy/v1, kind: Eviction")},

        {true, "scope: Namespaced"},
        {false, "scope: Cluster"},
        {true, "scope: Cluster", "object: " NAMESPACE("name: team")},
        {false, "scope: Namespaced", "object: " NAMESPACE("name: team")},
        {false, "scope: Namespaced", NODE},

        {true, "namespaces: [other, team]"},
        {true, "namespaces: [other, 'te*']"},
        {true, "namespaces: ['*ea*']"},
        {false, "namespaces: ['*tea']"},
        {false, "namespaces: [team]", "object: " NAMESPACE("name: other")},
        {true, "namespaces: [team], excludedNamespaces: ['*']", NODE},
        {false, "excludedNamespaces: [team]"},
        {false, "excludedNamespaces: [other, '*am']"},
        {false, "excludedNamespaces: ['t*']", "object: " NAMESPACE("name: team")},
        {true, "excludedNamespaces: [other]"},

        {false, "labelSelector: {matchLabels: {a: b}}"},
        {true, "labelSelector: {matchLabels: {a: b}}",
         "object: " POD("name: p") ", oldObject: " POD("name: p, labels: {a: b}")},
        {true, "labelSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}",
         "operation: CONNECT, " SUBRESOURCE("", "pods", "exec", "apiVersion: v1, kind: PodExecOptions")},
        {true, IN_PROD},
        {false, IN_TEST},
        {false, KINDS("''", "ConfigMap") ", " IN_TEST},
        {true, IN_TEST, NODE},
        {false, IN_PROD, "object: " NAMESPACE("name: team")},
        {true, IN_PROD,
         "object: " NAMESPACE("name: team") ", oldObject: " NAMESPACE("name: team, labels: {env: prod}")},
        // The fields must all hold for the same one of the two objects.
        {false, IN_PROD ", labelSelector: {matchLabels: {a: b}}",
         "object: " NAMESPACE("name: team, labels: {a: b}")
         ", oldObject: " NAMESPACE("name: team, labels: {env: prod}")},

        {true, "name: settings"},
        {false, "name: setting"},
        {true, "name: '*ings'"},
        {true, "name: 'web*'", "object: " POD("generateName: web-")},
        {false, "name: web-", "object: " POD("generateName: web-")},
        {false, "name: '*b-'", "object: " POD("generateName: web-")},
        {true, "source: Original"},
        {false, "source: Generated"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Fixture fixture;
        load_match(cases[i].match, cases[i].request, &fixture);
        if (admit_fixture(&(AdmitCase){cases[i].match}, &fixture).allowed == cases[i].matches)
            fail_msg("row %zu, {%s}: wanted %d", i, cases[i].match, cases[i].matches);
    }
}

static Str describe_criteria(const char *match) {
    Fixture fixture;
    load_match(match, NULL, &fixture);
    const MatchCriteria *criteria = &policy_set_at(fixture.set, 0)->bindings[0].match;
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < criteria->rules.len; i++) {
        const MatchRule *rule = &criteria->rules.items[i];
        for (size_t j = 0; j < rule->resources.len; j++)
            buf_printf(&text, "%.*s:%.*s ", STR_ARG(value_str(rule->groups.items[0])),
                       STR_ARG(value_str(rule->resources.items[j])));
    }
    selector_write(&text, criteria->namespace_selector);
    buf_add_cstr(&text, policy_set_needs(fixture.set)->namespaces.len ? " (cached)" : "");
    return buf_str(&text);
}

static void the_webhook_is_no_wider_than_it_has_to_be(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {KINDS("'', apps", "Pod, Deployment"),
         ":pods :pods/ephemeralcontainers :pods/resize apps:deployments "},
        {KINDS("''", "Secret") ", excludedNamespaces: [kube-system, 'x*']",
         ":secrets kubernetes.io/metadata.name notin (kube-system)"},
        {KINDS("''", "Secret") ", namespaces: [a, 'x*']", ":secrets "},
        {KINDS("''", "Secret") ", " IN_PROD, ":secrets env=prod (cached)"},
        {KINDS("''", "Secret, Namespace") ", " IN_PROD, ":secrets :namespaces  (cached)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(cases[i][0], describe_criteria(cases[i][0]), cases[i][1]);
}

static void a_scoped_constraint_acts_only_at_its_points(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        const char *documents;
        unsigned actions[REQUEST_PURPOSE_COUNT];
    } cases[] = {
        {TEMPLATE(REFUSES) CONSTRAINT(SCOPES(SCOPED("warn", "validation.gatekeeper.sh") ", "
                                             SCOPED("deny", "audit.gatekeeper.sh"))),
         {ACTION_WARN, ACTION_DENY, 0}},
        {TEMPLATE(REFUSES) CONSTRAINT(SCOPES(SCOPED("dryrun", "*") ", "
                                             SCOPED("deny", "gator.gatekeeper.sh"))),
         {ACTION_AUDIT, ACTION_AUDIT, ACTION_AUDIT | ACTION_DENY}},
        {TEMPLATE(REFUSES) CONSTRAINT(SCOPES(SCOPED("deny", "vap.k8s.io"))), {0}},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AdmitCase row = {"scoped", .documents = cases[i].documents};
        Fixture fixture;
        fixture_load(&row, &fixture);
        assert_int_equal(policy_set_at(fixture.set, 0)->bindings[0].actions, cases[i].actions[0]);
        for (RequestPurpose purpose = 0; purpose < REQUEST_PURPOSE_COUNT; purpose++) {
            fixture.request.purpose = purpose;
            PolicyResultVec results = admit_fixture(&row, &fixture).results;
            assert_int_equal(results.len, cases[i].actions[purpose] != 0);
            assert_int_equal(results.len ? results.items[0].actions : 0, cases[i].actions[purpose]);
        }
    }
}

// ---- Loading ----

typedef enum {
    WARNS,
    INVALID,
    UNSUPPORTED
} LoadOutcome;

static void nothing_is_left_out_in_silence(void **state) {
    (void)state;
    // clang-format off
    static const struct {
        LoadOutcome outcome;
        const char *documents, *at, *says;
    } cases[] = {
        {UNSUPPORTED, REGO_TEMPLATE, "rego", "it has only Rego"},
        {UNSUPPORTED, OTHER("mutations", "Assign", ""), "Assign", "MutatingAdmissionPolicy"},
        {UNSUPPORTED, OTHER("expansion", "ExpansionTemplate", ""), "ExpansionTemplate", "pods"},
        {UNSUPPORTED, OTHER("config", "Config", "match: [{excludedNamespaces: [a], processes: ['*']}]"),
         "excludedNamespaces", "--exclude-namespace"},
        {UNSUPPORTED, OTHER("future", "Thing", ""), "future.gatekeeper.sh/v1", "newer usher"},
        {WARNS, OTHER("config", "Config", "match: [{excludedNamespaces: [a], processes: [sync]}]"),
         "Config", "has no effect"},
        {WARNS, OTHER("syncset", "SyncSet", ""), "SyncSet", "only Rego"},
        {WARNS, OTHER("externaldata", "Provider", ""), "Provider", "only Rego"},
        {INVALID, OTHER("constraint", "K", ""), "constraint.gatekeeper.sh/v1", "did you mean"},
        {INVALID, OTHER("constraints", "K", ""), "constraints.gatekeeper.sh/v1", "/v1beta1"},

        {WARNS, TEMPLATE(REFUSES), "k", "no constraint of the kind K"},
        {INVALID, HOLDS("object.x.startWith('a')"), "startWith", "startsWith"},
        {WARNS, TEMPLATE("validations: [{expression: 'false', messageExpression: object.kind}]")
                CONSTRAINT(""), "object.kind", "never used"},
        {INVALID, HOLDS("params.x == 1"), "params", "`variables.params`"},
        {INVALID, HOLDS("authorizer != null"), "authorizer", "no authorizer"},
        {INVALID, HOLDS("usher.now() != null"), "now", "undeclared"},
        {INVALID, TEMPLATE("validation: []"), "validation", "did you mean 'validations'"},
        {INVALID, TEMPLATE(REFUSES ", variables: [{name: anyObject, expression: '1'}]"),
         "anyObject", "reserves"},
        {INVALID, TEMPLATE(REFUSES ", matchCondition: [{name: gatekeeper_internal_x, expression: 'true'}]"),
         "gatekeeper_internal_x", "reserves"},
        {WARNS, TEMPLATE(REFUSES ", matchConditions: []") CONSTRAINT(""), "matchConditions", "ignored"},
        {INVALID, TEMPLATE_IN("v2", "", "", REFUSES), "templates.gatekeeper.sh/v2", "/v1"},
        {INVALID, TEMPLATE_IN("v1", "openAPIV3Schema: {properties: {}}", "", REFUSES),
         "openAPIV3Schema", "needs a `type`"},

        {INVALID, CONSTRAINT(""), "K", "has no template"},
        {INVALID, CONSTRAINT("enforcementAction: Deny"), "Deny", "did you mean 'deny'"},
        {INVALID, CONSTRAINT("enforcementAction: scoped"), "scoped", "needs scopedEnforcementActions"},
        {INVALID, CONSTRAINT("match: {namespaces: [a*b]}"), "a*b", "at its start or its end"},
        {INVALID, CONSTRAINT("match: {scope: Namespace}"), "Namespace", "Namespaced"},
        {INVALID, WITH_SCHEMA("v1", "", "true") CONSTRAINT("parameters: {most: many}"),
         "many", "spec.parameters.most must be a whole number"},
        {WARNS, WITH_SCHEMA("v1", "", "true") CONSTRAINT("parameters: {mostt: 1}"),
         "mostt", "did you mean 'most'"},
        {WARNS, TEMPLATE(REFUSES) CONSTRAINT("match: {" KINDS("''", "Deployment") "}"),
         "Deployment", "in the group 'apps'"},
        {WARNS, TEMPLATE(REFUSES) CONSTRAINT("match: {" KINDS("v1", "Pod") "}"),
         "Pod", "in the group ''"},
        {WARNS, TEMPLATE(REFUSES) CONSTRAINT("match: {source: Generated}"), "Generated", "nothing"},
        {WARNS, TEMPLATE(REFUSES) CONSTRAINT(SCOPES(SCOPED("deny", "vap.k8s.io"))),
         "scopedEnforcementActions", "validation.gatekeeper.sh"},
        {WARNS, TEMPLATE(REFUSES) CONSTRAINT(SCOPES(SCOPED("deny", "gator.gatekeeper.sh"))),
         "scopedEnforcementActions", "only in a Suite"},
        {WARNS, TEMPLATE(REFUSES) CONSTRAINT("scopedEnforcementActions: [" SCOPED("warn", "*") "]"),
         "scopedEnforcementActions", "is ignored"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        NodeVec documents = test_documents(cases[i].documents);
        const PolicySet *set;
        DiagVec warnings = {0};
        Diag diag = {0};
        bool loads =
            policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, &set, &warnings, &diag);
        LoadOutcome got = loads ? WARNS : diag.code == DIAG_UNSUPPORTED ? UNSUPPORTED : INVALID;
        if (got != cases[i].outcome || (loads && warnings.len != 1))
            fail_msg("%s: got %d, %zu warnings: %s", cases[i].says, got, warnings.len,
                     diag.message);
        const Diag *said = loads ? &warnings.items[0] : &diag;
        Buf text = buf_in(test_arena());
        diag_render_brief(&text, said);
        expect_contains(cases[i].at, buf_str(&text), cases[i].says);
        expect_text(cases[i].says, span_text(said->span), cases[i].at);
    }
}

static bool loads_with_kinds(size_t count) {
    Buf kinds = buf_in(test_arena());
    for (size_t i = 0; i < count; i++)
        buf_printf(&kinds, "K%zu, ", i);
    NodeVec documents = test_documents(
        str_format(test_arena(),
                   TEMPLATE(REFUSES) CONSTRAINT("match: {" KINDS("a.io, b.io", "%.*s") "}"),
                   STR_ARG(buf_str(&kinds)))
            .ptr);
    const PolicySet *set;
    return policy_set_load(test_arena(), &documents, &(PolicyOptions){0}, &set, &(DiagVec){0},
                           &(Diag){0});
}

static void the_pairs_of_groups_and_kinds_are_limited(void **state) {
    (void)state;
    assert_true(loads_with_kinds(1000));
    assert_false(loads_with_kinds(1001));
}

static const SkippedPolicyVec *skipped_of(const char *text, PolicyOptions options) {
    Fixture fixture;
    fixture_load(&(AdmitCase){text, .documents = text, .policy_options = options}, &fixture);
    assert_int_equal(policy_set_count(fixture.set), 0);
    return policy_set_skipped(fixture.set);
}

static void a_constraint_shares_the_fate_of_its_template(void **state) {
    (void)state;
    const SkippedPolicyVec *skipped = skipped_of(
        CONSTRAINT("") REGO_TEMPLATE, (PolicyOptions){.skipping = POLICY_SKIP_UNSUPPORTED});
    assert_int_equal(skipped->len, 2);
    assert_int_equal(skipped->items[1].cause.code, DIAG_UNSUPPORTED);

    skipped = skipped_of(CONSTRAINT("match: {scope: namespaced}, stray: 1") REGO_TEMPLATE,
                         (PolicyOptions){.skipping = POLICY_SKIP_UNSUPPORTED});
    assert_int_equal(skipped->len, 2);

    skipped = skipped_of(HOLDS("(") CONSTRAINT(""), (PolicyOptions){.skipping = POLICY_SKIP_ANY});
    assert_int_equal(skipped->len, 2);
    expect_contains("broken", str_from(skipped->items[1].cause.message), "has an error");

    assert_int_equal(skipped_of(CONSTRAINT(""), (PolicyOptions){.is_partial = true})->len, 0);

    // A ConfigMap with such a constraint is refused, and does not wait for the template.
    skipped = skipped_of(CONSTRAINT("stray: 1"),
                         (PolicyOptions){.is_partial = true, .skipping = POLICY_SKIP_ANY});
    assert_int_equal(skipped->len, 1);
    assert_false(skipped->items[0].lacks_policy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_violation_has_the_action_and_the_words_of_its_constraint),
        cmocka_unit_test(expressions_see_what_gatekeeper_shows_them),
        cmocka_unit_test(parameters_are_defaulted_and_pruned),
        cmocka_unit_test(every_field_of_match_must_hold),
        cmocka_unit_test(the_webhook_is_no_wider_than_it_has_to_be),
        cmocka_unit_test(a_scoped_constraint_acts_only_at_its_points),
        cmocka_unit_test(nothing_is_left_out_in_silence),
        cmocka_unit_test(the_pairs_of_groups_and_kinds_are_limited),
        cmocka_unit_test(a_constraint_shares_the_fate_of_its_template),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
