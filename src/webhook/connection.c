#include "webhook/connection.h"

#include "webhook/exchange.h"
#include "webhook/room.h"

#include <stdlib.h>
#include <unistd.h>

#define TLS_RECORD (16 * KIB)

#define IN_PLACE(link) LIST_ITEM(link, Connection, place)
#define IN_QUEUE(link) LIST_ITEM(link, Connection, queue)

static uint64_t now(const Connection *connection) {
    return uv_now(&connection->worker->loop);
}

static const ServerLimits *limits_of(const Connection *connection) {
    return &connection->worker->server->options.limits;
}

static uint64_t wait_millis(const Connection *connection) {
    return size_min(LIMIT_WAIT_MILLIS, limits_of(connection)->request_millis);
}

uint64_t connection_wait_deadline(const Connection *connection) {
    return now(connection) + wait_millis(connection);
}

void connection_set_step(Connection *connection, Step step) {
    connection->step = step;
    connection->since = now(connection);
}

void connection_close(Connection *connection) {
    if (connection->step == STEP_CLOSED)
        return;
    Worker *worker = connection->worker;
    exchange_end(connection);
    room_release(connection);
    stream_close(connection->stream);
    connection->step = STEP_CLOSED;
    room_count_buffers(connection);
    list_remove(&connection->queue);
    list_append(&worker->closed, &connection->place);
    if (connection->destination)
        atomic_fetch_sub(&connection->destination->connection_count, 1);
    atomic_fetch_sub(&worker->connection_count, 1);
    worker->has_freed_memory = true;
}

static void drop(Connection *connection, DropReason reason, const char *message,
                 const char *error) {
    count_drop(connection->worker->counters, reason);
    if (worker_may_log(connection->worker, LOG_WARN)) {
        AddressText peer = stream_peer_address(connection->stream);
        LOG(LOG_WARN, message, log_cstr("client", peer.text), log_cstr("error", error));
    }
    connection_close(connection);
}

void connection_hold(Connection *connection, Hold hold, uint64_t deadline) {
    Worker *worker = connection->worker;
    connection->hold = hold;
    connection->deadline = deadline;
    stream_pause(connection->stream);
    if (hold == HOLD_MOVE)
        list_append(&worker->departing, &connection->queue);
    else if (hold == HOLD_ROOM)
        list_append(&worker->awaiting_room, &connection->queue);
    else if (hold == HOLD_FACT)
        list_append(&worker->awaiting_facts, &connection->queue);
}

static void lift_hold(Connection *connection) {
    connection->hold = HOLD_NONE;
    list_remove(&connection->queue);
    stream_resume(connection->stream);
}

bool connection_write(Connection *connection, Str bytes) {
    if (stream_write(connection->stream, bytes))
        return true;
    connection_close(connection);
    return false;
}

void connection_replied(Connection *connection, Step next) {
    exchange_end(connection);
    connection_set_step(connection, next);
    if (next == STEP_LINGER)
        stream_finish(connection->stream);
    // Reading on would let a client that never reads pile up replies.
    if (stream_queued(connection->stream) > 0)
        connection_hold(connection, HOLD_FLUSH,
                        now(connection) + limits_of(connection)->request_millis);
    else
        room_release(connection);
}

static bool is_reading(const Connection *connection) {
    return connection->hold == HOLD_NONE && connection->step != STEP_CLOSED;
}

// Parses until the input is used up or the connection is held, and keeps what is left.
static void consume(Connection *connection, Str input) {
    while (is_reading(connection) && connection->step != STEP_LINGER) {
        if (connection->step == STEP_IDLE && input.len > 0)
            connection_set_step(connection, STEP_HEAD);
        Str data = {0};
        HttpEvent event = http_parse(&connection->parser, &input, &data);
        if (event == HTTP_MORE) {
            // Some clients send a line break after a body.
            if (connection->step == STEP_HEAD && http_parser_is_idle(&connection->parser))
                connection->step = STEP_IDLE;
            return;
        }
        exchange_handle(connection, event, data);
    }
    if (connection->step >= STEP_LINGER || input.len == 0)
        return;
    buf_add(&connection->unread, input);
    if (connection->unread.failed)
        connection_close(connection);
}

