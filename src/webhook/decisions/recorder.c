#include "webhook/decisions/recorder.h"

#include "host/prometheus.h"
#include "webhook/decisions/events.h"

bool decision_recorder_add(const DecisionRecorder *recorder, const DecisionObserver *observer,
                           AdmitPhases phase, const AdmissionRequest *request,
                           const Verdict *verdict) {
    ReviewDecisions review = decisions_collect(observer, phase, request, verdict);
    KubeOccurrenceVec events = {0};
    if (recorder->events && review.decisions.len > 0)
        events = decision_events(observer->arena, &review);
    if (observer->arena->exhausted)
        return false;
    if (recorder->log && review.decisions.len > 0)
        decision_log_write(recorder->log, phase == ADMIT_MUTATE ? "mutate" : "validate", &review);
    for (size_t i = 0; i < events.len; i++)
        kube_event_aggregator_add(recorder->events, &events.items[i]);
    return true;
}

void decision_recorder_add_metrics(const DecisionRecorder *recorder, Buf *out) {
    if (recorder->log)
        decision_log_add_metrics(recorder->log, out);
    if (!recorder->events)
        return;
    KubeSeriesCounts counts = kube_event_aggregator_counts(recorder->events);
    prometheus_add_counter(out, "usher_decision_events_total",
                           "Events about decisions that were created or updated.",
                           (uint64_t)counts.writes);
    prometheus_add_heading(out, "usher_decision_events_dropped_total", "counter",
                           "Decisions that no Event counts.");
    buf_printf(out, "usher_decision_events_dropped_total{reason=\"backlog\"} %lld\n",
               (long long)counts.overflowed);
    buf_printf(out, "usher_decision_events_dropped_total{reason=\"failed\"} %lld\n",
               (long long)counts.failed);
}
