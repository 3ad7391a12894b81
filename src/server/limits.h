// server/limits.h: what one client, or all of them together, may take from the server.
// Each default is above what an API server can need. docs/serve.md lists them for users.
#pragma once

#include "base/util.h"

typedef struct {
    size_t body;             // bytes of one request
    size_t bodies;           // bytes of all large bodies that are being read or answered
    size_t request_memory;   // the arena of one evaluation
    size_t connections;      // that carry reviews; as many again may be open that have sent none
    uint64_t request_millis; // to send a request, from its first byte; and to take the reply
    uint64_t idle_millis;    // between requests
} ServerLimits;

#define SERVER_DEFAULT_LIMITS                                                                      \
    ((ServerLimits){                                                                               \
        /* Two objects of 3 MiB, of which Go may write some characters as six bytes. */            \
        .body = 32 * MIB,                                                                          \
        .bodies = 64 * MIB,                                                                        \
        .request_memory = 256 * MIB,                                                               \
        .connections = 2048,     /* The longest timeoutSeconds that a webhook may have. */         \
        .request_millis = 30000, /* The API server keeps a connection for 90 s, and does not retry \
                                    if we close first. */                                          \
        .idle_millis = 120000,                                                                     \
    })

// A Value holds a length of 32 bits.
#define LIMIT_LARGEST_BODY (1024 * MIB)

// A body up to this size does not count towards `bodies`, so ordinary reviews never queue behind
// large ones.
#define LIMIT_SMALL_BODY (64 * KIB)

// The longest handshake, and the longest wait for room or for a fact about the cluster. A shorter
// `request_millis` shortens it.
#define LIMIT_WAIT_MILLIS 10000

// While others wait for room, a large body may pause for only this part of `request_millis`.
#define LIMIT_STALL_DIVISOR 10

// After the last reply, how long the client's remaining bytes are read and dropped.
#define LIMIT_LINGER_MILLIS 5000

// At shutdown, how long a silent connection stays open for a request that is already on its way.
#define LIMIT_GRACE_MILLIS 500

// A thread that has not come back to its loop for this long fails the health checks.
#define LIMIT_STUCK_MILLIS 120000

// Without --threads.
#define LIMIT_DEFAULT_THREADS 4
