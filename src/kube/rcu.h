// kube/rcu.h: read-copy-update, which lets request threads read without a mutex what one control
// thread changes.
//
// The control thread never changes shared data in place. It publishes a new copy through an atomic
// pointer and retires the old copy, which is freed once every reader that might have seen it has
// unlocked. Locking and unlocking are each one store to the reader's own cache line. A reader must
// not block while it holds the read lock.
#pragma once

#include "base/util.h"

#include <uv.h>

typedef struct KubeRcu KubeRcu;

// Every struct that can be retired has this as its first member.
typedef struct KubeRcuHead {
    struct KubeRcuHead *next;
    uint64_t epoch;
    void (*release)(void *retired);
} KubeRcuHead;

// For readers numbered from 0 to count - 1. NULL if memory has run out.
MUST_USE KubeRcu *kube_rcu_open(uv_loop_t *loop, size_t count);

// Frees everything that has been retired, so no reader may hold the lock. The loop must run once
// more afterwards.
void kube_rcu_close(KubeRcu *rcu);

// Called on the reader's own thread. Read locks do not nest.
void kube_rcu_read_lock(KubeRcu *rcu, size_t reader);
void kube_rcu_read_unlock(KubeRcu *rcu, size_t reader);

// Calls `release(object)` once no reader can still be using the object, which must already be
// unreachable for new readers. If `rcu` is NULL it is released at once. `object` may be NULL.
void kube_rcu_retire(KubeRcu *rcu, void *object, void (*release)(void *));

// Frees the retired objects that no reader can be using, and returns whether none remain. A timer
// calls this by itself.
bool kube_rcu_collect(KubeRcu *rcu);
