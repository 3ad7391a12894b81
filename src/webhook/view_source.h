// webhook/view_source.h: where the server gets its view of the cluster, for each run of a review.
//
// A source that has to ask the API server makes its view pending and keeps the ticket's waker. The
// request is then parked, while its thread serves others, and is run again from its bytes when the
// waker is called. If that does not happen within LIMIT_WAIT_MILLIS, it is answered with a 500.
#pragma once

#include "source/files.h"

// Names a request. It may be copied, and used late or twice, until webhook_server_free.
typedef struct {
    struct Worker *worker;
    uint64_t request;
} Waker;

// From any thread, even before the run that asked has ended.
void waker_wake(Waker waker);

// One request's dealings with the source, over all its runs.
typedef struct {
    Waker waker;
    void *memo;   // the source's own, at first NULL: the answers that it fetched for this request
    void *errand; // likewise, of a Dispatcher
    bool waiting; // the source sets this when it posts a question
    int64_t unix_nanos; // when the request was complete, so that every run has the same time
} Ticket;

// Threads call these at the same time. All but `open` may be NULL.
typedef struct {
    void *self;
    // The view serves one run. `arena` is reset after that, so arena_defer can release things.
    bool (*open)(void *self, Arena *arena, const LoadedPolicies *policies, Ticket *ticket,
                 ClusterView *out);
    // The request is over, answered or not. Called only if there is a memo.
    void (*forget)(void *self, void *memo);
    // Why the server is not ready, as a constant, or NULL. It is the check `cluster` of /readyz.
    const char *(*problem)(void *self);
    void (*add_notes)(void *self, Buf *out); // lines that follow that check in ?verbose
    void (*add_metrics)(void *self, Buf *out);
} ViewSource;

// The objects of --with and those beside the policies. It never parks a request.
extern const ViewSource file_view_source;
