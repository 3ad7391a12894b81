// Scenes of the registration reconciler. A Cluster stands in for the API server.
#include "controller/registration/decide.h"

#include "controller/repair_limiter.h"
#include "data/build.h"
#include "net/cert.h"
#include "source/adopted.h"
#include "source/config_map.h"
#include "source/well_known.h"
#include "support/catalog.h"
#include "support/test.h"

#define PODS                                                                                       \
    "{resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: "        \
    "[CREATE]}]}"
#define FAILS_OPEN "failurePolicy: Ignore"
#define NOW 1700000000
#define CA_OVERLAP 600

typedef struct {
    Value validating, mutating; // the configurations; the scenes write only the first
    Value config_maps, adopted;
    Str ca;
    bool is_reachable;
    int64_t now;
    RegistrationHistory history;
    const Catalog *previous; // NULL for a replica that has just started
} Cluster;

static Str new_ca(void) {
    CertPair ca;
    assert_true(cert_make_ca(test_arena(), NOW, 9999, &ca, &(Diag){0}));
    return ca.cert;
}

static Value policy(const char *name, const char *spec) {
    return test_config_map(name, test_policy(name, PODS, spec, ""));
}

#define ALL(...) LIST_OF(test_arena(), __VA_ARGS__)

static Cluster fresh_install(Value config_maps) {
    Value empty = test_yaml("{metadata: {name: usher, uid: u, resourceVersion: '1'}}");
    return (Cluster){.validating = empty,
                     .mutating = empty,
                     .config_maps = config_maps,
                     .ca = new_ca(),
                     .is_reachable = true,
                     .now = NOW};
}

static const Catalog *load(const Cluster *cluster, const Catalog *previous) {
    Arena *arena = test_arena();
    // Kyverno's exclusions would bring matchConditions, and so a dry run.
    const char *config = value_exists(cluster->adopted) ? "{ignoreEngineExclusions: 'true'}" : "{}";
    CatalogInput input = {test_catalog(config, NO_VALUE, NULL)->config,
                          config_map_sources(arena, STR("usher"), cluster->config_maps),
                          .previous = previous};
    for (size_t i = 0; i < value_item_count(cluster->adopted); i++)
        assert_true(
            VEC_PUSH(arena, &input.sources, adopted_source(arena, cluster->adopted.items[i])));
    Catalog *catalog = ARENA_NEW(arena, Catalog, 1);
    assert_true(catalog && catalog_load(arena, &input, catalog, &(Diag){0}));
    return catalog;
}

static Registration observe(const Cluster *cluster) {
    Arena *arena = test_arena();
    const Catalog *catalog = load(cluster, cluster->previous);
    Registration registration = {
        .configurations = {[ADMISSION_VALIDATING] = configuration_read(arena, cluster->validating),
                           [ADMISSION_MUTATING] = configuration_read(arena, cluster->mutating)},
        .catalog = catalog,
        .has_invalid_config_maps = catalog->problems.len > 0 &&
                                   catalog->problems.items[0].is_error &&
                                   !source_is_adopted(catalog->problems.items[0].source),
        .sources_digest = config_map_digest(arena, STR("usher"), cluster->config_maps),
        .sources_version = STR("1"),
        .is_reachable = cluster->is_reachable,
        .required_cas = cluster->ca,
        .ca_overlap = CA_OVERLAP,
    };
    registration_plan(arena, &registration);
    return registration;
}

static RegistrationDecision decide_from(const Cluster *cluster, const Registration *registration) {
    return registration_decide(test_arena(), registration, ADMISSION_VALIDATING, cluster->history,
                               cluster->now * 1000);
}

static RegistrationDecision decide(const Cluster *cluster) {
    Registration registration = observe(cluster);
    return decide_from(cluster, &registration);
}

