// The policies of Kyverno and Gatekeeper in an installation: from ConfigMaps to webhooks.
#include "controller/policies/validator.h"
#include "controller/registration/plan.h"
#include "controller/registration/state.h"
#include "data/build.h"
#include "data/json.h"
#include "source/config_map.h"
#include "source/well_known.h"
#include "support/catalog.h"
#include "support/kyverno.h"
#include "support/test.h"

// clang-format off
#define ALL(...) LIST_OF(test_arena(), __VA_ARGS__)
#define RULES(groups, versions, resources) \
    "{resourceRules: [{apiGroups: [" groups "], apiVersions: [" versions "], " \
    "resources: [" resources "], operations: [CREATE]}]}"
#define PODS RULES("''", "v1", "pods")
#define SECRETS RULES("''", "v1", "secrets")
#define CHECKING(match, expression) \
    "matchConstraints: " match ", validations: [{expression: \"" expression "\"}]"
#define VALIDATING(name, match, more) \
    KYVERNO("ValidatingPolicy", "name: " name, CHECKING(match, "false") ", " more)
#define NAMESPACED(namespace) \
    KYVERNO("NamespacedValidatingPolicy", "name: p, namespace: " namespace, CHECKING(SECRETS, "false"))
#define JSON_MODE(name) KYVERNO("ValidatingPolicy", "name: " name, "evaluation: {mode: JSON}")
#define EXCEPTION(kind) \
    KYVERNO("PolicyException", "name: e, namespace: any", "policyRefs: [{name: p, kind: " kind "}]")
#define LEGACY(kinds) \
    "{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [" \
    "{name: r, match: {any: [{resources: {kinds: [" kinds "], operations: [CREATE]}}]}, " \
    "validate: {failureAction: Enforce, cel: {expressions: [{expression: 'false'}]}}}]}}\n---\n"
#define TEMPLATE(type) \
    "{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, metadata: {name: no1}, " \
    "spec: {crd: {spec: {names: {kind: No1}, validation: {openAPIV3Schema: {type: object, " \
    "properties: {limit: {type: " type "}}}}}}, targets: [{target: admission.k8s.gatekeeper.sh, " \
    "code: [{engine: K8sNativeValidation, source: {validations: [{expression: 'false'}]}}]}]}}\n---\n"
#define CONSTRAINT(spec) \
    "{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: No1, metadata: {name: p}, " \
    "spec: {" spec "}}\n---\n"
#define LIMITED(limit) \
    CONSTRAINT("match: {kinds: [{apiGroups: [''], kinds: [Secret]}]}, parameters: {limit: " limit "}")
#define CONSTRAINT_ID "ConstraintTemplate:no1/No1:p"
// clang-format on

static const char *with_native(const char *text) {
    return str_format(test_arena(), "%s\n---\n%s", test_policy("p", SECRETS, "", ""), text).ptr;
}

static const Catalog *catalog_of(const char *config, const char *text) {
    return test_catalog(config, ALL(test_config_map("c", text)), NULL);
}

static WebhookRequirementVec required(const Catalog *catalog, const Catalog *registered) {
    WebhookGroup group = {0};
    if (registered)
        group.members = required(registered, NULL);
    return requirements_of(test_arena(), catalog, ADMISSION_VALIDATING,
                           &(WebhookGroupVec){&group, 1, 1});
}

static Str ids_of(WebhookRequirementVec requirements) {
    StrVec ids = {0};
    for (size_t i = 0; i < requirements.len; i++)
        assert_true(VEC_PUSH(test_arena(), &ids, requirements.items[i].id));
    return str_join(test_arena(), &ids, " ");
}

// Fails unless there is exactly one problem, and it is as described.
static void expect_problem(const Catalog *catalog, const char *source, bool is_error,
                           const char *text) {
    const SourceProblem *problem = catalog->problems.items;
    if (catalog->problems.len != 1 || problem->is_error != is_error ||
        !str_is(problem->source.name, source) || !strstr(problem->diag.message, text))
        fail_msg("wanted '%s', but of %zu problems the first is: %s", text, catalog->problems.len,
                 problem ? problem->diag.message : "");
}

// ---- Identity ----

