// Which policies answer for a registered group while the state is truncated, so that only the
// group's name is known. Every policy here denies every Pod.
#include "controller/policies/groups.h"

#include "controller/registration/plan.h"
#include "data/build.h"
#include "facts/resolver.h"
#include "offline/file_view.h"
#include "source/config_map.h"
#include "support/catalog.h"
#include "support/test.h"

#define PODS                                                                                       \
    "{resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: "        \
    "[CREATE]}]}"
#define OTHER_KEY                                                                                  \
    "matchResources: {objectSelector: {matchExpressions: [{key: a, operator: DoesNotExist}]}}"
#define MUTATES                                                                                    \
    "reinvocationPolicy: Never, mutations: [{patchType: JSONPatch, jsonPatch: {expression: "       \
    "'[JSONPatch{}]'}}]"
#define ALL(...) LIST_OF(test_arena(), __VA_ARGS__)

typedef struct {
    AdmissionPhase phase;
    StrVec registered; // the groups of the first pass
    const GroupTable *table;
    int64_t now;
    bool is_stuck;
    FactView facts; // of the last review
} Replica;

static Value policy(const char *name, const char *spec, const char *binding) {
    return test_config_map(name, test_policy(name, PODS, spec, binding));
}

static SharedCatalog *load(Value config_maps) {
    Arena *arena = test_arena();
    CatalogInput sources = {test_catalog("{}", NO_VALUE, NULL)->config,
                            config_map_sources(arena, STR("usher"), config_maps)};
    SharedCatalog *shared = shared_catalog_load(&sources, &(Diag){0});
    assert_true(shared && arena_defer(arena, shared_catalog_release, shared));
    return shared;
}

static void run_pass(Replica *replica, Value config_maps) {
    Arena *arena = test_arena();
    SharedCatalog *shared = load(config_maps);
    WebhookGroupVec none = {0};
    WebhookPlan plan = plan_make(
        arena, &(PlanInput){&shared->catalog.config, replica->phase, .nonce = value_int(1),
                            .requirements =
                                requirements_of(arena, &shared->catalog, replica->phase, &none)});
    if (replica->registered.len == 0)
        assert_true(VEC_PUSH(arena, &replica->registered, plan.groups.items[0].name));
    RegistrationState state = {.is_truncated = true};
    GroupTableInput input = {
        shared, replica->table, {&none, &none}, {&state, &state}, .now = ++replica->now};
    input.planned[replica->phase] = &plan.groups;
    input.registered[replica->phase] = &replica->registered;
    input.is_stuck[replica->phase] = replica->is_stuck;
    replica->table = group_table_build(arena, &input);
    assert_non_null(replica->table);
}

// A replica that has just started, where `config_map` is registered.
static Replica restarted(AdmissionPhase phase, Value config_map, bool is_stuck) {
    Replica replica = {phase, .is_stuck = is_stuck};
    run_pass(&replica, ALL(config_map));
    replica.table = NULL;
    return replica;
}

static const ServedGroup *registered_group(const Replica *replica) {
    return group_table_find(replica->table, replica->phase, replica->registered.items[0]);
}

static Verdict verdict_of(Replica *replica) {
    Arena *arena = test_arena();
    FileView files = {0};
    assert_true(file_cluster_build(arena, &(NodeVec){0}, &files.cluster, &(Diag){0}));
    ClusterView view = file_view(&files);
    AdmissionRequest request;
    assert_true(
        request_for_object(arena, test_yaml("{apiVersion: v1, kind: Pod, metadata: {name: x}}"),
                           NO_VALUE, STR("default"), NO_VALUE, &view, &request, &(Diag){0}));
    WebhookReview review = {.arena = arena,
                            .phase = admit_phase(replica->phase),
                            .request = &request,
                            .view = &view,
                            .facts = &replica->facts};
    Verdict verdict;
    assert_non_null(registered_group(replica));
    assert_true(group_admit(registered_group(replica), &review, &verdict, &(Diag){0}));
    return verdict;
}

static void expect_denial_by(Replica *replica, const char *name) {
    expect_text("denied by", verdict_of(replica).denied_by, name);
}

static void an_edited_policy_answers_for_its_older_revision(void **state) {
    (void)state;
    Replica replica = restarted(ADMISSION_VALIDATING, policy("p", "", ""), false);
    run_pass(&replica, ALL(policy("p", "matchConditions: [{name: a, expression: 'false'}]", "")));
    assert_true(verdict_of(&replica).allowed);
    run_pass(&replica, ALL(policy("p", "matchConditions: [{name: a, expression: 'true'}]", "")));
    expect_denial_by(&replica, "p");
    assert_int_equal(replica.facts.selectors, FACT_SELECTORS_EXACT);
}

