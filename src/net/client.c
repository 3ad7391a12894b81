#include "net/client.h"

#include "host/loop.h"

#include <stdlib.h>
#include <sys/queue.h>

#define MAX_IDLE 16
// Less than the 90 s after which the API server, and most load balancers, close a connection.
#define MAX_IDLE_MS 50000
// How long a connection may stay silent before a call opens another beside it.
#define STALL_MS 1000
#define MAX_CONNECTIONS_PER_CALL 4

typedef struct {
    Stream *stream; // NULL if this slot is free
    uint64_t since;
} IdleConnection;

// A connection that a call is opening, or has sent its request on. It has neither a dial nor a
// stream once it has been closed.
typedef struct {
    HttpCall *call;
    Dial *dial;
    Stream *stream;
    bool reused;
} CallConnection;

typedef TAILQ_HEAD(HttpCallList, HttpCall) HttpCallList;

struct HttpClient {
    uv_loop_t *loop;
    Arena arena;
    DialOptions dial_options;
    bool load_balanced;
    Str target_prefix, common_headers;
    unsigned tls_generation; // incremented by each http_client_set_tls
    IdleConnection idle[MAX_IDLE];
    HttpCallList waiting, running;
    size_t counted; // the running calls that are not long-lived
};

struct HttpCall {
    HttpClient *client;
    TAILQ_ENTRY(HttpCall) link;
    const HttpHandlers *handlers;
    void *data;
    Buf request;
    uint64_t timeout_ms, deadline;
    uv_timer_t timer;
    CallConnection connections[MAX_CONNECTIONS_PER_CALL];
    size_t connection_count; // closed connections included
    HttpParser parser;
    unsigned tls_generation;
    bool repeatable, expects_quick_reply, long_lived, running, answered, keep_alive, over;
    bool sent_on_new; // the request has been sent on a connection that was not reused
    HttpFailure failure;
};

static void connect_call(HttpCall *call);
static void start_dial(CallConnection *connection);
static void start_timer(HttpCall *call);

static void drop_idle(IdleConnection *idle) {
    stream_close(idle->stream);
    idle->stream = NULL;
}

void http_client_close_idle(HttpClient *client) {
    for (size_t i = 0; i < MAX_IDLE; i++)
        drop_idle(&client->idle[i]);
}

// The only valid input on an idle connection is a TLS control message. Drop the connection on data,
// end of stream or an error.
static void on_idle_event(void *owner, StreamEvent event) {
    IdleConnection *idle = owner;
    char byte;
    Str piece;
    if (event == STREAM_ERROR || stream_read(idle->stream, &byte, 1, &piece) != STREAM_WAIT)
        drop_idle(idle);
}

static void keep_idle(HttpClient *client, Stream *stream) {
    for (IdleConnection *idle = client->idle; idle < client->idle + MAX_IDLE; idle++) {
        if (!idle->stream) {
            *idle = (IdleConnection){stream, uv_now(client->loop)};
            stream_set_handler(stream, on_idle_event, idle);
            return;
        }
    }
    stream_close(stream);
}

static Stream *take_idle(HttpClient *client) {
    for (IdleConnection *idle = client->idle; idle < client->idle + MAX_IDLE; idle++) {
        if (uv_now(client->loop) - idle->since > MAX_IDLE_MS)
            drop_idle(idle);
        Stream *stream = idle->stream;
        idle->stream = NULL;
        if (stream)
            return stream;
    }
    return NULL;
}

static void close_connection(CallConnection *connection) {
    if (connection->dial)
        dial_cancel(connection->dial);
    stream_close(connection->stream);
    connection->dial = NULL;
    connection->stream = NULL;
}

// `kept` may be NULL.
static void close_connections_except(HttpCall *call, const CallConnection *kept) {
    for (size_t i = 0; i < call->connection_count; i++) {
        if (&call->connections[i] != kept)
            close_connection(&call->connections[i]);
    }
}

// The newest of the connections that are not closed, or NULL.
static const CallConnection *newest_connection(const HttpCall *call) {
    for (size_t i = call->connection_count; i-- > 0;) {
        if (call->connections[i].dial || call->connections[i].stream)
            return &call->connections[i];
    }
    return NULL;
}

static CallConnection *add_connection(HttpCall *call) {
    CallConnection *connection = &call->connections[call->connection_count++];
    connection->call = call;
    return connection;
}

