#include "net/client.h"

#include "host/loop.h"

#include <stdlib.h>
#include <sys/queue.h>

#define MAX_IDLE 16
// Less than the 90 s after which the API server, and most load balancers, close a connection.
#define MAX_IDLE_MS 50000

typedef struct {
    Stream *stream; // NULL if this slot is free
    uint64_t since;
} IdleConnection;

typedef TAILQ_HEAD(HttpCallList, HttpCall) HttpCallList;

struct HttpClient {
    uv_loop_t *loop;
    Arena arena;
    TlsClientOptions tls;
    DialOptions dial_options;
    Str target_prefix, common_headers;
    unsigned cert_generation; // incremented whenever the client certificate changes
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
    uint64_t timeout_ms;
    uv_timer_t timer;
    Dial *dial;
    Stream *stream;
    HttpParser parser;
    unsigned cert_generation;
    bool repeatable, long_lived, running, reused, answered, keep_alive, over;
    HttpFailure failure;
};

static void connect_call(HttpCall *call);
static void start_dial(HttpCall *call);

static void drop_idle(IdleConnection *idle) {
    stream_close(idle->stream);
    idle->stream = NULL;
}

static void drop_all_idle(HttpClient *client) {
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

static void run(HttpCall *call) {
    TAILQ_INSERT_TAIL(&call->client->running, call, link);
    call->client->counted += !call->long_lived;
    call->running = true;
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
    if (call->dial)
        dial_cancel(call->dial);
    stream_close(call->stream);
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

// Reports the failure from a timer, because this may be reached from inside http_client_send, where
// handlers must not run.
static void fail(HttpCall *call, HttpFailureKind kind, const char *what, const char *cause) {
    if (call->stream)
        call->failure.cause = stream_cause(call->stream);
    stream_close(call->stream);
    call->stream = NULL;
    call->failure.kind = kind;
    call->failure.reply_started = call->answered;
    diag_set(&call->failure.diag, NO_SPAN, "%s%s%s", what, cause ? ": " : "", cause ? cause : "");
    uv_timer_start(&call->timer, on_failure_due, 0, 0);
}

static void on_deadline(uv_timer_t *timer) {
    HttpCall *call = timer->data;
    const char *stage = call->answered ? "reading the reply" : "waiting for the reply";
    if (!call->stream)
        stage = call->dial ? dial_stage_text(call->dial) : "waiting for earlier requests";
    call->failure.kind = HTTP_FAILED_TIMEOUT;
    call->failure.reply_started = call->answered;
    call->failure.timed_out_connecting = call->dial &&
                                         dial_current_stage(call->dial) == DIAL_CONNECTING &&
                                         call->client->dial_options.proxy.scheme.len == 0;
    diag_set(&call->failure.diag, NO_SPAN, "timed out after %.3g s while %s",
             (double)call->timeout_ms / 1000, stage);
    end_call(call, &call->failure);
}

static void on_connection_lost(HttpCall *call, bool may_repeat) {
    if (call->reused && !call->answered && may_repeat) {
        stream_close(call->stream);
        call->stream = NULL;
        start_dial(call);
        return;
    }
    fail(call, HTTP_FAILED_BROKEN,
         call->answered ? "the connection ended in the middle of the reply"
                        : "the connection ended with no reply",
         stream_error(call->stream));
}

static void on_reply_complete(HttpCall *call, bool is_reusable) {
    if (is_reusable && call->keep_alive && stream_queued(call->stream) == 0 &&
        call->cert_generation == call->client->cert_generation) {
        keep_idle(call->client, call->stream);
        call->stream = NULL;
    }
    end_call(call, NULL);
}

// Parses a piece of the reply. Returns whether to keep reading.
static bool take_piece(HttpCall *call, Str piece) {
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
            on_reply_complete(call, piece.len == 0);
            return false;
        case HTTP_ERROR:
            fail(call, HTTP_FAILED_REPLY, "the reply is not HTTP/1.1", call->parser.error);
            return false;
        }
    }
    return false;
}

static void on_stream_event(void *owner, StreamEvent event) {
    HttpCall *call = owner;
    if (event == STREAM_FLUSHED)
        return;
    char buffer[16 * KIB];
    Str piece;
    StreamRead result;
    while ((result = stream_read(call->stream, buffer, sizeof buffer, &piece)) == STREAM_DATA) {
        if (!take_piece(call, piece))
            return;
    }
    if (result == STREAM_END && http_parse_close(&call->parser) == HTTP_END)
        on_reply_complete(call, false);
    else if (result != STREAM_WAIT)
        on_connection_lost(call, call->repeatable);
}

static void send_on(HttpCall *call, Stream *stream) {
    call->stream = stream;
    stream_set_handler(stream, on_stream_event, call);
    // A server does not act on a partial request, so any request may be retried after a failed
    // write.
    if (!stream_write(stream, buf_str(&call->request)))
        on_connection_lost(call, true);
}

static void on_dialled(void *data, Stream *stream, const HttpFailure *failure) {
    HttpCall *call = data;
    call->dial = NULL;
    if (stream)
        send_on(call, stream);
    else
        end_call(call, failure);
}

static void start_dial(HttpCall *call) {
    call->reused = false;
    call->dial = dial_start(call->client->loop, &call->client->dial_options, on_dialled, call);
    if (!call->dial)
        fail(call, HTTP_FAILED_CONNECT, "out of memory", NULL);
}

static void connect_call(HttpCall *call) {
    Stream *kept = take_idle(call->client);
    call->cert_generation = call->client->cert_generation;
    call->reused = true;
    if (kept)
        send_on(call, kept);
    else
        start_dial(call);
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
                       .repeatable = request->repeatable,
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

bool http_client_set_identity(HttpClient *client, Pem cert, Pem key, Diag *diag) {
    TlsClientOptions options = client->tls;
    SSL_CTX *context = NULL;
    options.cert = cert;
    options.key = key;
    if (url_is_https(&client->dial_options.server) && !tls_client_context(&options, &context, diag))
        return false;
    SSL_CTX_free(client->dial_options.server_tls);
    client->dial_options.server_tls = context;
    client->cert_generation++;
    drop_all_idle(client);
    return true;
}

static bool set_up(HttpClient *client, Diag *diag) {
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

    // As in Go, the proxy's certificate is verified against the same CAs as the server's.
    TlsClientOptions proxy_tls = {.ca = client->tls.ca, .insecure = client->tls.insecure};
    if (url_is_https(&dial_options->proxy) &&
        !tls_client_context(&proxy_tls, &dial_options->proxy_tls, diag))
        return false;
    return http_client_set_identity(client, client->tls.cert, client->tls.key, diag);
}

bool http_client_open(uv_loop_t *loop, const HttpClientOptions *options, HttpClient **out,
                      Diag *diag) {
    HttpClient *client = malloc(sizeof *client);
    if (!client)
        return diag_no_memory(diag);
    *client = (HttpClient){.loop = loop,
                           .arena = arena_make(MIB),
                           .tls = options->tls,
                           .dial_options = {options->server, options->proxy, options->server_name,
                                            .server_chain = options->server_chain}};
    TAILQ_INIT(&client->waiting);
    TAILQ_INIT(&client->running);
    if (!set_up(client, diag)) {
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
    drop_all_idle(client);
    SSL_CTX_free(client->dial_options.server_tls);
    SSL_CTX_free(client->dial_options.proxy_tls);
    arena_free(&client->arena);
    free(client);
}
