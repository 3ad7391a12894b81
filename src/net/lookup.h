// net/lookup.h: looks up a host's addresses without blocking a libuv loop.
//
// getaddrinfo cannot be interrupted, and libuv's pool runs only two such calls at once, so two
// names whose DNS servers are silent would hold up all others. Here each name has a thread for as
// long as its query takes, which everybody who asks for that name meanwhile shares.
#pragma once

#include "net/address.h"

#include <uv.h>

#define LOOKUP_MAX_NAMES 256 // at once, in the whole process
#define LOOKUP_MAX_ADDRESSES 32

typedef struct {
    const char *error; // a constant; NULL if there are addresses
    size_t count;
    SocketAddress addresses[LOOKUP_MAX_ADDRESSES]; // their ports are 0
} LookupResult;

typedef struct Lookup Lookup;

// Returns false unless `host` is itself an address, in any form that the C library accepts.
MUST_USE bool lookup_numeric(const char *host, LookupResult *out);

// Fills *out and then calls `done`, from the loop. The Lookup must then no longer be used. Returns
// NULL and sets out->error if the lookup cannot start.
MUST_USE Lookup *lookup_start(uv_loop_t *loop, const char *host, LookupResult *out,
                              void (*done)(void *data), void *data);

// `done` does not run afterwards, and the loop need not wait for the query. NULL is allowed.
void lookup_cancel(Lookup *lookup);