static void other_members_stand_in_only_while_the_webhook_cannot_be_replaced(void **state) {
    (void)state;
    Replica replica = restarted(ADMISSION_VALIDATING, policy("p", "", ""), false);
    run_pass(&replica, ALL(policy("q", "", "")));
    assert_null(registered_group(&replica));
    replica.is_stuck = true;
    run_pass(&replica, ALL(policy("a", "", OTHER_KEY), policy("q", "", "")));
    expect_denial_by(&replica, "q");
    run_pass(&replica, ALL(policy("r", "", "")));
    expect_denial_by(&replica, "r");

    // Calls are still under way when the webhook is replaced at last.
    replica.now += REGISTRATION_RETIRED_SECONDS;
    replica.is_stuck = false;
    run_pass(&replica, ALL(policy("r", "", "")));
    expect_denial_by(&replica, "r");
}

static void all_policies_stand_in_for_a_key_that_has_gone_but_never_mutate_twice(void **state) {
    (void)state;
    Replica replica = restarted(ADMISSION_VALIDATING, policy("p", "", ""), true);
    run_pass(&replica, ALL(policy("p", "", OTHER_KEY)));
    expect_denial_by(&replica, "p");
    assert_int_equal(replica.facts.selectors, FACT_SELECTORS_WIDER);
    run_pass(&replica, NO_VALUE);
    assert_true(verdict_of(&replica).allowed);

    replica = restarted(ADMISSION_MUTATING, policy("p", MUTATES, ""), true);
    run_pass(&replica, ALL(policy("p", MUTATES, OTHER_KEY)));
    assert_null(registered_group(&replica));
}

static void nothing_stands_in_for_a_source_that_has_never_loaded(void **state) {
    (void)state;
    Replica replica = restarted(ADMISSION_VALIDATING, policy("p", "", ""), true);
    run_pass(&replica, ALL(test_config_map("p", "kind: ["), policy("q", "", "")));
    assert_null(registered_group(&replica));
    run_pass(&replica, ALL(policy("p", "", ""), test_config_map("q", "kind: [")));
    expect_denial_by(&replica, "p");
}

static void policies_that_are_only_added_keep_no_old_catalog(void **state) {
    (void)state;
    Arena *arena = test_arena();
    ListBuilder config_maps = {.arena = arena};
    WebhookGroupVec none = {0};
    RegistrationState stored = {0}, empty = {0};
    const GroupTable *table = NULL;
    SharedCatalog *loaded[4];
    for (size_t i = 0; i < COUNT_OF(loaded); i++) {
        list_add(&config_maps, policy(str_format(arena, "p%zu", i).ptr, "", ""));
        loaded[i] = load(list_finish(&config_maps));
        const Catalog *catalog = &loaded[i]->catalog;
        WebhookPlan plan = plan_make(
            arena, &(PlanInput){&catalog->config, ADMISSION_VALIDATING, .nonce = value_int(1),
                                .requirements =
                                    requirements_of(arena, catalog, ADMISSION_VALIDATING, &none)});
        GroupTableInput input = {loaded[i], table, {&none, &none}, {&empty, &empty}, .now = 1};
        input.planned[ADMISSION_VALIDATING] = &plan.groups;
        input.states[ADMISSION_VALIDATING] = &stored;
        table = group_table_build(arena, &input);
        stored = registration_state_parse(
            arena, registration_state_format(arena, &stored, (RegistrationState){plan.groups}, 1));
    }
    // Each is held only by this test and by the table of its own pass.
    for (size_t i = 0; i < COUNT_OF(loaded); i++)
        assert_int_equal(loaded[i]->references, 2);
}

static void past_catalogs_are_loaded_only_while_they_fit(void **state) {
    (void)state;
    WebhookGroupVec none = {0};
    WebhookGroup gone = {STR("g"), {&(WebhookRequirement){STR("p/p")}, 1}, STR("7"), 1};
    RegistrationState stored = {.retired = {&gone, 1}};
    SharedCatalog *past = load(NO_VALUE);
    GroupTableInput input = {load(NO_VALUE),     NULL,     {&none, &none},
                             {&stored, &stored}, .now = 1, .pasts = {{STR("6"), past}},
                             .past_count = 1};
    expect_text("version", group_table_missing_version(test_arena(), &input), "7");
    assert_true(arena_charge(&past->arena, 64 * MIB));
    expect_text("version", group_table_missing_version(test_arena(), &input), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_edited_policy_answers_for_its_older_revision),
        cmocka_unit_test(other_members_stand_in_only_while_the_webhook_cannot_be_replaced),
        cmocka_unit_test(all_policies_stand_in_for_a_key_that_has_gone_but_never_mutate_twice),
        cmocka_unit_test(nothing_stands_in_for_a_source_that_has_never_loaded),
        cmocka_unit_test(policies_that_are_only_added_keep_no_old_catalog),
        cmocka_unit_test(past_catalogs_are_loaded_only_while_they_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