static void run(HttpCall *call) {
    TAILQ_INSERT_TAIL(&call->client->running, call, link);
    call->client->counted += !call->long_lived;
    call->running = true;
    start_timer(call);
    connect_call(call);
}

static void on_call_closed(uv_handle_t *timer) {
    HttpCall *call = timer->data;
    http_parser_free(&call->parser);
    buf_free(&call->request);
    free(call);
}

// The call is freed on the next loop iteration, so that a read loop further up the stack can still
// see `over`.
void http_call_cancel(HttpCall *call) {
    HttpClient *client = call->client;
    call->over = true;
    close_connections_except(call, NULL);
    uv_close((uv_handle_t *)&call->timer, on_call_closed);
    TAILQ_REMOVE(call->running ? &client->running : &client->waiting, call, link);
    client->counted -= call->running && !call->long_lived;

    HttpCall *next = TAILQ_FIRST(&client->waiting);
    if (next && client->counted < HTTP_CLIENT_MAX_CALLS) {
        TAILQ_REMOVE(&client->waiting, next, link);
        run(next);
    }
}

static void end_call(HttpCall *call, const HttpFailure *failure) {
    http_call_cancel(call);
    call->handlers->end(call->data, failure);
}

static void on_failure_due(uv_timer_t *timer) {
    HttpCall *call = timer->data;
    end_call(call, &call->failure);
}

// Closes a connection that has failed, and fails the call unless it has another. The failure is
// reported from a timer, because this may be reached from inside http_client_send, where handlers
// must not run.
static void fail_with(CallConnection *connection, const HttpFailure *failure) {
    HttpCall *call = connection->call;
    close_connection(connection);
    if (newest_connection(call))
        return;
    call->failure = *failure;
    uv_timer_start(&call->timer, on_failure_due, 0, 0);
}

static void fail(CallConnection *connection, HttpFailureKind kind, const char *what,
                 const char *cause) {
    HttpFailure failure = {.kind = kind, .reply_started = connection->call->answered};
    if (connection->stream)
        failure.cause = stream_cause(connection->stream);
    diag_set(&failure.diag, NO_SPAN, "%s%s%s", what, cause ? ": " : "", cause ? cause : "");
    fail_with(connection, &failure);
}

static void on_deadline(uv_timer_t *timer) {
    HttpCall *call = timer->data;
    const CallConnection *connection = newest_connection(call);
    const Dial *dial = connection ? connection->dial : NULL;
    const char *stage = call->answered ? "reading the reply" : "waiting for the reply";
    if (!connection || dial)
        stage = dial ? dial_stage_text(dial) : "waiting for earlier requests";
    call->failure.kind = HTTP_FAILED_TIMEOUT;
    call->failure.reply_started = call->answered;
    call->failure.timed_out_connecting = dial && dial_current_stage(dial) == DIAL_CONNECTING &&
                                         call->client->dial_options.proxy.scheme.len == 0;
    diag_set(&call->failure.diag, NO_SPAN, "timed out after %.3g s while %s",
             (double)call->timeout_ms / 1000, stage);
    // If the server has hung, its idle connections are as silent as this one.
    http_client_close_idle(call->client);
    end_call(call, &call->failure);
}

// Whether the call's silence may be that of a hung server. A server that has just completed a
// handshake is merely slow, and so is a DNS lookup.
static bool is_stalled(const HttpCall *call) {
    const CallConnection *connection = newest_connection(call);
    if (call->answered || call->sent_on_new || !connection)
        return false;
    if (connection->dial)
        return dial_current_stage(connection->dial) != DIAL_LOOKING_UP;
    return call->repeatable && call->expects_quick_reply;
}

static void on_stall_check(uv_timer_t *timer) {
    HttpCall *call = timer->data;
    if (is_stalled(call)) {
        if (newest_connection(call)->reused)
            http_client_close_idle(call->client);
        start_dial(add_connection(call));
    }
    start_timer(call);
}

static void start_timer(HttpCall *call) {
    uint64_t now = uv_now(call->client->loop);
    uint64_t left = call->deadline > now ? call->deadline - now : 0;
    if (call->client->load_balanced && !call->answered && left > STALL_MS &&
        call->connection_count < MAX_CONNECTIONS_PER_CALL)
        uv_timer_start(&call->timer, on_stall_check, STALL_MS, 0);
    else
        uv_timer_start(&call->timer, on_deadline, left, 0);
}

