// facts/live_kinds.h: the cluster's discovery, kept fresh. A part of facts/live.h.
#pragma once

#include "kube/discovery.h"
#include "kube/readers.h"

typedef struct KindsSnapshot KindsSnapshot;

typedef struct {
    KubeClient *client;
    KubeReaders *readers;
    void (*changed)(void *data); // after each attempt
    void *data;

    uint64_t finished; // how many attempts have ended
    Diag error;        // of the last one; its message is empty if that succeeded

    // Private.
    _Atomic(KindsSnapshot *) current;
    KindsSnapshot *next;
    KubeDiscovering *work;
    uv_timer_t timer;
    uint64_t started_at;
    bool is_wanted;
} LiveKinds;

// After setting the first four members, and zeroing the rest. Stopping closes the timer, whose
// `data` is then `data`, with `closed`.
void live_kinds_start(LiveKinds *kinds);
void live_kinds_stop(LiveKinds *kinds, uv_close_cb closed);

// Asks for an attempt that begins after now, and gives what `finished` will be when that has ended.
uint64_t live_kinds_refresh(LiveKinds *kinds);

// For readers too. NULL until an attempt has succeeded.
const KubeDiscovery *live_kinds_current(const LiveKinds *kinds);
