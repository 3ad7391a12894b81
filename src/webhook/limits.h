// webhook/limits.h: what one client, or all of them together, may take from the server.
// Each default is above what an API server can need. docs/limits.md lists them for users.
#pragma once

#include "base/util.h"

typedef struct {
    size_t memory;  // of the process, which the others were fitted to; or SIZE_MAX
    size_t body;    // bytes of one request
    size_t bodies;  // bytes of all large bodies that are being read or answered
    size_t buffers; // bytes of all else that connections keep: see memory_budget_count_buffers
    size_t request_memory; // the arena of one evaluation
    size_t thread_memory;  // of that, what all threads may have at once; the rest, one at a time
    size_t policy_validator_memory; // for the ConfigMaps that the guard is checking
    size_t connections;             // that carry reviews
    size_t new_connections;         // connections that have sent none
    uint64_t request_millis;        // to send a request, from its first byte; and to take the reply
    uint64_t idle_millis;           // between requests
} WebhookLimits;

// clang-format off
#define WEBHOOK_DEFAULT_LIMITS ((WebhookLimits){                                                     \
    .memory = SIZE_MAX,                                                                            \
    /* Two objects of 3 MiB, of which Go may write some characters as six bytes. */                \
    .body = 32 * MIB,                                                                              \
    .bodies = 64 * MIB,                                                                            \
    .buffers = 256 * MIB,                                                                          \
    .request_memory = 256 * MIB,                                                                   \
    .thread_memory = SIZE_MAX,                                                                     \
    .policy_validator_memory = 1024 * MIB,                                                                    \
    .connections = 2048,                                                                           \
    .new_connections = SIZE_MAX, /* never more than `connections` */                                     \
    /* The longest timeoutSeconds that a webhook may have. */                                      \
    .request_millis = 30000,                                                                       \
    /* The API server keeps a connection for 90 s, and does not retry if we close first. */        \
    .idle_millis = 120000,                                                                         \
})
// clang-format on

// The defaults, lowered until all that they allow at once fits in `memory`, which may be SIZE_MAX.
// Below webhook_limits_least_memory they are lowered no further, and so do not fit.
WebhookLimits webhook_limits_within(size_t memory, size_t threads);
size_t webhook_limits_least_memory(size_t threads);

// A Value holds a length of 32 bits.
#define LIMIT_LARGEST_BODY (1024 * MIB)

// A body up to this size does not count towards `bodies`, so ordinary reviews never queue behind
// large ones.
#define LIMIT_SMALL_BODY (64 * KIB)

// The longest handshake, and the longest wait for room or for a fact about the cluster. A shorter
// `request_millis` shortens it.
#define LIMIT_WAIT_MILLIS 10000

// A review stops waiting for facts this long before its `?timeout=` ends, which leaves time for the
// last run and for the network: a tenth of the timeout, and at most half a second.
#define LIMIT_MARGIN_DIVISOR 10
#define LIMIT_MARGIN_MILLIS 500

// How long a newcomer keeps its place while a few others wait in the kernel's queue for one.
#define LIMIT_NEW_CONNECTION_MILLIS 1500

// That queue may be this many times the newcomers. So many turns must fit in a probe's timeout.
#define LIMIT_QUEUE_TURNS 2

// While others wait for room, a large body may pause for only this part of `request_millis`.
#define LIMIT_STALL_DIVISOR 10

// After the last reply, how long the client's remaining bytes are read and dropped.
#define LIMIT_LINGER_MILLIS 5000

// At shutdown, how long a silent connection stays open for a request that is already on its way.
#define LIMIT_GRACE_MILLIS 500

// A thread that has finished no review and no turn of its loop for this long is stuck.
#define LIMIT_STUCK_MILLIS 120000

// Without --threads.
#define LIMIT_DEFAULT_THREADS 4
