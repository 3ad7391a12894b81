// A real server, whose view of the cluster withholds a Namespace until the test lets it through.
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
    uv_sem_t asked, gate;
    Waker waker; // of the last request that asked
    atomic_int memos;
} TestServer;

// What one run of one request needs.
static _Thread_local struct {
    TestServer *test;
    Ticket *ticket;
    ClusterView files;
} current;

// The namespace "slow" is pending the first time that a request asks for it. "costly" keeps the
// thread until the gate is opened.
static Fact get(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out) {
    if (str_is(name, "costly")) {
        uv_sem_post(&current.test->asked);
        uv_sem_wait(&current.test->gate);
        uv_sem_post(&current.test->gate);
    }
    if (!str_is(name, "slow") || current.ticket->memo)
        return current.files.get(self, arena, gvk, namespace_name, name, out);
    current.ticket->memo = malloc(1);
    current.ticket->waiting = true;
    current.test->memos++;
    current.test->waker = current.ticket->waker;
    uv_sem_post(&current.test->asked);
    return (Fact){FACT_FAILED};
}

static bool open_view(void *self, Arena *arena, const LoadedPolicies *policies, Ticket *ticket,
                      ClusterView *out) {
    current.test = self;
    current.ticket = ticket;
    bool opened = file_view_source.open(NULL, arena, policies, ticket, &current.files);
    *out = current.files;
    out->get = get;
    out->pending = &ticket->waiting;
    return opened;
}

static void forget(void *self, void *memo) {
    ((TestServer *)self)->memos--;
    free(memo);
}

static const char *problem(void *self) {
    (void)self;
    return "the cache is empty";
}

static void add_metrics(void *self, Buf *out) {
    prometheus_add_gauge(out, "memos", "Open questions.", ((TestServer *)self)->memos);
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
    assert_int_equal(uv_sem_init(&test->asked, 0), 0);
    assert_int_equal(uv_sem_init(&test->gate, 0), 0);
    WebhookServerOptions options = {.threads = 1,
                                    .limits = WEBHOOK_DEFAULT_LIMITS,
                                    .view = {test, open_view, .forget = forget, .problem = problem,
                                             .add_metrics = add_metrics}};
    options.limits.request_millis = request_millis;
    Diag diag = {0};
    test->server = webhook_server_new(&options, &diag);
    give_certificate(test);

    Str path = STR("d/policy.yaml");
    put_file(path.ptr, str_from(policy));
    Snapshot *snapshot = snapshot_new();
    if (!policy_files_load(&snapshot->arena, &(PolicyFiles){{&path, 1}}, &snapshot->policies,
                           &diag))
        fail_msg("%s", diag.message);
    server_set_policies(test->server, snapshot);
    snapshot_release(snapshot);

    Listeners listeners;
    assert_true(listen_open(&(ListenOptions){0}, &listeners, &diag));
    test->address = listeners.items[0].address;
    assert_true(webhook_server_start(test->server, &listeners, &diag));
    return test;
}

static void stop(TestServer *test) {
    webhook_server_free(test->server);
    SSL_CTX_free(test->client_tls);
    uv_sem_destroy(&test->asked);
    uv_sem_destroy(&test->gate);
    assert_int_equal(test->memos, 0);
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

static SSL *send_pod(const TestServer *test, const char *name, const char *namespace_name) {
    return send_request(
        test, "POST /validate",
        str_format(test_arena(),
                   "{\"apiVersion\": \"admission.k8s.io/v1\", \"kind\": \"AdmissionReview\", "
                   "\"request\": {\"operation\": \"CREATE\", \"object\": {\"apiVersion\": \"v1\", "
                   "\"kind\": \"Pod\", \"metadata\": {\"name\": \"%s\", \"namespace\": \"%s\"}}}}",
                   name, namespace_name));
}

static void expect_reply(SSL *tls, const char *part) {
    Buf reply = buf_in(test_arena());
    char buffer[4096];
    for (size_t count; SSL_read_ex(tls, buffer, sizeof buffer, &count);)
        buf_add(&reply, (Str){buffer, count});
    SSL_free(tls);
    expect_contains("reply", buf_str(&reply), part);
}

static void a_parked_request_lets_others_pass_and_is_run_again(void **state) {
    (void)state;
    TestServer *test = start(60000);
    SSL *first = send_pod(test, "first", "slow");
    uv_sem_wait(&test->asked);
    Waker wakes_first = test->waker;
    SSL *second = send_pod(test, "second", "slow");
    uv_sem_wait(&test->asked);
    expect_reply(send_pod(test, "third", "quick"), "third in quick");
    expect_reply(send_request(test, "GET /metrics", STR("")), "\nmemos 2\n");

    waker_wake(test->waker);
    expect_reply(second, "second in slow");
    waker_wake(test->waker);
    waker_wake(wakes_first);
    expect_reply(first, "first in slow");
    stop(test);
}

static void a_request_that_is_never_woken_gets_no_verdict(void **state) {
    (void)state;
    TestServer *test = start(1000);
    expect_reply(send_pod(test, "first", "slow"), "HTTP/1.1 500 ");
    stop(test);
}

static void the_source_bears_on_readiness_and_is_told_of_a_stop(void **state) {
    (void)state;
    TestServer *test = start(60000);
    expect_reply(send_request(test, "GET /readyz/cluster", STR("")), "error: the cache is empty");
    SSL *parked = send_pod(test, "first", "slow");
    uv_sem_wait(&test->asked);
    stop(test);
    SSL_free(parked);
}

static void health_is_answered_while_every_worker_is_busy(void **state) {
    (void)state;
    TestServer *test = start(60000);
    SSL *costly = send_pod(test, "first", "costly");
    uv_sem_wait(&test->asked);
    expect_reply(send_request(test, "GET /livez", STR("")), "HTTP/1.1 200 ");
    uv_sem_post(&test->gate);
    expect_reply(costly, "first in costly");
    stop(test);
}

int main(void) {
    log_configure(LOG_TEXT, LOG_ERROR);
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(a_parked_request_lets_others_pass_and_is_run_again),
        IN_NEW_FOLDER(a_request_that_is_never_woken_gets_no_verdict),
        IN_NEW_FOLDER(the_source_bears_on_readiness_and_is_told_of_a_stop),
        IN_NEW_FOLDER(health_is_answered_while_every_worker_is_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
