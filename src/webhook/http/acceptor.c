#include "webhook/http/acceptor.h"

#include "host/loop.h"
#include "webhook/http/connection.h"

#include <errno.h>
#include <poll.h>

// Keeps a flood of new connections from starving those that are already accepted.
#define ACCEPTS_PER_TURN 32

#define RECHECK_MILLIS 5

static int socket_of(const Worker *acceptor, const uv_poll_t *listener_poll) {
    return acceptor->server->listeners.items[listener_poll - acceptor->listener_polls].fd;
}

static size_t max_new_connections(const Worker *acceptor) {
    const WebhookLimits *limits = &acceptor->server->options.limits;
    return size_min(limits->new_connections, limits->connections);
}

static bool is_full(const Worker *acceptor) {
    return atomic_load(&acceptor->connection_count) >= max_new_connections(acceptor);
}

// Says whether more connections may be waiting.
static bool accept_one(Worker *acceptor, uv_poll_t *listener_poll) {
    int listener = socket_of(acceptor, listener_poll);
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        // Evict the oldest connection, so that idle clients cannot lock out a health check.
        if (is_full(acceptor))
            connection_evict(acceptor, "too many connections have sent no review");
        connection_open(acceptor, fd);
        return true;
    }
    int error = errno;
    // accept4 gives EMFILE even if no client is waiting, and then there is no reason to evict.
    if (error == EMFILE && poll(&(struct pollfd){listener, POLLIN}, 1, 0) <= 0)
        return false;
    if (error == EMFILE && connection_evict(acceptor, "there are no more file descriptors"))
        return true;
    if (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM) {
        uv_poll_stop(listener_poll); // or the loop would spin
        if (worker_may_log(acceptor, LOG_ERROR))
            LOG(LOG_ERROR, "cannot accept a connection",
                log_cstr("error", uv_strerror(uv_translate_sys_error(error))));
    }
    return error == ECONNABORTED || error == EINTR;
}

// An API server opens many connections at once, and evicting one fails the write that it was opened
// for. So further clients are left in the kernel's accept queue while the earlier ones finish their
// handshakes. That is done only while the queue is short, or a flood would delay a health check.
static bool should_wait(Worker *acceptor, const uv_poll_t *listener_poll) {
    if (!is_full(acceptor))
        return false;
    const Connection *oldest = LINKED_LIST_ITEM(acceptor->connections.next, Connection, place);
    if (uv_now(&acceptor->loop) - oldest->opened >= LIMIT_NEW_CONNECTION_MILLIS)
        return false;
    size_t turn = max_new_connections(acceptor), all = acceptor->server->options.limits.connections;
    return listen_queue_is_within(socket_of(acceptor, listener_poll),
                                  size_min(LIMIT_QUEUE_TURNS * turn, all - turn));
}

static void on_recheck(uv_timer_t *timer) {
    acceptor_resume(timer->data);
}

static void on_connection(uv_poll_t *listener_poll, int status, int events) {
    (void)status, (void)events;
    Worker *acceptor = listener_poll->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        if (should_wait(acceptor, listener_poll)) {
            uv_poll_stop(listener_poll);
            uv_timer_start(&acceptor->recheck, on_recheck, RECHECK_MILLIS, 0);
            return;
        }
        if (!accept_one(acceptor, listener_poll))
            return;
    }
}

bool acceptor_open(Worker *acceptor, Diag *diag) {
    const Listeners *listeners = &acceptor->server->listeners;
    loop_timer_init(&acceptor->loop, &acceptor->recheck, acceptor);
    for (size_t i = 0; i < listeners->len; i++) {
        int status = uv_poll_init_socket(&acceptor->loop, &acceptor->listener_polls[i],
                                         listeners->items[i].fd);
        if (status < 0)
            return diag_fail(diag, NO_SPAN, "cannot watch the port: %s", uv_strerror(status));
        acceptor->listener_polls[i].data = acceptor;
    }
    acceptor_resume(acceptor);
    return true;
}

void acceptor_resume(Worker *acceptor) {
    for (size_t i = 0; i < acceptor->server->listeners.len; i++)
        if (!uv_is_active((uv_handle_t *)&acceptor->listener_polls[i]))
            uv_poll_start(&acceptor->listener_polls[i], UV_READABLE, on_connection);
}

void acceptor_close(Worker *acceptor) {
    WebhookServer *server = acceptor->server;
    for (size_t i = 0; i < server->listeners.len && acceptor->listener_polls[i].data; i++) {
        int allowance = acceptor->state == WEBHOOK_DRAINING ? SOMAXCONN : 0;
        while (allowance > 0 && accept_one(acceptor, &acceptor->listener_polls[i]))
            allowance--;
        uv_close((uv_handle_t *)&acceptor->listener_polls[i], NULL);
    }
    if (acceptor->recheck.data && !uv_is_closing((uv_handle_t *)&acceptor->recheck))
        uv_close((uv_handle_t *)&acceptor->recheck, NULL);
    listen_close(&server->listeners);
    atomic_store(&server->is_listening, false);
}

Worker *acceptor_choose_worker(Worker *acceptor) {
    WebhookServer *server = acceptor->server;
    size_t workers = server->options.threads, total = 0, fewest = SIZE_MAX;
    Worker *chosen = NULL;
    // The search starts one worker further each time, so that workers with equal counts take turns.
    size_t start = acceptor->next_worker++;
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
