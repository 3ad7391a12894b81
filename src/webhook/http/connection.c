#include "webhook/http/connection.h"

#include "webhook/http/memory_budget.h"
#include "webhook/http/request.h"

#include <stdlib.h>
#include <unistd.h>

#define TLS_RECORD (16 * KIB)

#define IN_PLACE(link) LINKED_LIST_ITEM(link, Connection, place)
#define IN_QUEUE(link) LINKED_LIST_ITEM(link, Connection, queue)

static uint64_t now(const Connection *connection) {
    return uv_now(&connection->worker->loop);
}

static uint64_t wait_millis(const Connection *connection) {
    return size_min(LIMIT_WAIT_MILLIS, connection_limits(connection)->request_millis);
}

uint64_t connection_wait_deadline(const Connection *connection) {
    return now(connection) + wait_millis(connection);
}

void connection_set_state(Connection *connection, ConnectionState state) {
    connection->state = state;
    connection->since = now(connection);
}

void connection_close(Connection *connection) {
    if (connection->state == CONNECTION_CLOSED)
        return;
    Worker *worker = connection->worker;
    server_request_end(connection);
    memory_budget_release(connection);
    stream_close(connection->stream);
    connection->state = CONNECTION_CLOSED;
    memory_budget_count_buffers(connection);
    linked_list_remove(&connection->queue);
    linked_list_append(&worker->closed, &connection->place);
    if (connection->destination)
        atomic_fetch_sub(&connection->destination->connection_count, 1);
    atomic_fetch_sub(&worker->connection_count, 1);
    worker->has_freed_memory = true;
}

static void drop(Connection *connection, WebhookDropReason reason, const char *message,
                 const char *error) {
    webhook_count_drop(connection->worker->counters, reason);
    if (worker_may_log(connection->worker, LOG_WARN)) {
        AddressText peer = stream_peer_address(connection->stream);
        LOG(LOG_WARN, message, log_cstr("client", peer.text), log_cstr("error", error));
    }
    connection_close(connection);
}

static void on_deadline(uv_timer_t *timer);

// Pending reviews have a timer of their own, because the worker's tick is too coarse to answer them
// just before the API server gives up.
static void arm_deadline_timer(const Connection *connection) {
    uv_timer_t *timer = &connection->worker->deadline_timer;
    uint64_t left = connection->deadline - size_min(connection->deadline, now(connection));
    if (!uv_is_active((uv_handle_t *)timer) || left < uv_timer_get_due_in(timer))
        uv_timer_start(timer, on_deadline, left, 0);
}

static void on_deadline(uv_timer_t *timer) {
    Worker *worker = timer->data;
    connections_expire(worker);
    for (ListLink *link = worker->pending.next; link != &worker->pending; link = link->next)
        arm_deadline_timer(IN_QUEUE(link));
}

void connection_pause(Connection *connection, ConnectionPause pause, uint64_t deadline) {
    Worker *worker = connection->worker;
    connection->pause = pause;
    connection->deadline = deadline;
    stream_pause(connection->stream);
    if (pause == PAUSE_HANDOFF) {
        linked_list_append(&worker->handing_off, &connection->queue);
    } else if (pause == PAUSE_MEMORY) {
        linked_list_append(&worker->awaiting_memory, &connection->queue);
    } else if (pause == PAUSE_PENDING) {
        linked_list_append(&worker->pending, &connection->queue);
        arm_deadline_timer(connection);
    }
}

static void end_pause(Connection *connection) {
    connection->pause = PAUSE_NONE;
    linked_list_remove(&connection->queue);
    stream_resume(connection->stream);
}

bool connection_write(Connection *connection, Str bytes) {
    if (stream_write(connection->stream, bytes))
        return true;
    connection_close(connection);
    return false;
}

void connection_replied(Connection *connection, ConnectionState next) {
    server_request_end(connection);
    connection_set_state(connection, next);
    if (next == CONNECTION_LINGER)
        stream_shutdown(connection->stream);
    // Reading further requests would let a client that never reads pile up replies.
    if (stream_queued(connection->stream) > 0)
        connection_pause(connection, PAUSE_FLUSH,
                         now(connection) + connection_limits(connection)->request_millis);
    else
        memory_budget_release(connection);
}

