// webhook/http/worker.h: a thread with an event loop and its connections, and the server state that
// those threads share. Only the files of webhook/ use it. The acceptor is a Worker too, though it
// evaluates no review.
//
// Other threads reach a worker only through its mailbox, whose lock no ordinary request takes.
#pragma once

#include "base/linked_list.h"
#include "host/log.h"
#include "webhook/server.h"
#include "webhook/status/metrics.h"

#include <uv.h>

// Holds a small body with its head, so that such a request is usually evaluated in place.
#define WORKER_READ_BUFFER (96 * KIB)

typedef struct Worker Worker;

typedef struct {
    ListLink arrivals; // connections that the acceptor has handed over
    WebhookHandler *handler;
    SSL_CTX *tls;
    Buf wakes; // the Waker.id of each finished job, as uint64_t
} WorkerMailbox;

struct Worker {
    WebhookServer *server;
    uv_loop_t loop;
    uv_thread_t thread;
    size_t number; // among the threads, and as a reader of the resolver; the acceptor is 0
    bool is_acceptor, is_running;
    uv_async_t wakeup;
    uv_timer_t tick;
    uv_timer_t deadline_timer; // for the earliest deadline of a pending review
    uv_check_t after_events;

    uv_mutex_t mailbox_lock;
    WorkerMailbox mailbox;
    bool mailbox_is_open;

    // Other threads read these.
    WebhookCounters *counters;
    atomic_size_t connection_count;
    atomic_bool wants_memory;
    _Atomic uint64_t last_tick; // when the last tick or review ended, in monotonic milliseconds

    ListLink connections; // oldest first
    ListLink awaiting_memory, pending, handing_off, closed;
    WebhookHandler *handler;
    WebhookServerState state; // the server's state, as this thread last saw it
    uint64_t drain_start, request_count, requests_at_tick;
    bool has_freed_memory, has_large_arena;
    Arena arena;
    FactConfirmations confirmations;
    LogLimit log_limit;
    char *read_buffer;

    // Only the acceptor uses these.
    SSL_CTX *tls;
    uv_poll_t listener_polls[LISTEN_MAX_ADDRESSES];
    uv_timer_t recheck; // runs while clients are left in the kernel's accept queue
    size_t next_worker;
};

typedef struct {
    _Atomic uint64_t successes, failures;
    atomic_bool is_stale; // the last attempt failed
} ReloadCounts;

struct WebhookServer {
    WebhookServerOptions options;
    Worker **threads;           // the acceptor, then the workers
    WebhookCounters **counters; // of each thread
    size_t thread_count;
    Listeners listeners;
    atomic_bool is_listening;
    _Atomic WebhookServerState state;
    atomic_bool closes_connections;
    atomic_size_t reserved_bytes; // for large bodies
    atomic_size_t buffered_bytes;
    atomic_size_t registry_waits; // the reviews that wait for a registry
    uv_mutex_t large_arena;       // held by the one worker whose arena is enlarged
    atomic_size_t policy_count;
    _Atomic int64_t certificate_end;
    ReloadCounts reloads[RELOAD_KINDS];
};

// For the control thread. To free a running worker, set WEBHOOK_STOPPED and join the worker first.
Worker *worker_new(WebhookServer *server, size_t number, Diag *diag);
MUST_USE bool worker_start(Worker *worker, Diag *diag);
void worker_join(Worker *worker);
void worker_free(Worker *worker);

// From any thread. Each wakes the worker, which then rechecks the server's state and the memory
// budget for bodies.
void worker_wake(Worker *worker);
void worker_send_handler(Worker *worker, WebhookHandler *handler);
void worker_send_tls(Worker *worker, SSL_CTX *context);
void worker_send_connection(Worker *worker, ListLink *connection);

// A Waker for a new request. It may be called until the worker is freed, even after the request.
Waker worker_new_waker(Worker *worker);

// Whether to log an event that a client caused. Such lines are rate-limited.
static inline bool worker_may_log(Worker *worker, LogLevel level) {
    return log_enabled(level) && log_limit_allows(&worker->log_limit, uv_now(&worker->loop));
}