// Reads several TLS records at a time, so that a request that came whole is seen whole.
static StreamRead fill(Connection *connection, Str *input) {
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

static void shed(Connection *connection) {
    static const char reason[] = "too many requests and replies are part-way: see --max-memory";
    if (connection->step != STEP_HEAD && connection->step != STEP_BODY) {
        drop(connection, DROP_BODY_MEMORY, "closed a connection", reason);
        return;
    }
    count_drop(connection->worker->counters, DROP_BODY_MEMORY);
    lift_hold(connection);
    buf_free(&connection->unread);
    http_parser_free(&connection->parser);
    exchange_abort(connection, 503, reason);
    room_count_buffers(connection);
}

static void read_on(Connection *connection) {
    for (StreamRead result = STREAM_DATA; result == STREAM_DATA && is_reading(connection);) {
        Str input;
        result = fill(connection, &input);
        consume(connection, input);
        if (!is_reading(connection) || result == STREAM_DATA || result == STREAM_WAIT)
            continue;
        // A client that only shut its own side can still be told what was wrong.
        if (result == STREAM_END &&
            (connection->step == STEP_HEAD || connection->step == STEP_BODY))
            exchange_handle(connection, http_parse_close(&connection->parser), STR(""));
        connection_close(connection);
    }
    if (!room_count_buffers(connection))
        shed(connection);
}

// After a hold was lifted.
static void carry_on(Connection *connection) {
    if (is_reading(connection)) {
        Buf unread = connection->unread;
        connection->unread = (Buf){0};
        consume(connection, buf_str(&unread));
        buf_free(&unread);
    }
    read_on(connection);
}

static void on_broken(Connection *connection) {
    // A TCP probe connects and leaves, which is nothing to report.
    if (connection->step == STEP_HANDSHAKE && stream_has_received(connection->stream))
        drop(connection, DROP_HANDSHAKE, "a TLS handshake failed",
             stream_error(connection->stream));
    else
        connection_close(connection);
}

static void on_event(void *owner, StreamEvent event) {
    Connection *connection = owner;
    switch (event) {
    case STREAM_READABLE:
        read_on(connection);
        break;
    case STREAM_SECURED:
        connection_set_step(connection, STEP_IDLE);
        break;
    case STREAM_FLUSHED:
        if (connection->hold != HOLD_FLUSH)
            break;
        lift_hold(connection);
        room_release(connection);
        connection_set_step(connection, connection->step);
        carry_on(connection);
        break;
    case STREAM_NOT_TLS:
        exchange_abort(connection, 400, "this port speaks only HTTPS: use https:// in the URL");
        break;
    default:
        on_broken(connection);
    }
}

bool connection_evict(Worker *door, const char *reason) {
    for (Link *link = door->connections.next; link != &door->connections; link = link->next) {
        if (IN_PLACE(link)->hold != HOLD_MOVE) {
            drop(IN_PLACE(link), DROP_CONNECTION_LIMIT, "closed a connection to make room", reason);
            return true;
        }
    }
    return false;
}

void connection_open(Worker *door, int fd) {
    Connection *connection = malloc(sizeof *connection);
    if (!connection) {
        close(fd);
        return;
    }
    Diag diag = {0};
    *connection = (Connection){
        .worker = door,
        .stream = stream_adopt(&door->loop, fd, on_event, connection, &diag),
        .parser = http_parser(HTTP_REQUESTS),
        .opened = uv_now(&door->loop),
        .exchange.route = ROUTE_UNKNOWN,
    };
    list_init(&connection->place);
    list_init(&connection->queue);
    list_append(&door->connections, &connection->place);
    atomic_fetch_add(&door->connection_count, 1);
    connection_set_step(connection, STEP_HANDSHAKE);
    if (connection->stream && stream_accept_tls(connection->stream, door->tls, &diag))
        return;
    if (worker_may_log(door, LOG_ERROR))
        log_diag(LOG_ERROR, "cannot accept a connection", &diag);
    connection_close(connection);
}

void connections_take_in(Worker *worker, Link *arrivals) {
    while (!list_is_empty(arrivals)) {
        Connection *connection = IN_PLACE(arrivals->next);
        list_append(&worker->connections, &connection->place);
        connection->worker = worker;
        connection->destination = NULL;
        Diag diag = {0};
        if (worker->stage == STAGE_STOPPED ||
            !stream_join_loop(connection->stream, &worker->loop, &diag)) {
            connection_close(connection);
            continue;
        }
        lift_hold(connection);
        exchange_start_body(connection);
        carry_on(connection);
    }
}

void connections_wake(Worker *worker, uint64_t request) {
    const Link *parked = &worker->awaiting_facts;
    for (Link *link = parked->next; link != parked; link = link->next) {
        Connection *connection = IN_QUEUE(link);
        if (connection->exchange.ticket.waker.request != request)
            continue;
        lift_hold(connection);
        exchange_judge(connection);
        carry_on(connection);
        return;
    }
}

void connections_offer_room(Worker *worker) {
    // In order, so that a large body is not overtaken for ever by smaller ones.
    while (!list_is_empty(&worker->awaiting_room)) {
        Connection *connection = IN_QUEUE(worker->awaiting_room.next);
        if (!room_reserve(connection))
            return;
        lift_hold(connection);
        exchange_start_body(connection);
        carry_on(connection);
    }
    atomic_store(&worker->wants_room, false);
}

static uint64_t request_deadline(const Connection *connection) {
    uint64_t allowed = limits_of(connection)->request_millis;
    uint64_t deadline = connection->since + allowed;
    if (connection->reserved == 0 || !room_is_wanted(connection->worker->server))
        return deadline;
    return size_min(deadline, connection->exchange.last_progress + allowed / LIMIT_STALL_DIVISOR);
}

static uint64_t deadline_of(const Connection *connection) {
    if (connection->hold != HOLD_NONE)
        return connection->deadline;
    const Worker *worker = connection->worker;
    uint64_t allowed = 0;
    switch (connection->step) {
    case STEP_HANDSHAKE:
        allowed = wait_millis(connection);
        break;
    case STEP_IDLE:
        allowed = limits_of(connection)->idle_millis;
        break;
    case STEP_LINGER:
        allowed = LIMIT_LINGER_MILLIS;
        break;
    default:
        return request_deadline(connection);
    }
    if (worker->stage != STAGE_DRAINING)
        return connection->since + allowed;
    return size_max(connection->since, worker->drain_start) + LIMIT_GRACE_MILLIS;
}

static void expire_hold(Connection *connection) {
    Worker *worker = connection->worker;
    Hold hold = connection->hold;
    lift_hold(connection);
    if (hold == HOLD_FLUSH) {
        drop(connection, DROP_SLOW_CLIENT, "closed a connection", "the reply was not read in time");
    } else if (hold == HOLD_ROOM) {
        count_drop(worker->counters, DROP_BODY_MEMORY);
        exchange_abort(connection, 503,
                       "too many large reviews are in progress: see --max-bodies-in-flight");
    } else {
        exchange_abort(connection, 500,
                       "no verdict: the cluster did not answer a policy's question in time");
    }
}

static void expire(Connection *connection) {
    // This thread may have been too busy to notice what the client sent in good time.
    if (connection->hold == HOLD_NONE && connection->step != STEP_HANDSHAKE) {
        stream_resume(connection->stream);
        read_on(connection);
    }
    if (connection->step == STEP_CLOSED || deadline_of(connection) > now(connection))
        return;
    if (connection->hold != HOLD_NONE) {
        expire_hold(connection);
    } else if (connection->step == STEP_HEAD || connection->step == STEP_BODY) {
        count_drop(connection->worker->counters, DROP_SLOW_CLIENT);
        exchange_abort(connection, 408,
                       "the request did not arrive in time: see --request-timeout");
    } else if (connection->step == STEP_HANDSHAKE && stream_has_received(connection->stream)) {
        drop(connection, DROP_HANDSHAKE, "a TLS handshake failed", "it took too long");
    } else {
        connection_close(connection);
    }
}

void connections_expire(Worker *worker) {
    for (Link *link = worker->connections.next; link != &worker->connections;) {
        Connection *connection = IN_PLACE(link);
        link = link->next;
        if (deadline_of(connection) <= now(connection))
            expire(connection);
    }
}

void connections_close_all(Worker *worker) {
    while (!list_is_empty(&worker->connections))
        connection_close(IN_PLACE(worker->connections.next));
}

void connections_tidy(Worker *worker) {
    while (!list_is_empty(&worker->departing)) {
        Connection *connection = IN_QUEUE(worker->departing.next);
        list_remove(&connection->queue);
        list_remove(&connection->place);
        stream_leave_loop(connection->stream);
        atomic_fetch_sub(&worker->connection_count, 1);
        worker_send_connection(connection->destination, &connection->place);
    }
    for (Link *link = worker->closed.next; link != &worker->closed;) {
        Connection *connection = IN_PLACE(link);
        link = link->next;
        http_parser_free(&connection->parser);
        buf_free(&connection->unread);
        free(connection);
    }
    list_init(&worker->closed);
}
