// oci/hosts.h: the servers that a registry client talks to, each with its connections, its limit on
// requests in flight and its back-off. Private to oci/.
//
// A server that a registry's reply has named may be at fewer addresses than one that an image has
// named. The two are separate hosts here, so that neither gets a connection of the other's.
#pragma once

#include "base/linked_list.h"
#include "net/client.h"
#include "oci/client.h"
#include "oci/replies.h"

#define HOSTS_MAX 128
#define HOST_MAX_IN_FLIGHT 16
// Once all hosts together have HOSTS_SHARED_CONNECTIONS, a host gets no more than
// HOST_OWN_CONNECTIONS. Those it always gets, so that slow hosts cannot stop another.
#define HOSTS_SHARED_CONNECTIONS 256
#define HOST_OWN_CONNECTIONS 2

typedef struct {
    uv_loop_t *loop;
    RegistryOptions options;
    Arena roots;
    SSL_CTX *tls;   // for all hosts; NULL until one needs it
    ListLink hosts; // the least recently used first
    size_t count, connections;
    uint64_t request_count;
} HostPool;

typedef struct {
    Url origin;
    Str name;           // for messages: the host, and any port that is not the default
    AddressGuard guard; // `reached` is the class of its latest connection
    bool is_forwarded;  // a proxy reads its requests, and may answer in its place
    HttpClient *http;
    uint64_t resume_at;  // the loop's time before which it must get no request
    Challenge challenge; // its latest, if it is a registry

    // Private.
    HostPool *pool;
    ListLink link, queue;
    Arena arena, challenge_arena;
    size_t users, in_flight;
    size_t connections; // at most; the highest `in_flight` since its idle connections were closed
    uint64_t last_used;
} RegistryHost;

// The right to have one request in flight.
typedef struct HostSlot {
    ListLink link;
    bool is_held;
    void (*granted)(struct HostSlot *slot); // must not call back into the pool
} HostSlot;

void host_pool_init(HostPool *pool, uv_loop_t *loop, const RegistryOptions *options);
void host_pool_free(HostPool *pool); // no host may be in use

// Closes idle connections, and forgets hosts that have long been unused.
void host_pool_sweep(HostPool *pool);

// These return a host that the caller must release, or NULL. `registry` is as in ImageReference.
RegistryHost *host_of_registry(HostPool *pool, Str registry, Diag *diag);
// For a URL that `registry` has named. A failure's message completes "it is not used, because ...".
RegistryHost *host_named_by(RegistryHost *registry, const Url *url, Diag *diag);

RegistryHost *host_retain(RegistryHost *host);
void host_release(RegistryHost *host); // NULL is allowed

void host_remember_challenge(RegistryHost *host, const Challenge *challenge);

// Returns whether the slot is held. Otherwise it waits in a queue, and its `granted` runs later.
bool host_take_slot(RegistryHost *host, HostSlot *slot);

// Gives the slot up, or its place in the queue, if it has either.
void host_return_slot(RegistryHost *host, HostSlot *slot);