static bool is_reading(const Connection *connection) {
    return connection->pause == PAUSE_NONE && connection->state != CONNECTION_CLOSED;
}

// Parses until the input is used up or the connection is paused, and keeps what is left.
static void consume(Connection *connection, Str input) {
    while (is_reading(connection) && connection->state != CONNECTION_LINGER) {
        if (connection->state == CONNECTION_IDLE && input.len > 0)
            connection_set_state(connection, CONNECTION_HEAD);
        Str data = {0};
        HttpEvent event = http_parse(&connection->parser, &input, &data);
        if (event == HTTP_MORE) {
            // Some clients send a line break after a body.
            if (connection->state == CONNECTION_HEAD && http_parser_is_idle(&connection->parser))
                connection->state = CONNECTION_IDLE;
            return;
        }
        server_request_on_event(connection, event, data);
    }
    if (connection->state >= CONNECTION_LINGER || input.len == 0)
        return;
    buf_add(&connection->unread, input);
    if (connection->unread.failed)
        connection_close(connection);
}

// Reads several TLS records at a time, so that a request which arrived at once needs no copy.
static StreamRead fill_read_buffer(Connection *connection, Str *input) {
    char *buffer = connection->worker->read_buffer;
    size_t filled = 0;
    StreamRead result = STREAM_DATA;
    while (result == STREAM_DATA && WORKER_READ_BUFFER - filled >= TLS_RECORD) {
        Str piece;
        result =
            stream_read(connection->stream, buffer + filled, WORKER_READ_BUFFER - filled, &piece);
        filled += result == STREAM_DATA ? piece.len : 0;
    }
    *input = (Str){buffer, filled};
    return result;
}

// Ends a connection whose buffers exceed the memory budget, with a 503 if a request is under way.
static void refuse_for_memory(Connection *connection) {
    static const char reason[] = "too many requests and replies are part-way: see --max-memory";
    if (connection->state != CONNECTION_HEAD && connection->state != CONNECTION_BODY) {
        drop(connection, DROP_BODY_MEMORY, "closed a connection", reason);
        return;
    }
    webhook_count_drop(connection->worker->counters, DROP_BODY_MEMORY);
    end_pause(connection);
    buf_free(&connection->unread);
    http_parser_free(&connection->parser);
    server_request_abort(connection, 503, reason);
    memory_budget_count_buffers(connection);
}

static void read_available(Connection *connection) {
    for (StreamRead result = STREAM_DATA; result == STREAM_DATA && is_reading(connection);) {
        Str input;
        result = fill_read_buffer(connection, &input);
        consume(connection, input);
        if (!is_reading(connection) || result == STREAM_DATA || result == STREAM_WAIT)
            continue;
        // A client that has only half-closed the connection can still be told what was wrong.
        if (result == STREAM_END &&
            (connection->state == CONNECTION_HEAD || connection->state == CONNECTION_BODY))
            server_request_on_event(connection, http_parse_close(&connection->parser), STR(""));
        connection_close(connection);
    }
    if (!memory_budget_count_buffers(connection))
        refuse_for_memory(connection);
}

// Call it after end_pause. It parses what was read ahead, and then reads the socket again.
static void resume_reading(Connection *connection) {
    if (is_reading(connection)) {
        Buf unread = connection->unread;
        connection->unread = (Buf){0};
        consume(connection, buf_str(&unread));
        buf_free(&unread);
    }
    read_available(connection);
}

static void on_broken(Connection *connection) {
    // A TCP probe connects and leaves, which is nothing to report.
    if (connection->state == CONNECTION_HANDSHAKE && stream_has_received(connection->stream))
        drop(connection, DROP_HANDSHAKE, "a TLS handshake failed",
             stream_error(connection->stream));
    else
        connection_close(connection);
}

