#include "doctor/collect/collector.h"

#include "doctor/collect/read_only_guard.h"

// A burst of requests, each on a new connection, would slow the API server and distort the timing
// of the probes. But a probe may hang for seconds at no cost to the server, so a slow request stops
// counting against the limit. A slow read does load the server, and more reads would make it
// slower.
#define MAX_IN_FLIGHT 16
#define SLOW_REQUEST_MS 300
#define SLOW_READ_MS 5000

struct DoctorTimer {
    uv_timer_t handle;
    const bool *cancelled;
    KubeCallback *done;
    void *data;
};

static const char *filter_request(void *data, const KubeRequest *request) {
    const DoctorCollector *collector = data;
    // A request that was built in a full arena may be incomplete.
    if (collector->arena->exhausted)
        return "the memory limit was reached";
    return read_only_guard_refusal(request, collector->evidence->options.read_only);
}

static void on_progress(void *data, size_t ended, size_t started) {
    const DoctorCollector *collector = data;
    collector->progress(collector->stage, ended, started);
}

bool collector_begin(DoctorCollector *collector, const char *stage, Diag *diag) {
    KubeGroupOptions options = {.max_in_flight = MAX_IN_FLIGHT,
                                .slow_ms = collector->only_reads ? SLOW_READ_MS : SLOW_REQUEST_MS,
                                .filter = filter_request,
                                .progress = collector->progress ? on_progress : NULL,
                                .data = collector};
    collector->stage = stage;
    collector->client = kube_session_client(collector->session);
    collector->group = kube_group_open(collector->client, &options);
    return collector->group || diag_no_memory(diag);
}

bool collector_finish(DoctorCollector *collector, Diag *diag) {
    kube_session_wait_group(collector->session, collector->group);
    kube_group_close(collector->group);
    collector->group = NULL;
    while (collector->timers.len)
        uv_close((uv_handle_t *)&collector->timers.items[--collector->timers.len]->handle, NULL);
    kube_session_wait(collector->session, &(bool){true}); // lets libuv finish closing the handles
    if (collector->arena->exhausted)
        return diag_no_memory(diag);
    if (collector->failure.message[0])
        *diag = collector->failure;
    return !collector->failure.message[0];
}

static void on_timer(uv_timer_t *handle) {
    const DoctorTimer *timer = handle->data;
    if (!timer->cancelled || !*timer->cancelled)
        timer->done(timer->data);
}

void collector_after(DoctorCollector *collector, uint64_t delay_ms, const bool *cancelled,
                     KubeCallback *done, void *data) {
    DoctorTimer *timer = ARENA_NEW(collector->arena, DoctorTimer, 1);
    if (!timer || !VEC_PUSH(collector->arena, &collector->timers, timer))
        return;
    *timer = (DoctorTimer){.cancelled = cancelled, .done = done, .data = data};
    uv_timer_init(kube_client_loop(collector->client), &timer->handle);
    timer->handle.data = timer;
    uv_timer_start(&timer->handle, on_timer, delay_ms, 0);
}
