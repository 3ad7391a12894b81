#include "source/adopted.h"

#include "controller/registration/plan.h"
#include "data/build.h"
#include "policy/dialect/dialect.h"
#include "source/config_map.h"
#include "support/catalog.h"
#include "support/test.h"

#define KYVERNO "apiVersion: policies.kyverno.io/v1, "
#define MATCH                                                                                      \
    "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: "          \
    "[secrets], operations: [CREATE]}]}"
#define ALL(...) LIST_OF(test_arena(), __VA_ARGS__)
#define KEY "ValidatingPolicy.policies.kyverno.io//p"

static const char *policy_text(const char *kind, const char *metadata, const char *expression) {
    return str_format(test_arena(),
                      "{" KYVERNO "kind: %s, metadata: {%s}, spec: {" MATCH
                      ", validations: [{expression: 'true'}, {expression: \"%s\"}]}}",
                      kind, metadata, expression)
        .ptr;
}

static Value policy(const char *name, const char *expression) {
    Str metadata = str_format(test_arena(), "name: %s", name);
    return test_yaml(policy_text("ValidatingPolicy", metadata.ptr, expression));
}

static const Catalog *load(CatalogInput input, const char *config, Value objects) {
    Arena *arena = test_arena();
    input.config = test_catalog(config, NO_VALUE, NULL)->config;
    for (size_t i = 0; i < value_item_count(objects); i++)
        assert_true(VEC_PUSH(arena, &input.sources, adopted_source(arena, objects.items[i])));
    Catalog *catalog = ARENA_NEW(arena, Catalog, 1);
    assert_true(catalog && catalog_load(arena, &input, catalog, &(Diag){0}));
    return catalog;
}

static void only_what_the_author_wrote_counts(void **state) {
    (void)state;
    Arena *arena = test_arena();
    static const struct {
        const char *path, *value;
        bool counts;
    } cases[] = {
        {"status", "{ready: true}"},
        {"metadata.resourceVersion", "'7'"},
        {"metadata.generation", "2"},
        {"metadata.finalizers", "[a]"},
        {"metadata.managedFields", "[{}]"},
        {"metadata.annotations", "{kubectl.kubernetes.io/last-applied-configuration: x}"},
        {"metadata.annotations", "{usher.internal/mode: warn}", true},
        {"metadata.labels", "{a: b}", true},
        {"spec.failurePolicy", "Ignore", true},
    };
    Value object = policy("p", "true");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value changed = value_with_path(arena, object, cases[i].path, test_yaml(cases[i].value));
        if (value_equal(adopted_content(arena, object), adopted_content(arena, changed)) ==
            cases[i].counts)
            fail_msg("%s: %s", cases[i].path, cases[i].value);
    }
}

static void an_error_names_the_object_and_the_field(void **state) {
    (void)state;
    Value good = policy("p", "true");
    const struct {
        Value object;
        const char *error;
    } cases[] = {
        {policy("p", "1 + nothing > 0"),
         "ValidatingPolicy/p: spec.validations[1].expression, at `nothing`: "},
        {value_with_path(test_arena(), good, "spec.failurePolicy", value_int(1)),
         "ValidatingPolicy/p: spec.failurePolicy: "},
        {test_yaml(policy_text("ValidatingPolicy", "name: p, annotations: {usher.internal/mode: x}",
                               "true")),
         "ValidatingPolicy/p: metadata.annotations.usher.internal/mode: "},
        {test_yaml(policy_text("NamespacedValidatingPolicy", "name: p, namespace: shop", "1")),
         "NamespacedValidatingPolicy/shop/p: spec.validations[1].expression: "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const Catalog *catalog = load((CatalogInput){0}, "{}", ALL(cases[i].object));
        assert_int_equal(catalog->problems.len, 1);
        expect_contains("error", str_from(catalog->problems.items[0].diag.message), cases[i].error);
        assert_null(catalog->problems.items[0].diag.span.source);
    }
}

static void the_last_good_version_outlasts_several_bad_ones(void **state) {
    (void)state;
    const Catalog *catalog = load((CatalogInput){0}, "{}", ALL(policy("p", "false")));
    const char *const mistakes[] = {"1 +", "2 +"};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        catalog = load((CatalogInput){.previous = catalog}, "{}",
                       ALL(policy("p", mistakes[i]), policy("q", "true")));
        assert_int_equal(catalog->bound.len, 2);
        assert_int_equal(catalog->problems.len, 1);
        assert_non_null(catalog_invalid_source(catalog, STR(KEY)));
    }
}

