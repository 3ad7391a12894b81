// kube/work_queue.h: the keys that a controller has to reconcile, as in client-go's workqueue.
//
// A key is in the queue at most once, however often it is added. A key that is added while it is
// being processed is handed out again afterwards, never twice at the same time. A key whose
// processing failed comes back after a delay that doubles with each failure in a row.
//
// The queue reads no clock: times are the caller's, in milliseconds. It belongs to one thread.
// Each operation takes O(log n).
#pragma once

#include "base/str.h"

#define KUBE_WORK_NEVER UINT64_MAX

typedef struct {
    Str key;

    // Private.
    uint64_t due_at, sequence;
    size_t heap_index;
    unsigned failures;
    bool is_processing;
} KubeWorkItem;

// Set the first two members, and zero the rest.
typedef struct {
    uint64_t first_backoff_ms, max_backoff_ms;

    // Private.
    void *by_key;        // a tree of <search.h>, which holds every item
    KubeWorkItem **heap; // the items that are not being processed, with the next one first
    size_t heap_len, heap_cap, item_count;
    uint64_t sequence;
} KubeWorkQueue;

// Copies the key. If the key is queued already, the earlier of the two times counts.
// Returns false if memory has run out.
MUST_USE bool kube_work_queue_add(KubeWorkQueue *queue, Str key, uint64_t due_at);

// When the next item can be taken, or KUBE_WORK_NEVER.
uint64_t kube_work_queue_next_due(const KubeWorkQueue *queue);

// How many items can be taken at `now`. This one takes O(n).
size_t kube_work_queue_due_count(const KubeWorkQueue *queue, uint64_t now);

// Returns the item that has been due for longest, or NULL if none is due. The caller processes the
// item and then passes it to kube_work_queue_done.
KubeWorkItem *kube_work_queue_take(KubeWorkQueue *queue, uint64_t now);

// Ends the processing of an item. A failure queues it again with back-off, and a success resets its
// back-off. `requeue_at` asks for the key again at that time at the latest, or is KUBE_WORK_NEVER.
void kube_work_queue_done(KubeWorkQueue *queue, KubeWorkItem *item, bool failed, uint64_t now,
                          uint64_t requeue_at);

void kube_work_queue_free(KubeWorkQueue *queue);
