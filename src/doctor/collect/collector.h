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
    KubeGroup *group;
    KubeClient *client; // bypasses the guard: only for discovery and the shadow webhooks
    VEC(DoctorTimer *) timers;
    Diag failure; // a step sets this to end the collection after the current stage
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

// DEPRECATED from here on.
typedef enum {
    COLLECT_CONFIGURATION,
    COLLECT_BACKENDS,
    COLLECT_PROBES
} DoctorStage;
typedef struct {
    DoctorStage stage;
    void (*start)(DoctorCollector *collector);
} DoctorStep;
typedef KubeListOptions DoctorListing;
static inline bool collector_run(DoctorCollector *c, const DoctorStep *step, size_t count,
                                 Diag *diag) {
    if (!count || !collector_begin(c, "", diag))
        return false;
    step->start(c);
    return collector_finish(c, diag);
}
static inline void collector_send(DoctorCollector *c, const KubeRequest *request,
                                  void (*replied)(DoctorCollector *, void *, const KubeReply *),
                                  void *data) {
    KubeReply reply;
    kube_group_send(c->group, c->arena, request, kube_store_reply, &reply);
    kube_session_wait_group(c->session, c->group);
    replied(c, data, &reply);
}
#define collector_status(c, ...) kube_fetch_status((c)->arena, __VA_ARGS__)
#define collector_get(c, ...) kube_fetch((c)->group, (c)->arena, __VA_ARGS__)
#define collector_list(c, ...) kube_fetch_list((c)->group, (c)->arena, __VA_ARGS__)
