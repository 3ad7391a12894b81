#include "cli/serve/lifecycle.h"

#include "cli/serve/standalone.h"
#include "host/clock.h"
#include "host/file_watch.h"
#include "host/log.h"
#include "webhook/tls/cert_dir.h"

#include <signal.h>
#include <uv.h>

#define RENEWAL_CHECK_MILLIS (3600 * 1000)
#define DRAIN_CHECK_MILLIS 5

static const int handled_signals[] = {SIGHUP, SIGTERM, SIGINT};

typedef struct {
    FileWatch files;
    Str stream; // a path that cannot be read again, which rules out reloading
} Reloadable;

typedef struct {
    const ServeOptions *options;
    Arena arena;
    WebhookServer *server;
    ControlQueue queue;
    KubeClient *client;
    FactResolver *facts; // NULL with no cluster
    Manager *replica;    // likewise
    Reloadable sources[RELOAD_KINDS];
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(handled_signals)];
    uv_timer_t look_timer, renewal_timer, shutdown_timer;
    bool has_started, is_leaving;
} ServeProcess;

static void complain(const ServeProcess *control, WebhookReloadKind kind, const Diag *diag) {
    if (!control->has_started)
        control->options->report(diag);
    else if (kind == RELOAD_POLICIES)
        log_diag(LOG_ERROR, "cannot reload the policies; the last good ones stay", diag);
    else
        log_diag(LOG_ERROR, "cannot reload the certificate; the last good one stays", diag);
}

static void announce_policies(const ServeProcess *control, const LoadedPolicies *policies) {
    size_t count = policy_set_count(policies->set);
    for (size_t i = 0; i < policies->warnings.len; i++)
        log_diag(LOG_WARN, "a policy may not do what is meant", &policies->warnings.items[i]);
    for (size_t i = 0; i < policies->notices.len && !control->has_started; i++)
        LOG(LOG_INFO, "a pack has a notice",
            log_str("notice", str_trim(policies->notices.items[i])));
    LOG(LOG_INFO, "loaded the policies", log_int("count", (int64_t)count));
    if (count == 0)
        LOG(LOG_WARN, "there are no policies, so every request is allowed",
            log_cstr("fix", "name some with --policy PATH or --pack NAME"));
}

static bool load_policies(ServeProcess *control) {
    const PolicyFiles *choice = &control->options->policies;
    Diag diag = {0};
    WebhookHandler *handler = webhook_handler_for_policies(&control->options->admit);
    bool loaded =
        (handler || diag_no_memory(&diag)) &&
        policy_files_load(&handler->arena, choice, &handler->policies, &diag) &&
        (control->facts ? fact_resolver_set_needs(control->facts,
                                                  policy_set_needs(handler->policies.set), &diag)
                        : standalone_check_needs(&handler->policies, choice, &diag));
    if (loaded && !control->facts)
        standalone_warn_of_missing_schemas(&handler->arena, &handler->policies);
    if (loaded) {
        webhook_server_set_handler(control->server, handler);
        announce_policies(control, &handler->policies);
    } else {
        complain(control, RELOAD_POLICIES, &diag);
    }
    webhook_handler_release(handler);
    return loaded;
}

static bool load_certificate(ServeProcess *control) {
    Diag diag = {0};
    if (control->replica
            ? manager_reload_tls(control->replica, &diag)
            : serving_cert_load(&control->options->credentials, control->server, &diag))
        return true;
    complain(control, RELOAD_CERTIFICATE, &diag);
    return false;
}

static bool load(ServeProcess *control, WebhookReloadKind kind) {
    file_watch_mark(&control->sources[kind].files);
    return kind == RELOAD_POLICIES ? load_policies(control) : load_certificate(control);
}

static void reload(ServeProcess *control, WebhookReloadKind kind) {
    Str stream = control->sources[kind].stream;
    if (control->replica && control->sources[kind].files.paths.len == 0)
        return;
    if (stream.len > 0)
        LOG(LOG_WARN, "cannot reload what came through a pipe",
            log_cstr("what", webhook_reload_name(kind)), log_str("file", stream));
    else
        webhook_server_count_reload(control->server, kind, load(control, kind));
}

static void on_look(uv_timer_t *timer) {
    ServeProcess *control = timer->data;
    uint64_t pause = FILE_WATCH_MILLIS;
    for (WebhookReloadKind kind = 0; kind < RELOAD_KINDS; kind++) {
        Reloadable *source = &control->sources[kind];
        FileChange change = source->stream.len ? FILES_SAME : file_watch_poll(&source->files);
        if (change == FILES_CHANGED)
            reload(control, kind);
        else if (change == FILES_CHANGING)
            pause = FILE_WATCH_SETTLE_MILLIS;
    }
    uv_update_time(&control->loop);
    uv_timer_start(timer, on_look, pause, 0);
}

