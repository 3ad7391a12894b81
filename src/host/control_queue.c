#include "host/control_queue.h"

#include "base/hash.h"

#include <stdlib.h>

static void release(ControlJob *job) {
    if (atomic_fetch_sub(&job->references, 1) > 1)
        return;
    arena_free(&job->arena);
    free(job);
}

// The index is a binary tree in which the bits of a key's hash choose the path, so it stays shallow
// and needs no memory of its own. Gives the place where the key is, or would be.
static ControlJob **find_slot(ControlCaller *caller, Str key) {
    ControlJob **slot = &caller->index;
    for (uint64_t hash = hash_str(key); *slot && !str_eq((*slot)->key, key); hash >>= 1)
        slot = &(*slot)->children[hash & 1];
    return slot;
}

static void remember(ControlCaller *caller, ControlJob *job) {
    job->children[0] = job->children[1] = NULL;
    *find_slot(caller, job->key) = job;
    job->older = caller->newest_job;
    caller->newest_job = job;
}

void *control_job_new(size_t size, size_t arena_limit) {
    ControlJob *job = calloc(1, size);
    if (job)
        job->arena = arena_make(arena_limit);
    return job;
}

bool control_job_post(ControlQueue *queue, ControlCaller *caller, ControlJob *job, Str key,
                      void (*start)(ControlJob *job)) {
    job->key = str_copy(&job->arena, key);
    if (job->arena.exhausted) {
        release(job);
        return false;
    }
    job->start = start;
    job->queue = queue;
    job->waker = caller->waker;
    atomic_init(&job->references, 2); // the caller's and the control thread's
    remember(caller, job);
    caller->open_jobs++;
    job->next_in_inbox = atomic_load(&queue->inbox);
    while (!atomic_compare_exchange_weak(&queue->inbox, &job->next_in_inbox, job)) {
    }
    uv_async_send(&queue->wakeup);
    return true;
}

void *control_caller_find(ControlCaller *caller, Str key) {
    return *find_slot(caller, key);
}

bool control_caller_await(ControlCaller *caller, const ControlJob *job) {
    if (atomic_load(&job->is_finished))
        return true;
    caller->pending = !caller->is_overdue;
    return false;
}

bool control_caller_wake(ControlCaller *caller) {
    caller->open_jobs -= caller->open_jobs > 0;
    return caller->open_jobs == 0;
}

void control_caller_release(ControlCaller *caller, bool (*keep)(const ControlJob *job, void *data),
                            void *data) {
    ControlJob *job = caller->newest_job;
    caller->newest_job = caller->index = NULL;
    for (ControlJob *older; job; job = older) {
        older = job->older;
        if (keep && keep(job, data))
            remember(caller, job);
        else
            release(job);
    }
}

// Empties the inbox, and gives its jobs in the order in which they were posted.
static ControlJob *take_inbox(ControlQueue *queue) {
    ControlJob *oldest = NULL;
    for (ControlJob *job = atomic_exchange(&queue->inbox, NULL), *next; job; job = next) {
        next = job->next_in_inbox;
        job->next_in_inbox = oldest;
        oldest = job;
    }
    return oldest;
}

static void on_wakeup(uv_async_t *wakeup) {
    ControlQueue *queue = wakeup->data;
    for (ControlJob *job = take_inbox(queue), *next; job; job = next) {
        next = job->next_in_inbox;
        if (queue->is_closed)
            release(job);
        else
            job->start(job);
    }
}

bool control_queue_open(ControlQueue *queue, uv_loop_t *loop, Diag *diag) {
    *queue = (ControlQueue){0};
    int status = uv_async_init(loop, &queue->wakeup, on_wakeup);
    if (status < 0)
        return diag_fail(diag, NO_SPAN, "cannot make an event loop: %s", uv_strerror(status));
    queue->wakeup.data = queue;
    return true;
}

void control_queue_close(ControlQueue *queue) {
    if (!queue->wakeup.data)
        return; // it was never opened
    queue->is_closed = true;
    on_wakeup(&queue->wakeup);
    uv_close((uv_handle_t *)&queue->wakeup, NULL);
}

void control_job_finish(ControlJob *job) {
    atomic_store(&job->is_finished, true);
    if (!job->queue->is_closed)
        job->waker.wake(job->waker.target, job->waker.id);
    release(job);
}
