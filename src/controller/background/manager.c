// The process: start-up, signals, the Lease, and the loop that runs the passes in turn.
#include "controller/background/internal.h"

#include "host/clock.h"
#include "source/well_known.h"

#include <signal.h>

#define MAX_MEMORY (64 * MIB)
#define PASS_SHARE_MS 500
// After SIGTERM, the pass that is under way has this long before its requests are cancelled.
#define SHUTDOWN_GRACE_MS 3000
// Schemas are read again this often, since no watch tells of a change to a CRD.
#define SCHEMA_MAX_AGE_MS 300000
#define STOPPING "usher is stopping"

const BackgroundOptions *background_options(const Background *background) {
    return &background->options;
}

KubeSession *background_session(const Background *background) {
    return background->session;
}

void background_fail_to_start(Background *background, const Diag *diag) {
    background->given->report(diag);
    background->is_stopping = background->has_failed = true;
}

// ---- The Lease ----

uint64_t background_lease_time_left(const Background *background) {
    if (background->term == 0)
        return 0;
    KubeLeaseState state = kube_lease_state(background->lease);
    return state.term == background->term ? state.time_left_ms : 0;
}

static void wake_from_election(void *data) {
    uv_async_send(&((Background *)data)->lease_wakeup);
}

static void on_lease_wakeup(uv_async_t *handle) {
    ((Background *)handle->data)->scheduler.has_new_work = true;
}

// A container that restarts keeps its host name, and must not count as the holder that it was.
static bool make_identity(Arena *arena, Str *out, Diag *diag) {
    char host[UV_MAXHOSTNAMESIZE];
    size_t length = sizeof host;
    unsigned char suffix[8];
    int status = uv_random(NULL, NULL, suffix, sizeof suffix, 0, NULL);
    if (status < 0)
        return diag_fail(diag, NO_SPAN, "cannot get random numbers: %s", uv_strerror(status));
    Buf identity = buf_in(arena);
    buf_printf(&identity, "%s_", uv_os_gethostname(host, &length) == 0 ? host : "usher");
    buf_add_hex(&identity, suffix, sizeof suffix);
    *out = buf_str(&identity);
    return !arena->exhausted || diag_no_memory(diag);
}

void background_start_election(Background *background) {
    if (background->lease || background->is_stopping)
        return;
    Arena *arena = background->arena;
    Str name = str_concat(arena, background->options.name, STR(USHER_CONTROLLER_SUFFIX));
    Value metadata = background_own_metadata(background, arena, name);
    KubeLeaseOptions options = {.config = &background->given->cluster,
                                .namespace_name = background->options.namespace_name,
                                .name = name,
                                .labels = value_field(metadata, "labels"),
                                .owners = value_field(metadata, "ownerReferences"),
                                .on_attempt = wake_from_election,
                                .data = background};
    Diag diag = {0};
    if (make_identity(arena, &options.identity, &diag))
        background->lease = kube_lease_start(&options, &diag);
    if (!background->lease)
        background_fail_to_start(background, &diag);
}

// Another leader may have changed anything, so a new term begins with new reconcilers.
static void follow_lease(Background *background) {
    if (!background->lease)
        return;
    KubeLeaseState state = kube_lease_state(background->lease);
    if (state.term != background->term) {
        background_close_reconcilers(background);
        background->term = 0;
        background_watch_facts(background); // if it fails, some watches stay open
        background->term = state.term;
        background->acquisitions += state.term > 0;
        controller_enqueue(&background->loader, LOADER_READ);
    }
    if (!background->why_not_ready)
        return;
    bool is_working = background->term == 0 || background_are_reconcilers_open(background);
    background->why_not_ready = !state.is_known ? "the Lease cannot be read or written"
                                : !is_working   ? "the reconcilers have not started"
                                                : NULL;
}

// ---- Passes ----

static void on_sleep_over(uv_timer_t *timer) {
    ((Background *)timer->data)->scheduler.has_new_work = true;
}

void background_sleep(Background *background, uint64_t millis) {
    background->scheduler.has_new_work = false;
    uv_update_time(background->sleep_timer.loop);
    uv_timer_start(&background->sleep_timer, on_sleep_over, millis, 0);
    kube_session_wait(background->session, &background->scheduler.has_new_work);
    uv_timer_stop(&background->sleep_timer);
}

bool background_should_yield(const Background *background) {
    return clock_monotonic_millis() - background->pass_started_at >= PASS_SHARE_MS ||
           background->is_stopping || background_lease_time_left(background) == 0;
}

// Of the controllers that are due, gives the one that has gone longest without a pass. If none is
// due, gives NULL and sets *wait_ms.
static Controller *choose_controller(Background *background, uint64_t *wait_ms) {
    bool is_leader = background_lease_time_left(background) > 0;
    uint64_t now = controller_now(&background->loader), earliest = KUBE_WORK_NEVER;
    ListLink *all = &background->scheduler.controllers;
    for (ListLink *link = all->next; link != all; link = link->next) {
        Controller *controller = controller_of_link(link);
        if (!is_leader && controller != &background->loader)
            continue;
        uint64_t due_at = controller_next_due(controller);
        if (due_at <= now)
            return controller;
        earliest = size_min(earliest, due_at);
    }
    *wait_ms = earliest - now;
    return NULL;
}

