// kube/event_series.h: counts the occurrences of Events, and decides when to write which.
//
// A *series* is one Event object: all occurrences with the same object, reason and identity. It is
// created at its first occurrence. Its count and latest message are then written at ever longer
// intervals. The number of series and the rate of writes are both limited, and what does not fit is
// counted. Pure: the caller supplies the time and the locking.
#pragma once

#include "kube/event_recorder.h"

#define KUBE_SERIES_MAX 512
#define KUBE_SERIES_MAX_MESSAGE KIB
// The most series of one type that may wait for their first write in one namespace, so that a
// namespace with many objects cannot crowd out the others.
#define KUBE_SERIES_MAX_NEW_IN_NAMESPACE 32
// The most Normal series that may wait for a write, which leaves room for warnings.
#define KUBE_SERIES_MAX_NORMAL (KUBE_SERIES_MAX / 4)

// After a burst, there is one write in each period.
#define KUBE_SERIES_BURST 25
#define KUBE_SERIES_PERIOD_MS 500
// Between two writes of one series.
#define KUBE_SERIES_FIRST_INTERVAL_MS 1000
#define KUBE_SERIES_LONGEST_INTERVAL_MS 60000
#define KUBE_SERIES_MAX_ATTEMPTS 4

typedef struct {
    KubeEvent event;
    // If the object's uid is not known: a built-in object in its namespace that it controls, and
    // whose ownerReferences therefore have that uid. Otherwise the `kind` is empty.
    KubeObjectRef owned;
} KubeOccurrence;

typedef struct {
    KubeOccurrence latest; // without its `identity`
    KubeEventHistory history;
    int64_t written; // how much of the count the API server has
    bool is_stored;  // the Event exists

    // Private.
    uint64_t key, namespace_key;
    uint64_t due_ms, interval_ms, seen_ms;
    unsigned attempts;
    Buf references, message;
} KubeSeries;

typedef struct {
    int64_t writes;
    int64_t overflowed, failed; // occurrences that no Event counts
} KubeSeriesCounts;

// Set `nonce`, which must differ between processes, and zero the rest.
typedef struct {
    uint64_t nonce;
    KubeSeriesCounts counts;

    // Private.
    KubeSeries *series[KUBE_SERIES_MAX];
    size_t len;
    uint64_t busy_until_ms; // when the writes so far would have ended, had there been no burst
} KubeSeriesTable;

typedef struct {
    uint64_t monotonic_ms;
    int64_t unix_seconds;
} KubeSeriesTime;

// Copies the occurrence. Returns whether its series had nothing to write before, and has now.
bool kube_series_add(KubeSeriesTable *table, const KubeOccurrence *occurrence, KubeSeriesTime now);

// The series to write now, which stays valid until kube_series_finish. If there is none, returns
// NULL and sets *wait_ms to when to ask again, or to 0 if nothing waits.
KubeSeries *kube_series_next(KubeSeriesTable *table, uint64_t now_ms, uint64_t *wait_ms);

// Replaces the object of a series that is not stored yet, and clears its `owned`.
void kube_series_set_object(KubeSeries *series, KubeObjectRef object);

typedef enum {
    KUBE_SERIES_WRITTEN,
    KUBE_SERIES_RETRY, // counts as a failure after KUBE_SERIES_MAX_ATTEMPTS
    KUBE_SERIES_FAILED,
} KubeSeriesOutcome;

// `count` is the count that was sent.
void kube_series_finish(KubeSeriesTable *table, KubeSeries *series, int64_t count,
                        KubeSeriesOutcome outcome, uint64_t now_ms);

// Returns the number of occurrences that were still to be written.
int64_t kube_series_free(KubeSeriesTable *table);
