// Each allocation of a review fails in turn. The review then has no verdict, or exactly the
// correct one.
//
// ALL_PACK_CASES=1 does this for every test of a pack, which takes minutes.
#include "webhook/review.h"

#include "data/build.h"
#include "data/json.h"
#include "host/environment.h"
#include "host/files.h"
#include "policy/pack/pack.h"
#include "policy_test/policies.h"
#include "policy_test/request.h"
#include "support/policy.h"

// No allocation is smaller than this, counting the gap that an arena leaves for AddressSanitizer.
#define STEP 8

static WebhookOutcome run_within(Worker *worker, size_t cap, WebhookRouteKind route, Str body,
                                 Buf *reply) {
    arena_free(&worker->arena);
    worker->arena = arena_make(cap);
    *reply = buf_in(&worker->arena);
    ReviewInput input = {.route = route,
                         .body = body,
                         .unix_nanos = INT64_C(1700000000) * 1000000000,
                         .caller = &(ControlCaller){.pending = false}};
    return webhook_review_run(worker, &input, reply, &(ReviewAdvice){0}, &(Diag){0});
}

// Gives the reply.
static Str sweep(const char *name, LoadedPolicies policies, WebhookRouteKind route, Value request) {
    WebhookServer server = {0};
    WebhookHandler *handler = webhook_handler_for_policies(&(AdmitOptions){0});
    handler->policies = policies;
    Worker worker = {.server = &server, .handler = handler, .counters = webhook_counters_new()};
    Str body = json_text(test_arena(), MAP_OF(test_arena(), FIELD("request", request)));
    Buf reply;
    assert_int_equal(run_within(&worker, 16 * MIB, route, body, &reply), WEBHOOK_ANSWERED);
    Str whole = str_copy(test_arena(), buf_str(&reply));

    size_t cap = 0;
    WebhookOutcome outcome;
    while ((outcome = run_within(&worker, cap, route, body, &reply)) == WEBHOOK_FAILED)
        cap += STEP;
    if (outcome != WEBHOOK_ANSWERED || !str_eq(buf_str(&reply), whole) || cap == 0)
        fail_msg("%s, in %zu bytes\n   got: %.*s\n  want: %.*s", name, cap,
                 STR_ARG(buf_str(&reply)), STR_ARG(whole));
    arena_free(&worker.arena);
    webhook_counters_free(worker.counters);
    webhook_handler_release(handler);
    return whole;
}

#define POD                                                                                        \
    "{uid: u, operation: CREATE, userInfo: {username: dev}, object: {apiVersion: v1, kind: Pod, "  \
    "metadata: {name: web, namespace: team, labels: {a: \"\\u00e9\"}}, "                           \
    "spec: {containers: [{name: a, image: a}, {name: b, image: b}]}}}"

// clang-format off
static const struct {
    WebhookRouteKind route;
    const char *in_reply;
    AdmitCase row;
} rows[] = {
    {ROUTE_VALIDATE, "no a, b", {"a denial",
     "variables: [{name: images, expression: 'object.spec.containers.map(c, c.image)'}], "
     "matchConditions: [{name: c, expression: \"request.userInfo.username.split('e').size() > 1\"}],"
     "validations: [{expression: 'variables.images.size() == 0 && namespaceObject != null', "
     "messageExpression: \"'no ' + variables.images.join(', ')\"}], "
     "auditAnnotations: [{key: k, valueExpression: \"'v' + string(object.metadata.name)\"}]",
     "validationActions: [Deny, Audit]"}},
    // Here a value that came out empty, or an error that was absorbed, would let the object in.
    {ROUTE_VALIDATE, "\"allowed\":false", {"a denial that rests on what is built",
     "failurePolicy: Ignore, "
     VALIDATES("(object.metadata.name + '-x').upperAscii() == '' || "
               "object.spec.containers.filter(c, c.name.matches('^' + c.image)) == []")}},
    {ROUTE_VALIDATE, "\"allowed\":false", {"params",
     "paramKind: {apiVersion: v1, kind: ConfigMap}, " VALIDATES("!has(params.data)"),
     "paramRef: {selector: {}, parameterNotFoundAction: Allow}",
     "{apiVersion: v1, kind: ConfigMap, metadata: {name: p, namespace: team}, data: {a: b}}"}},
    {ROUTE_VALIDATE, "\"warnings\"", {"a warning", VALIDATES("false"), "validationActions: [Warn]"}},
    {ROUTE_MUTATE, "\"patch\"", {"a JSON patch", "reinvocationPolicy: IfNeeded, mutations: ["
     JSON_PATCH("JSONPatch{op: 'test', path: '/spec/containers/0/name', value: 'a'}, "
                "JSONPatch{op: 'add', path: '/spec/containers/1', "
                "value: {'name': 'c', 'image': 'c'}}, "
                "JSONPatch{op: 'copy', from: '/metadata/labels', path: '/metadata/annotations'}, "
                "JSONPatch{op: 'move', from: '/metadata/labels/a', path: '/metadata/labels/b~1c'},"
                "JSONPatch{op: 'remove', path: '/spec/containers/0'}") "]"}},
    {ROUTE_MUTATE, "\"patch\"", {"an apply configuration", "mutations: ["
     APPLY("Object{metadata: Object.metadata{labels: {'b': 'c'}}, spec: Object.spec{containers: "
           "['b', 'c', 'd', 'e', 'f'].map(n, Object.spec.containers{name: n, image: n + ':1'})}}")
     "]"}},
    {ROUTE_MUTATE, "\"allowed\":false", {"a patch that fails", "mutations: ["
     JSON_PATCH("JSONPatch{op: 'remove', path: '/spec/containers/9'}") "]"}},
};
// clang-format on

