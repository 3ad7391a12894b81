#include "support/test.h"

#include "host/clock.h"
#include "net/cert.h"
#include "net/stream.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
    Stream *stream;
    Buf received;
    bool connected, secured, flushed, not_tls, ended, broken;
} End;

typedef struct {
    uv_loop_t loop;
    SocketAddress address;
    End client, server;
    CertPair ca, leaf;
} Link;

static void on_event(void *owner, StreamEvent event) {
    End *end = owner;
    end->connected |= event == STREAM_CONNECTED;
    end->secured |= event == STREAM_TLS_READY;
    end->flushed |= event == STREAM_FLUSHED;
    end->not_tls |= event == STREAM_NOT_TLS;
    end->broken |= event == STREAM_ERROR;
    if (event != STREAM_READABLE)
        return;
    char buffer[5000];
    Str data;
    StreamRead result;
    while ((result = stream_read(end->stream, buffer, sizeof buffer, &data)) == STREAM_DATA)
        buf_add(&end->received, data);
    end->ended |= result == STREAM_END;
    end->broken |= result == STREAM_FAILED;
}

static void run_until(Link *link, const bool *done) {
    while (!*done)
        assert_true(uv_run(&link->loop, UV_RUN_ONCE) || *done);
}

static void expect_received(Link *link, End *end, Str want) {
    while (end->received.len < want.len && !end->broken)
        uv_run(&link->loop, UV_RUN_ONCE);
    assert_true(str_eq(buf_str(&end->received), want));
    buf_clear(&end->received);
}

static void dial(Link *link, End *end) {
    Diag diag = {0};
    end->stream = stream_connect(&link->loop, &link->address.any, on_event, end, &diag);
    assert_non_null(end->stream);
}

static int set_up(void **state) {
    Link *link = *state = ARENA_NEW(test_arena(), Link, 1);
    Diag diag = {0};
    Str items[] = {STR("localhost"), STR("127.0.0.1")};
    int64_t now = clock_unix_seconds();
    assert_true(cert_make_ca(test_arena(), now, 3600, &link->ca, &diag));
    assert_true(
        cert_issue(test_arena(), link->ca, &(StrVec){items, 2}, now, 3600, &link->leaf, &diag));

    assert_int_equal(uv_loop_init(&link->loop), 0);
    assert_true(address_parse(STR("127.0.0.1"), 0, &link->address));
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t size = sizeof link->address.v4;
    assert_int_equal(bind(listener, &link->address.any, size), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, &link->address.any, &size), 0);
    dial(link, &link->client);
    run_until(link, &link->client.connected);
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    link->server.stream = stream_adopt(&link->loop, fd, on_event, &link->server, &diag);
    return close(listener);
}

static int tear_down(void **state) {
    Link *link = *state;
    stream_close(link->client.stream);
    stream_close(link->server.stream);
    buf_free(&link->client.received);
    buf_free(&link->server.received);
    uv_run(&link->loop, UV_RUN_DEFAULT);
    return uv_loop_close(&link->loop);
}

static void accept_tls(Link *link) {
    TlsServerOptions options = {{STR("cert"), link->leaf.cert}, {STR("key"), link->leaf.key}};
    SSL_CTX *context = NULL;
    Diag diag = {0};
    assert_true(tls_server_context(&options, &context, &diag));
    assert_true(stream_accept_tls(link->server.stream, context, &diag));
    SSL_CTX_free(context);
}

static void start_tls(Link *link, const char *name) {
    SSL_CTX *context = NULL;
    Diag diag = {0};
    assert_true(
        tls_client_context(&(TlsClientOptions){{STR("ca"), link->ca.cert}}, &context, &diag));
    assert_true(stream_start_tls(link->client.stream, context, str_from(name), &diag));
    SSL_CTX_free(context);
}

