#include "base/base64.h"
#include "data/build.h"
#include "data/json.h"
#include "data/scalar/names.h"
#include "policy/review.h"
#include "support/policy.h"

#define POD "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: team}}"
#define HPA(version) "{apiVersion: autoscaling/" version ", kind: HorizontalPodAutoscaler}"
#define HPAS(version)                                                                              \
    "{group: autoscaling, version: " version ", resource: horizontalpodautoscalers}"
#define PODS "resource: {version: v1, resource: pods}"

static Str describe(const AdmissionRequest *request) {
    return str_format(
        test_arena(), "%.*s %.*s/%.*s as %.*s/%.*s %.*s, %.*s/%.*s",
        STR_ARG(operation_name(request->operation)), STR_ARG(request->resource.version),
        STR_ARG(request->resource.resource), STR_ARG(request->request_resource.version),
        STR_ARG(request->request_resource.resource), STR_ARG(request->request_kind.version),
        STR_ARG(request->namespace_name), STR_ARG(request->name));
}

// The request, or the reason why there is none.
static Str parse(Str body) {
    Fixture fixture;
    fixture_load(&(AdmitCase){"view"}, &fixture);
    AdmissionReview review;
    Diag diag = {0};
    if (!review_parse(test_arena(), body, &fixture.view, &review, &diag))
        return str_copy(test_arena(), str_from(diag.message));
    return describe(&review.request);
}

static void what_is_missing_comes_from_the_object(void **state) {
    (void)state;
    // clang-format off
    static const char *const cases[][2] = {
        {"object: " POD, "CREATE v1/pods as v1/pods v1, team/web"},
        {"object: " POD ", oldObject: " POD, "UPDATE v1/pods as v1/pods v1, team/web"},
        {"oldObject: " POD, "DELETE v1/pods as v1/pods v1, team/web"},
        {"object: {apiVersion: v1, kind: Pod}", "CREATE v1/pods as v1/pods v1, default/"},
        {"object: {apiVersion: v1, kind: Namespace, metadata: {name: x}}",
         "CREATE v1/namespaces as v1/namespaces v1, x/x"},
        {"object: " POD ", name: a, namespace: b, operation: CONNECT, resource: {version: v9, "
         "resource: c}",
         "CONNECT v9/c as v9/c v1, b/a"},
        // Deleting a collection.
        {"uid: u, userInfo: {}, operation: DELETE, oldObject: " POD ", " PODS,
         "DELETE v1/pods as v1/pods v1, team/"},
        {"object: " HPA("v2") ", resource: " HPAS("v2") ", requestResource: " HPAS("v1"),
         "CREATE v2/horizontalpodautoscalers as v1/horizontalpodautoscalers v1, /"},
        {"object: " HPA("v2") ", requestResource: " HPAS("v1"),
         "CREATE v2/horizontalpodautoscalers as v2/horizontalpodautoscalers v2, default/"},
        {"object: " POD ", " PODS ", requestResource: " HPAS("v2"),
         "CREATE v1/pods as v1/pods v1, team/web"},
        {"object: " POD ", " PODS ", requestResource: {group: apps, version: v2, resource: pods}",
         "CREATE v1/pods as v1/pods v1, team/web"},
        {"", "the request has neither a `kind` nor an object with apiVersion and kind"},
        {"object: []", "request.object must be a map, not a list"},
        {"object: " POD ", operation: create",
         "request.operation must be CREATE, UPDATE, DELETE or CONNECT"},
    };
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Value review = MAP_OF(test_arena(), FIELD("request", test_members(cases[i][0])));
        expect_text(cases[i][0], parse(json_text(test_arena(), review)), cases[i][1]);
    }
}

static void other_bodies_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"[]", "the body is a list, not an AdmissionReview"},
        {"{\"kind\": \"Pod\"}", "the body's kind is not AdmissionReview"},
        {"{\"apiVersion\": \"admission.k8s.io/v2\"}", "apiVersion must be admission.k8s.io/v1 or"},
        {"{\"kind\": \"AdmissionReview\"}", "has no `request`"},
        {"{\"request\": 1}", "`request` must be a map"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_contains(cases[i][0], parse(str_from(cases[i][0])), cases[i][1]);
}

