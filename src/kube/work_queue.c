#include "kube/work_queue.h"

#include <search.h>
#include <stdlib.h>

#define MAX_DOUBLINGS 30

static int compare_keys(const void *a, const void *b) {
    return str_compare(((const KubeWorkItem *)a)->key, ((const KubeWorkItem *)b)->key);
}

// Items that are due at the same time keep the order in which they were queued.
static bool is_before(const KubeWorkItem *a, const KubeWorkItem *b) {
    return a->due_at != b->due_at ? a->due_at < b->due_at : a->sequence < b->sequence;
}

static void heap_set(KubeWorkQueue *queue, size_t index, KubeWorkItem *item) {
    queue->heap[index] = item;
    item->heap_index = index;
}

// Stores `item` in the free slot `index`, or as far above that slot as it belongs.
static void sift_up(KubeWorkQueue *queue, size_t index, KubeWorkItem *item) {
    for (; index > 0 && is_before(item, queue->heap[(index - 1) / 2]); index = (index - 1) / 2)
        heap_set(queue, index, queue->heap[(index - 1) / 2]);
    heap_set(queue, index, item);
}

// Moves the hole at the top down to a leaf, and fills it with the last item.
static void heap_remove_first(KubeWorkQueue *queue) {
    size_t index = 0, len = --queue->heap_len;
    for (size_t child; (child = 2 * index + 1) < len; index = child) {
        child += child + 1 < len && is_before(queue->heap[child + 1], queue->heap[child]);
        heap_set(queue, index, queue->heap[child]);
    }
    sift_up(queue, index, queue->heap[len]);
}

// The heap always has a slot for every item, so kube_work_queue_done cannot fail.
static KubeWorkItem *add_item(KubeWorkQueue *queue, Str key) {
    if (queue->item_count == queue->heap_cap) {
        size_t cap = 2 * queue->heap_cap + 1;
        KubeWorkItem **heap = realloc(queue->heap, cap * sizeof(KubeWorkItem *));
        if (!heap)
            return NULL;
        queue->heap = heap;
        queue->heap_cap = cap;
    }
    KubeWorkItem *item = malloc(sizeof *item + key.len);
    if (!item)
        return NULL;
    *item = (KubeWorkItem){.key = {memcpy(item + 1, str_chars(key), key.len), key.len},
                           .due_at = KUBE_WORK_NEVER};
    if (!tsearch(item, &queue->by_key, compare_keys)) {
        free(item);
        return NULL;
    }
    queue->item_count++;
    heap_set(queue, queue->heap_len++, item);
    return item;
}

static void remove_item(KubeWorkQueue *queue, KubeWorkItem *item) {
    tdelete(item, &queue->by_key, compare_keys);
    queue->item_count--;
    free(item);
}

static void schedule(KubeWorkQueue *queue, KubeWorkItem *item, uint64_t due_at) {
    if (due_at >= item->due_at)
        return;
    item->due_at = due_at;
    item->sequence = queue->sequence++;
    if (!item->is_processing)
        sift_up(queue, item->heap_index, item);
}

bool kube_work_queue_add(KubeWorkQueue *queue, Str key, uint64_t due_at) {
    KubeWorkItem **found = tfind(&(KubeWorkItem){.key = key}, &queue->by_key, compare_keys);
    KubeWorkItem *item = found ? *found : add_item(queue, key);
    if (item)
        schedule(queue, item, due_at);
    return item != NULL;
}

uint64_t kube_work_queue_next_due(const KubeWorkQueue *queue) {
    return queue->heap_len > 0 ? queue->heap[0]->due_at : KUBE_WORK_NEVER;
}

size_t kube_work_queue_due_count(const KubeWorkQueue *queue, uint64_t now) {
    size_t count = 0;
    for (size_t i = 0; i < queue->heap_len; i++)
        count += queue->heap[i]->due_at <= now;
    return count;
}

KubeWorkItem *kube_work_queue_take(KubeWorkQueue *queue, uint64_t now) {
    if (queue->heap_len == 0 || queue->heap[0]->due_at > now)
        return NULL;
    KubeWorkItem *item = queue->heap[0];
    heap_remove_first(queue);
    item->is_processing = true;
    item->due_at = KUBE_WORK_NEVER;
    return item;
}

void kube_work_queue_done(KubeWorkQueue *queue, KubeWorkItem *item, bool failed, uint64_t now,
                          uint64_t requeue_at) {
    uint64_t backoff = queue->first_backoff_ms << size_min(item->failures, MAX_DOUBLINGS);
    item->failures = failed ? item->failures + 1 : 0;
    if (failed)
        schedule(queue, item, now + size_min(backoff, queue->max_backoff_ms));
    schedule(queue, item, requeue_at);
    item->is_processing = false;
    if (item->due_at == KUBE_WORK_NEVER)
        remove_item(queue, item);
    else
        sift_up(queue, queue->heap_len++, item);
}

void kube_work_queue_free(KubeWorkQueue *queue) {
    while (queue->by_key) // a node of the tree begins with the pointer to its item
        remove_item(queue, *(KubeWorkItem **)queue->by_key);
    free(queue->heap);
    *queue = (KubeWorkQueue){0};
}
