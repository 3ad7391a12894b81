// Which stored objects are deleted or changed.
#include "scan/cleanup.h"
#include "scan/existing.h"

#include "support/kyverno.h"

#define MAP(metadata, data)                                                                        \
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: m, " metadata "}, data: {" data "}}"
#define IN_TEAM "namespace: team"
#define CREATED_AT 1772379000 // 2026-03-01T15:30:00Z
#define NEVER (-1)

static bool admit_offline(void *view, Arena *arena, const PolicySet *set,
                          const AdmissionRequest *request, const AdmitOptions *options,
                          Verdict *out, Diag *diag) {
    return admit(arena, set, request, view, options, out, diag);
}

static bool no_schema(void *view, Arena *arena, const KindInfo *kind, const Schema **out,
                      Diag *diag) {
    (void)view, (void)arena, (void)kind, (void)diag;
    *out = NULL;
    return true;
}

typedef struct {
    Fixture fixture;
    ScanCluster cluster;
    const Policy *policy;
} Loaded;

static void load(const char *documents, Loaded *out) {
    fixture_load(&(AdmitCase){.name = documents, .documents = documents}, &out->fixture);
    out->cluster =
        (ScanCluster){&out->fixture.view, &out->fixture.view, admit_offline, .schema = no_schema};
    out->policy = policy_set_at(out->fixture.set, 0);
}

static KindInfo kind_of(Value object) {
    KindInfo kind;
    assert_true(kinds_builtin(gvk_of(object), &kind));
    return kind;
}

// ---- Deleting ----

static void reads_the_ttl_label(void **state) {
    (void)state;
    static const struct {
        const char *label;
        int64_t seconds; // after the creation
    } rows[] = {
        {"90s", 90},
        {"1h30m", 5400},
        {"1.5h", 5400},
        {"1ms", 1},
        {"0s", 0},
        {"7d", 604800},
        {"1w2d3s", 777603},
        {"999999w", INT64_C(604799395200)},
        {"2026-03-01T153001Z", 1},
        {"2026-03-02", 30600},
        {"", NEVER},
        {"7", NEVER},
        {"d", NEVER},
        {"1D", NEVER},
        {"1y", NEVER},
        {"1.5d", NEVER},
        {"2d1w", NEVER},
        {"1d-5m", NEVER},
        {"1000000d", NEVER},
        {"9999999999h", NEVER},
        {"2026-02-30", NEVER},
        {"2026-03-01T256000Z", NEVER},
        {"2026-03-01T153000", NEVER},
    };
    const PolicyEngine *engine = policy_engine_with_ttl();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Str text = str_format(
            test_arena(), MAP("creationTimestamp: '2026-03-01T15:30:00Z', labels: {%s: '%s'}", ""),
            engine->ttl_label, rows[i].label);
        CleanupExpiry expiry;
        bool is_read = cleanup_expiry(engine, test_yaml(text.ptr), &expiry, &(Diag){0});
        if ((is_read ? expiry.seconds - CREATED_AT : NEVER) != rows[i].seconds)
            fail_msg("'%s'", rows[i].label);
    }
    Value ageless = test_yaml(MAP("labels: {cleanup.kyverno.io/ttl: 1s}", ""));
    assert_false(cleanup_expiry(engine, ageless, &(CleanupExpiry){0}, &(Diag){0}));
}

#define SWEEP(kind, metadata)                                                                      \
    KYVERNO(kind, "name: p, " metadata,                                                            \
            ON_CONFIG_MAPS                                                                         \
            "variables: [{name: isOld, expression: \"'old' in object.data\"}, {name: stays, "      \
            "expression: '!variables.isOld'}], "                                                   \
            "schedule: '@daily', conditions: [" CONDITION("object.data.state == 'done'") "]")
#define ANYWHERE SWEEP("DeletingPolicy", "")
#define EXCEPT(when)                                                                               \
    KYVERNO("PolicyException", "name: e, namespace: team",                                         \
            "policyRefs: [{kind: DeletingPolicy, name: p}], "                                      \
            "matchConditions: [" CONDITION(when) "]")
#define DONE MAP(IN_TEAM, "state: done")

static void deletes_only_on_a_clear_answer(void **state) {
    (void)state;
    static const struct {
        const char *documents, *object;
        ScanDecision decision;
    } rows[] = {
        {ANYWHERE, DONE, SCAN_DECISION_ACT},
        {ANYWHERE, MAP(IN_TEAM, "state: busy")},
        {ANYWHERE, MAP(IN_TEAM, "a: b"), SCAN_DECISION_ERROR},
        {ANYWHERE, MAP("namespace: kube-system", "state: done")},
        {ANYWHERE, MAP(IN_TEAM ", deletionTimestamp: '2026-03-01T15:30:00Z'", "state: done")},
        {ANYWHERE,
         "{apiVersion: v1, kind: Secret, metadata: {name: m, " IN_TEAM "}, data: {state: done}}"},
        {ANYWHERE EXCEPT("true"), DONE},
        {ANYWHERE EXCEPT("false"), DONE, SCAN_DECISION_ACT},
        {ANYWHERE EXCEPT("object.data.keep == 'yes'"), DONE, SCAN_DECISION_ERROR},
        {ANYWHERE EXCEPT("variables.stays"), DONE},
        {ANYWHERE EXCEPT("variables.stays"), MAP(IN_TEAM, "state: done, old: a"),
         SCAN_DECISION_ACT},
        {ANYWHERE EXCEPT("variables.unknown == 1"), DONE, SCAN_DECISION_ERROR},
        {SWEEP("NamespacedDeletingPolicy", IN_TEAM), DONE, SCAN_DECISION_ACT},
        {SWEEP("NamespacedDeletingPolicy", "namespace: other"), DONE},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Loaded loaded;
        ScanPolicy scan;
        Diag diag = {0};
        Value object = test_yaml(rows[i].object);
        KindInfo kind = kind_of(object);
        load(rows[i].documents, &loaded);
        assert_true(scan_policy_init(test_arena(), &loaded.cluster, loaded.fixture.set,
                                     loaded.policy, true, request_time(0), &scan));
        if (cleanup_decide(test_arena(), &scan, &kind, object, &diag) != rows[i].decision)
            fail_msg("row %zu: %s", i, diag.message);
    }
}

