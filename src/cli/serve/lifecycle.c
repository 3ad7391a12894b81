#include "cli/serve/lifecycle.h"

#include "cli/serve/standalone.h"
#include "controller/adoption/reconciler.h"
#include "host/clock.h"
#include "host/file_watch.h"
#include "host/log.h"
#include "host/loop.h"
#include "webhook/tls/cert_dir.h"

#include <signal.h>
#include <uv.h>

#define RENEWAL_CHECK_MILLIS (3600 * 1000)
#define DRAIN_CHECK_MILLIS 5

typedef struct {
    FileWatch files;
    Str stream; // the path of a pipe, if any: it cannot be read twice, so nothing is reloaded
} WatchedFiles;

typedef struct {
    const ServeOptions *options;
    Arena arena;
    WebhookServer *server;
    ControlQueue queue;
    KubeClient *client;
    FactResolver *facts;          // NULL without a cluster
    Manager *manager;             // NULL without --register
    AdoptionReconciler *adoption; // NULL unless there is --adopt without --register
    WatchedFiles watched[RELOAD_KINDS];
    DecisionRecorder decisions;
    uv_loop_t loop;
    uv_signal_t signals[LOOP_SIGNAL_COUNT];
    uv_timer_t poll_timer, renewal_timer, shutdown_timer;
    bool has_started, is_shutting_down;
} ServeProcess;

static void report_load_failure(const ServeProcess *process, WebhookReloadKind kind,
                                const Diag *diag) {
    if (!process->has_started)
        process->options->report(diag);
    else if (kind == RELOAD_POLICIES)
        log_diag(LOG_ERROR, "cannot reload the policies; the last good ones stay", diag);
    else
        log_diag(LOG_ERROR, "cannot reload the certificate; the last good one stays", diag);
}

static void log_policies(const ServeProcess *process, const LoadedPolicies *policies) {
    size_t count = policy_set_document_count(policies->set);
    for (size_t i = 0; i < policies->warnings.len; i++)
        log_diag(LOG_WARN, "a policy may not do what is meant", &policies->warnings.items[i]);
    for (size_t i = 0; i < policies->notices.len && !process->has_started; i++)
        LOG(LOG_INFO, "a pack has a notice",
            log_str("notice", str_trim(policies->notices.items[i])));
    if (process->adoption)
        return;
    LOG(LOG_INFO, "loaded the policies", log_int("count", (int64_t)count));
    if (count == 0)
        LOG(LOG_WARN, "there are no policies, so every request is allowed",
            log_cstr("fix", "name some with --policy PATH or --pack NAME"));
}

static bool use_policies(ServeProcess *process, WebhookHandler *handler, Diag *diag) {
    standalone_warn_of_background_work(handler->policies.set);
    if (process->adoption) {
        adoption_reconciler_set_files(process->adoption, handler);
        return true;
    }
    LoadedPolicies *policies = &handler->policies;
    if (process->facts
            ? !fact_resolver_set_needs(process->facts, policy_set_needs(policies->set), diag)
            : !standalone_check_needs(policies, &process->options->policies, diag))
        return false;
    if (!process->facts)
        standalone_warn_of_missing_schemas(&handler->arena, policies);
    webhook_server_set_handler(process->server, handler);
    return true;
}

static bool load_policies(ServeProcess *process) {
    const PolicyFiles *files = &process->options->policies;
    Diag diag = {0};
    WebhookHandler *handler = webhook_handler_for_policies(&process->options->admit);
    bool loaded = (handler || diag_no_memory(&diag)) &&
                  policy_files_load(&handler->arena, files, &handler->policies, &diag) &&
                  use_policies(process, handler, &diag);
    if (loaded)
        log_policies(process, &handler->policies);
    else
        report_load_failure(process, RELOAD_POLICIES, &diag);
    webhook_handler_release(handler);
    return loaded;
}

static bool load_certificate(ServeProcess *process) {
    Diag diag = {0};
    if (process->manager ? manager_reload_tls(process->manager, &diag)
                         : serving_cert_load(&process->options->tls, process->server, &diag))
        return true;
    report_load_failure(process, RELOAD_CERTIFICATE, &diag);
    return false;
}

static bool load(ServeProcess *process, WebhookReloadKind kind) {
    file_watch_mark(&process->watched[kind].files);
    return kind == RELOAD_POLICIES ? load_policies(process) : load_certificate(process);
}

static void reload(ServeProcess *process, WebhookReloadKind kind) {
    Str stream = process->watched[kind].stream;
    if (process->manager && process->watched[kind].files.paths.len == 0)
        return;
    if (stream.len > 0)
        LOG(LOG_WARN, "cannot reload what came through a pipe",
            log_cstr("what", webhook_reload_name(kind)), log_str("file", stream));
    else
        webhook_server_count_reload(process->server, kind, load(process, kind));
}

