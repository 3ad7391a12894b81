#include "data/json.h"
#include "offline/layered_view.h"
#include "policy/standalone.h"
#include "support/policy.h"

#define POD(where, name, labels)                                                                   \
    "---\n{apiVersion: v1, kind: Pod, metadata: {namespace: " where ", name: " name                \
    ", labels: {" labels "}, managedFields: [{manager: m}]}}\n"
#define PODS POD("team", "b", "app: web") POD("other", "c", "app: web") POD("team", "a", "")
#define NAMES ".map(o, o.metadata.name).join()"

// The value as JSON, or the error.
static const char *evaluated(const Fixture *fixture, const ClusterView *view, const char *text) {
    Source source = {STR("test"), str_from(text)};
    StandaloneResult got;
    Diag diag = {0};
    if (!standalone_evaluate(test_arena(), &(StandaloneExpression){&source, &fixture->request},
                             view, &got, &diag))
        fail_msg("%s: %s", text, diag.message);
    return value_exists(got.value) ? json_text(test_arena(), got.value).ptr
                                   : str_copy(test_arena(), got.error).ptr;
}

static void files_answer_through_look_up_and_through_list(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"usher.list('v1', 'Pod', '')" NAMES, "\"cab\""},
        {"usher.list('v1', 'Pod', request.namespace)" NAMES, "\"ab\""},
        {"usher.list('v1', 'Pod', '', 'app=web')" NAMES, "\"cb\""},
        {"usher.list('v1', 'Pod', 'team', '!app')" NAMES, "\"a\""},
        {"usher.list('v1', 'Pod', 'empty')", "[]"},
        {"usher.get('v1', 'Pod', 'team', 'b').value().metadata.labels.app", "\"web\""},
        {"usher.get('v1', 'Pod', 'team', 'c').hasValue()", "false"},
        {"usher.get('v1', 'Pod', 'team', '').hasValue()", "false"},
        {"usher.list('v1', 'Pod', '').exists(p, has(p.metadata.managedFields))", "false"},
        {"usher.get('v1', 'Namespace', '', 'team').hasValue()", "false"},
        {"usher.get('v1', 'Pod', '', 'a')",
         "usher.get: Pod is namespaced, and the namespace is ''"},
        {"usher.list('v1', 'Node', 'team')",
         "usher.list: Node is cluster-scoped, so the namespace must be ''"},
        {"usher.list('a.test/v2', 'Toy', '')",
         "usher.list: the Toy 't' was given as a.test/v1, and is needed as a.test/v2"},
    };
    Fixture fixture;
    fixture_load(&(AdmitCase){.documents = PODS
                              "---\n{apiVersion: a.test/v1, kind: Toy, metadata: {name: t}}"},
                 &fixture);
    ClusterView plain = fixture.view;
    plain.look_up = NULL;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(evaluated(&fixture, &fixture.view, cases[i][0]), cases[i][1]);
        assert_string_equal(evaluated(&fixture, &plain, cases[i][0]), cases[i][1]);
    }
}

static void a_kind_that_was_not_given_is_an_assumption(void **state) {
    (void)state;
    Fixture fixture;
    fixture_load(&(AdmitCase){.documents = PODS}, &fixture);
    evaluated(&fixture, &fixture.view, "usher.list('v1', 'Pod', 'empty')");
    assert_int_equal(fixture.files.assumptions.len, 0);
    evaluated(&fixture, &fixture.view, "usher.list('v1', 'Service', 'team')");
    assert_true(str_vec_has(&fixture.files.assumptions,
                            STR("no Service (v1) was given, so lookups find none")));
}

static void files_hide_the_objects_of_a_cluster(void **state) {
    (void)state;
    Fixture cluster, files;
    fixture_load(&(AdmitCase){.documents = PODS}, &cluster);
    fixture_load(&(AdmitCase){.documents = POD("team", "b", "") POD("team", "d", "app: web")},
                 &files);
    ClusterView view = layered_view(&(LayeredView){files.files.cluster, cluster.view});
    assert_string_equal(evaluated(&files, &view, "usher.list('v1', 'Pod', '', 'app=web')" NAMES),
                        "\"cd\"");
    assert_string_equal(
        evaluated(&files, &view, "usher.get('v1', 'Pod', 'team', 'a').value().metadata.name"),
        "\"a\"");
}

static void an_error_falls_under_the_failure_policy(void **state) {
    (void)state;
    static const AdmitCase cases[] = {
        {"Fail", VALIDATES("usher.list('v1', 'Node', 'team') == []"), .denied = "must be ''"},
        {"Ignore", "failurePolicy: Ignore, " VALIDATES("usher.list('v1', 'Node', 'team') != []")},
    };
    EXPECT_ADMIT(cases);
}

static void watches_follow_from_every_expression(void **state) {
    (void)state;
    Fixture fixture;
    fixture_load(
        &(AdmitCase){
            .spec =
                "matchConditions: [{name: c, expression: \"usher.list('v1', 'Pod', 'a') == []\"}], "
                "variables: [{name: v, expression: \"usher.list('v1', 'Pod', '', 'a == b')\"}, "
                "{name: w, expression: \"usher.list('v1', 'Pod', 'b', 'a=b')\"}], "
                "validations: [{expression: \"[1].all(n, usher.get('v1', 'Secret', 'c', "
                "'x').hasValue())\", "
                "messageExpression: \"string(size(usher.list('v1', 'Pod', request.name)))\"}]"},
        &fixture);
    const PolicyNeeds *needs = policy_set_needs(fixture.set);
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < needs->watches.len; i++) {
        PolicyWatch need = needs->watches.items[i];
        buf_printf(&text, "%.*s/%.*s/%.*s ", STR_ARG(need.gvk.kind), STR_ARG(need.namespace_name),
                   STR_ARG(need.label_selector));
    }
    // A narrow watch is kept beside a wide one, since usher may lack permission for the wide one.
    assert_string_equal(buf_cstr(&text), "Pod/a/ Pod//a=b Pod/b/a=b Secret/c/ Pod// ");
    assert_true(str_is(needs->lookups, "p"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_answer_through_look_up_and_through_list),
        cmocka_unit_test(a_kind_that_was_not_given_is_an_assumption),
        cmocka_unit_test(files_hide_the_objects_of_a_cluster),
        cmocka_unit_test(an_error_falls_under_the_failure_policy),
        cmocka_unit_test(watches_follow_from_every_expression),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