static void on_event(void *owner, StreamEvent event) {
    Connection *connection = owner;
    switch (event) {
    case STREAM_READABLE:
        read_available(connection);
        break;
    case STREAM_TLS_READY:
        connection_set_state(connection, CONNECTION_IDLE);
        break;
    case STREAM_FLUSHED:
        if (connection->pause != PAUSE_FLUSH)
            break;
        end_pause(connection);
        memory_budget_release(connection);
        connection_set_state(connection, connection->state);
        resume_reading(connection);
        break;
    case STREAM_NOT_TLS:
        server_request_abort(connection, 400,
                             "this port speaks only HTTPS: use https:// in the URL");
        break;
    default:
        on_broken(connection);
    }
}

bool connection_evict(Worker *acceptor, const char *reason) {
    for (ListLink *link = acceptor->connections.next; link != &acceptor->connections;
         link = link->next) {
        if (IN_PLACE(link)->pause != PAUSE_HANDOFF) {
            drop(IN_PLACE(link), DROP_CONNECTION_LIMIT, "closed a connection to make room", reason);
            return true;
        }
    }
    return false;
}

void connection_open(Worker *acceptor, int fd) {
    Connection *connection = malloc(sizeof *connection);
    if (!connection) {
        close(fd);
        return;
    }
    Diag diag = {0};
    *connection = (Connection){
        .worker = acceptor,
        .stream = stream_adopt(&acceptor->loop, fd, on_event, connection, &diag),
        .parser = http_parser(HTTP_REQUESTS),
        .opened = uv_now(&acceptor->loop),
        .request.route = ROUTE_UNKNOWN,
    };
    linked_list_init(&connection->place);
    linked_list_init(&connection->queue);
    linked_list_append(&acceptor->connections, &connection->place);
    atomic_fetch_add(&acceptor->connection_count, 1);
    connection_set_state(connection, CONNECTION_HANDSHAKE);
    if (connection->stream && stream_accept_tls(connection->stream, acceptor->tls, &diag))
        return;
    if (worker_may_log(acceptor, LOG_ERROR))
        log_diag(LOG_ERROR, "cannot accept a connection", &diag);
    connection_close(connection);
}

void connections_adopt(Worker *worker, ListLink *arrivals) {
    while (!linked_list_is_empty(arrivals)) {
        Connection *connection = IN_PLACE(arrivals->next);
        linked_list_append(&worker->connections, &connection->place);
        connection->worker = worker;
        connection->destination = NULL;
        Diag diag = {0};
        if (worker->state == WEBHOOK_STOPPED ||
            !stream_attach(connection->stream, &worker->loop, &diag)) {
            connection_close(connection);
            continue;
        }
        end_pause(connection);
        server_request_start_body(connection);
        resume_reading(connection);
    }
}

void connections_wake(Worker *worker, uint64_t request) {
    for (ListLink *link = worker->pending.next; link != &worker->pending; link = link->next) {
        Connection *connection = IN_QUEUE(link);
        ControlCaller *caller = &connection->request.caller;
        if (caller->waker.id != request)
            continue;
        if (!control_caller_wake(caller)) {
            connection->deadline =
                size_min(connection->deadline, now(connection) + LIMIT_SLOW_JOB_MILLIS);
            arm_deadline_timer(connection);
            return;
        }
        end_pause(connection);
        server_request_evaluate(connection);
        resume_reading(connection);
        return;
    }
}

void connections_retry_memory(Worker *worker) {
    // First come, first served, so that smaller bodies cannot starve a large one.
    while (!linked_list_is_empty(&worker->awaiting_memory)) {
        Connection *connection = IN_QUEUE(worker->awaiting_memory.next);
        if (!memory_budget_reserve(connection))
            return;
        end_pause(connection);
        server_request_start_body(connection);
        resume_reading(connection);
    }
    atomic_store(&worker->wants_memory, false);
}

static uint64_t request_deadline(const Connection *connection) {
    uint64_t allowed = connection_limits(connection)->request_millis;
    uint64_t deadline = connection->since + allowed;
    if (connection->reserved == 0 || !memory_budget_has_waiters(connection->worker->server))
        return deadline;
    return size_min(deadline, connection->request.last_progress + allowed / LIMIT_STALL_DIVISOR);
}