static void on_file_poll(uv_timer_t *timer) {
    ServeProcess *process = timer->data;
    uint64_t delay = FILE_WATCH_MILLIS;
    for (WebhookReloadKind kind = 0; kind < RELOAD_KINDS; kind++) {
        WatchedFiles *watched = &process->watched[kind];
        FileChange change = watched->stream.len ? FILES_SAME : file_watch_poll(&watched->files);
        if (change == FILES_CHANGED)
            reload(process, kind);
        else if (change == FILES_CHANGING)
            delay = FILE_WATCH_SETTLE_MILLIS;
    }
    uv_update_time(&process->loop);
    uv_timer_start(timer, on_file_poll, delay, 0);
}

static bool prepare_certificate(const ServingCertOptions *tls, Diag *diag) {
    return tls->own_folder.len == 0 ||
           cert_dir_prepare(tls->own_folder, &tls->names, &tls->addresses, clock_unix_seconds(),
                            diag);
}

// This only writes the files. on_file_poll then loads a renewed certificate like any other change.
static void on_renewal_check(uv_timer_t *timer) {
    const ServeProcess *process = timer->data;
    Diag diag = {0};
    if (!prepare_certificate(&process->options->tls, &diag))
        log_diag(LOG_ERROR, "cannot renew the certificate", &diag);
}

static void on_drain_check(uv_timer_t *timer) {
    ServeProcess *process = timer->data;
    if (webhook_server_open_sockets(process->server) == 0)
        uv_stop(&process->loop);
}

static void on_delay_over(uv_timer_t *timer) {
    ServeProcess *process = timer->data;
    webhook_server_set_state(process->server, WEBHOOK_DRAINING);
    uv_timer_start(timer, on_drain_check, DRAIN_CHECK_MILLIS, DRAIN_CHECK_MILLIS);
}

static void on_signal(uv_signal_t *handle, int number) {
    ServeProcess *process = handle->data;
    const char *name = number == SIGINT ? "SIGINT" : "SIGTERM";
    if (number == SIGHUP) {
        for (WebhookReloadKind kind = 0; kind < RELOAD_KINDS; kind++)
            reload(process, kind);
    } else if (process->is_shutting_down) {
        LOG(LOG_WARN, "stopping at once, after a second signal", log_cstr("signal", name));
        uv_stop(&process->loop);
    } else {
        uint64_t delay = process->options->shutdown_delay_millis;
        process->is_shutting_down = true;
        webhook_server_set_state(process->server, WEBHOOK_TERMINATING);
        if (process->manager)
            manager_stop_writing(process->manager);
        LOG(LOG_INFO, "shutting down", log_cstr("signal", name),
            log_int("delay_ms", (int64_t)delay));
        uv_timer_start(&process->shutdown_timer, on_delay_over, delay, 0);
    }
}

static bool watch_paths(ServeProcess *process, WebhookReloadKind kind, const Str *paths,
                        size_t count) {
    WatchedFiles *watched = &process->watched[kind];
    for (size_t i = 0; i < count; i++)
        if (paths[i].len > 0 && !VEC_PUSH(&process->arena, &watched->files.paths, paths[i]))
            return false;
    watched->stream = file_watch_find_stream(&watched->files);
    return true;
}

static bool watch_files(ServeProcess *process, Diag *diag) {
    const PolicyFiles *files = &process->options->policies;
    const ServingCertOptions *tls = &process->options->tls;
    Str tls_paths[] = {tls->cert_path, tls->key_path, tls->client_ca_path};
    return (watch_paths(process, RELOAD_POLICIES, files->policy_paths.items,
                        files->policy_paths.len) &&
            watch_paths(process, RELOAD_POLICIES, files->with_paths.items, files->with_paths.len) &&
            watch_paths(process, RELOAD_CERTIFICATE, tls_paths, COUNT_OF(tls_paths))) ||
           diag_no_memory(diag);
}

static void log_listeners(ServeProcess *process, const Listeners *listeners) {
    const ServeOptions *options = process->options;
    Str folder = options->tls.own_folder;
    LOG(LOG_INFO, "listening", log_str("urls", listen_urls(&process->arena, listeners)),
        log_int("port", address_port(&listeners->items[0].address)),
        log_int("threads", (int64_t)options->server.threads),
        log_cstr("mode", process->manager           ? ""
                         : options->admit.warn_only ? "warn"
                                                    : "enforce"),
        log_str("cert_dir", folder));
}

static bool fail(const ServeProcess *process, const Diag *diag) {
    process->options->report(diag);
    return false;
}

static bool open_cluster(ServeProcess *process, const KubeConfig *config, Diag *diag) {
    if (!control_queue_open(&process->queue, &process->loop, diag) ||
        !kube_client_open(&process->loop, config, &process->client, diag))
        return false;
    // The acceptor reads the informers too, for health and metrics.
    process->facts = fact_resolver_open(
        &(FactResolverOptions){.client = process->client,
                               .queue = &process->queue,
                               .reader_count = process->options->server.threads + 1});
    if (!process->facts)
        return diag_no_memory(diag);
    LOG(LOG_INFO, "reading a cluster",
        log_str("server", url_origin(&process->arena, &config->server)),
        log_str("context", config->context));
    return true;
}

