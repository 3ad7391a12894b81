// Request groups and RBAC advice. The filter refuses every request, so no socket is opened.
#include "support/test.h"

#include "kube/session.h"

typedef struct {
    KubeSession *session;
    KubeGroup *group;
    Buf log;
} GroupFixture;

static const char *refuse(void *data, const KubeRequest *request) {
    (void)data;
    return request->path.ptr;
}

static void log_progress(void *data, size_t ended, size_t started) {
    buf_printf(&((GroupFixture *)data)->log, " %zu/%zu;", ended, started);
}

static void log_reply(void *data, const KubeReply *reply);

static void send_path(GroupFixture *fixture, const char *path) {
    kube_group_send(fixture->group, NULL, &(KubeRequest){.path = str_from(path)}, log_reply,
                    fixture);
}

static void log_reply(void *data, const KubeReply *reply) {
    GroupFixture *fixture = data;
    buf_add_cstr(&fixture->log, reply->error.message);
    if (str_is(str_from(reply->error.message), "/more"))
        send_path(fixture, "/added");
    if (str_is(str_from(reply->error.message), "/cancel")) {
        kube_group_cancel(fixture->group);
    }
}

static void log_done(void *data) {
    buf_add_cstr(&((GroupFixture *)data)->log, "done");
}

static int open_group(void **state) {
    static GroupFixture fixture;
    static Arena arena;
    KubeConfig config = {0};
    Diag diag = {0};
    arena = arena_make(MIB);
    fixture.log = buf_in(&arena);
    assert_true(url_parse(&arena, STR("http://127.0.0.1:1"), "http", &config.server, &diag));
    assert_true(kube_session_open(&arena, &config, &fixture.session, &diag));
    KubeGroupOptions options = {
        .max_in_flight = 1, .filter = refuse, .progress = log_progress, .data = &fixture};
    fixture.group = kube_group_open(kube_session_client(fixture.session), &options);
    *state = &fixture;
    return 0;
}

static int close_group(void **state) {
    GroupFixture *fixture = *state;
    kube_group_close(fixture->group);
    arena_free(fixture->log.arena);
    return 0;
}

// Runs the loop until it has nothing left to do.
static Str run_loop(GroupFixture *fixture) {
    uv_run(kube_client_loop(kube_session_client(fixture->session)), UV_RUN_DEFAULT);
    return buf_str(&fixture->log);
}

static void it_waits_for_requests_that_callbacks_add(void **state) {
    GroupFixture *fixture = *state;
    send_path(fixture, "/more");
    send_path(fixture, "/second");
    kube_group_then(fixture->group, log_done, fixture);
    expect_text("log", run_loop(fixture), "/more 1/3;/second 2/3;/added 3/3;done");
}

static void then_runs_from_the_loop_after_the_last_hold(void **state) {
    GroupFixture *fixture = *state;
    kube_group_hold(fixture->group);
    kube_group_then(fixture->group, log_done, fixture);
    expect_text("held", run_loop(fixture), "");
    kube_group_release(fixture->group);
    expect_text("released", buf_str(&fixture->log), "");
    expect_text("after the loop", run_loop(fixture), "done");
}

static void a_callback_can_cancel_the_rest(void **state) {
    GroupFixture *fixture = *state;
    send_path(fixture, "/cancel");
    send_path(fixture, "/dropped");
    kube_group_then(fixture->group, log_done, fixture);
    expect_text("cancelled", run_loop(fixture), "/cancel 0/0;");
    send_path(fixture, "/again");
    expect_text("used again", run_loop(fixture), "/cancel 0/0;/again 1/1;");
}

#define RBAC "pods \"a\" is forbidden: User \"ann\" cannot get resource \"pods\" in API group \"\""

static void only_the_authorizer_makes_an_rbac_denial(void **state) {
    (void)state;
    static const struct {
        const char *message;
        int status;
        bool is_rbac;
    } cases[] = {
        {RBAC, 403, true},
        {"forbidden: User \"ann\" cannot get path \"/metrics\"", 403, true},
        {RBAC, 500, false},
        {"admission webhook \"w\" denied the request: " RBAC, 403, false},
        {"pods \"a\" is forbidden: ValidatingAdmissionPolicy 'p' denied request: " RBAC, 403,
         false},
        {"<html>Forbidden</html>", 403, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        KubeReply reply = {.status = cases[i].status, .message = str_from(cases[i].message)};
        Diag diag = kube_explain_failure(&reply, KUBE_ADVICE_USER, "get", (KubeTarget){0});
        if ((diag.fix[0] != '\0') != cases[i].is_rbac)
            fail_msg("%d %s: the fix is '%s'", cases[i].status, cases[i].message, diag.fix);
    }
}

static void advice_names_the_rule_and_where_it_is_needed(void **state) {
    (void)state;
    Arena *arena = test_arena();
    KubeTarget target = kube_target("apps/v1", "deployments", STR(""), STR("web"));
    expect_text("user", kube_permission_advice(arena, KUBE_ADVICE_USER, "get", target),
                "you need the RBAC rule {apiGroups: ['apps'], resources: [deployments], "
                "verbs: [get]} in the whole cluster");
    target.namespace_name = STR("shop");
    target.subresource = STR("scale");
    expect_text("usher", kube_permission_advice(arena, KUBE_ADVICE_USHER, "get,patch", target),
                "grant usher the RBAC rule {apiGroups: ['apps'], resources: [deployments/scale], "
                "verbs: [get,patch]} in the namespace shop");
    expect_text("brief", kube_permission_advice(arena, KUBE_ADVICE_BRIEF, "get", target),
                "needs get on deployments.apps/scale in shop");
}

#define WITH_GROUP(test) cmocka_unit_test_setup_teardown(test, open_group, close_group)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_GROUP(it_waits_for_requests_that_callbacks_add),
        WITH_GROUP(then_runs_from_the_loop_after_the_last_hold),
        WITH_GROUP(a_callback_can_cancel_the_rest),
        cmocka_unit_test(only_the_authorizer_makes_an_rbac_denial),
        cmocka_unit_test(advice_names_the_rule_and_where_it_is_needed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
