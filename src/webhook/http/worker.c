#include "webhook/http/worker.h"

#include "host/clock.h"
#include "host/heap.h"
#include "host/loop.h"
#include "webhook/http/acceptor.h"
#include "webhook/http/connection.h"

#include <stdlib.h>

#define SLOWEST_TICK_MILLIS 1000
#define FASTEST_TICK_MILLIS 20

// Signals while it holds the lock, so that the worker cannot close the handle meanwhile.
static void wake_and_unlock(Worker *worker) {
    if (worker->mailbox_is_open)
        uv_async_send(&worker->wakeup);
    uv_mutex_unlock(&worker->mailbox_lock);
}

void worker_wake(Worker *worker) {
    uv_mutex_lock(&worker->mailbox_lock);
    wake_and_unlock(worker);
}

void worker_send_handler(Worker *worker, WebhookHandler *handler) {
    uv_mutex_lock(&worker->mailbox_lock);
    WebhookHandler *unread = worker->mailbox.handler;
    worker->mailbox.handler = webhook_handler_retain(handler);
    wake_and_unlock(worker);
    webhook_handler_release(unread);
}

void worker_send_tls(Worker *worker, SSL_CTX *context) {
    SSL_CTX_up_ref(context);
    uv_mutex_lock(&worker->mailbox_lock);
    SSL_CTX_free(worker->mailbox.tls);
    worker->mailbox.tls = context;
    wake_and_unlock(worker);
}

void worker_send_connection(Worker *worker, ListLink *connection) {
    uv_mutex_lock(&worker->mailbox_lock);
    linked_list_append(&worker->mailbox.arrivals, connection);
    wake_and_unlock(worker);
}

static void wake_request(void *target, uint64_t id) {
    Worker *worker = target;
    uv_mutex_lock(&worker->mailbox_lock);
    // If memory runs out here, the request stays pending until its deadline.
    buf_add(&worker->mailbox.wakes, (Str){(const char *)&id, sizeof id});
    wake_and_unlock(worker);
}

Waker worker_new_waker(Worker *worker) {
    return (Waker){wake_request, worker, ++worker->request_count};
}

static void take_mail(Worker *worker, WorkerMailbox *mail) {
    linked_list_init(&mail->arrivals);
    uv_mutex_lock(&worker->mailbox_lock);
    WorkerMailbox *box = &worker->mailbox;
    linked_list_append_all(&mail->arrivals, &box->arrivals);
    mail->handler = box->handler;
    mail->tls = box->tls;
    mail->wakes = box->wakes;
    box->handler = NULL;
    box->tls = NULL;
    box->wakes = (Buf){0};
    uv_mutex_unlock(&worker->mailbox_lock);
}

static void read_mail(Worker *worker) {
    WorkerMailbox mail;
    take_mail(worker, &mail);
    if (mail.handler) {
        webhook_handler_release(worker->handler);
        worker->handler = mail.handler;
        worker->has_freed_memory = true;
    }
    if (mail.tls) {
        SSL_CTX_free(worker->tls);
        worker->tls = mail.tls;
    }
    connections_adopt(worker, &mail.arrivals);
    Str wakes = buf_str(&mail.wakes);
    for (uint64_t request; wakes.len >= sizeof request; wakes = str_skip(wakes, sizeof request)) {
        memcpy(&request, wakes.ptr, sizeof request);
        connections_wake(worker, request);
    }
    buf_free(&mail.wakes);
}

// The allocator keeps what a burst left behind, so hand it back once things are quiet.
static void give_back_memory(Worker *worker) {
    bool is_quiet = worker->request_count == worker->requests_at_tick;
    worker->requests_at_tick = worker->request_count;
    if (!is_quiet || !worker->has_freed_memory)
        return;
    worker->has_freed_memory = false;
    heap_trim();
}

static void on_tick(uv_timer_t *timer) {
    Worker *worker = timer->data;
    atomic_store(&worker->last_tick, clock_monotonic_millis());
    connections_expire(worker);
    connections_retry_memory(worker); // the first waiting connection may have closed
    if (worker->is_acceptor)
        acceptor_resume(worker);
    log_limit_report(&worker->log_limit, uv_now(&worker->loop));
    give_back_memory(worker);
}

// Checking all deadlines on a periodic tick spares each request the cost of a timer.
static void start_ticking(Worker *worker) {
    const WebhookLimits *limits = &worker->server->options.limits;
    size_t period = size_min(limits->request_millis, limits->idle_millis) / 4;
    period = size_max(size_min(period, SLOWEST_TICK_MILLIS), FASTEST_TICK_MILLIS);
    if (worker->state == WEBHOOK_DRAINING)
        period = FASTEST_TICK_MILLIS;
    uv_timer_start(&worker->tick, on_tick, period, period);
}