static void policies_of_other_kinds_and_namespaces_may_share_a_name(void **state) {
    (void)state;
    const Catalog *catalog = test_catalog(
        "{}",
        ALL(test_config_map("a", with_native(NAMESPACED("one"))),
            test_config_map("b", NAMESPACED("two") VALIDATING("p", PODS, "")),
            test_config_map("c", LEGACY("Secret")), test_config_map("d", NAMESPACED("two"))),
        NULL);
    expect_text("ids", ids_of(required(catalog, NULL)),
                "ClusterPolicy:p/r NamespacedValidatingPolicy:one:p/ "
                "NamespacedValidatingPolicy:two:p/ ValidatingPolicy:p/ ValidatingPolicy:p/autogen "
                "ValidatingPolicy:p/autogen-cronjob p/p");
    expect_problem(catalog, "d", true, "'b' already has a NamespacedValidatingPolicy 'two/p'");
}

static void the_state_keeps_all_that_a_member_needs(void **state) {
    (void)state;
    Arena *arena = test_arena();
    const Catalog *catalog =
        catalog_of("{}", LEGACY("Widget")
                             VALIDATING("q", SECRETS, "webhookConfiguration: {timeoutSeconds: 9}"));
    WebhookGroup group = {STR("g"), required(catalog, NULL)};
    Str text = registration_state_format(arena, &(RegistrationState){0},
                                         (RegistrationState){.groups = {&group, 1, 1}}, 1);
    const WebhookRequirement *read =
        registration_state_parse(arena, text).groups.items[0].members.items;
    expect_text("kinds", json_text(arena, read[0].kinds), "[\"Widget\"]");
    expect_text("engine", read[1].engine, "Kyverno");
    expect_text("source", read[1].binding_source, "c");
    assert_int_equal(read[1].timeout_seconds, 9);
}

// ---- Documents that do not load ----

static void a_document_that_the_first_release_ignored_spares_the_others(void **state) {
    (void)state;
    Value mixed =
        ALL(test_config_map("c", with_native(JSON_MODE("j") VALIDATING("q", SECRETS, ""))));
    const Catalog *catalog = NULL;
    for (int pass = 0; pass < 2; pass++) {
        catalog = test_catalog("{}", mixed, catalog);
        expect_text("ids", ids_of(required(catalog, NULL)), "ValidatingPolicy:q/ p/p");
        expect_problem(catalog, "c", true, "usher cannot run the ValidatingPolicy 'j'");
    }
    catalog = test_catalog("{}", ALL(test_config_map("c", "kind: [")), catalog);
    assert_int_equal(catalog->bound.len, 2);
}

static void skipping_is_a_warning_until_it_is_switched_off(void **state) {
    (void)state;
    Value mixed = ALL(test_config_map("c", with_native(JSON_MODE("j"))));
    const Catalog *catalog = NULL;
    for (int pass = 0; pass < 2; pass++) {
        catalog = test_catalog("{skipUnsupported: 'true'}", mixed, catalog);
        expect_problem(catalog, "c", false, "usher skips the ValidatingPolicy 'j'");
    }
    expect_problem(test_catalog("{}", mixed, catalog), "c", true, "usher cannot run");
}

static void the_constraints_of_a_skipped_template_are_skipped_too(void **state) {
    (void)state;
    const char *rego = "{apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, "
                       "metadata: {name: no1}, spec: {crd: {spec: {names: {kind: No1}}}, targets: "
                       "[{target: admission.k8s.gatekeeper.sh, rego: 'package no1'}]}}";
    const Catalog *catalog =
        test_catalog("{skipUnsupported: 'true'}",
                     ALL(test_config_map("c", CONSTRAINT("")), test_config_map("t", rego)), NULL);
    assert_int_equal(catalog->problems.len, 2);
    assert_false(catalog->problems.items[0].is_error || catalog->problems.items[1].is_error);
}

