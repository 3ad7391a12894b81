#include "webhook/http/request.h"

#include "base/utf8.h"
#include "host/clock.h"
#include "webhook/http/acceptor.h"
#include "webhook/http/memory_budget.h"
#include "webhook/review.h"
#include "webhook/status/status.h"

#include <stdio.h>

// A reply is built after this much free space. Its head goes there once the length is known, so
// that both leave in one TLS record and one system call.
#define HEAD_SPACE 256
#define MAX_SHOWN_PATH 200

#define JSON_FIELDS "Content-Type: application/json\r\n"
#define TEXT_FIELDS "Content-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n"
#define METRICS_FIELDS "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
// The API server retries a review if the reply has Retry-After, and its timeout allows.
#define BUSY_FIELDS TEXT_FIELDS "Retry-After: 1\r\n"
// With the connection closed, the retry may reach another replica, so it need not wait.
#define ELSEWHERE_FIELDS TEXT_FIELDS "Retry-After: 0\r\n"

static void set_waits_for_registry(Connection *connection, bool waits) {
    atomic_size_t *count = &connection->worker->server->registry_waits;
    if (waits && !connection->request.waits_for_registry)
        atomic_fetch_add(count, 1);
    else if (!waits && connection->request.waits_for_registry)
        atomic_fetch_sub(count, 1);
    connection->request.waits_for_registry = waits;
}

void server_request_end(Connection *connection) {
    ServerRequest *request = &connection->request;
    set_waits_for_registry(connection, false);
    control_caller_release(&request->caller, NULL, NULL);
    image_review_end(&request->images);
    buf_free(&request->body_copy);
    *request = (ServerRequest){.route = ROUTE_UNKNOWN};
}

// If `arena` is NULL, the reply is on the heap.
static Buf begin_reply(Arena *arena) {
    Buf reply = buf_in(arena);
    buf_add_repeat(&reply, ' ', HEAD_SPACE);
    return reply;
}

static void prepend(char **start, Str text) {
    *start -= text.len;
    memcpy(*start, text.ptr, text.len);
}

static void prepend_number(char **start, size_t number) {
    do
        *--*start = (char)('0' + number % 10);
    while ((number /= 10) > 0);
}

// Writes the HTTP head backwards into the free space, and gives the bytes to send.
static Str frame(const Connection *connection, Buf *reply, int status, Str fields, bool is_last) {
    char *start = reply->ptr + HEAD_SPACE;
    const char *end = connection->request.is_head ? start : reply->ptr + reply->len;
    prepend(&start, STR("\r\n\r\n"));
    prepend_number(&start, reply->len - HEAD_SPACE);
    prepend(&start, STR("Content-Length: "));
    if (is_last)
        prepend(&start, STR("Connection: close\r\n"));
    else if (connection->parser.head.is_http10)
        prepend(&start, STR("Connection: keep-alive\r\n"));
    prepend(&start, fields);
    prepend(&start, STR("\r\n"));
    prepend(&start, str_from(http_reason(status)));
    prepend(&start, STR(" "));
    prepend_number(&start, (size_t)status);
    prepend(&start, STR("HTTP/1.1 "));
    return (Str){start, (size_t)(end - start)};
}

// Also frees the reply, if it is on the heap.
static void send_reply(Connection *connection, Buf *reply, int status, Str fields,
                       ConnectionState next) {
    Worker *worker = connection->worker;
    if (!connection->parser.head.keep_alive || atomic_load(&worker->server->closes_connections) ||
        atomic_load(&worker->server->state) != WEBHOOK_SERVING)
        next = CONNECTION_LINGER;
    webhook_count_response(worker->counters, connection->request.route, status);
    if (reply->failed)
        connection_close(connection);
    else if (connection_write(connection,
                              frame(connection, reply, status, fields, next == CONNECTION_LINGER)))
        connection_replied(connection, next);
    if (!reply->arena)
        buf_free(reply);
}