static void tls_follows_plain_bytes(void **state) {
    Link *link = *state;
    assert_true(stream_write(link->client.stream, STR("CONNECT")));
    expect_received(link, &link->server, STR("CONNECT"));
    accept_tls(link);
    start_tls(link, "127.0.0.1");
    run_until(link, &link->client.secured);
    assert_null(stream_verify_error(link->client.stream));
    assert_true(stream_write(link->client.stream, STR("secret")));
    expect_received(link, &link->server, STR("secret"));
    assert_string_equal(stream_verify_error(link->server.stream), "none was presented");
}

static void a_large_write_is_queued_and_ends_whole(void **state) {
    Link *link = *state;
    accept_tls(link);
    start_tls(link, "localhost");
    run_until(link, &link->server.secured);
    Buf text = {0};
    for (uint64_t i = 0; text.len < 16 * MIB; i++)
        buf_add_uint(&text, i * 1000003);
    assert_true(stream_write(link->server.stream, buf_str(&text)));
    assert_true(stream_queued(link->server.stream) > 0);
    stream_shutdown(link->server.stream);
    run_until(link, &link->client.ended);
    assert_true(link->server.flushed);
    expect_received(link, &link->client, buf_str(&text));
    buf_free(&text);
}

static void a_paused_stream_is_silent(void **state) {
    Link *link = *state;
    stream_pause(link->server.stream);
    assert_true(stream_write(link->client.stream, STR("ping")));
    assert_true(stream_write(link->server.stream, STR("pong")));
    expect_received(link, &link->client, STR("pong"));
    assert_int_equal(link->server.received.len, 0);
    stream_resume(link->server.stream);
    expect_received(link, &link->server, STR("ping"));
}

static void a_wrong_name_fails_and_shows_the_chain(void **state) {
    Link *link = *state;
    accept_tls(link);
    start_tls(link, "usher"); // the common name, which does not count
    run_until(link, &link->client.broken);
    assert_string_equal(stream_error(link->client.stream), "hostname mismatch");
    assert_int_equal(stream_cause(link->client.stream).verify_error, X509_V_ERR_HOSTNAME_MISMATCH);
    assert_int_equal(stream_cause(link->client.stream).tls_alert, 0);
    run_until(link, &link->server.broken);
    assert_int_equal(stream_cause(link->server.stream).tls_alert, SSL_AD_BAD_CERTIFICATE);
    Buf chain = buf_in(test_arena());
    stream_add_peer_chain(link->client.stream, &chain);
    assert_true(str_eq(buf_str(&chain), link->leaf.cert));
}

static void a_client_notices_plain_http(void **state) {
    Link *link = *state;
    start_tls(link, "localhost");
    assert_true(stream_write(link->server.stream, STR("HTTP/1.1 400 Bad Request\r\n\r\n")));
    run_until(link, &link->client.broken);
    assert_string_equal(stream_error(link->client.stream), "the peer does not speak TLS");
    assert_true(stream_cause(link->client.stream).not_tls);
}

static void a_server_notices_plain_http(void **state) {
    Link *link = *state;
    accept_tls(link);
    assert_true(stream_write(link->client.stream, STR("GET / HTTP/1.1\r\n\r\n")));
    run_until(link, &link->server.not_tls);
    assert_true(stream_write(link->server.stream, STR("use TLS")));
    expect_received(link, &link->client, STR("use TLS"));
}

static void a_refusal_is_named(void **state) {
    Link *link = *state;
    End second = {0};
    dial(link, &second);
    run_until(link, &second.broken);
    assert_int_equal(stream_cause(second.stream).system_error, ECONNREFUSED);
    assert_string_equal(stream_error(second.stream), "connection refused");
    stream_close(second.stream);
}

#define LINK_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        LINK_TEST(tls_follows_plain_bytes),     LINK_TEST(a_large_write_is_queued_and_ends_whole),
        LINK_TEST(a_paused_stream_is_silent),   LINK_TEST(a_wrong_name_fails_and_shows_the_chain),
        LINK_TEST(a_client_notices_plain_http), LINK_TEST(a_server_notices_plain_http),
        LINK_TEST(a_refusal_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