// Returns false for a conflict.
static bool apply(Cluster *cluster, const RegistrationDecision *decision) {
    Arena *arena = test_arena();
    Str version = value_text(cluster->validating, "metadata.resourceVersion");
    if (!str_eq(value_text(decision->patch, "metadata.resourceVersion"), version))
        return false;
    Value object = value_with_path(arena, cluster->validating, "metadata.annotations",
                                   value_path(decision->patch, "metadata.annotations"));
    object = value_with_path(arena, object, "webhooks", value_field(decision->patch, "webhooks"));
    cluster->validating = value_with_path(arena, object, "metadata.resourceVersion",
                                          value_string(str_concat(arena, version, STR("0"))));
    cluster->history.applied_hash = decision->desired_hash;
    return true;
}

// One write must be enough, and a further pass must find nothing to do.
static void reconcile(Cluster *cluster, RegistrationAction expected) {
    RegistrationDecision decision = decide(cluster);
    assert_int_equal(decision.action, expected);
    assert_true(apply(cluster, &decision));
    assert_int_equal(decide(cluster).action, REGISTRATION_UP_TO_DATE);
}

static Value webhooks(const Cluster *cluster) {
    return value_field(cluster->validating, "webhooks");
}

static Str annotation(const Cluster *cluster, const char *name) {
    return value_str(value_field(value_path(cluster->validating, "metadata.annotations"), name));
}

// `policies` has the failurePolicy of each webhook after the policy validator.
static void expect_registered(const Cluster *cluster, const char *progress, const char *policies) {
    Buf found = buf_in(test_arena());
    for (size_t i = 1; i < value_item_count(webhooks(cluster)); i++)
        buf_printf(&found, "%s%.*s", i > 1 ? " " : "",
                   STR_ARG(value_text(webhooks(cluster).items[i], "failurePolicy")));
    expect_text("failurePolicy", buf_str(&found), policies);
    expect_text("progress", annotation(cluster, USHER_PROGRESS_ANNOTATION), progress);
}

static void edit_webhook(Cluster *cluster, const char *path, Value value) {
    Value edited = value_with_path(test_arena(), value_at(webhooks(cluster), 1), path, value);
    cluster->validating = value_with_path(test_arena(), cluster->validating, "webhooks",
                                          ALL(value_at(webhooks(cluster), 0), edited));
}

static void first_registration_and_then_nothing_to_do(void **state) {
    (void)state;
    Cluster cluster = fresh_install(ALL(policy("p", "")));
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "complete", "Fail");
    expect_text("first", value_text(webhooks(&cluster).items[0], "name"), "guard.usher.internal");
    WebhookConfiguration stored = configuration_read(test_arena(), cluster.validating);
    assert_true(str_eq(stored.ca_bundle.pem, cluster.ca));

    // Another replica, a day later, and with no successful probe of its own.
    cluster.history = (RegistrationHistory){0};
    cluster.now += 86400;
    cluster.is_reachable = false;
    RegistrationDecision decision = decide(&cluster);
    assert_int_equal(decision.action, REGISTRATION_UP_TO_DATE);
    assert_int_equal(decision.requeue.requeue_after_ms, 0);
}

static void fail_closed_bindings_are_held_back_until_usher_is_reachable(void **state) {
    (void)state;
    Cluster cluster = fresh_install(ALL(policy("p", "")));
    cluster.is_reachable = false;
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "probing", "Ignore");
    cluster.is_reachable = true;
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "complete", "Fail");

    Value closed = value_at(webhooks(&cluster), 1);
    cluster.is_reachable = false;
    cluster.config_maps = ALL(policy("p", ""), policy("q", ""));
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "probing", "Fail Ignore");
    expect_value("kept", value_at(webhooks(&cluster), 1), closed);
}

static void an_invalid_source_keeps_its_webhooks_and_a_deleted_one_does_not(void **state) {
    (void)state;
    Cluster cluster = fresh_install(ALL(policy("p", "")));
    reconcile(&cluster, REGISTRATION_UPDATE);
    Value before = value_at(webhooks(&cluster), 1);
    cluster.config_maps = ALL(test_config_map("p", "kind: ["), policy("q", FAILS_OPEN));
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "complete", "Fail Ignore");
    expect_value("kept", value_at(webhooks(&cluster), 1), before);
    cluster.config_maps = ALL(policy("q", FAILS_OPEN));
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "complete", "Ignore");
}

