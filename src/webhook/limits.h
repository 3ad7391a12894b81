// webhook/limits.h: what one client, or all of them together, may take from the server.
// Each default is above what an API server can need. docs/limits.md lists them for users.
#pragma once

#include "base/util.h"

typedef struct {
    size_t memory; // the process's memory limit, which the others were fitted to; or SIZE_MAX

    size_t body;    // bytes of one request's body
    size_t bodies;  // bytes of all large bodies that are being read or answered
    size_t buffers; // bytes of all other unfinished requests and unread replies

    // An evaluation starts in an arena of `thread_memory` bytes. If it outgrows that, it is run
    // again with `request_memory` bytes, which only one thread at a time may use.
    size_t thread_memory, request_memory;
    size_t policy_validator_memory; // for the policy ConfigMaps that are being validated
    size_t image_memory; // for cached facts about images, and as much again for their fetches

    size_t connections;      // connections that carry reviews
    size_t new_connections;  // connections that have not sent a review
    uint64_t request_millis; // to send a request, from its first byte; and to read the reply
    uint64_t idle_millis;    // between requests
} WebhookLimits;

// clang-format off
#define WEBHOOK_DEFAULT_LIMITS ((WebhookLimits){                                                   \
    .memory = SIZE_MAX,                                                                            \
    /* Two objects of 3 MiB, of which Go may write some characters as six bytes. */                \
    .body = 32 * MIB,                                                                              \
    .bodies = 64 * MIB,                                                                            \
    .buffers = 256 * MIB,                                                                          \
    .request_memory = 256 * MIB,                                                                   \
    .thread_memory = SIZE_MAX,                                                                     \
    .policy_validator_memory = 1024 * MIB,                                                          \
    .image_memory = 64 * MIB,                                                                      \
    .connections = 2048,                                                                           \
    .new_connections = SIZE_MAX, /* never more than `connections` */                               \
    /* The longest timeoutSeconds that a webhook may have. */                                      \
    .request_millis = 30000,                                                                       \
    /* The API server keeps a connection for 90 s, and does not retry if we close first. */        \
    .idle_millis = 120000,                                                                         \
})
// clang-format on

// The defaults, lowered until all that they allow at once fits in `memory`, which may be SIZE_MAX.
// If `memory` is less than webhook_limits_least_memory, the limits are those for that minimum.
WebhookLimits webhook_limits_within(size_t memory, size_t threads);
size_t webhook_limits_least_memory(size_t threads);

// The highest --max-body, because a Value keeps its length in 32 bits.
#define LIMIT_LARGEST_BODY (1024 * MIB)

// A body up to this size does not count towards `bodies`, so ordinary reviews never queue behind
// large ones.
#define LIMIT_SMALL_BODY (64 * KIB)

// The longest TLS handshake, the longest wait for body memory, and the longest time that a review
// with no `?timeout=` stays pending. A shorter `request_millis` shortens all three.
#define LIMIT_WAIT_MILLIS 10000

// A review stops waiting for facts this long before its `?timeout=` ends, which leaves time for the
// last run and for the network: a tenth of the timeout, and at most half a second.
#define LIMIT_MARGIN_DIVISOR 10
#define LIMIT_MARGIN_MILLIS 500

// When some of a pending review's jobs are finished, it waits this long for the others. Then it is
// run again anyway, so that one slow fact does not hold up the questions that depend on the rest.
#define LIMIT_SLOW_JOB_MILLIS 100

// While more than half of a limit that it takes a share of is in use, a review waits only this long
// for a registry. So reviews of a slow registry's images leave room for the others.
#define LIMIT_SCARCE_WAIT_MILLIS 500

// At the limit of `new_connections`, the oldest is safe from eviction for this long, while further
// clients wait in the kernel's accept queue.
#define LIMIT_NEW_CONNECTION_MILLIS 1500

// The accept queue may hold this many times `new_connections`. A kubelet probe can wait there for
// that many times LIMIT_NEW_CONNECTION_MILLIS, which must fit in the probe's timeout.
#define LIMIT_QUEUE_TURNS 2

// While other requests wait for body memory, a client that is sending a large body may stall for
// only `request_millis` divided by this.
#define LIMIT_STALL_DIVISOR 10

// After the last reply, how long the client's remaining bytes are read and dropped.
#define LIMIT_LINGER_MILLIS 5000

// At shutdown, how long a silent connection stays open for a request that is already on its way.
#define LIMIT_GRACE_MILLIS 500

// A thread that has finished no review and no turn of its loop for this long is stuck.
#define LIMIT_STUCK_MILLIS 120000

// The most workers that are started without --threads.
#define LIMIT_DEFAULT_THREADS 4