static bool open_decisions(ServeProcess *process, Diag *diag) {
    DecisionRecorder *recorder = &process->decisions;
    if (process->options->logs_decisions && !(recorder->log = decision_log_open(&process->loop)))
        return diag_no_memory(diag);
    return !process->options->writes_decision_events ||
           (recorder->events = kube_event_aggregator_open(process->client, diag));
}

static bool make_server(ServeProcess *process, Diag *diag) {
    WebhookServerOptions server = process->options->server;
    const KubeConfig *config = process->options->cluster;
    if ((config && !open_cluster(process, config, diag)) || !open_decisions(process, diag))
        return false;
    server.decisions = process->decisions;
    server.facts = process->facts;
    ControllerContext context = {process->options->manager,
                                 {.client = process->client,
                                  .queue = &process->queue,
                                  .facts = process->facts,
                                  .images = server.images}};
    if (context.options.name.len > 0) {
        process->manager = manager_new(&process->arena, &context.options, context.services);
        if (!process->manager)
            return diag_no_memory(diag);
        server.has_groups = true;
        server.component = manager_component(process->manager);
    } else if (context.options.overlay.adoption.engines.len > 0) {
        process->adoption = ARENA_NEW(&process->arena, AdoptionReconciler, 1);
        if (!process->adoption)
            return diag_no_memory(diag);
        server.component = adoption_reconciler_component(process->adoption);
    }
    context.server = process->server = webhook_server_new(&server, diag);
    return process->server && (!process->adoption ||
                               adoption_reconciler_open(process->adoption, &process->arena,
                                                        &context, &process->options->admit, diag));
}

static bool load_first(ServeProcess *process) {
    Diag diag = {0};
    if (process->manager) {
        file_watch_mark(&process->watched[RELOAD_CERTIFICATE].files);
        return manager_start(process->manager, process->server, &diag) || fail(process, &diag);
    }
    if (!load(process, RELOAD_POLICIES))
        return false;
    if (!prepare_certificate(&process->options->tls, &diag))
        return fail(process, &diag);
    return load(process, RELOAD_CERTIFICATE);
}

// The port opens last, so that no client can connect before the policies are loaded.
static bool start(ServeProcess *process) {
    const ServeOptions *options = process->options;
    Diag diag = {0};
    if (!make_server(process, &diag) || !watch_files(process, &diag))
        return fail(process, &diag);
    if (!load_first(process))
        return false;
    Listeners listeners;
    // The signals are caught before the port opens, so that no signal can cut a request short.
    if (!loop_catch_signals(&process->loop, process->signals, on_signal, process, &diag) ||
        !listen_open(&options->listen, &listeners, &diag) ||
        !webhook_server_start(process->server, &listeners, &diag))
        return fail(process, &diag);
    log_listeners(process, &listeners);
    process->has_started = true;
    return true;
}

static void serve(ServeProcess *process) {
    uv_timer_t *timers[] = {&process->poll_timer, &process->renewal_timer,
                            &process->shutdown_timer};
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        uv_timer_init(&process->loop, timers[i]);
        timers[i]->data = process;
    }
    uv_timer_start(&process->poll_timer, on_file_poll, FILE_WATCH_MILLIS, 0);
    uv_timer_start(&process->renewal_timer, on_renewal_check, RENEWAL_CHECK_MILLIS,
                   RENEWAL_CHECK_MILLIS);
    uv_run(&process->loop, UV_RUN_DEFAULT);
}

static void close_handle(uv_handle_t *handle, void *data) {
    (void)data;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

bool serve_run(const ServeOptions *options) {
    signal(SIGPIPE, SIG_IGN); // the server must survive if the reader of its log goes away
    signal(SIGHUP, SIG_IGN);  // until it is caught; polling finds any change made meanwhile
    ServeProcess process = {.options = options, .arena = arena_make(16 * MIB)};
    int status = uv_loop_init(&process.loop);
    if (status < 0) {
        Diag diag = {0};
        diag_set(&diag, NO_SPAN, "cannot make an event loop: %s", uv_strerror(status));
        return fail(&process, &diag);
    }
    if (start(&process))
        serve(&process);
    webhook_server_free(process.server);
    kube_event_aggregator_close(process.decisions.events);
    decision_log_close(process.decisions.log);
    control_queue_close(&process.queue);
    manager_close(process.manager);
    if (process.adoption)
        adoption_reconciler_close(process.adoption);
    fact_resolver_close(process.facts);
    if (process.client)
        kube_client_close(process.client);
    if (process.has_started)
        LOG(LOG_INFO, "stopped", LOG_NO_FIELDS);
    loop_block_signals();
    uv_walk(&process.loop, close_handle, NULL);
    uv_run(&process.loop, UV_RUN_DEFAULT);
    uv_loop_close(&process.loop);
    arena_free(&process.arena);
    return process.has_started;
}