static void a_truncated_state_freezes_the_webhooks_while_a_source_is_invalid(void **state) {
    (void)state;
    Buf resource = buf_in(test_arena());
    buf_add_repeat(&resource, 'x', REGISTRATION_STATE_MAX_SIZE);
    Str match = str_format(test_arena(),
                           "{resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [%s], "
                           "operations: [CREATE]}]}",
                           buf_cstr(&resource));
    Value large = test_config_map("p", test_policy("p", match.ptr, "", ""));
    Cluster cluster = fresh_install(ALL(large));
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_contains("state", annotation(&cluster, USHER_STATE_ANNOTATION), "\"cut\":true");
    cluster.is_reachable = false;
    assert_int_equal(decide(&cluster).action, REGISTRATION_UP_TO_DATE);

    Value before = webhooks(&cluster);
    cluster.config_maps = ALL(test_config_map("p", "kind: ["), policy("q", FAILS_OPEN));
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "incomplete", "Fail");
    expect_value("frozen", webhooks(&cluster), before);
    cluster.config_maps = ALL(large, policy("q", FAILS_OPEN));
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "complete", "Fail Ignore");
}

// A Kyverno policy, which is a Namespaced one unless `tenant` is empty.
static Value adopted(const char *tenant, const char *name, size_t size, const char *expression) {
    Buf resource = buf_in(test_arena());
    buf_add_repeat(&resource, 'x', size);
    Str text = str_format(
        test_arena(),
        "{apiVersion: policies.kyverno.io/v1, kind: %sValidatingPolicy, metadata: {name: %s, "
        "namespace: '%s'}, spec: {matchConstraints: {objectSelector: {matchLabels: {%s: a}}, "
        "resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [%s], operations: "
        "[CREATE]}]}, validations: [{expression: '%s'}]}}",
        *tenant ? "Namespaced" : "", name, tenant, name, buf_cstr(&resource), expression);
    return test_yaml(text.ptr);
}

static void an_invalid_object_affects_no_other_in_a_truncated_state(void **state) {
    (void)state;
    Value large = adopted("", "large", REGISTRATION_STATE_MAX_SIZE, "true");
    Value never_ran = adopted("", "never", 1, "1 +");
    Cluster cluster = fresh_install(NO_VALUE);
    cluster.adopted = ALL(large, never_ran, adopted("", "p", 1, "true"));
    cluster.is_reachable = false;
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_contains("state", annotation(&cluster, USHER_STATE_ANNOTATION), "\"cut\":true");
    cluster.is_reachable = true;
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "complete", "Fail Fail");

    // A replica with no last good version must wait for one that has it.
    const Catalog *good = load(&cluster, NULL);
    cluster.adopted =
        ALL(large, never_ran, adopted("", "p", 1, "1 +"), adopted("", "q", 1, "true"));
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "incomplete", "Fail Fail");
    cluster.previous = good;
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "complete", "Fail Fail Fail");
    cluster.previous = NULL;
    assert_int_equal(decide(&cluster).action, REGISTRATION_UP_TO_DATE);
}

static void a_tenant_does_not_truncate_the_state_of_the_others(void **state) {
    (void)state;
    Value large = adopted("shop", "large", REGISTRATION_STATE_MAX_SIZE, "true");
    Cluster cluster = fresh_install(ALL(policy("p", "")));
    cluster.adopted = ALL(large, adopted("bank", "own", 1, "true"));
    reconcile(&cluster, REGISTRATION_UPDATE);
    cluster.previous = load(&cluster, NULL);
    cluster.is_reachable = false;
    assert_int_equal(decide(&cluster).action, REGISTRATION_UP_TO_DATE);

    cluster.config_maps = ALL(test_config_map("p", "kind: ["), policy("q", FAILS_OPEN));
    cluster.adopted = ALL(large, adopted("bank", "own", 1, "1 +"));
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "complete", "Fail Fail Fail Ignore");
    cluster.previous = NULL;
    assert_int_equal(decide(&cluster).action, REGISTRATION_UP_TO_DATE);
}