static void on_connection_lost(CallConnection *connection, bool may_repeat) {
    HttpCall *call = connection->call;
    if (connection->reused && !call->answered && may_repeat && call->connection_count == 1) {
        close_connection(connection);
        start_dial(connection);
        return;
    }
    fail(connection, HTTP_FAILED_BROKEN,
         call->answered ? "the connection ended in the middle of the reply"
                        : "the connection ended with no reply",
         stream_error(connection->stream));
}

static void on_reply_complete(CallConnection *connection, bool is_reusable) {
    HttpCall *call = connection->call;
    if (is_reusable && call->keep_alive && stream_queued(connection->stream) == 0 &&
        call->tls_generation == call->client->tls_generation) {
        keep_idle(call->client, connection->stream);
        connection->stream = NULL;
    }
    end_call(call, NULL);
}

// Parses a piece of the reply. Returns whether to keep reading.
static bool take_piece(CallConnection *connection, Str piece) {
    HttpCall *call = connection->call;
    if (!call->answered)
        close_connections_except(call, connection);
    call->answered = true;
    while (!call->over) {
        Str body;
        switch (http_parse(&call->parser, &piece, &body)) {
        case HTTP_MORE:
            return true;
        case HTTP_HEAD:
            call->keep_alive = call->parser.head.keep_alive && call->parser.head.status != 101;
            call->handlers->head(call->data, &call->parser.head);
            break;
        case HTTP_DATA:
            call->handlers->body(call->data, body);
            break;
        case HTTP_END:
            on_reply_complete(connection, piece.len == 0);
            return false;
        case HTTP_ERROR:
            fail(connection, HTTP_FAILED_REPLY, "the reply is not HTTP/1.1", call->parser.error);
            return false;
        }
    }
    return false;
}

static void on_stream_event(void *owner, StreamEvent event) {
    CallConnection *connection = owner;
    HttpCall *call = connection->call;
    if (event == STREAM_FLUSHED)
        return;
    char buffer[16 * KIB];
    Str piece;
    StreamRead result;
    while ((result = stream_read(connection->stream, buffer, sizeof buffer, &piece)) ==
           STREAM_DATA) {
        if (!take_piece(connection, piece))
            return;
    }
    if (result == STREAM_END && call->answered && http_parse_close(&call->parser) == HTTP_END)
        on_reply_complete(connection, false);
    else if (result != STREAM_WAIT)
        on_connection_lost(connection, call->repeatable);
}

static void send_on(CallConnection *connection, Stream *stream) {
    connection->stream = stream;
    stream_set_handler(stream, on_stream_event, connection);
    // A server does not act on a partial request, so any request may be retried after a failed
    // write.
    if (!stream_write(stream, buf_str(&connection->call->request)))
        on_connection_lost(connection, true);
}

static void on_dialled(void *data, Stream *stream, const HttpFailure *failure) {
    CallConnection *connection = data;
    HttpCall *call = connection->call;
    connection->dial = NULL;
    if (!stream) {
        fail_with(connection, failure);
        return;
    }
    // The request goes out on one new connection only, however many were being opened.
    call->sent_on_new = true;
    for (size_t i = 0; i < call->connection_count; i++) {
        if (call->connections[i].dial)
            close_connection(&call->connections[i]);
    }
    send_on(connection, stream);
}

static void start_dial(CallConnection *connection) {
    HttpClient *client = connection->call->client;
    connection->reused = false;
    connection->dial = dial_start(client->loop, &client->dial_options, on_dialled, connection);
    if (!connection->dial)
        fail(connection, HTTP_FAILED_CONNECT, "out of memory", NULL);
}

static void connect_call(HttpCall *call) {
    CallConnection *connection = add_connection(call);
    Stream *kept = take_idle(call->client);
    call->tls_generation = call->client->tls_generation;
    connection->reused = true;
    if (kept)
        send_on(connection, kept);
    else
        start_dial(connection);
}

static void write_request(Buf *out, const HttpClient *client, const HttpRequest *request) {
    buf_printf(out, "%s %.*s%.*s HTTP/1.1\r\n", request->method, STR_ARG(client->target_prefix),
               STR_ARG(request->target));
    buf_add(out, client->common_headers);
    buf_add(out, request->headers);
    if (request->body.len > 0 || request->method[0] == 'P')
        buf_printf(out, "Content-Length: %zu\r\n", request->body.len);
    buf_add_cstr(out, "\r\n");
    buf_add(out, request->body);
}

