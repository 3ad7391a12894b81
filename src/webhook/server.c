#include "webhook/server.h"

#include "webhook/http/acceptor.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>

// File descriptors besides those of clients: the spare ones are for listeners, files, the API
// server and the standard streams, and each thread needs some for its event loop.
#define SPARE_DESCRIPTORS 64
#define DESCRIPTORS_PER_THREAD 6

const char *webhook_reload_name(WebhookReloadKind kind) {
    return kind == RELOAD_POLICIES ? "policies" : "certificate";
}

// By default glibc raises its mmap threshold after the first large body is freed, and from then on
// keeps such memory. Setting the threshold turns that off.
static void tune_allocator(void) {
#ifdef __GLIBC__
    // NOLINTBEGIN(concurrency-mt-unsafe): no worker has started
    mallopt(M_MMAP_THRESHOLD, 256 * KIB);
    mallopt(M_TRIM_THRESHOLD, 2 * MIB);
    // NOLINTEND(concurrency-mt-unsafe)
#endif
}

// Running out of descriptors would lock out the health checks, so the connection limit must be
// reached first.
static void fit_descriptors(WebhookServerOptions *options) {
    size_t spare = SPARE_DESCRIPTORS + DESCRIPTORS_PER_THREAD * options->threads;
    size_t wanted = 2 * options->limits.connections + spare;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return;
    struct rlimit raised = {size_min(wanted, limit.rlim_max), limit.rlim_max};
    size_t allowed = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
    if (allowed >= wanted)
        return;
    options->limits.connections = (size_max(allowed, spare + 2) - spare) / 2;
    LOG(LOG_WARN, "the limit on open files allows fewer connections than --max-connections",
        log_int("files", (int64_t)allowed),
        log_int("connections", (int64_t)options->limits.connections));
}

static void log_memory_limits(const WebhookServerOptions *options) {
    const WebhookLimits *limits = &options->limits;
    if (limits->memory == SIZE_MAX)
        return;
    LOG(LOG_INFO, "fitted the limits to the memory", log_int("memory", (int64_t)limits->memory),
        log_int("max_body", (int64_t)limits->body),
        log_int("max_bodies_in_flight", (int64_t)limits->bodies),
        log_int("max_request_memory", (int64_t)limits->request_memory),
        log_int("max_connections", (int64_t)limits->connections));
    size_t least = webhook_limits_least_memory(options->threads);
    if (limits->memory < least)
        LOG(LOG_WARN, "there is so little memory that load could exhaust it",
            log_int("needed", (int64_t)least),
            log_cstr("fix", "raise the memory limit, or lower --threads"));
}

static bool make_workers(WebhookServer *server, Diag *diag) {
    size_t count = 1 + server->options.threads;
    server->threads = calloc(count, sizeof(Worker *));
    server->counters = calloc(count, sizeof(WebhookCounters *));
    if (!server->threads || !server->counters)
        return diag_no_memory(diag);
    for (size_t i = 0; i < count; i++) {
        server->threads[i] = worker_new(server, i, diag);
        if (!server->threads[i])
            return false;
        server->counters[server->thread_count++] = server->threads[i]->counters;
    }
    return true;
}

WebhookServer *webhook_server_new(const WebhookServerOptions *options, Diag *diag) {
    WebhookServer *server = calloc(1, sizeof *server);
    if (!server || uv_mutex_init(&server->large_arena) < 0) {
        free(server);
        diag_set(diag, NO_SPAN, "cannot make the server: %s", uv_strerror(UV_ENOMEM));
        return NULL;
    }
    server->options = *options;
    tune_allocator();
    fit_descriptors(&server->options);
    log_memory_limits(&server->options);
    if (make_workers(server, diag))
        return server;
    webhook_server_free(server);
    return NULL;
}

const WebhookLimits *webhook_server_limits(const WebhookServer *server) {
    return &server->options.limits;
}

void webhook_server_set_handler(WebhookServer *server, WebhookHandler *handler) {
    atomic_store(&server->policy_count, policy_set_document_count(handler->policies.set));
    for (size_t i = 1; i < server->thread_count; i++)
        worker_send_handler(server->threads[i], handler);
}

void webhook_server_set_tls(WebhookServer *server, SSL_CTX *context, int64_t not_after) {
    atomic_store(&server->certificate_end, not_after);
    worker_send_tls(server->threads[0], context);
}

bool webhook_server_start(WebhookServer *server, const Listeners *listeners, Diag *diag) {
    server->listeners = *listeners;
    atomic_store(&server->is_listening, true);
    if (!acceptor_open(server->threads[0], diag))
        return false;
    // The acceptor starts last, since it hands connections to the workers.
    for (size_t i = server->thread_count; i > 0; i--)
        if (!worker_start(server->threads[i - 1], diag))
            return false;
    return true;
}

void webhook_server_count_reload(WebhookServer *server, WebhookReloadKind kind, bool succeeded) {
    ReloadCounts *counts = &server->reloads[kind];
    atomic_store(&counts->is_stale, !succeeded);
    atomic_fetch_add(succeeded ? &counts->successes : &counts->failures, 1);
}

void webhook_server_set_state(WebhookServer *server, WebhookServerState state) {
    atomic_store(&server->state, state);
    for (size_t i = 0; i < server->thread_count; i++)
        worker_wake(server->threads[i]);
}

void webhook_server_close_connections(WebhookServer *server, bool is_on) {
    atomic_store(&server->closes_connections, is_on);
}

size_t webhook_server_open_sockets(const WebhookServer *server) {
    // Count in the order in which a connection moves (listener, acceptor, worker), so that a
    // connection in transit is not missed.
    size_t count = atomic_load(&server->is_listening);
    for (size_t i = 0; i < server->thread_count; i++)
        count += atomic_load(&server->threads[i]->connection_count);
    return count;
}

void webhook_server_free(WebhookServer *server) {
    if (!server)
        return;
    webhook_server_set_state(server, WEBHOOK_STOPPED);
    for (size_t i = 0; i < server->thread_count; i++)
        worker_join(server->threads[i]);
    for (size_t i = 0; i < server->thread_count; i++)
        worker_free(server->threads[i]);
    uv_mutex_destroy(&server->large_arena);
    free(server->threads);
    free(server->counters);
    free(server);
}