// ---- Changing ----

#define CHANGE(members, value)                                                                     \
    KYVERNO("MutatingPolicy", "name: p",                                                           \
            ON_CONFIG_MAPS members                                                                 \
            "evaluation: {mutateExisting: {enabled: true}}, mutations: [{patchType: JSONPatch, "   \
            "jsonPatch: {expression: \"[JSONPatch{op: 'add', path: '/data/a', value: " value       \
            "}]\"}}]")
#define TARGETS(resource)                                                                          \
    "targetMatchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], "               \
    "resources: [" resource "]}]}, "
#define APPENDS "object.data.a + 'x'"

static void init(const char *documents, Loaded *loaded, ScanExisting *out) {
    load(documents, loaded);
    assert_true(existing_init(test_arena(), &loaded->cluster, loaded->fixture.set, loaded->policy,
                              true, request_time(0), out));
}

static void changes_a_target(void **state) {
    (void)state;
    static const struct {
        const char *documents;
        ScanDecision decision;
        const char *value; // of the patch
        bool is_repeat;
    } rows[] = {
        {CHANGE("", "'new'"), SCAN_DECISION_ACT, "new"},
        {CHANGE("", "'old'")},
        {CHANGE("", "object.data.missing"), SCAN_DECISION_ERROR},
        {CHANGE("failurePolicy: Ignore, ", "object.data.missing"), SCAN_DECISION_ERROR},
        {CHANGE("matchConditions: [" CONDITION("false") "], ", "'new'"), SCAN_DECISION_ACT, "new"},
        {CHANGE("targetMatchConditions: [" CONDITION("false") "], ", "'new'")},
        {CHANGE(TARGETS("secrets"), "'new'")},
        {CHANGE(TARGETS("configmaps"), "request.object.data.a"), SCAN_DECISION_ACT, "trigger"},
        // A change that would be made again and again needs a trigger for each time.
        {CHANGE("", APPENDS), SCAN_DECISION_ERROR},
        {CHANGE("", "string(time.now())"), SCAN_DECISION_ERROR},
        {CHANGE(TARGETS("configmaps"), APPENDS), SCAN_DECISION_ACT, "oldx"},
        {CHANGE(TARGETS("configmaps"), APPENDS), .is_repeat = true},
        {CHANGE(TARGETS("configmaps"), "'new'"), SCAN_DECISION_ACT, "new", true},
        {CHANGE("targetMatchConditions: [" CONDITION("object.data.a == 'old'") "], ", APPENDS),
         SCAN_DECISION_ACT, "oldx"},
    };
    Value object = test_yaml(MAP(IN_TEAM, "a: old")), patch;
    KindInfo kind = kind_of(object);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Loaded loaded;
        ScanExisting scan;
        Diag diag = {0};
        init(rows[i].documents, &loaded, &scan);
        ExistingTarget target = {&kind, .object = object, .trigger_operation = OPERATION_UPDATE,
                                 .is_repeat = rows[i].is_repeat};
        if (loaded.policy->background->existing->needs_trigger)
            target.trigger = test_yaml(MAP(IN_TEAM, "a: trigger"));
        if (existing_decide_target(test_arena(), &scan, &target, &patch, &diag) != rows[i].decision)
            fail_msg("row %zu: %s", i, diag.message);
        if (rows[i].value)
            expect_text("the value", value_text(value_at(patch, 0), "value"), rows[i].value);
    }
}

#define FOUND_BY(expression) "targetMatchConstraints: {expression: \"" expression "\"}, "

static void finds_the_targets_of_a_trigger(void **state) {
    (void)state;
    static const struct {
        const char *documents;
        ScanDecision decision;
        size_t count;
    } rows[] = {
        {CHANGE(TARGETS("secrets"), "'a'"), SCAN_DECISION_ACT},
        {CHANGE(TARGETS("secrets") "matchConditions: [" CONDITION("false") "], ", "'a'")},
        {CHANGE(FOUND_BY("object"), "'a'"), SCAN_DECISION_ACT, 1},
        {CHANGE(FOUND_BY("{'items': [object, object]}"), "'a'"), SCAN_DECISION_ACT, 2},
        {CHANGE(FOUND_BY("null"), "'a'"), SCAN_DECISION_ACT},
        {CHANGE(FOUND_BY("object.data"), "'a'"), SCAN_DECISION_ERROR},
    };
    Value trigger = test_yaml(MAP(IN_TEAM, "a: b")), targets;
    KindInfo kind = kind_of(trigger);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Loaded loaded;
        ScanExisting scan;
        Diag diag = {0};
        init(rows[i].documents, &loaded, &scan);
        if (existing_decide_trigger(test_arena(), &scan, &kind, trigger, OPERATION_CREATE, &targets,
                                    &diag) != rows[i].decision ||
            (rows[i].decision == SCAN_DECISION_ACT && value_item_count(targets) != rows[i].count))
            fail_msg("row %zu: %s", i, diag.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_the_ttl_label),
        cmocka_unit_test(deletes_only_on_a_clear_answer),
        cmocka_unit_test(changes_a_target),
        cmocka_unit_test(finds_the_targets_of_a_trigger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