static void close_handles(Worker *worker) {
    uv_mutex_lock(&worker->mailbox_lock);
    worker->mailbox_is_open = false;
    uv_mutex_unlock(&worker->mailbox_lock);
    if (worker->is_acceptor)
        acceptor_close(worker);
    connections_close_all(worker);
    uv_close((uv_handle_t *)&worker->wakeup, NULL);
    uv_close((uv_handle_t *)&worker->tick, NULL);
    uv_close((uv_handle_t *)&worker->deadline_timer, NULL);
    uv_close((uv_handle_t *)&worker->after_events, NULL);
}

static void on_wakeup(uv_async_t *wakeup) {
    Worker *worker = wakeup->data;
    WebhookServerState before = worker->state;
    worker->state = atomic_load(&worker->server->state);
    if (worker->state == WEBHOOK_STOPPED) {
        close_handles(worker);
        return;
    }
    read_mail(worker);
    connections_retry_memory(worker);
    if (worker->state == WEBHOOK_DRAINING && before != WEBHOOK_DRAINING) {
        worker->drain_start = uv_now(&worker->loop);
        start_ticking(worker);
        if (worker->is_acceptor)
            acceptor_close(worker);
    }
}

static void on_after_events(uv_check_t *check) {
    connections_collect(check->data);
}

static void run(void *data) {
    Worker *worker = data;
    read_mail(worker);
    start_ticking(worker);
    uv_run(&worker->loop, UV_RUN_DEFAULT);
}

static int init_loop(Worker *worker) {
    int status = uv_loop_init(&worker->loop);
    if (status < 0)
        return status;
    status = uv_async_init(&worker->loop, &worker->wakeup, on_wakeup);
    if (status < 0) {
        uv_loop_close(&worker->loop);
        return status;
    }
    loop_timer_init(&worker->loop, &worker->tick, worker);
    loop_timer_init(&worker->loop, &worker->deadline_timer, worker);
    uv_check_init(&worker->loop, &worker->after_events);
    uv_check_start(&worker->after_events, on_after_events);
    worker->wakeup.data = worker->after_events.data = worker;
    return 0;
}

static void free_memory(Worker *worker) {
    webhook_counters_free(worker->counters);
    free(worker->read_buffer);
    free(worker);
}

Worker *worker_new(WebhookServer *server, size_t number, Diag *diag) {
    // Under a sanitizer, glibc's allocator is not initialised until the first malloc_trim, and two
    // threads that do that at once crash. So do it here, before any thread starts.
    heap_trim();
    Worker *worker = malloc(sizeof *worker);
    if (!worker) {
        diag_set(diag, NO_SPAN, "cannot make an event loop: %s", uv_strerror(UV_ENOMEM));
        return NULL;
    }
    const WebhookLimits *limits = &server->options.limits;
    *worker = (Worker){
        .server = server,
        .number = number,
        .is_acceptor = number == 0,
        .mailbox_is_open = true,
        .counters = webhook_counters_new(),
        .last_tick = clock_monotonic_millis(),
        .arena = arena_make(size_min(limits->thread_memory, limits->request_memory)),
        .read_buffer = malloc(WORKER_READ_BUFFER),
    };
    ListLink *lists[] = {&worker->mailbox.arrivals, &worker->connections, &worker->awaiting_memory,
                         &worker->pending,          &worker->handing_off, &worker->closed};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        linked_list_init(lists[i]);
    int status =
        worker->counters && worker->read_buffer ? uv_mutex_init(&worker->mailbox_lock) : UV_ENOMEM;
    if (status == 0 && (status = init_loop(worker)) == 0)
        return worker;
    diag_set(diag, NO_SPAN, "cannot make an event loop: %s", uv_strerror(status));
    free_memory(worker);
    return NULL;
}

bool worker_start(Worker *worker, Diag *diag) {
    uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, VALUE_STACK_SIZE};
    int status = uv_thread_create_ex(&worker->thread, &options, run, worker);
    worker->is_running = status == 0;
    return status == 0 ||
           diag_fail(diag, NO_SPAN, "cannot start a thread: %s", uv_strerror(status));
}

void worker_join(Worker *worker) {
    if (worker->is_running) {
        uv_thread_join(&worker->thread);
    } else {
        worker->state = WEBHOOK_STOPPED;
        close_handles(worker);
        uv_run(&worker->loop, UV_RUN_DEFAULT);
    }
}

void worker_free(Worker *worker) {
    read_mail(worker);
    connections_collect(worker);
    uv_loop_close(&worker->loop);
    uv_mutex_destroy(&worker->mailbox_lock);
    webhook_handler_release(worker->handler);
    SSL_CTX_free(worker->tls);
    arena_free(&worker->arena);
    free_memory(worker);
}