static void tenants_webhooks_are_merged_before_any_other(void **state) {
    (void)state;
    Arena *arena = test_arena();
    for (int is_one_tenant = 0; is_one_tenant <= 1; is_one_tenant++) {
        Cluster cluster = fresh_install(NO_VALUE);
        ListBuilder all = {.arena = arena};
        list_add_all(&all, ALL(adopted("", "p", 1, "true"), adopted("", "q", 1, "true"),
                               adopted("bank", "own", 1, "true")));
        for (size_t i = 0; i < PLAN_MAX_WEBHOOKS; i++) {
            const char *name = str_format(arena, "n%zu", i).ptr;
            list_add(&all, adopted(is_one_tenant ? "shop" : name, name, 1, "true"));
        }
        cluster.adopted = list_finish(&all);
        reconcile(&cluster, REGISTRATION_UPDATE);
        Buf found = buf_in(arena);
        for (size_t i = 1; i < value_item_count(webhooks(&cluster)); i++)
            buf_add_cstr(&found,
                         str_contains(value_text(webhooks(&cluster).items[i], "name"), STR("wide"))
                             ? "wide "
                             : "own ");
        expect_text("webhooks", buf_str(&found),
                    is_one_tenant ? "own wide own own " : "wide own own ");
    }
}

static void an_outside_edit_is_repaired_unless_repairs_are_throttled(void **state) {
    (void)state;
    Cluster cluster = fresh_install(ALL(policy("p", "")));
    reconcile(&cluster, REGISTRATION_UPDATE);
    Value before = webhooks(&cluster);
    edit_webhook(&cluster, "failurePolicy", value_cstr("Ignore"));
    reconcile(&cluster, REGISTRATION_REPAIR);
    expect_value("repaired", webhooks(&cluster), before);

    edit_webhook(&cluster, "rules", NO_VALUE);
    cluster.history.repair_delay_ms = 4000;
    RegistrationDecision decision = decide(&cluster);
    assert_int_equal(decision.action, REGISTRATION_THROTTLED);
    assert_int_equal(decision.requeue.requeue_after_ms, 4000);
    cluster.config_maps = ALL(policy("p", ""), policy("q", ""));
    reconcile(&cluster, REGISTRATION_UPDATE); // a change of policy does not wait
}

static void putting_back_an_emptied_configuration_is_a_repair(void **state) {
    (void)state;
    Cluster cluster = fresh_install(ALL(policy("p", "")));
    reconcile(&cluster, REGISTRATION_UPDATE);
    cluster.validating = test_yaml("{metadata: {name: usher, uid: u, resourceVersion: '7'}}");
    reconcile(&cluster, REGISTRATION_REPAIR);
}

static void the_ca_bundle_counts_for_the_size_before_it_is_registered(void **state) {
    (void)state;
    Buf text = buf_in(test_arena()), cas = buf_in(test_arena());
    for (size_t i = 0; i < 100; i++) {
        Str binding = str_format(test_arena(),
                                 "matchResources: {objectSelector: {matchLabels: {t: n%zu}}}", i);
        buf_add_cstr(&text,
                     test_policy(str_format(test_arena(), "p%zu", i).ptr, PODS, "", binding.ptr));
    }
    Cluster cluster = fresh_install(ALL(test_config_map("p", buf_cstr(&text))));
    assert_int_equal(observe(&cluster).plans[ADMISSION_VALIDATING].groups.len, 100);
    while (cas.len < PLAN_MAX_SIZE / 100)
        buf_add(&cas, new_ca());
    cluster.ca = buf_str(&cas);
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "complete", "Fail");
}