static void a_typo_does_not_switch_a_policy_off(void **state) {
    (void)state;
    const Catalog *good = catalog_of("{}", VALIDATING("p", SECRETS, ""));
    Value broken = test_config_map("c", VALIDATING("p", SECRETS, "typo: 1"));
    assert_int_equal(test_catalog("{}", ALL(broken), good)->bound.len, 1);
    const Catalog *restarted = test_catalog("{}", ALL(broken), NULL);
    assert_int_equal(restarted->bound.len, 0);
    expect_text("kept", ids_of(required(restarted, good)), "ValidatingPolicy:p/");

    Value moved = test_config_map("d", VALIDATING("p", SECRETS, ""));
    WebhookRequirementVec now = required(test_catalog("{}", ALL(broken, moved), NULL), good);
    expect_text("moved", now.items[0].policy_source, "d");
}

// ---- Templates and constraints in different ConfigMaps ----

static void a_constraint_waits_for_its_template(void **state) {
    (void)state;
    Value template = test_config_map("t", TEMPLATE("integer"));
    Value constraint = test_config_map("c", LIMITED("1"));
    const Catalog *alone = test_catalog("{}", ALL(constraint), NULL);
    expect_problem(alone, "c", true, "No1");
    const Catalog *both = test_catalog("{}", ALL(constraint, template), alone);
    assert_int_equal(both->problems.len, 0);
    expect_text("ids", ids_of(required(both, NULL)), CONSTRAINT_ID);

    const Catalog *deleted = test_catalog("{}", ALL(constraint), both);
    expect_problem(deleted, "c", true, "No1");
    assert_int_equal(required(deleted, both).len, 0);
    const Catalog *broken = test_catalog("{}", ALL(constraint, test_config_map("t", "{")), NULL);
    expect_text("kept", ids_of(required(broken, both)), CONSTRAINT_ID);
}

static void a_constraint_that_breaks_the_schema_stays_in_force(void **state) {
    (void)state;
    Value template = test_config_map("t", TEMPLATE("integer"));
    Value wrong = ALL(test_config_map("c", LIMITED("many")), template);
    const Catalog *good =
        test_catalog("{}", ALL(test_config_map("c", LIMITED("1")), template), NULL);
    const Catalog *running = good;
    for (int pass = 0; pass < 2; pass++) {
        running = test_catalog("{}", wrong, running);
        expect_problem(running, "c", true, "must be a whole number");
        assert_int_equal(running->bound.len, 1);
    }
    const Catalog *restarted = test_catalog("{}", wrong, NULL);
    assert_non_null(catalog_invalid_source(restarted, STR("c")));
    expect_text("kept", ids_of(required(restarted, good)), CONSTRAINT_ID);
}

static Verdict try_write(Value stored, Value config_map) {
    Arena *arena = test_arena();
    PolicySourceVec sources = config_map_sources(arena, STR("usher"), stored);
    PolicySource candidate = config_map_source(arena, STR("usher"), config_map);
    Verdict verdict;
    assert_true(validator_check(arena, arena, test_catalog("{}", stored, NULL), &sources,
                                &candidate, &verdict, &(ValidatorNeeds){0}));
    return verdict;
}

static void the_validator_takes_any_order_and_names_what_a_write_breaks(void **state) {
    (void)state;
    Value template = test_config_map("t", TEMPLATE("integer"));
    Value constraint = test_config_map("c", LIMITED("1"));
    Verdict first = try_write(NO_VALUE, constraint);
    assert_true(first.allowed && first.warnings.len == 1);
    assert_false(try_write(ALL(template), test_config_map("c", LIMITED("many"))).allowed);
    assert_false(try_write(NO_VALUE, test_config_map("c", JSON_MODE("j"))).allowed);

    Verdict change = try_write(ALL(template, constraint), test_config_map("t", TEMPLATE("string")));
    assert_true(change.allowed && change.warnings.len > 0);
    assert_true(str_has_prefix(change.warnings.items[change.warnings.len - 1],
                               STR("this breaks the ConfigMap 'c'")));
}

static void the_validator_sees_the_policies_that_a_write_names(void **state) {
    (void)state;
    Value stored = ALL(test_config_map("a", VALIDATING("p", SECRETS, "")),
                       test_config_map("b", VALIDATING("q", SECRETS, "")));
    assert_false(try_write(stored, test_config_map("c", VALIDATING("p", PODS, ""))).allowed);
    Verdict excuse = try_write(stored, test_config_map("c", EXCEPTION("ValidatingPolicy")));
    assert_true(excuse.allowed && excuse.warnings.len == 0);
}

