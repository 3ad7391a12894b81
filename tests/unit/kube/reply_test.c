// Which replies count as an answer, as "does not exist" and as "is not served".
#include "support/test.h"

#include "kube/fetch.h"

#define CONFIG_MAPS "/api/v1/namespaces/shop/configmaps"
#define GET_ONE "GET " CONFIG_MAPS "/a%20b"
#define LIST "GET " CONFIG_MAPS
#define WIDGETS "GET /apis/example.com/v1/widgets"
#define AUDITED "Audit-Id: 1\r\n"
#define NOT_FOUND(rest) "{'kind': 'Status', 'status': 'Failure', 'reason': 'NotFound'" rest "}"
#define ABOUT(kind, name) NOT_FOUND(", 'details': {'kind': '" kind "', 'name': '" name "'}")

typedef struct {
    const char *what;
    int status;
    const char *body; // with single quotes in place of double ones
    const char *want;
    const char *fields;
} ReplyCase;

static KubeReply reply_of(const ReplyCase *row) {
    Arena *arena = test_arena();
    Buf body = buf_in(arena);
    for (const char *at = row->body; *at; at++)
        buf_add_char(&body, (char)(*at == '\'' ? '"' : *at));
    KubeReply reply = {.status = row->status, .body = buf_str(&body)};
    kube_reply_read_fields(arena, str_from(row->fields ? row->fields : ""), &reply);
    kube_reply_interpret(arena, str_from(row->what), true, &reply);
    return reply;
}

static void expect_outcomes(const ReplyCase *cases, size_t count) {
    for (const ReplyCase *row = cases; row < cases + count; row++) {
        KubeReply reply = reply_of(row);
        Str got = str_format(test_arena(), "%s%s%s", reply.ok ? "ok" : "",
                             kube_is_not_found(&reply) ? "absent" : "",
                             kube_is_not_served(&reply) ? "+unserved" : "");
        expect_text(str_format(test_arena(), "%s %s", row->what, row->body).ptr, got, row->want);
        assert_int_equal(reply.ok, !reply.error.message[0]);
        assert_true(reply.ok || reply.status != 200 || !value_exists(reply.json));
    }
}

static void only_the_api_servers_own_404_says_anything(void **state) {
    (void)state;
    static const ReplyCase cases[] = {
        {GET_ONE, 404, ABOUT("configmaps", "a b"), "absent"},
        {GET_ONE, 404, ABOUT("namespaces", "shop"), "absent"},
        {GET_ONE, 404, NOT_FOUND(""), "absent+unserved"},
        {GET_ONE, 404, ABOUT("clusters", "prod"), ""},
        {GET_ONE, 404, ABOUT("clusters", "shop"), ""},
        {GET_ONE, 404, "<html>Not Found</html>", ""},
        {GET_ONE, 404, "{'reason': 'NotFound'}", ""},
        {GET_ONE, 404, "{'kind': 'Status', 'reason': 'Other'}", ""},
        {GET_ONE, 503, NOT_FOUND(""), ""},
        {"GET /api/v1/namespaces/shop", 404, ABOUT("namespaces", "shop"), "absent"},
        {"DELETE " CONFIG_MAPS "/a", 404, ABOUT("configmaps", "a"), "absent"},
        {"DELETE " CONFIG_MAPS "/a", 404,
         NOT_FOUND(", 'message': 'admission webhook \\'w\\' denied', 'details': {'name': 'a'}"),
         ""},
        {LIST, 404, NOT_FOUND(""), "+unserved"},
        {LIST, 404, ABOUT("namespaces", "shop"), ""},
        {WIDGETS, 404, "404 page not found\n", "+unserved", AUDITED},
        {WIDGETS, 404, "404 page not found\n", ""},
        {WIDGETS, 404, "<html>Not Found</html>", "", AUDITED},
        {"GET /openapi/v3/apis/example.com/v1", 404, "", "+unserved", AUDITED},
        {"GET /openapi/v3/apis/example.com/v1", 404, "", ""},
        {"GET /openapi/v3", 404, "{'paths': ['/apis']}", "+unserved", AUDITED},
        {"GET /openapi/v3", 404, "{'paths': ['/apis']}", ""},
    };
    expect_outcomes(cases, COUNT_OF(cases));
}