// `reason` goes to the client and the log; `detail` only to the client.
static void refuse(Connection *connection, int status, Str fields, ConnectionState next,
                   const char *reason, const Diag *detail) {
    LogLevel level = status >= 500 ? LOG_ERROR : LOG_WARN;
    if (worker_may_log(connection->worker, level)) {
        AddressText peer = stream_peer_address(connection->stream);
        LOG(level, "refused a request", log_int("status", status),
            log_cstr("route", webhook_route_name(connection->request.route)),
            log_cstr("client", peer.text), log_cstr("reason", reason));
    }
    Buf reply = begin_reply(NULL);
    buf_add_cstr(&reply, reason);
    if (detail) {
        buf_add_cstr(&reply, ": ");
        diag_render_brief(&reply, detail);
    }
    buf_add_char(&reply, '\n');
    send_reply(connection, &reply, status, fields, next);
}

void server_request_abort(Connection *connection, int status, const char *reason) {
    refuse(connection, status, status == 503 ? STR(BUSY_FIELDS) : STR(TEXT_FIELDS),
           CONNECTION_LINGER, reason, NULL);
}

// The state after a reply that is sent before the request's body has been read. A small body is
// worth skipping, to keep the connection open.
static ConnectionState state_without_body(const HttpHead *head) {
    bool is_small = head->framing != HTTP_BODY_CHUNKED && head->content_length <= LIMIT_SMALL_BODY;
    return is_small && !head->expects_continue ? CONNECTION_SKIP_BODY : CONNECTION_LINGER;
}

PRINTF_LIKE(4, 5)
static void refuse_head(Connection *connection, int status, Str fields, const char *format, ...) {
    Buf text = {0}, printable = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    utf8_add_printable(&printable, buf_str(&text));
    refuse(connection, status, fields, state_without_body(&connection->parser.head),
           buf_cstr(&printable), NULL);
    buf_free(&text);
    buf_free(&printable);
}

static void refuse_large_body(Connection *connection) {
    char reason[128];
    snprintf(reason, sizeof reason,
             "the body is larger than the limit of %zu bytes: see --max-body",
             connection_limits(connection)->body);
    server_request_abort(connection, 413, reason);
}

static void answer_status(Connection *connection, const WebhookRoute *route) {
    const HttpHead *head = &connection->parser.head;
    if (!connection->request.is_head && !str_is(head->method, "GET")) {
        refuse_head(connection, 405, STR(TEXT_FIELDS "Allow: GET, HEAD\r\n"), "/%s takes only GET",
                    webhook_route_name(route->kind));
        return;
    }
    Buf reply = begin_reply(NULL);
    int status = webhook_status_answer(connection->worker, route, &reply);
    send_reply(connection, &reply, status,
               route->kind == ROUTE_METRICS ? STR(METRICS_FIELDS) : STR(TEXT_FIELDS),
               state_without_body(head));
}

static void move_to_worker(Connection *connection) {
    connection->destination = acceptor_choose_worker(connection->worker);
    if (connection->destination) {
        connection_pause(connection, PAUSE_HANDOFF, UINT64_MAX);
        return;
    }
    webhook_count_drop(connection->worker->counters, DROP_CONNECTION_LIMIT);
    server_request_abort(connection, 503, "too many connections are open: see --max-connections");
}

// When the review must stop waiting for facts, so that it is answered inside its `?timeout=`.
// 0 if the request has no such parameter.
static uint64_t deadline_for_facts(const Connection *connection, const WebhookRoute *route) {
    uint64_t timeout = webhook_route_timeout_millis(route);
    if (timeout == 0)
        return 0;
    uint64_t margin = size_min(timeout / LIMIT_MARGIN_DIVISOR, LIMIT_MARGIN_MILLIS);
    return connection->since +
           size_min(timeout - margin, connection_limits(connection)->request_millis);
}

