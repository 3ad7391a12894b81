// A real server, whose handler leaves some reviews pending until the test finishes their jobs.
// The test is the control thread.
#include "webhook/server.h"

#include "host/clock.h"
#include "host/log.h"
#include "net/cert.h"
#include "net/tls.h"
#include "support/folder.h"
#include "webhook/status/metrics.h"

#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

static const char policy[] =
    "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy,\n"
    " metadata: {name: p}, spec: {validations: [{expression: 'false', messageExpression:\n"
    "   \"object.metadata.name + ' in ' + namespaceObject.metadata.name\"}],\n"
    " matchConstraints: {resourceRules:\n"
    "   [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}}}\n"
    "---\n"
    "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,\n"
    " metadata: {name: p}, spec: {policyName: p, validationActions: [Deny]}}\n";

typedef struct {
    WebhookServer *server;
    SocketAddress address;
    SSL_CTX *client_tls;
    uv_sem_t entered, gate;
    uv_loop_t loop;
    ControlQueue queue;
    ControlJob *started; // the last job that reached the control thread
    atomic_int live_jobs, runs;
} TestServer;

typedef struct {
    WebhookHandler handler;
    TestServer *test;
} TestHandler;

typedef struct {
    ControlJob job;
    TestServer *test;
} TestJob;

static void on_job_freed(void *test) {
    ((TestServer *)test)->live_jobs--;
}

static void start_job(ControlJob *job) {
    ((TestJob *)job)->test->started = job;
}

static bool await_job(TestServer *test, ControlCaller *caller, Str key) {
    TestJob *job = control_caller_find(caller, key);
    if (!job) {
        job = control_job_new(sizeof *job, MIB);
        job->test = test;
        test->live_jobs++;
        if (!arena_defer(&job->job.arena, on_job_freed, test) ||
            !control_job_post(&test->queue, caller, &job->job, key, start_job))
            abort();
    }
    return control_caller_await(caller, &job->job);
}

// A review in the namespace "slow" needs a job. One in "costly" keeps the thread until the gate is
// opened.
static WebhookOutcome handle(const WebhookHandler *handler, const WebhookReview *review,
                             Verdict *out, Diag *diag) {
    TestServer *test = ((const TestHandler *)handler)->test;
    Str namespace_name = review->request->namespace_name;
    test->runs++;
    if (str_is(namespace_name, "costly")) {
        uv_sem_post(&test->entered);
        uv_sem_wait(&test->gate);
        uv_sem_post(&test->gate);
    }
    if (str_is(namespace_name, "slow") && !await_job(test, review->caller, STR("a"))) {
        diag_set(diag, NO_SPAN, "the job is not finished");
        return WEBHOOK_FAILED;
    }
    AdmitOptions options = {.phase = review->phase};
    return admit(review->arena, handler->policies.set, review->request, review->view, &options, out,
                 diag)
               ? WEBHOOK_ANSWERED
               : WEBHOOK_FAILED;
}

static ControlJob *next_job(TestServer *test) {
    for (test->started = NULL; !test->started;)
        uv_run(&test->loop, UV_RUN_ONCE);
    return test->started;
}

static const char *problem(void *self) {
    (void)self;
    return "the cache is empty";
}

static void add_metrics(void *self, Buf *out) {
    prometheus_add_gauge(out, "jobs", "Open jobs.", ((TestServer *)self)->live_jobs);
}

static void give_certificate(TestServer *test) {
    CertPair ca, leaf;
    Str name = STR("localhost");
    int64_t now = clock_unix_seconds();
    SSL_CTX *tls = NULL;
    Diag diag = {0};
    assert_true(cert_make_ca(test_arena(), now, 3600, &ca, &diag));
    assert_true(cert_issue(test_arena(), ca, &(StrVec){&name, 1}, now, 3600, &leaf, &diag));
    assert_true(
        tls_server_context(&(TlsServerOptions){{name, leaf.cert}, {name, leaf.key}}, &tls, &diag));
    assert_true(tls_client_context(&(TlsClientOptions){{name, ca.cert}}, &test->client_tls, &diag));
    webhook_server_set_tls(test->server, tls, now + 3600);
    SSL_CTX_free(tls);
}

static TestServer *start(uint64_t request_millis) {
    TestServer *test = ARENA_NEW(test_arena(), TestServer, 1);
    assert_int_equal(uv_sem_init(&test->entered, 0), 0);
    assert_int_equal(uv_sem_init(&test->gate, 0), 0);
    WebhookServerOptions options = {
        .threads = 1,
        .limits = WEBHOOK_DEFAULT_LIMITS,
        .component = {
            .name = "cluster", .self = test, .problem = problem, .add_metrics = add_metrics}};
    options.limits.request_millis = request_millis;
    Diag diag = {0};
    assert_int_equal(uv_loop_init(&test->loop), 0);
    assert_true(control_queue_open(&test->queue, &test->loop, &diag));
    test->server = webhook_server_new(&options, &diag);
    give_certificate(test);

    Str path = STR("d/policy.yaml");
    put_file(path.ptr, str_from(policy));
    TestHandler *own = webhook_handler_new(sizeof *own, handle);
    own->test = test;
    WebhookHandler *handler = &own->handler;
    if (!policy_files_load(&handler->arena, &(PolicyFiles){{&path, 1}}, &handler->policies, &diag))
        fail_msg("%s", diag.message);
    webhook_server_set_handler(test->server, handler);
    webhook_handler_release(handler);

    Listeners listeners;
    assert_true(listen_open(&(ListenOptions){0}, &listeners, &diag));
    test->address = listeners.items[0].address;
    assert_true(webhook_server_start(test->server, &listeners, &diag));
    return test;
}

