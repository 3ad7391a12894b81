// facts/discovery_cache.h: the cluster's discovery, kept fresh. A part of facts/resolver.h.
#pragma once

#include "kube/discovery.h"
#include "kube/rcu.h"

typedef struct DiscoverySnapshot DiscoverySnapshot;

typedef struct {
    KubeClient *client;
    KubeRcu *readers;
    void (*changed)(void *data); // after each attempt
    void *data;

    uint64_t finished; // how many attempts have ended
    Diag error;        // of the last one; its message is empty if that succeeded

    // Private.
    _Atomic(DiscoverySnapshot *) current;
    DiscoverySnapshot *next;
    KubeDiscoveryCall *work;
    uv_timer_t timer;
    uint64_t started_at;
    bool is_wanted;
} DiscoveryCache;

// After setting the first four members, and zeroing the rest. Stopping closes the timer, whose
// `data` is then `data`, with `closed`.
void discovery_cache_start(DiscoveryCache *kinds);
void discovery_cache_stop(DiscoveryCache *kinds, uv_close_cb closed);

// Asks for an attempt that begins after now, and gives what `finished` will be when that has ended.
uint64_t discovery_cache_refresh(DiscoveryCache *kinds);

// For readers too. NULL until an attempt has succeeded.
const KubeDiscovery *discovery_cache_current(const DiscoveryCache *kinds);
