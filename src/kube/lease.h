// kube/lease.h: leader election on a Lease, by the rules of client-go.
//
// No process trusts another's clock. A candidate takes the Lease over once it has itself seen the
// Lease stay unchanged for its whole duration. The holder stops acting well before that, counting
// from when it sent its last renewal that succeeded.
//
// The election has a thread and connections of its own, so no other work can delay a renewal. It
// logs each change. Any thread may call the functions that take a KubeLease.
#pragma once

#include "kube/config/config.h"

#define KUBE_LEASE_DURATION_MS 15000
#define KUBE_LEASE_RENEW_DEADLINE_MS 10000
#define KUBE_LEASE_RETRY_MS 2000

typedef struct KubeLease KubeLease;

// All of it must outlive the KubeLease.
typedef struct {
    const KubeConfig *config;
    Str namespace_name, name;
    Str identity;         // no other process may have it, not even an earlier one on this host
    Value labels, owners; // for the metadata of a new Lease; may be absent
    void (*on_attempt)(void *data); // called on the election's thread, after each attempt
    void *data;
} KubeLeaseOptions;

typedef struct {
    bool is_known; // the Lease has been read or written at least once
    // Numbers the periods in which no other process can have held the Lease, from 1. It is 0 while
    // another process holds it, or may have held it.
    uint64_t term;
    // How much longer this process may act. It can be 0 within a term, while renewals fail.
    uint64_t time_left_ms;
} KubeLeaseState;

// NULL on failure.
KubeLease *kube_lease_start(const KubeLeaseOptions *options, Diag *diag);

KubeLeaseState kube_lease_state(KubeLease *lease);

// Waits for the thread, and frees `lease`, which may be NULL. With `releases`, another process can
// take over at once, so no write of this one may still be on its way.
void kube_lease_stop(KubeLease *lease, bool releases);

// ---- The decision, which is pure ----

// What a candidate has seen of the Lease. Start from {0}.
typedef struct {
    uint64_t spec_hash;
    uint64_t expires_at; // on the candidate's own clock
} KubeLeaseObservation;

// Notes the Lease as it was read at `now_ms`, and says whether `identity` may write itself in as
// the holder. `object` is absent if there is no Lease.
bool kube_lease_observe(KubeLeaseObservation *seen, Value object, Str identity, uint64_t now_ms);
