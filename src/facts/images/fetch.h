// facts/images/fetch.h: the fetches in flight. There is one for each key, however many wait for it,
// and it goes on when nobody waits any more. Everything here belongs to the loop's thread.
#pragma once

#include "facts/images/cache.h"
#include "facts/images/query.h"
#include "kube/config/config.h"

// A fetch is for one of the types of question, or else for this.
#define IMAGE_FETCH_SECRET (IMAGE_ATTESTATIONS + 1)
#define IMAGE_FETCH_SUBJECT_COUNT (IMAGE_FETCH_SECRET + 1)

typedef struct {
    uint64_t ended[IMAGE_FETCH_SUBJECT_COUNT][FACT_FAILED + 1];
    uint64_t requests;
    size_t running, queued;
} ImageFetchCounts;

typedef struct {
    const KubeConfig *cluster; // needed only for Secrets
    bool is_command; // so a person has the permissions, and reads the errors: none is logged
    size_t memory;   // for all running fetches together, and again for all that waits for one

    // Is given each result before its waiters are.
    void (*on_fetched)(void *data, const Sha256 *key, ImageResult *result);
    void (*on_counts)(void *data, const ImageFetchCounts *counts); // when they may have changed
    void *data;
} ImageFetcherOptions;

// The first member of a larger struct.
typedef struct ImageWaiter ImageWaiter;
struct ImageWaiter {
    ListLink link; // must be in no list when the wait begins, and is in none when it ends
    // The result is borrowed. It is NULL if the fetcher is closing, or the waiter was not needed.
    void (*done)(ImageWaiter *waiter, ImageResult *result);
    bool (*is_needed)(ImageWaiter *waiter);
    size_t size; // the memory that the wait keeps in use
};

typedef struct ImageFetcher ImageFetcher;

// NULL if memory has run out.
MUST_USE ImageFetcher *image_fetcher_open(uv_loop_t *loop, const ImageFetcherOptions *options);

// Ends every wait. The loop must run once more afterwards. NULL is allowed.
void image_fetcher_close(ImageFetcher *fetcher);

// Copies the query, which must have no signer and need no digest. Returns NULL if the wait has
// begun, and otherwise a failure, which the caller must release. If room is needed for other hosts,
// the wait may end with a failure that `is_overload`.
MUST_USE ImageResult *image_fetcher_wait(ImageFetcher *fetcher, const ImageQuery *query,
                                         ImageWaiter *waiter);