static void run_pass(Background *background, Controller *controller) {
    ReconcilerSlot *slot = background->active = controller->owner;
    background->pass_started_at = clock_monotonic_millis();
    fact_client_enter(background->cluster.facts);
    bool has_succeeded = controller_run_pass(controller, background->session);
    fact_client_leave(background->cluster.facts);
    fact_cluster_expire_schemas(&background->cluster, SCHEMA_MAX_AGE_MS);
    background->pass_started_at = 0;
    background->active = NULL;
    if (slot) {
        slot->passes++;
        slot->failed_passes += !has_succeeded;
    }
}

static void run(Background *background) {
    // Asking for the client turns the loop once, so even passes that never block leave it time.
    while (kube_session_client(background->session) && !background->is_stopping) {
        follow_lease(background);
        uint64_t wait_ms = 0;
        Controller *controller = choose_controller(background, &wait_ms);
        if (controller)
            run_pass(background, controller);
        else
            background_sleep(background, wait_ms);
    }
}

// ---- Starting and stopping ----

static void on_grace_over(uv_timer_t *timer) {
    kube_client_abort(((Background *)timer->data)->client, STOPPING);
}

static void on_signal(uv_signal_t *handle, int number) {
    Background *background = handle->data;
    if (number == SIGHUP) {
        controller_enqueue(&background->loader, LOADER_FILES);
        return;
    }
    LOG(LOG_INFO, "shutting down", log_cstr("signal", number == SIGINT ? "SIGINT" : "SIGTERM"));
    uv_timer_start(&background->abort_timer, on_grace_over,
                   background->is_stopping ? 0 : SHUTDOWN_GRACE_MS, 0);
    background->is_stopping = background->scheduler.has_new_work = true;
    background->why_not_ready = STOPPING;
}

static void on_discovery(void *data) {
    controller_enqueue(&((Background *)data)->loader, LOADER_PUBLISH);
}

static bool open_cluster(Background *background, Diag *diag) {
    Arena *arena = background->arena;
    const KubeConfig *config = &background->given->cluster;
    if (!kube_session_open(arena, config, &background->session, diag))
        return false;
    background->client = kube_session_client(background->session);
    kube_client_guard_writes(background->client, background_refuse_write, background);
    uv_loop_t *loop = kube_client_loop(background->client);
    loop_timer_init(loop, &background->sleep_timer, background);
    loop_timer_init(loop, &background->abort_timer, background);
    int status = uv_async_init(loop, &background->lease_wakeup, on_lease_wakeup);
    if (status < 0)
        return diag_fail(diag, NO_SPAN, "cannot make an event loop: %s", uv_strerror(status));
    background->lease_wakeup.data = background;
    // The server's one thread reads the informers too, for health and metrics.
    FactClientOptions facts = {.session = background->session,
                               .listener = {background_on_fact_change, on_discovery, background},
                               .images = background->given->images,
                               .other_reader_count = 1};
    return fact_cluster_open_watching(arena, &facts, &background->cluster, diag);
}

// Nothing may turn the loop before the policies are open, since its callbacks use the loader.
static bool start(Background *background) {
    Diag diag = {0};
    if (open_cluster(background, &diag)) {
        if (!background_open_policies(background))
            return false;
        const KubeConfig *config = &background->given->cluster;
        LOG(LOG_INFO, "reading a cluster",
            log_str("server", url_origin(background->arena, &config->server)),
            log_str("context", config->context));
        if (loop_catch_signals(background->sleep_timer.loop, background->signals, on_signal,
                               background, &diag) &&
            background_open_endpoint(background, &diag))
            return true;
    }
    background->given->report(&diag);
    return false;
}

static void close_own_handle(uv_handle_t *handle, void *background) {
    if (handle->data == background && !uv_is_closing(handle))
        uv_close(handle, NULL);
}

// The API server may yet carry out a write that got no answer, so the Lease is then left to expire.
static void stop(Background *background) {
    background->is_stopping = true;
    background_close_reconcilers(background);
    uint64_t abandoned_at = background->write_abandoned_at;
    background->term = 0;
    kube_lease_stop(background->lease, !abandoned_at || clock_monotonic_millis() - abandoned_at >
                                                            KUBE_LEASE_DURATION_MS);
    background->lease = NULL;
    background_close_endpoint(background);
    background_close_policies(background);
    loop_block_signals();
    if (background->client)
        uv_walk(kube_client_loop(background->client), close_own_handle, background);
}

bool background_run(const BackgroundManagerOptions *options) {
    signal(SIGPIPE, SIG_IGN); // the process must survive if the reader of its log goes away
    signal(SIGHUP, SIG_IGN);  // until it is caught; polling finds any change made meanwhile
    Arena arena = arena_make(MAX_MEMORY);
    Background background = {.given = options,
                             .options = options->reconcilers,
                             .arena = &arena,
                             .why_not_ready = "the policies have not been loaded",
                             .rate_limiter.per_second = options->reconcilers.writes_per_second};
    linked_list_init(&background.scheduler.controllers);
    linked_list_init(&background.activity.policies);
    background_list_reconcilers(&background);
    bool has_started = start(&background);
    if (has_started)
        run(&background);
    stop(&background);
    arena_free(&arena);
    has_started = has_started && !background.has_failed;
    if (has_started)
        LOG(LOG_INFO, "stopped", LOG_NO_FIELDS);
    return has_started;
}