static void a_refusal_keeps_its_error_until_a_config_map_changes(void **state) {
    (void)state;
    static const struct {
        const char *policy, *error, *annotation;
    } steps[] = {{"p", "one", "it\none"}, {"p", "two", "it\none"}, {"q", "three", "it\nthree"}};
    Cluster cluster = fresh_install(NO_VALUE);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        cluster.config_maps = ALL(policy(steps[i].policy, ""));
        Registration registration = observe(&cluster);
        registration.refusals[ADMISSION_MUTATING] =
            (RegistrationRefusal){STR("it"), str_from(steps[i].error)};
        RegistrationDecision decision = decide_from(&cluster, &registration);
        assert_true(apply(&cluster, &decision));
        expect_registered(&cluster, "incomplete", "Fail");
        expect_text("refused", annotation(&cluster, USHER_REFUSED_ANNOTATION), steps[i].annotation);
    }
}

static void repairs_slow_down_and_are_forgotten(void **state) {
    (void)state;
    static const uint64_t delays[] = {0, 0, 0, 1000, 2000, 4000, 8000, 16000, 30000, 30000};
    RepairLimiter limiter = {0};
    uint64_t now = 1;
    for (size_t i = 0; i < COUNT_OF(delays); i++) {
        assert_int_equal(repair_limiter_delay(&limiter, now), delays[i]);
        repair_limiter_count(&limiter, now += delays[i]);
    }
    repair_limiter_count(&limiter, now += 120000);
    assert_int_equal(repair_limiter_delay(&limiter, now), 0);
}

static void another_writers_selector_terms_are_kept(void **state) {
    (void)state;
    Cluster cluster = fresh_install(ALL(policy("p", "")));
    reconcile(&cluster, REGISTRATION_UPDATE);
    edit_webhook(&cluster, "objectSelector", test_yaml("{matchLabels: {a: b}}"));
    RegistrationDecision decision = decide(&cluster);
    assert_int_equal(decision.action, REGISTRATION_UP_TO_DATE);
    expect_contains("narrowed", decision.narrowed_webhook, "fail-");
}

static void a_lagging_replica_gets_a_conflict_and_requeues_without_backoff(void **state) {
    (void)state;
    Cluster cluster = fresh_install(ALL(policy("old", FAILS_OPEN)));
    RegistrationDecision stale = decide(&cluster);
    cluster.config_maps = ALL(policy("new", ""));
    reconcile(&cluster, REGISTRATION_UPDATE);
    assert_false(apply(&cluster, &stale));

    LoggedProblem logged = 0;
    ReconcileResult result = report_failed_write(&logged, "write", &(KubeReply){.status = 409});
    assert_true(!result.failed && result.requeue_after_ms > 0 && !logged);
    result = report_failed_write(&logged, "write", &(KubeReply){.status = 500});
    assert_true(result.failed && logged);
}

static void a_missing_configuration_is_not_created(void **state) {
    (void)state;
    Cluster cluster = fresh_install(ALL(policy("p", "reinvocationPolicy: Never, mutations: "
                                                    "[{patchType: JSONPatch, jsonPatch: "
                                                    "{expression: '[JSONPatch{}]'}}]")));
    cluster.mutating = NO_VALUE;
    reconcile(&cluster, REGISTRATION_UPDATE);
    expect_registered(&cluster, "incomplete", "");
    cluster.validating = NO_VALUE;
    assert_int_equal(decide(&cluster).action, REGISTRATION_MISSING);
}

static void a_replaced_ca_stays_for_the_overlap(void **state) {
    (void)state;
    Cluster cluster = fresh_install(ALL(policy("p", "")));
    reconcile(&cluster, REGISTRATION_UPDATE);
    cluster.ca = new_ca();
    reconcile(&cluster, REGISTRATION_UPDATE);
    assert_int_equal(configuration_read(test_arena(), cluster.validating).state.cas.len, 2);
    assert_int_equal(decide(&cluster).requeue.requeue_after_ms, CA_OVERLAP * 1000);
    cluster.now += CA_OVERLAP;
    reconcile(&cluster, REGISTRATION_UPDATE);
    WebhookConfiguration stored = configuration_read(test_arena(), cluster.validating);
    assert_true(str_eq(stored.ca_bundle.pem, cluster.ca));
}