static bool prepare_certificate(const ServingCertOptions *credentials, Diag *diag) {
    return credentials->own_folder.len == 0 ||
           cert_dir_prepare(credentials->own_folder, &credentials->names, &credentials->addresses,
                            clock_unix_seconds(), diag);
}

// A renewed certificate is then found like any other change.
static void on_renewal_check(uv_timer_t *timer) {
    const ServeProcess *control = timer->data;
    Diag diag = {0};
    if (!prepare_certificate(&control->options->credentials, &diag))
        log_diag(LOG_ERROR, "cannot renew the certificate", &diag);
}

static void on_drain_check(uv_timer_t *timer) {
    ServeProcess *control = timer->data;
    if (webhook_server_open_sockets(control->server) == 0)
        uv_stop(&control->loop);
}

static void on_delay_over(uv_timer_t *timer) {
    ServeProcess *control = timer->data;
    webhook_server_set_state(control->server, WEBHOOK_DRAINING);
    uv_timer_start(timer, on_drain_check, DRAIN_CHECK_MILLIS, DRAIN_CHECK_MILLIS);
}

static void on_signal(uv_signal_t *handle, int number) {
    ServeProcess *control = handle->data;
    const char *name = number == SIGINT ? "SIGINT" : "SIGTERM";
    if (number == SIGHUP) {
        for (WebhookReloadKind kind = 0; kind < RELOAD_KINDS; kind++)
            reload(control, kind);
    } else if (control->is_leaving) {
        LOG(LOG_WARN, "stopping at once, after a second signal", log_cstr("signal", name));
        uv_stop(&control->loop);
    } else {
        uint64_t delay = control->options->shutdown_delay_millis;
        control->is_leaving = true;
        webhook_server_set_state(control->server, WEBHOOK_TERMINATING);
        if (control->replica)
            manager_stop_writing(control->replica);
        LOG(LOG_INFO, "shutting down", log_cstr("signal", name),
            log_int("delay_ms", (int64_t)delay));
        uv_timer_start(&control->shutdown_timer, on_delay_over, delay, 0);
    }
}

static bool watch_paths(ServeProcess *control, WebhookReloadKind kind, const Str *paths,
                        size_t count) {
    Reloadable *source = &control->sources[kind];
    for (size_t i = 0; i < count; i++)
        if (paths[i].len > 0 && !VEC_PUSH(&control->arena, &source->files.paths, paths[i]))
            return false;
    source->stream = file_watch_find_stream(&source->files);
    return true;
}

static bool watch_files(ServeProcess *control, Diag *diag) {
    const PolicyFiles *choice = &control->options->policies;
    const ServingCertOptions *tls = &control->options->credentials;
    Str tls_paths[] = {tls->cert_path, tls->key_path, tls->client_ca_path};
    return (watch_paths(control, RELOAD_POLICIES, choice->policy_paths.items,
                        choice->policy_paths.len) &&
            watch_paths(control, RELOAD_POLICIES, choice->with_paths.items,
                        choice->with_paths.len) &&
            watch_paths(control, RELOAD_CERTIFICATE, tls_paths, COUNT_OF(tls_paths))) ||
           diag_no_memory(diag);
}

// Before the port opens, so that no signal can cut a request short.
static bool catch_signals(ServeProcess *control, Diag *diag) {
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        uv_signal_t *handle = &control->signals[i];
        int status = uv_signal_init(&control->loop, handle);
        handle->data = control;
        if (status < 0 || (status = uv_signal_start(handle, on_signal, handled_signals[i])) < 0)
            return diag_fail(diag, NO_SPAN, "cannot catch signals: %s", uv_strerror(status));
    }
    return true;
}

static void announce_listeners(ServeProcess *control, const Listeners *listeners) {
    const ServeOptions *options = control->options;
    Str folder = options->credentials.own_folder;
    Buf urls = buf_in(&control->arena);
    for (size_t i = 0; i < listeners->len; i++) {
        AddressText address = address_text(&listeners->items[i].address);
        buf_printf(&urls, "%shttps://%s", i > 0 ? " " : "", address.text);
    }
    LOG(LOG_INFO, "listening", log_str("urls", buf_str(&urls)),
        log_int("port", address_port(&listeners->items[0].address)),
        log_int("threads", (int64_t)options->server.threads),
        log_cstr("mode", control->replica           ? ""
                         : options->admit.warn_only ? "warn"
                                                    : "enforce"),
        log_str("cert_dir", folder));
}

