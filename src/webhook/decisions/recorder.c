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
    const char *dropped = "usher_decision_events_dropped_total";
    prometheus_add_heading(out, dropped, "counter", "Decisions that no Event counts.");
    prometheus_add_sample(out, dropped, "reason", "backlog", (uint64_t)counts.overflowed);
    prometheus_add_sample(out, dropped, "reason", "failed", (uint64_t)counts.failed);
}