static void begin_review(Connection *connection, const WebhookRoute *route) {
    const HttpHead *head = &connection->parser.head;
    const WebhookServerOptions *options = &connection->worker->server->options;
    const char *certificate_error =
        options->needs_client_cert ? stream_verify_error(connection->stream) : NULL;
    if (certificate_error) {
        refuse_head(connection, 403, STR(TEXT_FIELDS),
                    "reviews need a client certificate from the CA of --client-ca: %s",
                    certificate_error);
    } else if (!str_is(head->method, "POST")) {
        refuse_head(connection, 405, STR(TEXT_FIELDS "Allow: POST\r\n"),
                    "/%s takes only a POST of an AdmissionReview", webhook_route_name(route->kind));
    } else if (route->detail.len > (options->has_groups ? WEBHOOK_MAX_GROUP : 0)) {
        refuse_head(connection, 503, STR(TEXT_FIELDS),
                    "there is no group of policies called '%.*s'",
                    STR_ARG(str_slice(route->detail, 0, MAX_SHOWN_PATH)));
    } else if (head->content_length > options->limits.body) {
        refuse_large_body(connection);
    } else {
        connection->state = CONNECTION_BODY; // `since` stays: head and body share one timeout
        connection->request.start_nanos = clock_monotonic_nanos();
        connection->request.wait_deadline = deadline_for_facts(connection, route);
        connection->request.has_timeout = connection->request.wait_deadline > 0;
        connection->request.owes_continue = head->expects_continue;
        connection->request.group_len = route->detail.len;
        memcpy(connection->request.group, str_chars(route->detail), route->detail.len);
        if (connection->worker->is_acceptor)
            move_to_worker(connection);
        else
            server_request_start_body(connection);
    }
}

static void on_head(Connection *connection) {
    const HttpHead *head = &connection->parser.head;
    WebhookRoute route = webhook_route_parse(head->target);
    bool takes_reviews = connection->worker->server->options.threads > 0;
    if (!takes_reviews && webhook_route_is_review(route.kind))
        route.kind = ROUTE_UNKNOWN;
    connection->request.route = route.kind;
    connection->request.is_head = str_is(head->method, "HEAD");
    if (webhook_route_is_review(route.kind))
        begin_review(connection, &route);
    else if (route.kind != ROUTE_UNKNOWN)
        answer_status(connection, &route);
    else
        refuse_head(connection, 404, STR(TEXT_FIELDS),
                    "there is nothing at %.*s: the routes are %sGET /healthz, /livez, /readyz and "
                    "/metrics",
                    STR_ARG(str_slice(route.path, 0, MAX_SHOWN_PATH)),
                    takes_reviews ? "POST /mutate and /validate, and " : "");
}

// Says whether a body of this size may be read now. If not, the connection is paused.
static bool reserve_body_memory(Connection *connection, uint64_t size) {
    if (size <= LIMIT_SMALL_BODY || connection->reserved > 0 ||
        (linked_list_is_empty(&connection->worker->awaiting_memory) &&
         memory_budget_reserve(connection)))
        return true;
    connection_pause(connection, PAUSE_MEMORY, connection_wait_deadline(connection));
    return false;
}

void server_request_start_body(Connection *connection) {
    ServerRequest *request = &connection->request;
    if (!reserve_body_memory(connection, connection->parser.head.content_length) ||
        !request->owes_continue)
        return;
    request->owes_continue = false;
    connection_write(connection, STR("HTTP/1.1 100 Continue\r\n\r\n"));
}

static bool copy_body(Connection *connection, Str data) {
    ServerRequest *request = &connection->request;
    // Reserve the whole length, so that the buffer never moves. Pages take memory only as they are
    // filled.
    size_t expected = (size_t)connection->parser.head.content_length;
    if (request->body_copy.ptr || expected == 0 || buf_reserve(&request->body_copy, expected))
        buf_add(&request->body_copy, data);
    request->body = buf_str(&request->body_copy);
    request->last_progress = uv_now(&connection->worker->loop);
    if (!request->body_copy.failed)
        return true;
    webhook_count_drop(connection->worker->counters, DROP_BODY_MEMORY);
    server_request_abort(connection, 503, "there is no memory for the body");
    return false;
}

static void on_data(Connection *connection, Str data) {
    ServerRequest *request = &connection->request;
    if (data.len == connection->parser.head.content_length)
        request->body = data; // the whole body came at once, so it needs no copy
    else if (data.len > connection_limits(connection)->body - request->body_copy.len)
        refuse_large_body(connection);
    else if (copy_body(connection, data))
        reserve_body_memory(connection, request->body_copy.len);
}

// The body must outlive the read buffer, since the review is run again from its bytes.
static void wait_for_jobs(Connection *connection, bool waits_for_registry) {
    ServerRequest *request = &connection->request;
    if (!request->body_copy.ptr && !copy_body(connection, request->body))
        return;
    if (request->wait_deadline == 0)
        request->wait_deadline = connection_wait_deadline(connection);
    set_waits_for_registry(connection, waits_for_registry);
    if (waits_for_registry && memory_budget_is_scarce(connection))
        request->wait_deadline = size_min(
            request->wait_deadline, uv_now(&connection->worker->loop) + LIMIT_SCARCE_WAIT_MILLIS);
    connection_pause(connection, PAUSE_PENDING, request->wait_deadline);
}

