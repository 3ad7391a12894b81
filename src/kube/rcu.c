#include "kube/rcu.h"

#include <stdatomic.h>
#include <stdlib.h>

#define CACHE_LINE 64
#define COLLECT_MS 5
#define OUTSIDE UINT64_MAX

// Every access is sequentially consistent, as are those to the published pointers. So if the
// collector finds a reader outside, that reader's next visit sees all that was unlinked before.
typedef struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t epoch;
} EpochSlot;

struct KubeRcu {
    uv_timer_t timer;
    KubeRcuHead *oldest, **end;
    size_t count;
    EpochSlot now;
    EpochSlot entered[];
};

KubeRcu *kube_rcu_open(uv_loop_t *loop, size_t count) {
    KubeRcu *readers = aligned_alloc(CACHE_LINE, sizeof *readers + count * sizeof(EpochSlot));
    if (!readers)
        return NULL;
    *readers = (KubeRcu){.end = &readers->oldest, .count = count};
    for (size_t i = 0; i < count; i++)
        atomic_init(&readers->entered[i].epoch, OUTSIDE);
    uv_timer_init(loop, &readers->timer);
    readers->timer.data = readers;
    return readers;
}

static void on_closed(uv_handle_t *timer) {
    free(timer->data);
}

void kube_rcu_close(KubeRcu *readers) {
    readers->count = 0;
    kube_rcu_collect(readers);
    uv_close((uv_handle_t *)&readers->timer, on_closed);
}

void kube_rcu_read_lock(KubeRcu *readers, size_t reader) {
    atomic_store(&readers->entered[reader].epoch, atomic_load(&readers->now.epoch));
}

void kube_rcu_read_unlock(KubeRcu *readers, size_t reader) {
    atomic_store_explicit(&readers->entered[reader].epoch, OUTSIDE, memory_order_release);
}

bool kube_rcu_collect(KubeRcu *readers) {
    uint64_t earliest = OUTSIDE;
    atomic_fetch_add(&readers->now.epoch, 1);
    for (size_t i = 0; i < readers->count; i++) {
        uint64_t entered = atomic_load(&readers->entered[i].epoch);
        earliest = entered < earliest ? entered : earliest;
    }
    while (readers->oldest && readers->oldest->epoch < earliest) {
        KubeRcuHead *retired = readers->oldest;
        readers->oldest = retired->next;
        retired->release(retired);
    }
    if (!readers->oldest)
        readers->end = &readers->oldest;
    return !readers->oldest;
}

static void on_collect_due(uv_timer_t *timer) {
    if (kube_rcu_collect(timer->data))
        uv_timer_stop(timer);
}

void kube_rcu_retire(KubeRcu *readers, void *thing, void (*release)(void *)) {
    KubeRcuHead *retired = thing;
    if (!retired)
        return;
    if (!readers) {
        release(retired);
        return;
    }
    *retired = (KubeRcuHead){.epoch = atomic_load(&readers->now.epoch), .release = release};
    *readers->end = retired;
    readers->end = &retired->next;
    if (!uv_is_active((uv_handle_t *)&readers->timer))
        uv_timer_start(&readers->timer, on_collect_due, COLLECT_MS, COLLECT_MS);
}
