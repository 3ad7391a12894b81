// kube/rcu.h: lets request threads read, with no lock, what one control thread changes.
//
// The control thread never changes a thing in place. It publishes a new one through an atomic
// pointer and retires the old, which is freed once every reader that might have seen it has left.
// A reader brackets its reading with enter and leave, each one store to a cache line of its own,
// and must not wait for anything in between.
#pragma once

#include "base/util.h"

#include <uv.h>

typedef struct KubeRcu KubeRcu;

// The first member of whatever is retired.
typedef struct KubeRcuHead {
    struct KubeRcuHead *next;
    uint64_t epoch;
    void (*release)(void *retired);
} KubeRcuHead;

// For readers numbered from 0 to count - 1. NULL if memory has run out.
MUST_USE KubeRcu *kube_rcu_open(uv_loop_t *loop, size_t count);

// Frees all that is retired, so no reader may be inside. The loop must run once more afterwards.
void kube_rcu_close(KubeRcu *readers);

// On the reader's thread. They do not nest.
void kube_rcu_read_lock(KubeRcu *readers, size_t reader);
void kube_rcu_read_unlock(KubeRcu *readers, size_t reader);

// `thing` starts with a KubeRcuHead, and no reader that enters from now on can reach it.
// With no `readers` it is released at once. A NULL thing is allowed.
void kube_rcu_retire(KubeRcu *readers, void *thing, void (*release)(void *));

// Frees what can be freed now, as a timer does anyway, and says whether that was everything.
bool kube_rcu_collect(KubeRcu *readers);