HttpCall *http_client_send(HttpClient *client, const HttpRequest *request,
                           const HttpHandlers *handlers, void *data) {
    Buf bytes = {0};
    write_request(&bytes, client, request);
    HttpCall *call = bytes.failed ? NULL : malloc(sizeof *call);
    if (!call) {
        buf_free(&bytes);
        return NULL;
    }
    *call = (HttpCall){.client = client,
                       .handlers = handlers,
                       .data = data,
                       .request = bytes,
                       .timeout_ms = request->timeout_ms,
                       .parser = http_parser(HTTP_RESPONSES),
                       .deadline = uv_now(client->loop) + request->timeout_ms,
                       .repeatable = request->repeatable,
                       .expects_quick_reply = request->expects_quick_reply,
                       .long_lived = request->long_lived};
    http_parser_expect(&call->parser, str_from(request->method));
    loop_timer_init(client->loop, &call->timer, call);
    uv_timer_start(&call->timer, on_deadline, request->timeout_ms, 0);
    if (call->long_lived || client->counted < HTTP_CLIENT_MAX_CALLS)
        run(call);
    else
        TAILQ_INSERT_TAIL(&client->waiting, call, link);
    return call;
}

bool http_client_set_tls(HttpClient *client, const TlsClientOptions *tls, Diag *diag) {
    DialOptions *dial_options = &client->dial_options;
    SSL_CTX *for_server = NULL, *for_proxy = NULL;
    // As in Go, the proxy's certificate is verified against the same CAs as the server's.
    TlsClientOptions proxy_tls = {.ca = tls->ca, .insecure = tls->insecure};
    if (url_is_https(&dial_options->proxy) && !tls_client_context(&proxy_tls, &for_proxy, diag))
        return false;
    if (url_is_https(&dial_options->server) && !tls_client_context(tls, &for_server, diag)) {
        SSL_CTX_free(for_proxy);
        return false;
    }
    SSL_CTX_free(dial_options->server_tls);
    SSL_CTX_free(dial_options->proxy_tls);
    dial_options->server_tls = for_server;
    dial_options->proxy_tls = for_proxy;
    client->tls_generation++;
    http_client_close_idle(client);
    return true;
}

static bool set_up(HttpClient *client, const HttpClientOptions *options, Diag *diag) {
    DialOptions *dial_options = &client->dial_options;
    Arena *arena = &client->arena;
    Buf headers = buf_in(arena);
    Str host = url_host_header(arena, &dial_options->server);
    buf_printf(&headers, "Host: %.*s\r\nUser-Agent: usher/" USHER_VERSION "\r\n", STR_ARG(host));
    if (!url_is_https(&dial_options->server) &&
        str_has_prefix(dial_options->proxy.scheme, STR("http"))) {
        client->target_prefix = str_concat(arena, STR("http://"), host);
        http_add_basic_auth(&headers, "Proxy-Authorization", dial_options->proxy.user,
                            dial_options->proxy.password);
    }
    client->common_headers = buf_str(&headers);
    if (arena->exhausted)
        return diag_no_memory(diag);
    if (!options->shared_tls)
        return http_client_set_tls(client, &options->tls, diag);
    dial_options->server_tls = dial_options->proxy_tls = options->shared_tls;
    SSL_CTX_up_ref(dial_options->server_tls);
    SSL_CTX_up_ref(dial_options->proxy_tls);
    return true;
}

bool http_client_open(uv_loop_t *loop, const HttpClientOptions *options, HttpClient **out,
                      Diag *diag) {
    HttpClient *client = malloc(sizeof *client);
    if (!client)
        return diag_no_memory(diag);
    *client = (HttpClient){.loop = loop,
                           .arena = arena_make(MIB),
                           .load_balanced = options->load_balanced,
                           .dial_options = {options->server, options->proxy, options->server_name,
                                            .server_chain = options->server_chain,
                                            .guard = options->guard}};
    TAILQ_INIT(&client->waiting);
    TAILQ_INIT(&client->running);
    if (!set_up(client, options, diag)) {
        http_client_close(client);
        return false;
    }
    *out = client;
    return true;
}

void http_client_close(HttpClient *client) {
    while (!TAILQ_EMPTY(&client->waiting))
        http_call_cancel(TAILQ_LAST(&client->waiting, HttpCallList));
    while (!TAILQ_EMPTY(&client->running))
        http_call_cancel(TAILQ_FIRST(&client->running));
    http_client_close_idle(client);
    SSL_CTX_free(client->dial_options.server_tls);
    SSL_CTX_free(client->dial_options.proxy_tls);
    arena_free(&client->arena);
    free(client);
}