// ---- Webhooks ----

// The webhook after the policy validator, or absent.
static Value webhook_of(const char *config, const char *text) {
    const Catalog *catalog = catalog_of(config, text);
    assert_null(catalog_invalid_source(catalog, STR("c")));
    WebhookPlan plan =
        plan_make(test_arena(), &(PlanInput){&catalog->config, ADMISSION_VALIDATING,
                                             .requirements = required(catalog, NULL)});
    return value_at(plan_to_json(test_arena(), &plan), 1);
}

#define IGNORING "{ignoreEngineExclusions: 'true'}"

// clang-format off
static const struct {
    const char *name, *config, *documents, *field;
    const char *has, *lacks; // parts of the field's JSON; `has` is NULL if there is no webhook
} webhooks[] = {
    {"Deny fails closed", "{}", VALIDATING("p", PODS, ""), "failurePolicy", "Fail"},
    {"Audit fails open", "{}", VALIDATING("p", PODS, "validationActions: [Audit]"),
     "failurePolicy", "Ignore"},
    {"dryrun fails open", "{}", TEMPLATE("integer") CONSTRAINT("enforcementAction: dryrun"),
     "failurePolicy", "Ignore"},
    {"the timeout", "{}", VALIDATING("p", PODS, "webhookConfiguration: {timeoutSeconds: 17}"),
     "timeoutSeconds", "17"},
    {"copies", "{}", VALIDATING("p", PODS, ""), "rules", "cronjobs", "replicasets"},
    {"all copies", IGNORING, VALIDATING("p", PODS, ""), "rules", "replicasets"},
    {"Kyverno's namespaces", "{}", VALIDATING("p", PODS, ""), "namespaceSelector", "kube-public"},
    {"all namespaces", IGNORING, VALIDATING("p", PODS, ""), "namespaceSelector", "kube-system",
     "kube-public"},
    {"a tenant's namespace", "{}", NAMESPACED("one"), "namespaceSelector",
     "\"operator\":\"In\",\"values\":[\"one\"]"},
    {"its own conditions stay with usher", "{}",
     VALIDATING("p", SECRETS, "matchConditions: [{name: own, expression: 'true'}]"),
     "matchConditions", "system:nodes", "own"},
    {"a wildcard beside names", "{}", VALIDATING("p", RULES("'*', apps", "v1, '*'", "secrets"), ""),
     "rules", "\"apiGroups\":[\"*\"],\"apiVersions\":[\"*\"]"},
    {"an unknown kind", "{}", LEGACY("Widget"), "matchConditions", "kind in [\\\"Widget\\\"]"},
    {"Gatekeeper's operations", "{}", TEMPLATE("integer") LIMITED("1"), "rules", "UPDATE", "DELETE"},
    {"Gatekeeper's subresources", "{}", TEMPLATE("integer") CONSTRAINT(""), "rules", "pods/exec", "*/*"},
    {"no admission", "{}", VALIDATING("p", PODS, "evaluation: {admission: {enabled: false}}")},
    {"a constraint only for audits", "{}", TEMPLATE("integer") CONSTRAINT("enforcementAction: scoped, "
     "scopedEnforcementActions: [{action: deny, enforcementPoints: [{name: audit.gatekeeper.sh}]}]")},
    {"a kind that cannot exist", "{}",
     TEMPLATE("integer") CONSTRAINT("match: {kinds: [{apiGroups: [apps], kinds: [Secret]}]}")},
    {"only what is left out", "{}", VALIDATING("p", RULES("''", "v1", "nodes"), "")},
};
// clang-format on

static void webhooks_follow_from_the_policies(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(webhooks); i++) {
        Value webhook = webhook_of(webhooks[i].config, webhooks[i].documents);
        const char *has = webhooks[i].has, *lacks = webhooks[i].lacks;
        Value field = has ? value_field(webhook, webhooks[i].field) : webhook;
        Str text = value_exists(field) ? json_text(test_arena(), field) : STR("");
        if ((has ? !str_contains(text, str_from(has)) : text.len > 0) ||
            (lacks && str_contains(text, str_from(lacks))))
            fail_msg("%s: %.*s", webhooks[i].name, STR_ARG(text));
    }
}

