#include "kube/watch_monitor.h"

#include "host/loop.h"

#include <stdatomic.h>
#include <stdlib.h>

#define TICK_MS 500
#define CHECK_SECONDS 1
#define CHECK_TIMEOUT_MS 4000
// A check that ends sooner than this was not ended by the API server's timeout.
#define SHORTEST_CHECK_MS 500
// How much later than the check the informer's own watch may deliver an event.
#define MAX_LAG_MS 1000
#define WANTED_FOR_MS 60000
// One failure may be that of a single broken connection, or of a pause of this process.
#define FAILURES_TO_REPORT 2

typedef struct {
    bool is_running;
    bool has_opened;   // the head of the reply has come
    bool is_overtaken; // the informer's own watch has delivered something meanwhile
    bool has_expired;
    uint64_t started_at;
    uint64_t first_event_at; // 0 if there was none
} WatchCheck;

struct KubeWatchMonitor {
    KubeWatchMonitorOptions options;
    KubeGroup *group;
    uv_timer_t timer;
    KubeCallback *closed;
    _Atomic uint64_t requested_pause_ms; // 0 if nobody has asked since the last tick
    uint64_t wanted_pause_ms, wanted_until;
    uint64_t silent_since; // the last event, or the last report of silence
    uint64_t quiet_since;  // the last event, or the end of the last check
    unsigned failures;     // of checks, in a row

    WatchCheck check;
    Arena scratch; // the check's request and its reply
    Buf partial_event;
};

static uint64_t now(const KubeWatchMonitor *monitor) {
    return uv_now(monitor->timer.loop);
}

static void report(KubeWatchMonitor *monitor, KubeWatchHealth health, const Diag *cause) {
    monitor->options.report(monitor->options.data, health, cause);
}

// ---- One check ----

static bool on_check_event(void *data, Arena *arena, Str type, Value object, Diag *diag) {
    (void)arena;
    KubeWatchMonitor *monitor = data;
    if (str_is(type, "ERROR")) {
        monitor->check.has_expired = kube_status_is_expired(object);
        return diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(value_text(object, "message")));
    }
    if (!str_is(type, "BOOKMARK"))
        monitor->check.first_event_at = now(monitor);
    return true;
}

static bool on_check_data(void *data, Str piece, Diag *diag) {
    KubeWatchMonitor *monitor = data;
    WatchCheck *check = &monitor->check;
    check->has_opened = true;
    return check->is_overtaken || check->first_event_at ||
           kube_watch_feed(&monitor->partial_event, piece, on_check_event, monitor, diag);
}

// A check that opens and then does not run its course shows that watches do not work, although the
// API server answers. Lists may still work.
static void count_failure(KubeWatchMonitor *monitor, const KubeReply *reply) {
    if (++monitor->failures < FAILURES_TO_REPORT)
        return;
    bool has_opened = monitor->check.has_opened;
    Diag cause = reply->error;
    diag_set(&cause, NO_SPAN, "%s: %s",
             has_opened ? "watches open, but do not work" : "the watch cannot be checked",
             reply->ok ? "they end at once" : reply->error.message);
    report(monitor, has_opened ? KUBE_WATCH_STALE : KUBE_WATCH_UNCONFIRMED, &cause);
}

static void on_check_end(void *data, const KubeReply *reply) {
    KubeWatchMonitor *monitor = data;
    WatchCheck *check = &monitor->check;
    check->is_running = false;
    monitor->quiet_since = now(monitor);
    buf_free(&monitor->partial_event);
    if (check->is_overtaken || check->first_event_at)
        return;
    if (check->has_expired || kube_status_is_expired(reply->json)) {
        report(monitor, KUBE_WATCH_EXPIRED, NULL);
    } else if (reply->ok && now(monitor) - check->started_at >= SHORTEST_CHECK_MS) {
        monitor->failures = 0;
        report(monitor, KUBE_WATCH_CONFIRMED, NULL);
    } else {
        count_failure(monitor, reply);
    }
}

