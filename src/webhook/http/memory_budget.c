#include "webhook/http/memory_budget.h"

#include "host/heap.h"

bool memory_budget_reserve(Connection *connection) {
    WebhookServer *server = connection->worker->server;
    const WebhookLimits *limits = &server->options.limits;
    const HttpHead *head = &connection->parser.head;
    size_t share = head->framing == HTTP_BODY_SIZED ? (size_t)head->content_length : limits->body;
    // Set the flag before reading the total, so that a release between the two still wakes us.
    atomic_store(&connection->worker->wants_memory, true);
    size_t taken = atomic_load(&server->reserved_bytes);
    do {
        if (share > limits->bodies - taken)
            return false;
    } while (!atomic_compare_exchange_weak(&server->reserved_bytes, &taken, taken + share));
    atomic_store(&connection->worker->wants_memory, false);
    connection->reserved = share;
    connection->request.last_progress = uv_now(&connection->worker->loop);
    return true;
}

void memory_budget_release(Connection *connection) {
    if (connection->reserved == 0)
        return;
    WebhookServer *server = connection->worker->server;
    atomic_fetch_sub(&server->reserved_bytes, connection->reserved);
    connection->reserved = 0;
    connection->worker->has_freed_memory = true;
    for (size_t i = 0; i < server->thread_count; i++)
        if (atomic_load(&server->threads[i]->wants_memory))
            worker_wake(server->threads[i]);
}

bool memory_budget_has_waiters(const WebhookServer *server) {
    for (size_t i = 0; i < server->thread_count; i++)
        if (atomic_load(&server->threads[i]->wants_memory))
            return true;
    return false;
}

// An idle connection does not count, since the API server uses it for its next review.
bool memory_budget_is_scarce(const Connection *connection) {
    const WebhookServer *server = connection->worker->server;
    const WebhookLimits *limits = &server->options.limits;
    return atomic_load(&server->registry_waits) > limits->connections / 2 ||
           (connection->reserved > 0 ? atomic_load(&server->reserved_bytes) > limits->bodies / 2
                                     : atomic_load(&server->buffered_bytes) > limits->buffers / 2);
}

static size_t beyond_share(const Connection *connection, size_t size) {
    return size - size_min(size, connection->reserved);
}

static size_t buffered_by(const Connection *connection) {
    if (connection->state == CONNECTION_CLOSED)
        return 0;
    size_t body = connection->reserved > 0 ? 0 : connection->request.body_copy.cap;
    return body + connection->unread.cap + http_parser_memory(&connection->parser) +
           beyond_share(connection, stream_queued(connection->stream));
}

bool memory_budget_count_buffers(Connection *connection) {
    size_t before = connection->buffered, now = buffered_by(connection);
    if (now == before)
        return true;
    WebhookServer *server = connection->worker->server;
    connection->buffered = now;
    size_t total = atomic_fetch_add(&server->buffered_bytes, now - before) + (now - before);
    return now < before || total <= server->options.limits.buffers;
}

bool memory_budget_fits_reply(const Connection *connection, size_t size) {
    const WebhookServer *server = connection->worker->server;
    size_t extra = beyond_share(connection, size);
    return extra <= LIMIT_SMALL_BODY ||
           atomic_load(&server->buffered_bytes) + extra <= server->options.limits.buffers;
}

bool memory_budget_enlarge_arena(Worker *worker) {
    WebhookServer *server = worker->server;
    if (worker->arena.limit >= server->options.limits.request_memory)
        return false;
    arena_free(&worker->arena);
    uv_mutex_lock(&server->large_arena);
    worker->arena = arena_make(server->options.limits.request_memory);
    worker->has_large_arena = true;
    return true;
}

void memory_budget_reset_arena(Worker *worker) {
    if (!worker->has_large_arena) {
        arena_reset(&worker->arena);
        return;
    }
    arena_free(&worker->arena);
    worker->arena = arena_make(worker->server->options.limits.thread_memory);
    worker->has_large_arena = false;
    heap_trim(); // another thread cannot reuse this thread's malloc arena
    uv_mutex_unlock(&worker->server->large_arena);
}