static uint64_t deadline_of(const Connection *connection) {
    if (connection->pause != PAUSE_NONE)
        return connection->deadline;
    const Worker *worker = connection->worker;
    uint64_t allowed = 0;
    switch (connection->state) {
    case CONNECTION_HANDSHAKE:
        allowed = wait_millis(connection);
        break;
    case CONNECTION_IDLE:
        allowed = connection_limits(connection)->idle_millis;
        break;
    case CONNECTION_LINGER:
        allowed = LIMIT_LINGER_MILLIS;
        break;
    default:
        return request_deadline(connection);
    }
    if (worker->state != WEBHOOK_DRAINING)
        return connection->since + allowed;
    return size_max(connection->since, worker->drain_start) + LIMIT_GRACE_MILLIS;
}

static void expire_pause(Connection *connection) {
    Worker *worker = connection->worker;
    ControlCaller *caller = &connection->request.caller;
    bool has_time = now(connection) < connection->request.wait_deadline;
    bool has_last_run = connection->request.has_timeout || connection->request.waits_for_registry;
    ConnectionPause pause = connection->pause;
    end_pause(connection);
    if (pause == PAUSE_FLUSH) {
        drop(connection, DROP_SLOW_CLIENT, "closed a connection", "the reply was not read in time");
    } else if (pause == PAUSE_MEMORY) {
        webhook_count_drop(worker->counters, DROP_BODY_MEMORY);
        server_request_abort(connection, 503,
                             "too many large reviews are in progress: see --max-bodies-in-flight");
    } else if (has_time || (has_last_run && !caller->is_overdue)) {
        // In an overdue run, which is the last, each fact that has not come counts as failed.
        caller->is_overdue = !has_time;
        server_request_evaluate(connection);
        resume_reading(connection);
    } else {
        server_request_abort(connection, 500,
                             "no verdict: the cluster did not answer a policy's question in time");
    }
}

static void expire(Connection *connection) {
    // Read once more: the client may have sent its bytes in time, while this thread was busy.
    if (connection->pause == PAUSE_NONE && connection->state != CONNECTION_HANDSHAKE) {
        stream_resume(connection->stream);
        read_available(connection);
    }
    if (connection->state == CONNECTION_CLOSED || deadline_of(connection) > now(connection))
        return;
    if (connection->pause != PAUSE_NONE) {
        expire_pause(connection);
    } else if (connection->state == CONNECTION_HEAD || connection->state == CONNECTION_BODY) {
        webhook_count_drop(connection->worker->counters, DROP_SLOW_CLIENT);
        server_request_abort(connection, 408,
                             "the request did not arrive in time: see --request-timeout");
    } else if (connection->state == CONNECTION_HANDSHAKE &&
               stream_has_received(connection->stream)) {
        drop(connection, DROP_HANDSHAKE, "a TLS handshake failed", "it took too long");
    } else {
        connection_close(connection);
    }
}

void connections_expire(Worker *worker) {
    for (ListLink *link = worker->connections.next; link != &worker->connections;) {
        Connection *connection = IN_PLACE(link);
        link = link->next;
        if (deadline_of(connection) <= now(connection))
            expire(connection);
    }
}

void connections_close_all(Worker *worker) {
    while (!linked_list_is_empty(&worker->connections))
        connection_close(IN_PLACE(worker->connections.next));
}

void connections_collect(Worker *worker) {
    while (!linked_list_is_empty(&worker->handing_off)) {
        Connection *connection = IN_QUEUE(worker->handing_off.next);
        linked_list_remove(&connection->queue);
        linked_list_remove(&connection->place);
        stream_detach(connection->stream);
        atomic_fetch_sub(&worker->connection_count, 1);
        worker_send_connection(connection->destination, &connection->place);
    }
    for (ListLink *link = worker->closed.next; link != &worker->closed;) {
        Connection *connection = IN_PLACE(link);
        link = link->next;
        http_parser_free(&connection->parser);
        buf_free(&connection->unread);
        free(connection);
    }
    linked_list_init(&worker->closed);
}
