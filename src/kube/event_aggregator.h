// kube/event_aggregator.h: writes Events for things that may happen thousands of times a second.
//
// Any thread adds occurrences to a table (kube/event_series.h), which takes a lock for a moment but
// never waits for the API server. The thread of the client's loop writes the Events, one at a time.
#pragma once

#include "kube/event_series.h"

typedef struct KubeEventAggregator KubeEventAggregator;

// On the loop's thread. NULL on failure.
MUST_USE KubeEventAggregator *kube_event_aggregator_open(KubeClient *client, Diag *diag);

// Call it once no thread can add, and before the client is closed. It logs how many occurrences
// were not written. The loop must run once more. NULL is allowed.
void kube_event_aggregator_close(KubeEventAggregator *self);

// From any thread.
void kube_event_aggregator_add(KubeEventAggregator *self, const KubeOccurrence *occurrence);
KubeSeriesCounts kube_event_aggregator_counts(KubeEventAggregator *self);
