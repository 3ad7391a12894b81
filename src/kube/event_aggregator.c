#include "kube/event_aggregator.h"

#include "host/clock.h"
#include "host/log.h"
#include "host/loop.h"
#include "k8s/workload.h"
#include "kube/permissions.h"

#include <pthread.h>
#include <stdlib.h>

#define REQUEST_MEMORY (4 * MIB)
#define REQUEST_TIMEOUT_MS 10000
#define LOG_INTERVAL_MS 60000

struct KubeEventAggregator {
    KubeClient *client;
    uv_timer_t timer;
    uv_async_t wakeup;
    bool has_closed_a_handle; // one of those two
    pthread_mutex_t lock;     // for the table and its series
    KubeSeriesTable table;

    // The write that is under way. Other threads change only a series' message and history.
    KubeSeries *series;
    KubeCall *call;
    KubeTarget target;
    int64_t sent_count;
    uint64_t next_read_log_ms, next_write_log_ms;
};

static void start_next(KubeEventAggregator *self);

static void log_failure(const KubeEventAggregator *self, uint64_t *next_log_ms, const char *message,
                        const KubeReply *reply, const char *verbs) {
    uint64_t now = clock_monotonic_millis();
    if (now < *next_log_ms)
        return;
    *next_log_ms = now + LOG_INTERVAL_MS;
    KubeTarget everywhere = {self->target.group, self->target.version, self->target.resource};
    Diag diag = kube_explain_failure(reply, KUBE_ADVICE_USHER, verbs, everywhere);
    log_diag(LOG_WARN, message, &diag);
}

static void finish(KubeEventAggregator *self, KubeSeriesOutcome outcome) {
    pthread_mutex_lock(&self->lock);
    kube_series_finish(&self->table, self->series, self->sent_count, outcome,
                       clock_monotonic_millis());
    pthread_mutex_unlock(&self->lock);
    self->series = NULL;
}

static bool is_temporary(const KubeReply *reply) {
    return reply->status == 0 || reply->status == 429 || reply->status >= 500;
}

static void on_written(void *data, const KubeReply *reply) {
    KubeEventAggregator *self = data;
    self->call = NULL;
    // The Event has expired, or else an earlier attempt has created it after all.
    bool was_misjudged = self->series->is_stored ? kube_is_not_found(reply) : reply->status == 409;
    if (was_misjudged) {
        pthread_mutex_lock(&self->lock);
        self->series->is_stored = !self->series->is_stored;
        pthread_mutex_unlock(&self->lock);
    } else if (!reply->ok) {
        log_failure(self, &self->next_write_log_ms, "cannot write an Event", reply, "create,patch");
    }
    finish(self, reply->ok                              ? KUBE_SERIES_WRITTEN
                 : was_misjudged || is_temporary(reply) ? KUBE_SERIES_RETRY
                                                        : KUBE_SERIES_FAILED);
    start_next(self);
}

static void send_request(KubeEventAggregator *self, KubeRequest request, KubeDone *done) {
    request.timeout_ms = REQUEST_TIMEOUT_MS;
    self->call = kube_send(self->client, &request, NULL, done, self);
    if (self->call)
        return;
    finish(self, KUBE_SERIES_RETRY);
    uv_async_send(&self->wakeup);
}

static void write_series(KubeEventAggregator *self) {
    Arena arena = arena_make(REQUEST_MEMORY);
    const KubeSeries *series = self->series;
    pthread_mutex_lock(&self->lock);
    self->sent_count = series->history.count;
    KubeRequest request =
        kube_event_request(&arena, &series->latest.event, &series->history, series->is_stored);
    pthread_mutex_unlock(&self->lock);
    self->target = kube_target("v1", "events", STR(""), STR(""));
    send_request(self, request, on_written);
    arena_free(&arena);
}