static void a_config_map_keeps_a_name_from_an_older_object(void **state) {
    (void)state;
    Arena *arena = test_arena();
    const char *text =
        policy_text("NamespacedValidatingPolicy", "name: p, namespace: shop", "true");
    Value config_map = value_with_path(arena, test_config_map("own", text),
                                       "metadata.creationTimestamp", value_cstr("2030"));
    CatalogInput input = {.sources = config_map_sources(arena, STR("usher"), ALL(config_map))};
    const Catalog *catalog = load(input, "{}", ALL(test_yaml(text)));
    expect_text("source", catalog_source_key(arena, catalog, catalog->documents.items[0]), "own");
    assert_true(catalog->problems.len == 1 && catalog->problems.items[0].awaits_other_source);
}

static void exceptions_count_only_in_chosen_namespaces(void **state) {
    (void)state;
    static const struct {
        const char *namespace_name;
        size_t in_force;
    } cases[] = {{"usher-system", 1}, {"security", 1}, {"shop", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str exception = str_format(test_arena(),
                                   "{" KYVERNO "kind: PolicyException, metadata: {name: e, "
                                   "namespace: %s}, spec: {policyRefs: [{kind: ValidatingPolicy, "
                                   "name: p}]}}",
                                   cases[i].namespace_name);
        const Catalog *catalog = load((CatalogInput){0}, "{exceptionNamespaces: security}",
                                      ALL(policy("p", "false"), test_yaml(exception.ptr)));
        assert_int_equal(catalog->bound.items[0].binding->exceptions.len, cases[i].in_force);
        assert_int_equal(catalog->problems.len, 1 - cases[i].in_force);
    }
}

static size_t registered_count(const Catalog *catalog, WebhookRequirementVec members) {
    WebhookGroup group = {.members = members};
    return requirements_of(test_arena(), catalog, ADMISSION_VALIDATING,
                           &(WebhookGroupVec){&group, 1, 1})
        .len;
}

static void an_unread_kind_keeps_what_is_registered_and_adds_nothing(void **state) {
    (void)state;
    const Catalog *before = load((CatalogInput){0}, "{}", ALL(policy("p", "false")));
    WebhookRequirementVec members =
        requirements_of(test_arena(), before, ADMISSION_VALIDATING, &(WebhookGroupVec){0});
    const struct {
        const char *group, *kind;
        size_t kept;
    } cases[] = {{"policies.kyverno.io", "ValidatingPolicy", 1},
                 {"policies.kyverno.io", "", 1},
                 {"policies.kyverno.io", "MutatingPolicy", 0},
                 {"kyverno.io", "", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        UnreadKind unread = {str_from(cases[i].group), str_from(cases[i].kind), .is_needed = true};
        CatalogInput input = {.unread = {&unread, 1, 1}};
        const Catalog *fresh = load(input, "{}", NO_VALUE);
        input.previous = before;
        const Catalog *running = load(input, "{}", NO_VALUE);
        assert_int_equal(running->bound.len, cases[i].kept);
        assert_int_equal(registered_count(fresh, members), cases[i].kept);
        assert_int_equal(registered_count(running, members), cases[i].kept);
        // Another replica has seen the policy go.
        assert_int_equal(registered_count(running, (WebhookRequirementVec){0}), 0);
    }
}

static void tenants_do_not_shorten_the_timeouts_of_others(void **state) {
    (void)state;
    Arena *arena = test_arena();
    ListBuilder objects = {.arena = arena};
    for (size_t i = 0; i < 20; i++) {
        Str text =
            str_format(arena,
                       "{" KYVERNO "kind: %sMutatingPolicy, metadata: {name: p%.*s}, spec: {" MATCH
                       ", mutations: [{patchType: JSONPatch, jsonPatch: {expression: "
                       "\"[JSONPatch{op: 'remove', path: '/data'}]\"}}]}}",
                       i ? "Namespaced" : "",
                       STR_ARG(i ? str_format(arena, ", namespace: t%zu", i) : STR("")));
        list_add(&objects, test_yaml(text.ptr));
    }
    const Catalog *catalog = load((CatalogInput){0}, "{}", list_finish(&objects));
    PlanInput input = {
        .config = &catalog->config,
        .phase = ADMISSION_MUTATING,
        .requirements = requirements_of(arena, catalog, ADMISSION_MUTATING, &(WebhookGroupVec){0})};
    WebhookPlan plan = plan_make(arena, &input);
    Value webhooks = plan_to_json(arena, &plan);
    assert_int_equal(webhooks.len, 20);
    for (size_t i = 0; i < webhooks.len; i++)
        assert_int_equal(value_field(webhooks.items[i], "timeoutSeconds").integer, i ? 2 : 5);
}

static void engines_know_their_webhook_configurations(void **state) {
    (void)state;
    static const struct {
        const char *metadata, *owner;
    } cases[] = {
        {"{name: kyverno-resource-validating-webhook-cfg}", "kyverno"},
        {"{name: other, labels: {webhook.kyverno.io/managed-by: kyverno}}", "kyverno"},
        {"{name: gatekeeper-mutating-webhook-configuration}", "gatekeeper"},
        {"{name: other, labels: {gatekeeper.sh/system: 'yes'}}", "gatekeeper"},
        {"{name: kyverno-replacement}", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value object = MAP_OF(test_arena(), FIELD("metadata", test_yaml(cases[i].metadata)));
        for (const PolicyEngine *const *engine = policy_engines; *engine; engine++)
            if (policy_engine_owns_webhooks(*engine, object) !=
                (strcmp((*engine)->name, cases[i].owner) == 0))
                fail_msg("%s and %s", (*engine)->name, cases[i].metadata);
    }
}

// A row that no dialect claims would be listed, and then be no policy.
static void every_kind_of_an_engine_is_read_or_refused(void **state) {
    (void)state;
    for (const PolicyEngine *const *engine = policy_engines; *engine; engine++) {
        for (const EngineKind *kind = (*engine)->kinds; kind->group; kind++) {
            Str text = str_format(
                test_arena(), "{apiVersion: %s/%.*s, kind: %s, metadata: {name: a}}", kind->group,
                (int)strcspn(kind->versions, " "), kind->versions, kind->kind);
            Value object = test_yaml(text.ptr);
            if (!policy_is_document(object) ||
                (policy_document_type_of(object) == NULL) != kind->is_never_run)
                fail_msg("%s", text.ptr);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_the_author_wrote_counts),
        cmocka_unit_test(an_error_names_the_object_and_the_field),
        cmocka_unit_test(the_last_good_version_outlasts_several_bad_ones),
        cmocka_unit_test(a_config_map_keeps_a_name_from_an_older_object),
        cmocka_unit_test(exceptions_count_only_in_chosen_namespaces),
        cmocka_unit_test(an_unread_kind_keeps_what_is_registered_and_adds_nothing),
        cmocka_unit_test(tenants_do_not_shorten_the_timeouts_of_others),
        cmocka_unit_test(engines_know_their_webhook_configurations),
        cmocka_unit_test(every_kind_of_an_engine_is_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
