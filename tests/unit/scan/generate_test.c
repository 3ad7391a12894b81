// What is decided for the objects of a generating policy. The trigger is the ConfigMap team/t.
#include "scan/generate/decide.h"

#include "data/scalar/names.h"
#include "k8s/object.h"
#include "scan/generate/merge.h"
#include "support/kyverno.h"

#define SYNC "evaluation: {synchronize: {enabled: true}}, "
#define POLICY(members, object)                                                                    \
    KYVERNO("GeneratingPolicy", "name: p",                                                         \
            ON_CONFIG_MAPS members "generate: [{expression: \"generator.Apply('team', [" object    \
                                   "])\"}]")
#define MAP_WITH(data)                                                                             \
    "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'm'}, " data "}"
#define MADE MAP_WITH("'data': {'a': '1'}")
#define TRIGGER(metadata)                                                                          \
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: t, namespace: team, uid: u, " metadata "}" \
    "}"

static bool admit_offline(void *view, Arena *arena, const PolicySet *set,
                          const AdmissionRequest *request, const AdmitOptions *options,
                          Verdict *out, Diag *diag) {
    return admit(arena, set, request, view, options, out, diag);
}

typedef struct {
    Fixture fixture;
    ScanCluster cluster;
    ScanPolicy scan;
    const Policy *policy;
    KindInfo kind;
    Desired desired;
} Run;

static void run_with(const char *documents, const char *trigger, PolicyOptions options, Run *run) {
    fixture_load(&(AdmitCase){.name = documents, .documents = documents, .policy_options = options},
                 &run->fixture);
    run->cluster = (ScanCluster){&run->fixture.view, &run->fixture.view, admit_offline};
    run->policy = policy_set_at(run->fixture.set, 0);
    assert_true(kinds_builtin(gvk_make(STR("v1"), STR("ConfigMap")), &run->kind));
    assert_true(scan_policy_init(test_arena(), &run->cluster, run->fixture.set, run->policy, true,
                                 request_time(0), &run->scan));
    generate_evaluate(test_arena(), &run->scan, &run->kind, test_yaml(trigger),
                      1u << OPERATION_CREATE, &run->desired);
}

static void run_policy(const char *documents, Run *run) {
    run_with(documents, TRIGGER(""), (PolicyOptions){0}, run);
}

static Value changed(Value object, const char *path, const char *yaml) {
    return value_with_path(test_arena(), object, path, yaml ? test_yaml(yaml) : NO_VALUE);
}

static Value relabelled(Value object, const char *key, const char *text) {
    Value labels = value_with(test_arena(), object_labels(object), str_from(key), value_cstr(text));
    return value_with_path(test_arena(), object, "metadata.labels", labels);
}

static GenerateDecision decide(const Run *run, Value stored, GenerateHistory history) {
    return generate_decide(test_arena(), run->policy, run->desired.objects.items, stored, history);
}

