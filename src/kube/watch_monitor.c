#include "kube/watch_monitor.h"

#include "host/loop.h"

#include <stdatomic.h>
#include <stdlib.h>

#define TICK_MS 500
// With the check itself, this lets a stale informer be found in about five seconds.
#define SHORTEST_PAUSE_MS 2000
// For all the monitors that share a `wanted_count`.
#define MAX_CHECKS_PER_SECOND 10
#define CHECK_SECONDS 1
#define CHECK_TIMEOUT_MS 4000
// A check that opens later than this may time out only because the API server is slow.
#define PROMPT_OPENING_MS 2000
// A check that ends sooner than this was not ended by the API server's timeout.
#define SHORTEST_CHECK_MS 500
// How much later than the check the informer's own watch may deliver an event.
#define MAX_LAG_MS 1000
#define WANTED_FOR_MS 60000
// One failure may be that of a single broken connection, or of a pause of this process.
#define FAILURES_TO_REPORT 2

typedef struct {
    bool is_running;
    bool opened_promptly; // the head of the reply came within PROMPT_OPENING_MS
    bool is_obsolete;     // the informer's own watch has delivered something, or was replaced
    bool has_expired;
    uint64_t started_at;
    uint64_t first_event_at; // 0 if there was none
} WatchCheck;

struct KubeWatchMonitor {
    KubeWatchMonitorOptions options;
    KubeGroup *group;
    uv_timer_t timer;
    KubeCallback *closed;
    atomic_bool was_asked; // for checks, since the last tick
    uint64_t wanted_until; // 0 unless checks are wanted
    uint64_t silent_since; // the last event, or the last report of silence
    uint64_t quiet_since;  // the last event, or the end of the last check
    unsigned failures;     // of checks, in a row
    bool was_behind;       // reported since the last event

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
    check->opened_promptly |= now(monitor) - check->started_at <= PROMPT_OPENING_MS;
    return check->is_obsolete || check->first_event_at ||
           kube_watch_feed(&monitor->partial_event, piece, on_check_event, monitor, diag);
}

// A check that opens and then does not run its course shows that watches do not work, although the
// API server answers. Lists may still work.
static void count_failure(KubeWatchMonitor *monitor, const KubeReply *reply) {
    monitor->quiet_since = monitor->check.started_at; // waiting for a timeout counts as the pause
    if (++monitor->failures < FAILURES_TO_REPORT)
        return;
    bool is_broken = monitor->check.opened_promptly;
    Diag cause = reply->error;
    diag_set(&cause, NO_SPAN, "%s: %s",
             is_broken ? "watches open, but do not work" : "the watch cannot be checked",
             reply->ok ? "they end at once" : reply->error.message);
    report(monitor, is_broken ? KUBE_WATCH_BROKEN : KUBE_WATCH_UNCONFIRMED, &cause);
}

static void on_check_end(void *data, const KubeReply *reply) {
    KubeWatchMonitor *monitor = data;
    WatchCheck *check = &monitor->check;
    check->is_running = false;
    monitor->quiet_since = now(monitor);
    buf_free(&monitor->partial_event);
    // An API server that sheds load throttles every replica alike. A failing cache would only add
    // to that load, since its replica closes the API server's connections.
    if (check->is_obsolete || check->first_event_at || reply->status == 429)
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

static void set_wanted_until(KubeWatchMonitor *monitor, uint64_t until) {
    size_t *count = monitor->options.wanted_count;
    if (count)
        *count = *count + (until != 0) - (monitor->wanted_until != 0);
    monitor->wanted_until = until;
}

static uint64_t pause_between_checks(const KubeWatchMonitor *monitor) {
    const KubeWatchMonitorOptions *options = &monitor->options;
    if (!monitor->wanted_until && !options->is_always_checked && !monitor->was_behind &&
        monitor->failures == 0)
        return options->silence_ms;
    size_t sharing = options->wanted_count ? *options->wanted_count : 0;
    return size_max(SHORTEST_PAUSE_MS, sharing * 1000 / MAX_CHECKS_PER_SECOND);
}

// A new watch catches up much sooner than a list of a large kind does. It is not enough behind a
// proxy that holds back a reply until its end, where only the checks deliver events.
static void report_missed_event(KubeWatchMonitor *monitor) {
    KubeWatchHealth health = monitor->was_behind ? KUBE_WATCH_BROKEN : KUBE_WATCH_BEHIND;
    monitor->was_behind = monitor->check.is_obsolete = true;
    monitor->silent_since = monitor->quiet_since = now(monitor);
    report(monitor, health,
           &(Diag){.message = "the watch has gone silent, and has missed a change"});
}

static void on_tick(uv_timer_t *timer) {
    KubeWatchMonitor *monitor = timer->data;
    const WatchCheck *check = &monitor->check;
    if (atomic_exchange(&monitor->was_asked, false))
        set_wanted_until(monitor, now(monitor) + WANTED_FOR_MS);
    else if (now(monitor) >= monitor->wanted_until)
        set_wanted_until(monitor, 0);
    if (check->first_event_at && !check->is_obsolete) {
        if (now(monitor) - check->first_event_at >= MAX_LAG_MS)
            report_missed_event(monitor);
        return;
    }
    if (!check->is_running && now(monitor) - monitor->quiet_since >= pause_between_checks(monitor))
        start_check(monitor);
    if (now(monitor) - monitor->silent_since >= monitor->options.silence_ms) {
        monitor->silent_since = now(monitor);
        report(monitor, KUBE_WATCH_SILENT, NULL);
    }
}

void kube_watch_monitor_note_event(KubeWatchMonitor *monitor) {
    monitor->silent_since = monitor->quiet_since = now(monitor);
    monitor->failures = 0;
    monitor->check.is_obsolete = true;
    monitor->was_behind = false;
}

void kube_watch_monitor_want_checks(KubeWatchMonitor *monitor) {
    // Most calls only read, so that the threads do not contend for the cache line.
    if (!atomic_load_explicit(&monitor->was_asked, memory_order_relaxed))
        atomic_store_explicit(&monitor->was_asked, true, memory_order_relaxed);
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
    set_wanted_until(monitor, 0);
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
