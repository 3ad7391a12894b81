#include "kube/rcu.h"

#include "host/loop.h"

#include <stdatomic.h>
#include <stdlib.h>

#define CACHE_LINE 64
#define COLLECT_MS 5
#define UNLOCKED UINT64_MAX

// The epoch in which a reader took its lock, or UNLOCKED. Locking, collecting and the accesses to
// the published pointers are all sequentially consistent. So if the collector finds a reader
// unlocked, that reader cannot later see anything that was unlinked before the collection.
typedef struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t epoch;
} EpochSlot;

struct KubeRcu {
    uv_timer_t timer;
    KubeRcuHead *oldest, **end;
    size_t count;
    EpochSlot now;
    EpochSlot locked_in[];
};

KubeRcu *kube_rcu_open(uv_loop_t *loop, size_t count) {
    KubeRcu *rcu = aligned_alloc(CACHE_LINE, sizeof *rcu + count * sizeof(EpochSlot));
    if (!rcu)
        return NULL;
    *rcu = (KubeRcu){.end = &rcu->oldest, .count = count};
    for (size_t i = 0; i < count; i++)
        atomic_init(&rcu->locked_in[i].epoch, UNLOCKED);
    loop_timer_init(loop, &rcu->timer, rcu);
    return rcu;
}

void kube_rcu_close(KubeRcu *rcu) {
    rcu->count = 0;
    kube_rcu_collect(rcu);
    loop_timer_free_owner(&rcu->timer);
}

void kube_rcu_read_lock(KubeRcu *rcu, size_t reader) {
    atomic_store(&rcu->locked_in[reader].epoch, atomic_load(&rcu->now.epoch));
}

void kube_rcu_read_unlock(KubeRcu *rcu, size_t reader) {
    atomic_store_explicit(&rcu->locked_in[reader].epoch, UNLOCKED, memory_order_release);
}

bool kube_rcu_collect(KubeRcu *rcu) {
    uint64_t earliest = UNLOCKED;
    atomic_fetch_add(&rcu->now.epoch, 1);
    for (size_t i = 0; i < rcu->count; i++) {
        uint64_t epoch = atomic_load(&rcu->locked_in[i].epoch);
        earliest = epoch < earliest ? epoch : earliest;
    }
    while (rcu->oldest && rcu->oldest->epoch < earliest) {
        KubeRcuHead *retired = rcu->oldest;
        rcu->oldest = retired->next;
        retired->release(retired);
    }
    if (!rcu->oldest)
        rcu->end = &rcu->oldest;
    return !rcu->oldest;
}

static void on_collect_due(uv_timer_t *timer) {
    if (kube_rcu_collect(timer->data))
        uv_timer_stop(timer);
}

void kube_rcu_retire(KubeRcu *rcu, void *object, void (*release)(void *)) {
    KubeRcuHead *retired = object;
    if (!retired)
        return;
    if (!rcu) {
        release(retired);
        return;
    }
    *retired = (KubeRcuHead){.epoch = atomic_load(&rcu->now.epoch), .release = release};
    *rcu->end = retired;
    rcu->end = &retired->next;
    if (!uv_is_active((uv_handle_t *)&rcu->timer))
        uv_timer_start(&rcu->timer, on_collect_due, COLLECT_MS, COLLECT_MS);
}