static void a_success_must_fit_its_request(void **state) {
    (void)state;
    static const ReplyCase cases[] = {
        {GET_ONE, 200, "{'kind': 'ConfigMap', 'metadata': {'name': 'a b'}}", "ok"},
        {GET_ONE, 200, "{'kind': 'ConfigMap', 'metadata': {'name': 'c'}}", ""},
        {GET_ONE, 200, "{'kind': 'Secret', 'metadata': {'name': 'a b'}}", ""},
        {GET_ONE, 200, NOT_FOUND(""), ""},
        {GET_ONE, 200, "{}", ""},
        {GET_ONE, 200, "null", ""},
        {LIST, 200, "{'kind': 'ConfigMapList', 'items': []}", "ok"},
        {LIST, 200, "{'kind': 'ConfigMapList', 'items': null}", "ok"},
        {LIST, 200, "{'kind': 'ConfigMapList', 'items': [{'metadata': {'name': 'a'}}]}", "ok"},
        {LIST, 200, "{'kind': 'ConfigMapList', 'items': [{}]}", ""},
        {LIST, 200, "{'kind': 'ConfigMapList', 'items': ['a']}", ""},
        {LIST, 200, "{'kind': 'ConfigMapList'}", ""},
        {LIST, 200, "{'kind': 'SecretList', 'items': []}", ""},
        {LIST, 200, "{'items': []}", ""},
        {LIST, 200, "{'kind': 'ConfigMapList', 'metadata': {}}", "ok"},
        {LIST, 200, "{'kind': 'SecretList', 'metadata': {}}", ""},
        {LIST, 200, "{'kind': 'Status', 'metadata': {}}", ""},
        {WIDGETS, 200, "{'kind': 'WidgetList', 'metadata': {}}", "ok"},
        {WIDGETS, 200, "{'kind': 'Status', 'metadata': {}}", ""},
        {WIDGETS, 200, "{'kind': 'APIResourceList', 'resources': []}", ""},
        {WIDGETS, 200, "{'kind': 'WidgetCollection', 'items': []}", "ok"},
        {"GET /apis/apps/v1", 200, "{'groupVersion': 'apps/v1', 'resources': []}", "ok"},
        {"GET /api/v1", 200, "{'groupVersion': 'v1', 'resources': []}", "ok"},
        {"GET /apis/apps/v1", 200, "{'groupVersion': 'batch/v1', 'resources': []}", ""},
        {"GET /apis/apps/v1", 200, "{}", ""},
        {"GET /api/v1/namespaces/shop/status", 200, "{'kind': 'Namespace'}", "ok"},
        {"POST " CONFIG_MAPS, 201, "{'kind': 'ConfigMap'}", "ok"},
        {"POST " CONFIG_MAPS, 201, "{'status': {'allowed': true}}", "ok"},
        {"POST " CONFIG_MAPS, 200, "{'login': 'required'}", ""},
        {"DELETE " CONFIG_MAPS "/a", 200, "{'kind': 'Status', 'status': 'Success'}", "ok"},
        {"DELETE " CONFIG_MAPS "/a", 200, NOT_FOUND(""), ""},
        {"GET /openapi/v3", 200, "{'paths': {}}", "ok"},
        {"GET /openapi/v3", 200, "{}", ""},
        {"GET /openapi/v3/api/v1", 200, "{}", ""},
        {"GET /version", 200, "{}", "ok"},
    };
    expect_outcomes(cases, COUNT_OF(cases));
}

static void only_a_get_finds_that_something_does_not_exist(void **state) {
    (void)state;
    Arena *arena = test_arena();
    KubeTarget target = {0};
    KubeReply get = reply_of(&(ReplyCase){GET_ONE, 404, NOT_FOUND("")});
    KubeReply create = reply_of(&(ReplyCase){"POST " CONFIG_MAPS, 404, NOT_FOUND("")});
    assert_int_equal(kube_fetch_status(arena, &get, "get", target).state, KUBE_FETCH_NOT_FOUND);
    assert_int_equal(kube_fetch_status(arena, &create, "create", target).state, KUBE_FETCH_FAILED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_api_servers_own_404_says_anything),
        cmocka_unit_test(a_success_must_fit_its_request),
        cmocka_unit_test(only_a_get_finds_that_something_does_not_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
