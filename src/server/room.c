#include "server/room.h"

bool room_reserve(Connection *connection) {
    Server *server = connection->worker->server;
    const ServerLimits *limits = &server->options.limits;
    const HttpHead *head = &connection->parser.head;
    size_t share = head->framing == HTTP_BODY_SIZED ? (size_t)head->content_length : limits->body;
    // Said before looking, so that a release between the look and the wait is not missed.
    atomic_store(&connection->worker->wants_room, true);
    size_t taken = atomic_load(&server->reserved_bytes);
    do {
        if (share > limits->bodies - taken)
            return false;
    } while (!atomic_compare_exchange_weak(&server->reserved_bytes, &taken, taken + share));
    atomic_store(&connection->worker->wants_room, false);
    connection->reserved = share;
    connection->exchange.last_progress = uv_now(&connection->worker->loop);
    return true;
}

void room_release(Connection *connection) {
    if (connection->reserved == 0)
        return;
    Server *server = connection->worker->server;
    atomic_fetch_sub(&server->reserved_bytes, connection->reserved);
    connection->reserved = 0;
    connection->worker->has_freed_memory = true;
    for (size_t i = 0; i < server->thread_count; i++)
        if (atomic_load(&server->threads[i]->wants_room))
            worker_ring(server->threads[i]);
}

bool room_is_wanted(const Server *server) {
    for (size_t i = 0; i < server->thread_count; i++)
        if (atomic_load(&server->threads[i]->wants_room))
            return true;
    return false;
}
