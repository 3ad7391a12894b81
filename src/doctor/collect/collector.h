// doctor/collect/collector.h: the context in which the steps of doctor/collect/steps.h run.
//
// Evidence is collected in stages. Between collector_begin and collector_finish, steps send their
// requests through `group`, and the callbacks of those requests may send more. Every request in the
// group must pass doctor/collect/read_only_guard.h.
//
// If the arena fills up, the remaining requests fail or are never sent, and collector_finish fails.
#pragma once

#include "doctor/evidence/evidence.h"
#include "kube/session.h"

// The API server gives up on a TLS handshake, and by default on a webhook, after ten seconds. A
// probe waits slightly longer, so that it receives the API server's error.
#define PROBE_TIMEOUT_MS 11000

typedef struct DoctorTimer DoctorTimer;

// Set the first three members, and optionally `progress`. Zero the rest.
typedef struct {
    Arena *arena;
    DoctorEvidence *evidence;
    KubeSession *session;
    void (*progress)(const char *stage, size_t ended, size_t started); // called after each reply

    // These are set while a stage is running.
    const char *stage;
    bool only_reads; // no request of the stage waits for a webhook
    KubeGroup *group;
    KubeClient *client; // bypasses the guard: only for discovery and the shadow webhooks
    VEC(DoctorTimer *) timers;
    Diag failure; // a step sets this to end the collection after the current stage

    bool has_seen_audit_id; // no gateway removes that header from the API server's replies
} DoctorCollector;

// Begins a stage. `stage` describes it to `progress`. Fails only if memory has run out.
MUST_USE bool collector_begin(DoctorCollector *collector, const char *stage, Diag *diag);

// Runs the event loop until the group has no request or hold left, and ends the stage. Fails if a
// step has set `failure`, or if memory has run out.
MUST_USE bool collector_finish(DoctorCollector *collector, Diag *diag);

// Calls `done` after a delay, unless *cancelled is true by then. `cancelled` may be NULL. The timer
// does not keep the stage running: it is dropped if all other work ends first.
void collector_after(DoctorCollector *collector, uint64_t delay_ms, const bool *cancelled,
                     KubeCallback *done, void *data);
