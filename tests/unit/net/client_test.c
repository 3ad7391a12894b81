// An HttpFailure says why a call failed in fields that code can branch on.
#include "support/test.h"

#include "net/client.h"

#include <errno.h>
#include <unistd.h>

// Longer than any test takes, for the calls that must not time out.
#define LONG_TIMEOUT_MS 60000
#define SHORT_TIMEOUT_MS 500

typedef struct {
    uv_loop_t loop;
    int listener;
    SocketAddress address;
    HttpClient *client;
    bool ended;
    HttpFailure failure;
} Fixture;

static void on_head(void *data, const HttpHead *head) {
    (void)data, (void)head;
}

static void on_body(void *data, Str piece) {
    (void)data, (void)piece;
}

static void on_end(void *data, const HttpFailure *failure) {
    Fixture *fixture = data;
    assert_non_null(failure);
    fixture->failure = *failure;
    fixture->ended = true;
}

// Binds a loopback port, but leaves it to the test to listen.
static int set_up(void **state) {
    Fixture *fixture = *state = ARENA_NEW(test_arena(), Fixture, 1);
    assert_true(address_parse(STR("127.0.0.1"), 0, &fixture->address));
    fixture->listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    socklen_t size = sizeof fixture->address.v4;
    assert_int_equal(bind(fixture->listener, &fixture->address.any, size), 0);
    assert_int_equal(getsockname(fixture->listener, &fixture->address.any, &size), 0);
    return uv_loop_init(&fixture->loop);
}

static int tear_down(void **state) {
    Fixture *fixture = *state;
    http_client_close(fixture->client);
    close(fixture->listener);
    uv_run(&fixture->loop, UV_RUN_DEFAULT);
    return uv_loop_close(&fixture->loop);
}

static void send_request(Fixture *fixture, const char *scheme, uint64_t timeout_ms) {
    static const HttpHandlers handlers = {on_head, on_body, on_end};
    HttpClientOptions options = {.server = {.scheme = str_from(scheme),
                                            .host = STR("127.0.0.1"),
                                            .port = address_port(&fixture->address)}};
    Diag diag = {0};
    assert_true(http_client_open(&fixture->loop, &options, &fixture->client, &diag));
    uv_update_time(&fixture->loop);
    HttpRequest request = {.method = "GET", .target = STR("/"), .timeout_ms = timeout_ms};
    assert_non_null(http_client_send(fixture->client, &request, &handlers, fixture));
}

static const HttpFailure *wait_for_failure(Fixture *fixture) {
    while (!fixture->ended)
        uv_run(&fixture->loop, UV_RUN_ONCE);
    return &fixture->failure;
}

// Makes a call, to which the server sends `reply` and then the end of the stream.
static const HttpFailure *fail_with_reply(Fixture *fixture, const char *scheme, Str reply) {
    assert_int_equal(listen(fixture->listener, 1), 0);
    send_request(fixture, scheme, LONG_TIMEOUT_MS);
    int fd;
    while ((fd = accept(fixture->listener, NULL, NULL)) < 0)
        uv_run(&fixture->loop, UV_RUN_NOWAIT);
    assert_int_equal(write(fd, reply.ptr, reply.len), reply.len);
    shutdown(fd, SHUT_WR);
    wait_for_failure(fixture);
    close(fd);
    return &fixture->failure;
}

static void a_refused_connection_has_its_errno(void **state) {
    send_request(*state, "http", LONG_TIMEOUT_MS);
    const HttpFailure *failure = wait_for_failure(*state);
    assert_int_equal(failure->kind, HTTP_FAILED_CONNECT);
    assert_int_equal(failure->cause.system_error, ECONNREFUSED);
}

static void a_plain_server_is_not_tls(void **state) {
    const HttpFailure *failure = fail_with_reply(*state, "https", STR("HTTP/1.1 400 Bad\r\n\r\n"));
    assert_int_equal(failure->kind, HTTP_FAILED_TLS);
    assert_true(failure->cause.not_tls);
}

static void a_tls_alert_has_its_code(void **state) {
    // A record that holds the fatal alert handshake_failure.
    const HttpFailure *failure =
        fail_with_reply(*state, "https", STR("\x15\x03\x03\x00\x02\x02\x28"));
    assert_int_equal(failure->cause.tls_alert, SSL_AD_HANDSHAKE_FAILURE);
    assert_false(failure->cause.not_tls);
}

static void a_close_before_the_reply_is_no_reply(void **state) {
    const HttpFailure *failure = fail_with_reply(*state, "http", STR(""));
    assert_int_equal(failure->kind, HTTP_FAILED_BROKEN);
    assert_false(failure->reply_started);
}

static void a_close_during_the_reply_is_a_started_reply(void **state) {
    const HttpFailure *failure = fail_with_reply(*state, "http", STR("HTTP/1.1 200"));
    assert_int_equal(failure->kind, HTTP_FAILED_BROKEN);
    assert_true(failure->reply_started);
}

static void a_silent_server_did_not_time_out_connecting(void **state) {
    Fixture *fixture = *state;
    assert_int_equal(listen(fixture->listener, 1), 0);
    send_request(fixture, "http", SHORT_TIMEOUT_MS);
    assert_int_equal(wait_for_failure(fixture)->kind, HTTP_FAILED_TIMEOUT);
    assert_false(fixture->failure.timed_out_connecting);
}

static void dropped_packets_time_out_connecting(void **state) {
    // Linux drops a SYN while the accept queue is full, and a backlog of 0 holds one connection.
    Fixture *fixture = *state;
    assert_int_equal(listen(fixture->listener, 0), 0);
    int first = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(first, &fixture->address.any, sizeof fixture->address.v4), 0);
    send_request(fixture, "http", SHORT_TIMEOUT_MS);
    assert_int_equal(wait_for_failure(fixture)->kind, HTTP_FAILED_TIMEOUT);
    assert_true(fixture->failure.timed_out_connecting);
    close(first);
}

#define CLIENT_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(a_refused_connection_has_its_errno),
        CLIENT_TEST(a_plain_server_is_not_tls),
        CLIENT_TEST(a_tls_alert_has_its_code),
        CLIENT_TEST(a_close_before_the_reply_is_no_reply),
        CLIENT_TEST(a_close_during_the_reply_is_a_started_reply),
        CLIENT_TEST(a_silent_server_did_not_time_out_connecting),
        CLIENT_TEST(dropped_packets_time_out_connecting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
