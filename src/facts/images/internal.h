// facts/images/internal.h: the resolver's state, for the files of facts/images alone.
#pragma once

#include "data/build.h"
#include "facts/images/cache.h"
#include "facts/images/fetch.h"
#include "facts/images/resolver.h"
#include "facts/images/review.h"

typedef struct {
    uint64_t hits, misses, verifications;
    ImageFetchCounts fetches;
} ImageCounts;

struct ImageResolver {
    ImageResolverOptions options;
    KubeConfig cluster;
    atomic_size_t answer_size; // of the results that reviews keep, each counted once

    uv_mutex_t lock; // guards the following members, and the links between asks and tasks
    SharedImageSettings *settings;
    ImageCache cache;
    ImageCounts counts;
    ListLink inbox; // the tasks that the thread has not seen
    size_t inbox_size;
    bool is_running, is_stopping;

    // Once it runs, only the resolver's thread uses these, but for the signalling of `wakeup`.
    uv_thread_t thread;
    uv_loop_t loop;
    uv_async_t wakeup;
    uv_timer_t expiry_timer;
    ImageFetcher *fetcher;
};

ImageTime image_time_now(void);

// Call it with the lock held. Starts the thread if need be. False if that fails, or if the thread
// is too far behind.
MUST_USE bool image_resolver_post(ImageResolver *resolver, ImageWaiter *task);

// ---- Reviews ----

typedef struct ImageTask ImageTask;

// A result that has been found or fetched, with the key to hold it under.
typedef struct {
    Sha256 key;
    ImageResult *result; // a reference, or NULL
} ImageStep;

typedef struct {
    ImageStep tag;  // only for a query that `needs_digest`
    ImageStep last; // has no result if the tag could not be resolved
    bool is_old;    // as in ImageHit, for `last`
} ImageOutcome;

// One distinct query of one review. Its answer stays the same in all of the review's runs.
typedef struct ImageAsk {
    struct ImageAsk *older;
    ImageReview *review;
    atomic_bool is_answered; // until then, the members below need the lock
    ImageTask *task;         // NULL once it is answered
    ImageOutcome outcome;
    bool was_slow;   // asking again could make a retry late as well
    bool was_missed; // by an overdue run; only the review's thread uses this
} ImageAsk;

struct ImageReview {
    ImageResolver *resolver;
    SharedImageSettings *settings;
    Arena arena;
    MapBuilder asks;    // their addresses, by key
    MapBuilder digests; // what each reference with a tag stands for
    ImageAsk *newest_ask;
    bool needs_recent;
    bool has_missed; // some answer, in an overdue run

    // These two need the lock. The waker is called when the count falls to 0.
    Waker waker;
    size_t open_tasks;
};

// What a review has learnt from one query.
typedef struct {
    Fact fact;
    const ImageResult *result; // NULL unless the fact is known
    Str digest;                // of the query's tag, if that has been resolved
    bool is_open;              // the fact only stands in for an answer that has not come
    // An earlier result, if that was old and `fact` is about the attempt to fetch it again.
    const ImageResult *old;
} ImageFinding;

// Publishes ask->outcome, or a failure if the reviews keep too much memory already.
void image_ask_finish(ImageAsk *ask);

// Makes the view's review if it has none yet. NULL if memory has run out.
MUST_USE ImageReview *image_view_review(ImageView *view);

bool image_view_has_asked(const ImageView *view, const ImageQuery *query);

// Asks once for each review. Until the answer has come, it fails and makes the run pending.
ImageFinding image_view_find(ImageView *view, Arena *arena, const ImageQuery *query);

// access.c: sets the credentials of the query's repositories. Appends to *skipped why each Secret
// that could be done without was not used.
Fact image_view_add_credentials(ImageView *view, Arena *arena, const ImageAccess *access,
                                ImageQuery *query, Buf *skipped);

// ---- Tasks ----

// Copies the query. `tag` has a result if the query's digest came from that. NULL if memory has run
// out.
MUST_USE ImageTask *image_task_new(ImageResolver *resolver, const ImageQuery *query, ImageStep tag,
                                   bool needs_recent);

// With the lock held. The answer goes into `ask`, unless that is NULL. False, with the task freed,
// if the thread cannot take it.
MUST_USE bool image_task_post(ImageTask *task, ImageAsk *ask);

// With the lock held. The task goes on, and its results are held for a retry.
void image_task_abandon(ImageTask *task);

// With the lock held.
void image_outcome_hold(ImageResolver *resolver, const ImageOutcome *outcome);

// On the resolver's thread. The link is that of a task.
void image_task_start(ListLink *link);