static void a_manifest_gets_the_namespace_of_its_scope(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {POD, "team"},
        {"{apiVersion: v1, kind: Pod}", "context"},
        {"{apiVersion: v1, kind: Node, metadata: {namespace: team}}", ""},
    };
    Fixture fixture;
    fixture_load(&(AdmitCase){"view"}, &fixture);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AdmissionRequest request;
        Diag diag = {0};
        assert_true(request_for_object(test_arena(), test_yaml(cases[i][0]), NO_VALUE,
                                       STR("context"), NO_VALUE, &fixture.view, &request, &diag));
        expect_text(cases[i][0], request.namespace_name, cases[i][1]);
        expect_text(cases[i][0], value_text(request.object, "metadata.namespace"), cases[i][1]);
        expect_text(cases[i][0], value_text(request.options, "kind"), "CreateOptions");
    }
}

static Value reply_to(AdmitCase row) {
    Fixture fixture;
    fixture_load(&row, &fixture);
    Verdict verdict = admit_fixture(&row, &fixture);
    Buf reply = buf_in(test_arena());
    AdmissionReview review = {STR("admission.k8s.io/v1beta1"), fixture.request};
    assert_true(review_write_reply(test_arena(), &review, &verdict, &reply));
    return test_json(buf_cstr(&reply));
}

#define SETS_B "mutations: [" JSON_PATCH("JSONPatch{op: 'add', path: '/data/b', value: '2'}") "]"

static void replies(void **state) {
    (void)state;
    expect_value("allowed", reply_to((AdmitCase){"allowed"}),
                 test_members("apiVersion: admission.k8s.io/v1beta1, kind: AdmissionReview, "
                              "response: {uid: u, allowed: true}"));

    Value denied = reply_to((AdmitCase){"denied", VALIDATES("false")});
    expect_json("allowed", value_path(denied, "response.allowed"), "false");
    expect_json("code", value_path(denied, "response.status.code"), "422");
    expect_text("details", value_text(denied, "response.status.details.kind"), "configmaps");

    Value warned = reply_to((AdmitCase){"warned", VALIDATES("false"), "validationActions: [Warn]"});
    assert_int_equal(value_item_count(value_path(warned, "response.warnings")), 1);

    Value patched = value_field(reply_to((AdmitCase){"patched", SETS_B}), "response");
    Buf patch = buf_in(test_arena());
    assert_true(base64_decode(&patch, value_text(patched, "patch")));
    expect_value("patch", test_json(buf_cstr(&patch)),
                 test_yaml("[{op: add, path: /data/b, value: '2'}]"));
    expect_text("patchType", value_text(patched, "patchType"), "JSONPatch");
    expect_text("annotation", value_text(patched, "auditAnnotations.mutated-by"), "p");

    Value connected = reply_to((AdmitCase){"connect", SETS_B, .request = "operation: CONNECT"});
    expect_value("CONNECT", value_field(connected, "response"),
                 test_members("uid: u, allowed: true, warnings: ['a mutation was dropped: usher "
                              "does not patch a CONNECT']"));
}

#define LONG_KEY "k23456789012345678901234567890123456789012345678901234567890xy"
#define ANNOTATION(key) "{key: " key ", valueExpression: \"'v'\"},"

static void audit_keys_are_legal_and_stay_apart(void **state) {
    (void)state;
    AdmitCase row = {"keys",
                     VALIDATES("false") ", auditAnnotations: [" ANNOTATION("short")
                         ANNOTATION(LONG_KEY "a") ANNOTATION(LONG_KEY "b") "]",
                     "validationActions: [Audit]"};
    Value annotations = value_path(reply_to(row), "response.auditAnnotations");
    assert_int_equal(value_member_count(annotations), 4);
    assert_true(value_exists(value_field(annotations, "p_short")));
    assert_true(value_exists(value_field(annotations, "validation-failure")));
    for (size_t i = 0; i < value_member_count(annotations); i++)
        assert_null(names_problem(NAME_LABEL_VALUE, value_str(annotations.members[i].key)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_missing_comes_from_the_object),
        cmocka_unit_test(other_bodies_are_refused),
        cmocka_unit_test(a_manifest_gets_the_namespace_of_its_scope),
        cmocka_unit_test(replies),
        cmocka_unit_test(audit_keys_are_legal_and_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