// `unfinished` may be NULL.
static void stop(TestServer *test, ControlJob *unfinished) {
    webhook_server_free(test->server);
    control_queue_close(&test->queue);
    if (unfinished)
        control_job_finish(unfinished);
    uv_run(&test->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&test->loop), 0);
    SSL_CTX_free(test->client_tls);
    uv_sem_destroy(&test->entered);
    uv_sem_destroy(&test->gate);
    assert_int_equal(test->live_jobs, 0);
}

static SSL *send_request(const TestServer *test, const char *line, Str body) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, &test->address.any, sizeof test->address.v4), 0);
    SSL *tls = SSL_new(test->client_tls);
    BIO *socket = BIO_new_socket(fd, BIO_CLOSE);
    SSL_set_bio(tls, socket, socket);
    assert_int_equal(SSL_connect(tls), 1);
    Str request = str_format(test_arena(), "%s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%.*s", line,
                             body.len, STR_ARG(body));
    assert_int_equal(SSL_write(tls, request.ptr, (int)request.len), request.len);
    return tls;
}

static SSL *send_pod_to(const TestServer *test, const char *line, const char *name,
                        const char *namespace_name) {
    return send_request(
        test, line,
        str_format(test_arena(),
                   "{\"apiVersion\": \"admission.k8s.io/v1\", \"kind\": \"AdmissionReview\", "
                   "\"request\": {\"operation\": \"CREATE\", \"object\": {\"apiVersion\": \"v1\", "
                   "\"kind\": \"Pod\", \"metadata\": {\"name\": \"%s\", \"namespace\": \"%s\"}}}}",
                   name, namespace_name));
}

static SSL *send_pod(const TestServer *test, const char *name, const char *namespace_name) {
    return send_pod_to(test, "POST /validate", name, namespace_name);
}

static void expect_reply(SSL *tls, const char *part) {
    Buf reply = buf_in(test_arena());
    char buffer[4096];
    for (size_t count; SSL_read_ex(tls, buffer, sizeof buffer, &count);)
        buf_add(&reply, (Str){buffer, count});
    SSL_free(tls);
    expect_contains("reply", buf_str(&reply), part);
}

static void a_pending_review_lets_others_pass_and_is_run_again(void **state) {
    (void)state;
    TestServer *test = start(60000);
    SSL *first = send_pod(test, "first", "slow");
    ControlJob *first_job = next_job(test);
    SSL *second = send_pod(test, "second", "slow");
    ControlJob *second_job = next_job(test);
    expect_reply(send_pod(test, "third", "quick"), "third in quick");
    expect_reply(send_request(test, "GET /metrics", STR("")), "\njobs 2\n");

    control_job_finish(second_job);
    expect_reply(second, "second in slow");
    control_job_finish(first_job);
    expect_reply(first, "first in slow");
    assert_int_equal(test->runs, 5);
    stop(test, NULL);
}

static void a_request_that_is_never_woken_gets_no_verdict(void **state) {
    (void)state;
    TestServer *test = start(1000);
    expect_reply(send_pod(test, "first", "slow"), "HTTP/1.1 500 ");
    assert_int_equal(test->runs, 1);
    control_job_finish(next_job(test)); // wakes a request that is over
    stop(test, NULL);
}

static void a_review_is_run_once_more_at_its_deadline(void **state) {
    (void)state;
    TestServer *test = start(60000);
    expect_reply(send_pod_to(test, "POST /validate?timeout=100ms", "first", "slow"),
                 "no verdict: the job is not finished");
    assert_int_equal(test->runs, 2);
    stop(test, NULL);
}

static void a_component_bears_on_readiness_and_a_stop_frees_the_jobs(void **state) {
    (void)state;
    TestServer *test = start(60000);
    expect_reply(send_request(test, "GET /readyz/cluster", STR("")), "error: the cache is empty");
    SSL *pending = send_pod(test, "first", "slow");
    stop(test, next_job(test));
    SSL_free(pending);
}

static void health_is_answered_while_every_worker_is_busy(void **state) {
    (void)state;
    TestServer *test = start(60000);
    SSL *costly = send_pod(test, "first", "costly");
    uv_sem_wait(&test->entered);
    expect_reply(send_request(test, "GET /livez", STR("")), "HTTP/1.1 200 ");
    uv_sem_post(&test->gate);
    expect_reply(costly, "first in costly");
    stop(test, NULL);
}

int main(void) {
    log_configure(LOG_TEXT, LOG_ERROR);
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(a_pending_review_lets_others_pass_and_is_run_again),
        IN_NEW_FOLDER(a_request_that_is_never_woken_gets_no_verdict),
        IN_NEW_FOLDER(a_review_is_run_once_more_at_its_deadline),
        IN_NEW_FOLDER(a_component_bears_on_readiness_and_a_stop_frees_the_jobs),
        IN_NEW_FOLDER(health_is_answered_while_every_worker_is_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