static void new_conditions_are_tried_in_a_dry_run_first(void **state) {
    (void)state;
    static const struct {
        const char *reply;
        int status;
        DryRunOutcome outcome;
        bool keeps_conditions;
    } cases[] = {
        {"{webhooks: [{}, {matchConditions: [a]}]}", 200, DRY_RUN_DECIDE_AGAIN, true},
        {"{details: {causes: [{field: 'webhooks[1].matchConditions[0]'}]}}", 422,
         DRY_RUN_DECIDE_AGAIN, false},
        {"{details: {causes: [{field: 'webhooks[2].matchConditions[0]'}]}}", 422,
         DRY_RUN_DECIDE_AGAIN, true},
        {"{webhooks: [{}, {}]}", 200, DRY_RUN_NEEDS_API_GROUPS, false},
        {"{}", 409, DRY_RUN_FAILED, true},
    };
    Cluster cluster =
        fresh_install(ALL(policy("p", "matchConditions: [{name: a, expression: 'true'}]")));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Registration registration = observe(&cluster);
        assert_int_equal(decide_from(&cluster, &registration).action, REGISTRATION_DRY_RUN);
        KubeReply reply = {cases[i].status == 200, cases[i].status,
                           .json = test_yaml(cases[i].reply)};
        assert_int_equal(registration_take_dry_run(&registration, ADMISSION_VALIDATING, &reply),
                         cases[i].outcome);
        if (cases[i].outcome == DRY_RUN_NEEDS_API_GROUPS)
            registration.plans[ADMISSION_VALIDATING].api_groups = test_yaml("{groups: []}");
        RegistrationDecision decision = decide_from(&cluster, &registration);
        Value webhook = value_at(value_field(decision.patch, "webhooks"), 1);
        assert_int_equal(decision.action, REGISTRATION_UPDATE);
        assert_int_equal(value_exists(value_field(webhook, "matchConditions")),
                         cases[i].keeps_conditions);
    }
}

static void the_results_of_steps_add_up(void **state) {
    (void)state;
    ReconcileResult soon = {.requeue_after_ms = 5}, late = {.failed = true, .requeue_after_ms = 9};
    assert_true(reconcile_merge(late, soon).failed && reconcile_merge(soon, late).failed);
    assert_int_equal(reconcile_merge(late, soon).requeue_after_ms, 5);
    assert_int_equal(reconcile_merge(soon, late).requeue_after_ms, 5);
    assert_int_equal(reconcile_merge(soon, RECONCILE_DONE).requeue_after_ms, 5);
    assert_int_equal(reconcile_requeue_at(11, 10400).requeue_after_ms, 600);
    assert_int_equal(reconcile_requeue_at(10, 10400).requeue_after_ms, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_registration_and_then_nothing_to_do),
        cmocka_unit_test(fail_closed_bindings_are_held_back_until_usher_is_reachable),
        cmocka_unit_test(an_invalid_source_keeps_its_webhooks_and_a_deleted_one_does_not),
        cmocka_unit_test(a_truncated_state_freezes_the_webhooks_while_a_source_is_invalid),
        cmocka_unit_test(an_invalid_object_affects_no_other_in_a_truncated_state),
        cmocka_unit_test(a_tenant_does_not_truncate_the_state_of_the_others),
        cmocka_unit_test(tenants_webhooks_are_merged_before_any_other),
        cmocka_unit_test(an_outside_edit_is_repaired_unless_repairs_are_throttled),
        cmocka_unit_test(putting_back_an_emptied_configuration_is_a_repair),
        cmocka_unit_test(the_ca_bundle_counts_for_the_size_before_it_is_registered),
        cmocka_unit_test(a_refusal_keeps_its_error_until_a_config_map_changes),
        cmocka_unit_test(repairs_slow_down_and_are_forgotten),
        cmocka_unit_test(another_writers_selector_terms_are_kept),
        cmocka_unit_test(a_lagging_replica_gets_a_conflict_and_requeues_without_backoff),
        cmocka_unit_test(a_missing_configuration_is_not_created),
        cmocka_unit_test(a_replaced_ca_stays_for_the_overlap),
        cmocka_unit_test(new_conditions_are_tried_in_a_dry_run_first),
        cmocka_unit_test(the_results_of_steps_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
