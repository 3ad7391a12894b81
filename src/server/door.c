#include "server/door.h"

#include "server/connection.h"

#include <errno.h>
#include <poll.h>

// So that a flood of new connections does not keep the door from those that it has.
#define ACCEPTS_PER_TURN 32

// Says whether more may be waiting.
static bool accept_one(Worker *door, uv_poll_t *acceptor) {
    int listener = door->server->listeners.items[acceptor - door->acceptors].fd;
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        connection_open(door, fd);
        return true;
    }
    int error = errno;
    // This error also comes when nobody is waiting, and then nobody need make way.
    if (error == EMFILE && poll(&(struct pollfd){listener, POLLIN}, 1, 0) <= 0)
        return false;
    if (error == EMFILE && connection_evict(door, "there are no more file descriptors"))
        return true;
    if (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM) {
        uv_poll_stop(acceptor); // or the loop would spin
        if (worker_may_log(door, LOG_ERROR))
            LOG(LOG_ERROR, "cannot accept a connection",
                log_cstr("error", uv_strerror(uv_translate_sys_error(error))));
    }
    return error == ECONNABORTED || error == EINTR;
}

static void on_knock(uv_poll_t *acceptor, int status, int events) {
    (void)status, (void)events;
    for (int i = 0; i < ACCEPTS_PER_TURN && accept_one(acceptor->data, acceptor); i++)
        continue;
}

bool door_open(Worker *door, Diag *diag) {
    const Listeners *listeners = &door->server->listeners;
    for (size_t i = 0; i < listeners->len; i++) {
        int status = uv_poll_init_socket(&door->loop, &door->acceptors[i], listeners->items[i].fd);
        if (status < 0)
            return diag_fail(diag, NO_SPAN, "cannot watch the port: %s", uv_strerror(status));
        door->acceptors[i].data = door;
    }
    door_resume(door);
    return true;
}

void door_resume(Worker *door) {
    for (size_t i = 0; i < door->server->listeners.len; i++)
        if (!uv_is_active((uv_handle_t *)&door->acceptors[i]))
            uv_poll_start(&door->acceptors[i], UV_READABLE, on_knock);
}

void door_close(Worker *door) {
    Server *server = door->server;
    for (size_t i = 0; i < server->listeners.len && door->acceptors[i].data; i++) {
        int allowance = door->stage == STAGE_DRAINING ? SOMAXCONN : 0;
        while (allowance > 0 && accept_one(door, &door->acceptors[i]))
            allowance--;
        uv_close((uv_handle_t *)&door->acceptors[i], NULL);
    }
    listen_close(&server->listeners);
    atomic_store(&server->is_listening, false);
}

Worker *door_choose_worker(Worker *door) {
    Server *server = door->server;
    size_t workers = server->options.threads, total = 0, fewest = SIZE_MAX;
    Worker *chosen = NULL;
    // Starting further on each time makes equals take turns.
    size_t start = door->next_worker++;
    for (size_t i = 0; i < workers; i++) {
        Worker *worker = server->threads[1 + (start + i) % workers];
        size_t count = atomic_load(&worker->connection_count);
        total += count;
        if (count < fewest) {
            fewest = count;
            chosen = worker;
        }
    }
    if (!chosen || total >= server->options.limits.connections)
        return NULL;
    atomic_fetch_add(&chosen->connection_count, 1);
    return chosen;
}