static void start_check(KubeWatchMonitor *monitor) {
    const KubeWatchMonitorOptions *options = &monitor->options;
    arena_free(&monitor->scratch);
    monitor->check = (WatchCheck){.is_running = true, .started_at = now(monitor)};
    KubeRequest request = kube_watch_request(&monitor->scratch, options->list,
                                             buf_str(options->resource_version), CHECK_SECONDS);
    request.timeout_ms = CHECK_TIMEOUT_MS;
    request.stream = on_check_data;
    request.stream_data = monitor;
    kube_group_send(monitor->group, &monitor->scratch, &request, on_check_end, monitor);
}

// ---- When to check ----

static uint64_t pause_between_checks(KubeWatchMonitor *monitor) {
    uint64_t requested = atomic_exchange(&monitor->requested_pause_ms, 0);
    if (requested) {
        monitor->wanted_pause_ms = requested;
        monitor->wanted_until = now(monitor) + WANTED_FOR_MS;
    }
    if (now(monitor) < monitor->wanted_until)
        return monitor->wanted_pause_ms;
    return monitor->options.is_always_checked || monitor->failures > 0
               ? KUBE_WATCH_CHECK_MS
               : monitor->options.silence_ms;
}

static void on_tick(uv_timer_t *timer) {
    KubeWatchMonitor *monitor = timer->data;
    const WatchCheck *check = &monitor->check;
    uint64_t pause_ms = pause_between_checks(monitor);
    if (check->first_event_at && !check->is_overtaken) {
        if (now(monitor) - check->first_event_at >= MAX_LAG_MS)
            report(monitor, KUBE_WATCH_STALE,
                   &(Diag){.message = "the watch has gone silent, and has missed a change"});
        return;
    }
    if (!check->is_running && now(monitor) - monitor->quiet_since >= pause_ms)
        start_check(monitor);
    if (now(monitor) - monitor->silent_since >= monitor->options.silence_ms) {
        monitor->silent_since = now(monitor);
        report(monitor, KUBE_WATCH_SILENT, NULL);
    }
}

void kube_watch_monitor_note_event(KubeWatchMonitor *monitor) {
    monitor->silent_since = monitor->quiet_since = now(monitor);
    monitor->failures = 0;
    monitor->check.is_overtaken = true;
}

void kube_watch_monitor_want_checks(KubeWatchMonitor *monitor, uint64_t pause_ms) {
    // Most calls only read, so that the threads do not contend for the cache line.
    if (atomic_load_explicit(&monitor->requested_pause_ms, memory_order_relaxed) == 0)
        atomic_store_explicit(&monitor->requested_pause_ms, pause_ms, memory_order_relaxed);
}

// ---- Starting and stopping ----

void kube_watch_monitor_start(KubeWatchMonitor *monitor) {
    kube_watch_monitor_note_event(monitor);
    uv_timer_start(&monitor->timer, on_tick, TICK_MS, TICK_MS);
}

void kube_watch_monitor_stop(KubeWatchMonitor *monitor) {
    uv_timer_stop(&monitor->timer);
    kube_group_cancel(monitor->group);
    buf_free(&monitor->partial_event);
    monitor->check = (WatchCheck){0};
}

KubeWatchMonitor *kube_watch_monitor_open(KubeClient *client,
                                          const KubeWatchMonitorOptions *options) {
    KubeWatchMonitor *monitor = malloc(sizeof *monitor);
    KubeGroup *group = monitor ? kube_group_open(client, &(KubeGroupOptions){0}) : NULL;
    if (!group) {
        free(monitor);
        return NULL;
    }
    *monitor = (KubeWatchMonitor){.options = *options, .group = group, .scratch = arena_make(MIB)};
    loop_timer_init(kube_client_loop(client), &monitor->timer, monitor);
    return monitor;
}

static void on_timer_closed(uv_handle_t *timer) {
    const KubeWatchMonitor *monitor = timer->data;
    monitor->closed(monitor->options.data);
}

void kube_watch_monitor_close(KubeWatchMonitor *monitor, KubeCallback *closed) {
    kube_group_close(monitor->group);
    monitor->closed = closed;
    uv_close((uv_handle_t *)&monitor->timer, on_timer_closed);
}

void kube_watch_monitor_free(KubeWatchMonitor *monitor) {
    if (!monitor)
        return;
    buf_free(&monitor->partial_event);
    arena_free(&monitor->scratch);
    free(monitor);
}