// If the owned object is gone or forbidden, the Event names its object without a uid. That lasts as
// long as the series, so a failure that may pass is tried again.
static void on_owned(void *data, const KubeReply *reply) {
    KubeEventAggregator *self = data;
    KubeSeries *series = self->series;
    self->call = NULL;
    if (is_temporary(reply)) {
        log_failure(self, &self->next_read_log_ms, "cannot find the workload of an Event", reply,
                    "get");
        finish(self, KUBE_SERIES_RETRY);
        start_next(self);
        return;
    }
    KubeObjectRef object = series->latest.event.object;
    if (reply->ok) {
        WorkloadRef owner = workload_controller_of(reply->json);
        if (owner.kind.len == 0)
            owner = workload_ref_to(reply->json);
        object = (KubeObjectRef){.api_version = owner.api_version,
                                 .kind = owner.kind,
                                 .namespace_name = object.namespace_name,
                                 .name = owner.name,
                                 .uid = owner.uid};
    } else if (!kube_is_not_found(reply)) {
        log_failure(self, &self->next_read_log_ms,
                    "an Event lacks its workload's uid, so kubectl describe will not show it",
                    reply, "get");
    }
    pthread_mutex_lock(&self->lock);
    kube_series_set_object(series, object);
    pthread_mutex_unlock(&self->lock);
    write_series(self);
}

static void read_owned(KubeEventAggregator *self, const KindInfo *kind) {
    const KubeOccurrence *latest = &self->series->latest;
    Arena arena = arena_make(REQUEST_MEMORY);
    self->target =
        kube_target_of_kind(kind, latest->event.object.namespace_name, latest->owned.name);
    send_request(self, kube_get(&arena, self->target), on_owned);
    arena_free(&arena);
}

static void on_timer(uv_timer_t *timer) {
    start_next(timer->data);
}

static void on_wakeup(uv_async_t *wakeup) {
    start_next(wakeup->data);
}

static void start_next(KubeEventAggregator *self) {
    if (self->series)
        return;
    uint64_t wait_ms;
    pthread_mutex_lock(&self->lock);
    self->series = kube_series_next(&self->table, clock_monotonic_millis(), &wait_ms);
    self->sent_count = self->series ? self->series->history.count : 0;
    pthread_mutex_unlock(&self->lock);
    if (!self->series) {
        if (wait_ms > 0)
            uv_timer_start(&self->timer, on_timer, wait_ms, 0);
        return;
    }
    KubeObjectRef owned = self->series->latest.owned;
    KindInfo kind;
    if (kinds_builtin(gvk_make(owned.api_version, owned.kind), &kind))
        read_owned(self, &kind);
    else
        write_series(self);
}

KubeEventAggregator *kube_event_aggregator_open(KubeClient *client, Diag *diag) {
    KubeEventAggregator *self = calloc(1, sizeof *self);
    uv_loop_t *loop = kube_client_loop(client);
    int status = self ? uv_random(NULL, NULL, &self->table.nonce, sizeof self->table.nonce, 0, NULL)
                      : UV_ENOMEM;
    if (!self || status < 0 || (status = uv_async_init(loop, &self->wakeup, on_wakeup)) < 0) {
        free(self);
        diag_set(diag, NO_SPAN, "cannot prepare to write Events: %s", uv_strerror(status));
        return NULL;
    }
    self->client = client;
    self->wakeup.data = self;
    pthread_mutex_init(&self->lock, NULL);
    loop_timer_init(loop, &self->timer, self);
    return self;
}

static void on_closed(uv_handle_t *handle) {
    KubeEventAggregator *self = handle->data;
    if (self->has_closed_a_handle)
        free(self);
    else
        self->has_closed_a_handle = true;
}

void kube_event_aggregator_close(KubeEventAggregator *self) {
    if (!self)
        return;
    kube_cancel(self->call);
    int64_t unwritten = kube_series_free(&self->table);
    if (unwritten > 0)
        LOG(LOG_WARN, "Events were not written before the end", log_int("dropped", unwritten));
    pthread_mutex_destroy(&self->lock);
    uv_close((uv_handle_t *)&self->wakeup, on_closed);
    uv_close((uv_handle_t *)&self->timer, on_closed);
}

void kube_event_aggregator_add(KubeEventAggregator *self, const KubeOccurrence *occurrence) {
    KubeSeriesTime now = {clock_monotonic_millis(), clock_unix_seconds()};
    pthread_mutex_lock(&self->lock);
    bool is_new_work = kube_series_add(&self->table, occurrence, now);
    pthread_mutex_unlock(&self->lock);
    if (is_new_work)
        uv_async_send(&self->wakeup);
}

KubeSeriesCounts kube_event_aggregator_counts(KubeEventAggregator *self) {
    pthread_mutex_lock(&self->lock);
    KubeSeriesCounts counts = self->table.counts;
    pthread_mutex_unlock(&self->lock);
    return counts;
}