static void decides_for_each_stored_object(void **state) {
    (void)state;
    Run sync, plain;
    run_policy(POLICY(SYNC, MADE), &sync);
    run_policy(POLICY("", MADE), &plain);
    Value made = sync.desired.objects.items[0].object, edited = changed(made, "data", "{a: '2'}");
    Value of_earlier_trigger = relabelled(made, "generate.kyverno.io/trigger-uid", "other");
    const struct {
        Value stored;
        GenerateHistory history;
        GenerateAction with_sync, without;
    } rows[] = {
        {NO_VALUE, {0}, GENERATE_CREATE, GENERATE_CREATE},
        {NO_VALUE, {.is_known = true}, GENERATE_CREATE, GENERATE_LEAVE},
        {made, {0}, GENERATE_LEAVE, GENERATE_LEAVE},
        {changed(made, "metadata.annotations", "{a: b}"), {0}, GENERATE_LEAVE, GENERATE_LEAVE},
        {changed(made, "status", "{a: b}"), {0}, GENERATE_LEAVE, GENERATE_LEAVE},
        {relabelled(made, "generate.kyverno.io/trigger-version", ""),
         {0},
         GENERATE_LEAVE,
         GENERATE_LEAVE},
        {edited, {0}, GENERATE_UPDATE, GENERATE_LEAVE},
        {edited,
         {.has_changed = true, .is_trigger_updated = true},
         GENERATE_UPDATE,
         GENERATE_UPDATE},
        {changed(made, "data.b", "x"), {0}, GENERATE_UPDATE, GENERATE_LEAVE},
        {changed(made, "data.b", "x"), {.keeps_additions = true}, GENERATE_LEAVE, GENERATE_LEAVE},
        {changed(edited, "metadata.deletionTimestamp", "now"), {0}, GENERATE_LEAVE, GENERATE_LEAVE},
        {of_earlier_trigger, {0}, GENERATE_UPDATE, GENERATE_LEAVE},
        {relabelled(of_earlier_trigger, "generate.kyverno.io/trigger-name", "other"),
         {0},
         GENERATE_NAME_TAKEN,
         GENERATE_LEAVE},
        {changed(made, "metadata.labels", NULL), {0}, GENERATE_NAME_TAKEN, GENERATE_NAME_TAKEN},
        {relabelled(made, "generate.kyverno.io/policy-name", "q"),
         {0},
         GENERATE_NAME_TAKEN,
         GENERATE_NAME_TAKEN},
        {relabelled(made, "generate.kyverno.io/rule-name", "r"),
         {0},
         GENERATE_NAME_TAKEN,
         GENERATE_NAME_TAKEN},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (decide(&sync, rows[i].stored, rows[i].history).action != rows[i].with_sync ||
            decide(&plain, rows[i].stored, rows[i].history).action != rows[i].without)
            fail_msg("row %zu", i);
}

static void drops_only_what_it_wrote(void **state) {
    (void)state;
    Value stored = test_yaml(
        "{metadata: {name: m, labels: {old: a, theirs: b}, finalizers: [old, theirs], "
        "managedFields: [{manager: usher-generate, fieldsV1: {'f:metadata': {'f:labels': "
        "{'.': {}, 'f:old': {}}, 'f:finalizers': {'v:\"old\"': {}}}, 'f:spec': {'f:old': {}}}}, "
        "{manager: background-controller, fieldsV1: {'f:spec': {'f:older': {}}}}, "
        "{manager: other, fieldsV1: {'f:spec': {'f:theirs': {}}}}]}, "
        "spec: {old: 1, older: 1, theirs: 1, kept: [{a: 1, filled: 1}]}, status: {s: 1}}");
    Value desired = test_yaml("{metadata: {labels: {new: c}}, spec: {kept: [{a: 1}]}}");
    Value own = generate_own_fields(
        test_arena(), &(GeneratedLabels){.field_managers = "background-controller"}, stored);
#define REST                                                                                       \
    "metadata: {name: m, labels: {theirs: b, new: c}, finalizers: [theirs]}, status: {s: 1}"
    expect_value("replace", generate_replace(test_arena(), stored, desired, own),
                 test_yaml("{" REST ", spec: {kept: [{a: 1}]}}"));
    expect_value("merge", generate_merge(test_arena(), stored, desired, own),
                 test_yaml("{" REST ", spec: {theirs: 1, kept: [{a: 1, filled: 1}]}}"));
}

static void keeps_random_values(void **state) {
    (void)state;
    Run run;
    run_policy(POLICY(SYNC, MAP_WITH("'data': {'a': '1', 'key': random('[a-z]{30}')}")), &run);
    Value stored = changed(run.desired.objects.items[0].object, "data.key", "first");
    assert_int_equal(decide(&run, stored, (GenerateHistory){0}).action, GENERATE_LEAVE);
    GenerateDecision update = decide(&run, changed(stored, "data.a", "x"), (GenerateHistory){0});
    expect_json("data", value_field(update.object, "data"), "{\"a\": \"1\", \"key\": \"first\"}");
    assert_false(run.desired.has_random_name);
    run_policy(POLICY(SYNC, "{'apiVersion': 'v1', 'kind': 'Pod', 'metadata': {'name': random()}}"),
               &run);
    assert_true(run.desired.has_random_name);
}

static void deletes_only_on_a_clear_answer(void **state) {
    (void)state;
    static const Str team = STR_INIT("team");
    const struct {
        const char *documents, *trigger;
        GenerateAction want;
        PolicyOptions options;
    } rows[] = {
        {POLICY(SYNC, ""), TRIGGER(""), GENERATE_DELETE},
        {POLICY(SYNC "matchConditions: [" CONDITION("false") "], ", MADE), TRIGGER(""),
         GENERATE_DELETE},
        {POLICY(SYNC, MADE), TRIGGER("deletionTimestamp: now"), GENERATE_DELETE},
        {POLICY("", ""), TRIGGER(""), GENERATE_LEAVE},
        {POLICY(SYNC "matchConditions: [" CONDITION("object.x == 1") "], ", MADE), TRIGGER(""),
         GENERATE_LEAVE},
        {POLICY(SYNC, MAP_WITH("'data': object.x")), TRIGGER(""), GENERATE_LEAVE},
        {POLICY(SYNC, "") KYVERNO("PolicyException", "name: e, namespace: ops",
                                  "policyRefs: [{name: p, kind: GeneratingPolicy}]"),
         TRIGGER(""), GENERATE_LEAVE},
        {POLICY(SYNC, ""), TRIGGER(""), GENERATE_LEAVE, {.object_selector = STR_INIT("a=b")}},
        {POLICY(SYNC, ""), TRIGGER(""), GENERATE_LEAVE, {.excluded_namespaces = {(Str *)&team, 1}}},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Run run;
        run_with(rows[i].documents, rows[i].trigger, rows[i].options, &run);
        if (generate_decide_unwanted(run.policy, &run.desired, run.scan.left_alone, &run.kind,
                                     test_yaml("{metadata: {name: other, namespace: n}}"))
                .action != rows[i].want)
            fail_msg("row %zu", i);
    }
}

static void names_any_trigger_in_labels(void **state) {
    (void)state;
#define TEN "abcdefghi."
    static const char *const names[] = {"t", "system:basic", ":", TEN TEN TEN TEN TEN TEN TEN "x"};
    Run run;
    run_policy(POLICY("", MADE), &run);
    GenerateOwner owner = generate_owner_of(test_arena(), run.policy);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Value trigger = value_with_path(test_arena(), test_yaml(TRIGGER("")), "metadata.name",
                                        value_cstr(names[i]));
        Value made = generate_add_labels(test_arena(), owner, trigger, NO_VALUE, value_empty_map());
        assert_null(
            names_problem(NAME_LABEL_VALUE, generate_label(made, owner.labels->trigger_name)));
        expect_text("name", generate_labelled_trigger(test_arena(), owner.labels, made).name,
                    names[i]);
    }
}

