// host/control_queue.h: the one queue from the threads that evaluate requests to the control
// thread, whose event loop talks to the cluster.
//
// An evaluation never blocks. When it needs something that takes I/O, it posts a job and ends as
// *pending*. The control thread starts the job, and later finishes it, which calls the request's
// waker. The request is then evaluated again and finds the result. The request's own thread
// decides when to do that: usually once all of the request's jobs are finished.
//
// Posting takes no lock, and a request that posts nothing never touches the queue.
#pragma once

#include "base/diag.h"

#include <stdatomic.h>
#include <uv.h>

// wake(target, id) is called on the control thread, once for each job, perhaps after the request
// is over.
typedef struct {
    void (*wake)(void *target, uint64_t id);
    void *target;
    uint64_t id;
} Waker;

typedef struct ControlJob ControlJob;

typedef struct {
    _Atomic(ControlJob *) inbox; // newest first
    uv_async_t wakeup;
    bool is_closed;
} ControlQueue;

// The first member of a larger struct, which holds the job's input and its result. That struct
// belongs to the control thread from control_job_post until control_job_finish, and is immutable
// afterwards. It is freed when both the request and the control thread have let go of it.
struct ControlJob {
    Arena arena;       // for the input and the result
    ControlJob *older; // the next in the caller's list of jobs

    // Private.
    Str key;
    void (*start)(ControlJob *job);
    ControlQueue *queue;
    Waker waker;
    atomic_bool is_finished;
    atomic_int references;
    ControlJob *next_in_inbox, *children[2];
};

// One request's jobs, over all the runs of its evaluation. Set `waker` and zero the rest. It
// belongs to the request's thread.
typedef struct {
    Waker waker;
    bool pending;     // this run lacks a result, so its outcome does not count
    bool is_overdue;  // the request's deadline has come, so this run is the last
    size_t open_jobs; // posted, and not yet counted by control_caller_wake
    ControlJob *newest_job;
    ControlJob *index; // private
} ControlCaller;

// ---- On the request's thread ----

// A zeroed struct of `size` bytes that starts with a ControlJob. NULL if memory has run out.
MUST_USE void *control_job_new(size_t size, size_t arena_limit);

// Takes over the job, and calls `start` with it on the control thread. `key` is copied, and names
// the job among the caller's. False, with the job freed, if its arena is exhausted.
MUST_USE bool control_job_post(ControlQueue *queue, ControlCaller *caller, ControlJob *job, Str key,
                               void (*start)(ControlJob *job));

// The job that was posted with this key, or NULL.
void *control_caller_find(ControlCaller *caller, Str key);

// Whether the job is finished. If not, the run becomes pending, unless the request is overdue.
MUST_USE bool control_caller_await(ControlCaller *caller, const ControlJob *job);

// Counts one call of the waker, and says whether that was the last one outstanding.
MUST_USE bool control_caller_wake(ControlCaller *caller);

// Lets go of the caller's jobs, except those that `keep` accepts. `keep` may be NULL.
// It may be called after the queue has been closed.
void control_caller_release(ControlCaller *caller, bool (*keep)(const ControlJob *job, void *data),
                            void *data);

// ---- On the control thread ----

MUST_USE bool control_queue_open(ControlQueue *queue, uv_loop_t *loop, Diag *diag);

// Call it once no thread can post. It drops the jobs that have not started. Whoever holds a started
// job must still finish it, but no waker is called any more. The loop must run once more.
void control_queue_close(ControlQueue *queue);

// Publishes the result and wakes the request. The job must not be touched afterwards.
void control_job_finish(ControlJob *job);
