// webhook/dispatcher.h: what stands between a review and the engine in a server that has groups of
// policies. Without one, every review meets all the policies, and no group is known.
//
// It parks a request as a ViewSource does. Threads call these at the same time.
#pragma once

#include "policy/admit.h"
#include "webhook/snapshot.h"
#include "webhook/view_source.h"

// No group has a longer name.
#define DISPATCH_MAX_GROUP 48

typedef struct {
    Arena *arena;
    const Snapshot *snapshot;
    AdmitPhases phase;
    Str group; // empty for all the policies
    const AdmissionRequest *request;
    const ClusterView *view;
    Ticket *ticket;
    bool *is_unknown; // set on failure if there is no such group
} Dispatch;

typedef struct {
    void *self;
    bool (*admit)(void *self, const Dispatch *dispatch, Verdict *out, Diag *diag);
    // The request is over, answered or not. Called only if its ticket has an errand.
    void (*forget)(void *errand);
    // Why the server is not ready, as a constant, or NULL. It is the check `replica` of /readyz.
    const char *(*problem)(void *self);
    void (*add_metrics)(void *self, Buf *out);
} Dispatcher;