static void a_policy_that_its_engine_would_never_run_gets_a_warning(void **state) {
    (void)state;
    expect_problem(catalog_of("{}", VALIDATING("p", RULES("''", "v1", "nodes"), "")), "c", false,
                   "only requests that Kyverno leaves out");
    expect_problem(catalog_of("{}", NAMESPACED("kube-public")), "c", false,
                   "not enforced in kube-public");
}

static void a_list_of_kinds_or_namespaces_that_is_excluded_gets_a_warning(void **state) {
    (void)state;
    expect_problem(
        catalog_of("{}", TEMPLATE("integer") CONSTRAINT(
                             "match: {scope: Namespaced, namespaces: [a, kube-system]}")),
        "c", false, "not enforced in kube-system");
    expect_problem(
        catalog_of("{}", TEMPLATE("integer") CONSTRAINT("match: {kinds: [{kinds: [Lease]}]}")), "c",
        false, "not enforced in the group coordination.k8s.io");
    expect_problem(catalog_of("{}", LEGACY("ValidatingWebhookConfiguration")), "c", false,
                   "shows those to no webhook");
}

static const Catalog *mutating_catalog(const char *exception, const Catalog *previous) {
    const char *policy = test_policy(
        "p", PODS,
        "reinvocationPolicy: Never, matchConditions: [{name: a, expression: object.spec.a == 1}], "
        "mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{}]'}}]",
        "");
    return test_catalog("{}", ALL(test_config_map("a", policy), test_config_map("b", exception)),
                        previous);
}

static WebhookRequirement mutating_requirement(const char *exception, const Catalog *previous) {
    const Catalog *catalog = mutating_catalog(exception, previous);
    return requirements_of(test_arena(), catalog, ADMISSION_MUTATING, &(WebhookGroupVec){0})
        .items[0];
}

// The API server would refuse a request on which the condition fails, even an excused one.
static void an_exception_changes_the_revision_and_keeps_conditions_with_usher(void **state) {
    (void)state;
    WebhookRequirement plain = mutating_requirement("", NULL);
    WebhookRequirement excused = mutating_requirement(EXCEPTION("MutatingAdmissionPolicy"), NULL);
    assert_true(value_exists(plain.match_conditions));
    assert_false(value_exists(excused.match_conditions));
    assert_false(str_eq(plain.revision, excused.revision));
}

static void replicas_agree_whether_or_not_they_have_a_last_good_exception(void **state) {
    (void)state;
    const Catalog *good = mutating_catalog(EXCEPTION("MutatingAdmissionPolicy"), NULL);
    assert_int_equal(mutating_catalog("{", good)->bound.items[0].binding->exceptions.len, 1);
    WebhookRequirement running = mutating_requirement("{", good);
    WebhookRequirement restarted = mutating_requirement("{", NULL);
    assert_true(str_eq(running.revision, restarted.revision));
    assert_true(value_equal(running.match_conditions, restarted.match_conditions));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(policies_of_other_kinds_and_namespaces_may_share_a_name),
        cmocka_unit_test(the_state_keeps_all_that_a_member_needs),
        cmocka_unit_test(a_document_that_the_first_release_ignored_spares_the_others),
        cmocka_unit_test(skipping_is_a_warning_until_it_is_switched_off),
        cmocka_unit_test(the_constraints_of_a_skipped_template_are_skipped_too),
        cmocka_unit_test(a_typo_does_not_switch_a_policy_off),
        cmocka_unit_test(a_constraint_waits_for_its_template),
        cmocka_unit_test(a_constraint_that_breaks_the_schema_stays_in_force),
        cmocka_unit_test(the_validator_takes_any_order_and_names_what_a_write_breaks),
        cmocka_unit_test(the_validator_sees_the_policies_that_a_write_names),
        cmocka_unit_test(webhooks_follow_from_the_policies),
        cmocka_unit_test(a_policy_that_its_engine_would_never_run_gets_a_warning),
        cmocka_unit_test(an_exception_changes_the_revision_and_keeps_conditions_with_usher),
        cmocka_unit_test(a_list_of_kinds_or_namespaces_that_is_excluded_gets_a_warning),
        cmocka_unit_test(replicas_agree_whether_or_not_they_have_a_last_good_exception),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