static WebhookOutcome evaluate_once(Connection *connection, Buf *reply, ReviewAdvice *advice,
                                    Diag *diag) {
    ServerRequest *request = &connection->request;
    diag->span = NO_SPAN; // clearing the whole Diag would cost more than the rest of this function
    diag->message[0] = diag->fix[0] = '\0';
    *reply = begin_reply(&connection->worker->arena);
    ReviewInput input = {.route = request->route,
                         .group = {request->group, request->group_len},
                         .body = request->body,
                         .unix_nanos = request->unix_nanos,
                         .caller = &request->caller,
                         .images = &request->images};
    return webhook_review_run(connection->worker, &input, reply, advice, diag);
}

static void send_verdict(Connection *connection, Buf *reply, ConnectionState next) {
    buf_free(&connection->request.body_copy); // its memory may be needed for the reply
    if (memory_budget_fits_reply(connection, reply->len)) {
        send_reply(connection, reply, 200, STR(JSON_FIELDS), next);
        return;
    }
    webhook_count_drop(connection->worker->counters, DROP_BODY_MEMORY);
    refuse(connection, 503, STR(BUSY_FIELDS), CONNECTION_IDLE,
           "there is no room for so large a reply: see --max-memory", NULL);
}

void server_request_evaluate(Connection *connection) {
    Worker *worker = connection->worker;
    ServerRequest *request = &connection->request;
    Diag diag;
    Buf reply;
    ReviewAdvice advice;
    WebhookOutcome outcome = evaluate_once(connection, &reply, &advice, &diag);
    if (worker->arena.exhausted && memory_budget_enlarge_arena(worker))
        outcome = evaluate_once(connection, &reply, &advice, &diag);
    uint64_t now = clock_monotonic_nanos();
    // Each review counts as a sign of life. A thread with a long queue is busy, not stuck, and a
    // failed liveness probe would only add to the load.
    atomic_store_explicit(&worker->last_tick, now / NANOS_PER_MILLI, memory_order_relaxed);
    bool pending = request->caller.pending;
    if (!pending && (outcome == WEBHOOK_ANSWERED || outcome == WEBHOOK_FAILED))
        webhook_count_latency(worker->counters, request->route, now - request->start_nanos);

    ConnectionState next = advice.closes_connection ? CONNECTION_LINGER : CONNECTION_IDLE;
    if (pending)
        wait_for_jobs(connection, advice.waits_for_registry);
    else if (outcome == WEBHOOK_ANSWERED)
        send_verdict(connection, &reply, next);
    else if (outcome == WEBHOOK_UNKNOWN_GROUP)
        refuse(connection, 503, STR(ELSEWHERE_FIELDS), CONNECTION_LINGER,
               "there is no such group of policies", NULL);
    else if (outcome == WEBHOOK_BAD_REQUEST)
        refuse(connection, 400, STR(TEXT_FIELDS), CONNECTION_IDLE,
               "cannot read the AdmissionReview", &diag);
    else
        refuse(connection, 500, advice.asks_for_retry ? STR(ELSEWHERE_FIELDS) : STR(TEXT_FIELDS),
               next, worker->arena.exhausted ? "no verdict, for want of memory" : "no verdict",
               &diag);
    memory_budget_reset_arena(worker);
}

static void on_end(Connection *connection) {
    Worker *worker = connection->worker;
    if (connection->state == CONNECTION_SKIP_BODY) {
        connection_set_state(connection, CONNECTION_IDLE);
        return;
    }
    connection->request.caller.waker = worker_new_waker(worker);
    connection->request.unix_nanos = clock_unix_nanos();
    server_request_evaluate(connection);
}

void server_request_on_event(Connection *connection, HttpEvent event, Str data) {
    if (event == HTTP_HEAD)
        on_head(connection);
    else if (event == HTTP_DATA && connection->state == CONNECTION_BODY)
        on_data(connection, data);
    else if (event == HTTP_END)
        on_end(connection);
    else if (event == HTTP_ERROR)
        server_request_abort(connection, connection->parser.error_status, connection->parser.error);
}
