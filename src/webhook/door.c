#include "webhook/door.h"

#include "webhook/connection.h"

#include <errno.h>
#include <poll.h>

// So that a flood of new connections does not keep the door from those that it has.
#define ACCEPTS_PER_TURN 32

#define RECHECK_MILLIS 5

static int socket_of(const Worker *door, const uv_poll_t *acceptor) {
    return door->server->listeners.items[acceptor - door->acceptors].fd;
}

static size_t most_newcomers(const Worker *door) {
    const ServerLimits *limits = &door->server->options.limits;
    return size_min(limits->newcomers, limits->connections);
}

static bool is_full(const Worker *door) {
    return atomic_load(&door->connection_count) >= most_newcomers(door);
}

// Says whether more may be waiting.
static bool accept_one(Worker *door, uv_poll_t *acceptor) {
    int listener = socket_of(door, acceptor);
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        // The oldest makes way, so that clients who only sit there cannot lock out a health check.
        if (is_full(door))
            connection_evict(door, "too many connections have sent no review");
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

// An API server opens many connections at once, and fails the write of each one that is closed. So
// callers are left in the kernel's queue while the newcomers before them shake hands. The queue is
// kept short, or a flood would hold a health check there.
static bool should_wait(Worker *door, const uv_poll_t *acceptor) {
    if (!is_full(door))
        return false;
    const Connection *oldest = LIST_ITEM(door->connections.next, Connection, place);
    if (uv_now(&door->loop) - oldest->opened >= LIMIT_NEWCOMER_MILLIS)
        return false;
    size_t turn = most_newcomers(door), all = door->server->options.limits.connections;
    return listen_queue_is_within(socket_of(door, acceptor),
                                  size_min(LIMIT_QUEUE_TURNS * turn, all - turn));
}

static void on_recheck(uv_timer_t *timer) {
    door_resume(timer->data);
}

static void on_knock(uv_poll_t *acceptor, int status, int events) {
    (void)status, (void)events;
    Worker *door = acceptor->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        if (should_wait(door, acceptor)) {
            uv_poll_stop(acceptor);
            uv_timer_start(&door->recheck, on_recheck, RECHECK_MILLIS, 0);
            return;
        }
        if (!accept_one(door, acceptor))
            return;
    }
}

bool door_open(Worker *door, Diag *diag) {
    const Listeners *listeners = &door->server->listeners;
    uv_timer_init(&door->loop, &door->recheck);
    door->recheck.data = door;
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
    if (door->recheck.data && !uv_is_closing((uv_handle_t *)&door->recheck))
        uv_close((uv_handle_t *)&door->recheck, NULL);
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
