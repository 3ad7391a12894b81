// webhook/decisions/recorder.h: hands the decisions of each review to the log and to Events.
#pragma once

#include "kube/event_aggregator.h"
#include "webhook/decisions/log.h"

// For the decisions of one review. They have an arena of their own, so that recording them cannot
// make a review fail.
#define DECISION_MAX_MEMORY (16 * MIB)

// Each member is NULL while its flag is off.
typedef struct {
    DecisionLog *log;
    KubeEventAggregator *events;
} DecisionRecorder;

static inline bool decision_recorder_is_on(const DecisionRecorder *recorder) {
    return recorder->log || recorder->events;
}

// From any thread, and without waiting. Returns false, having recorded nothing, if the observer's
// arena is full.
MUST_USE bool decision_recorder_add(const DecisionRecorder *recorder,
                                    const DecisionObserver *observer, AdmitPhases phase,
                                    const AdmissionRequest *request, const Verdict *verdict);

void decision_recorder_add_metrics(const DecisionRecorder *recorder, Buf *out);