static void tells_which_triggers_came_later(void **state) {
    (void)state;
#define AT(second) "'1970-01-01T00:00:0" #second "Z'"
    enum {
        CREATED = 1 << OPERATION_CREATE,
        UPDATED = 1 << OPERATION_UPDATE
    };
    static const struct {
        const char *trigger;
        unsigned want;
    } rows[] = {
        {TRIGGER("creationTimestamp: " AT(4) ", resourceVersion: '99'"), 0},
        {TRIGGER("creationTimestamp: " AT(5) ", resourceVersion: '49'"), 0},
        {TRIGGER("creationTimestamp: " AT(5) ", resourceVersion: '51'"), CREATED},
        {TRIGGER("creationTimestamp: " AT(6) ", generation: 2"), CREATED | UPDATED},
        {TRIGGER("creationTimestamp: " AT(4) ", managedFields: [{time: " AT(6) "}]"), UPDATED},
        {TRIGGER("creationTimestamp: " AT(4) ", managedFields: [{time: " AT(
             6) ", subresource: status}]"),
         0},
    };
    Run run;
    run_policy(POLICY("", MADE), &run);
    GenerateMoment written = generate_written_at(test_yaml("{metadata: {creationTimestamp: " AT(
        1) ", resourceVersion: '50', managedFields: [{time: " AT(5) ", fieldsV1: {'f:data': {}}}, "
                                                                    "{time: " AT(1) "}]}}"));
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (generate_operations_since(run.policy, test_yaml(rows[i].trigger), written) !=
            rows[i].want)
            fail_msg("row %zu", i);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decides_for_each_stored_object),
        cmocka_unit_test(drops_only_what_it_wrote),
        cmocka_unit_test(keeps_random_values),
        cmocka_unit_test(deletes_only_on_a_clear_answer),
        cmocka_unit_test(names_any_trigger_in_labels),
        cmocka_unit_test(tells_which_triggers_came_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