static void in_validation_and_mutation(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Fixture fixture;
        fixture_load(&rows[i].row, &fixture);
        LoadedPolicies policies = {.set = fixture.set, .cluster = fixture.files.cluster};
        const char *name = rows[i].row.name;
        expect_contains(name, sweep(name, policies, rows[i].route, test_yaml(POD)),
                        rows[i].in_reply);
    }
}

static LoadedPolicies load_pack(const TestSuite *suite, Node test) {
    Arena *arena = test_arena();
    PolicyFiles choice = {0};
    LoadedPolicies policies = {0};
    Diag diag = {0};
    if (!test_policies_choose(arena, suite, &choice, &diag) ||
        !test_policies_settings(arena, suite, test, &choice, &choice.settings, &diag) ||
        !policy_files_load(arena, &choice, &policies, &diag) ||
        !test_request_add_cluster(arena, suite, suite_field(suite, test, "cluster"),
                                  &policies.objects, &policies.warnings, &diag) ||
        !file_cluster_build(arena, &policies.objects, &policies.cluster, &diag))
        fail_msg("%s", diag.message);
    return policies;
}

// Says whether the pack denies or patches in this case.
static bool sweep_case(const TestSuite *suite, Node test, bool is_denied) {
    TestRequest scene;
    assert_true(
        test_request_read(test_arena(), suite, test, &(DryRunOptions){0}, &scene, &(Diag){0}));
    Value request = MAP_OF(test_arena(), FIELD("object", scene.object.value),
                           FIELD("oldObject", scene.shape.old_object));
    const char *name = str_copy(test_arena(), value_text(test.value, "name")).ptr;
    Str reply =
        sweep(name, load_pack(suite, test), is_denied ? ROUTE_VALIDATE : ROUTE_MUTATE, request);
    return str_contains(reply, is_denied ? STR("\"allowed\":false") : STR("\"patch\""));
}

static void sweep_suite(Str path, Node document, bool has_acted[2]) {
    bool wants_all = environment_get("ALL_PACK_CASES").len > 0;
    TestSuite suite = suite_make(path, document);
    assert_true(suite_check(test_arena(), &suite, &(Diag){0}));
    Node tests = node_field(document, "tests");
    for (size_t i = 0; i < suite_count(tests); i++) {
        bool is_denied = suite_expects_denial(node_field(node_at(tests, i), "expect"));
        if (wants_all || !has_acted[is_denied])
            has_acted[is_denied] |= sweep_case(&suite, node_at(tests, i), is_denied);
    }
}

// Of each pack, the first case that it patches and the first that it denies.
static void in_each_pack(void **state) {
    (void)state;
    StrVec packs = {0};
    assert_true(pack_names(test_arena(), &packs));
    for (size_t i = 0; i < packs.len; i++) {
        Str path =
            str_format(test_arena(), PROJECT_ROOT "/packs/%.*s/test.yaml", STR_ARG(packs.items[i]));
        NodeVec documents = {0};
        assert_true(file_read_documents(test_arena(), path, &documents, &(Diag){0}));
        bool has_acted[2] = {false, false};
        for (size_t j = 0; j < documents.len; j++)
            sweep_suite(path, documents.items[j], has_acted);
        assert_true(has_acted[false] || has_acted[true]);
    }
}

int main(void) {
    log_configure(LOG_TEXT, LOG_ERROR);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(in_validation_and_mutation),
        cmocka_unit_test(in_each_pack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