static bool fail(const ServeProcess *control, const Diag *diag) {
    control->options->report(diag);
    return false;
}

static bool open_cluster(ServeProcess *control, const KubeConfig *config, Diag *diag) {
    if (!control_queue_open(&control->queue, &control->loop, diag) ||
        !kube_client_open(&control->loop, config, &control->client, diag))
        return false;
    // The acceptor reads the informers too, for health and metrics.
    control->facts = fact_resolver_open(
        &(FactResolverOptions){.client = control->client,
                               .queue = &control->queue,
                               .reader_count = control->options->server.threads + 1});
    if (!control->facts)
        return diag_no_memory(diag);
    LOG(LOG_INFO, "reading a cluster",
        log_str("server", url_origin(&control->arena, &config->server)),
        log_str("context", config->context));
    return true;
}

static bool make_server(ServeProcess *control, Diag *diag) {
    WebhookServerOptions server = control->options->server;
    const KubeConfig *config = control->options->cluster;
    if (config && !open_cluster(control, config, diag))
        return false;
    server.facts = control->facts;
    const ManagerOptions *replica = control->options->replica;
    if (replica && !manager_open(&control->arena, control->client, &control->queue, control->facts,
                                 replica, &control->replica, diag))
        return false;
    server.has_groups = replica != NULL;
    if (replica)
        server.component = manager_component(control->replica);
    control->server = webhook_server_new(&server, diag);
    return control->server != NULL;
}

static bool load_first(ServeProcess *control) {
    Diag diag = {0};
    if (control->replica) {
        file_watch_mark(&control->sources[RELOAD_CERTIFICATE].files);
        return manager_start(control->replica, control->server, &diag) || fail(control, &diag);
    }
    if (!load(control, RELOAD_POLICIES))
        return false;
    if (!prepare_certificate(&control->options->credentials, &diag))
        return fail(control, &diag);
    return load(control, RELOAD_CERTIFICATE);
}

// The port opens last, so whatever can connect is answered under the policies.
static bool start(ServeProcess *control) {
    const ServeOptions *options = control->options;
    Diag diag = {0};
    if (!make_server(control, &diag) || !watch_files(control, &diag))
        return fail(control, &diag);
    if (!load_first(control))
        return false;
    Listeners listeners;
    if (!catch_signals(control, &diag) || !listen_open(&options->listen, &listeners, &diag) ||
        !webhook_server_start(control->server, &listeners, &diag))
        return fail(control, &diag);
    announce_listeners(control, &listeners);
    control->has_started = true;
    return true;
}

static void serve(ServeProcess *control) {
    uv_timer_t *timers[] = {&control->look_timer, &control->renewal_timer,
                            &control->shutdown_timer};
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        uv_timer_init(&control->loop, timers[i]);
        timers[i]->data = control;
    }
    uv_timer_start(&control->look_timer, on_look, FILE_WATCH_MILLIS, 0);
    uv_timer_start(&control->renewal_timer, on_renewal_check, RENEWAL_CHECK_MILLIS,
                   RENEWAL_CHECK_MILLIS);
    uv_run(&control->loop, UV_RUN_DEFAULT);
}

static void close_handle(uv_handle_t *handle, void *data) {
    (void)data;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

bool serve_run(const ServeOptions *options) {
    signal(SIGPIPE, SIG_IGN); // a log that nobody reads must not end the server
    signal(SIGHUP, SIG_IGN);  // until it is caught; a change made meanwhile is found anyway
    ServeProcess control = {.options = options, .arena = arena_make(16 * MIB)};
    int status = uv_loop_init(&control.loop);
    if (status < 0) {
        Diag diag = {0};
        diag_set(&diag, NO_SPAN, "cannot make an event loop: %s", uv_strerror(status));
        return fail(&control, &diag);
    }
    if (start(&control))
        serve(&control);
    webhook_server_free(control.server);
    control_queue_close(&control.queue);
    manager_close(control.replica);
    fact_resolver_close(control.facts);
    if (control.client)
        kube_client_close(control.client);
    if (control.has_started)
        LOG(LOG_INFO, "stopped", LOG_NO_FIELDS);
    // Closing the handles restores the default action, and one more signal would spoil the exit.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    uv_walk(&control.loop, close_handle, NULL);
    uv_run(&control.loop, UV_RUN_DEFAULT);
    uv_loop_close(&control.loop);
    arena_free(&control.arena);
    return control.has_started;
}
