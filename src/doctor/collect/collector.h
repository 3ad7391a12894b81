// doctor/collect/collector.h: runs the steps that collect evidence, side by side on one loop.
//
// A step is a function that starts requests, whose callbacks may start more. The steps of one stage
// run together, and the next stage begins when all their requests have ended.
// doctor/collect/steps.c lists them. A step keeps what it learns in members of DoctorEvidence or
// DoctorWebhook that are its own.
//
// All requests pass one gate, which refuses whatever could change the cluster: only a GET, a dry
// run, an access review and a POST to a pod's proxy get through, and never a DELETE. With
// --read-only, dry runs and POSTs to pods are refused too.
//
// Callbacks run only from the loop. If the arena fills up some never run, and collector_run fails.
#pragma once

#include "doctor/evidence/evidence.h"
#include "kube/session.h"

// Just over the ten seconds after which the API server gives up on a TLS handshake, and by default
// on a webhook.
#define PROBE_TIMEOUT_MS 11000

typedef struct DoctorCollectorState DoctorCollectorState;

typedef struct {
    Arena *arena;
    DoctorEvidence *evidence;
    KubeSession *session;
    // May be NULL. Told of each request that ends.
    void (*progress)(void *data, const char *stage, size_t ended, size_t started);
    void *progress_data;
    DoctorCollectorState *state; // private; leave it zero
} DoctorCollector;

typedef enum {
    COLLECT_CONFIGURATION, // afterwards: hooks, policies, discovery and Namespaces
    COLLECT_BACKENDS,      // backends, their endpoints and pods; Events; samples
    COLLECT_BASELINE,      // the first reading of the metrics
    COLLECT_PROBES,        // knocks, dry runs and direct reviews. It lasts as long as a black hole
    COLLECT_FOLLOW_UP,     // the second reading; the twins
    COLLECT_CONCLUSION,    // no requests: each hook's `failures` and `proof`
    COLLECT_STAGE_COUNT,
} DoctorStage;

typedef struct {
    DoctorStage stage;
    void (*start)(DoctorCollector *collector);
} DoctorStep;

// Runs the steps, by stage and then in order. It may be called again with other steps. Fails if the
// cluster cannot be reached or memory runs out.
MUST_USE bool collector_run(DoctorCollector *collector, const DoctorStep *steps, size_t count,
                            Diag *diag);

// Ends the run after this stage, as a failure.
void collector_fail(DoctorCollector *collector, const Diag *why);

// What the reply points at lives in the arena.
typedef void DoctorReplied(DoctorCollector *collector, void *data, const KubeReply *reply);
typedef void DoctorDone(DoctorCollector *collector, void *data);

// What `request` points at must live in the arena.
void collector_send(DoctorCollector *collector, const KubeRequest *request, DoctorReplied *replied,
                    void *data);

// The same for a reply that must not be kept: it lasts only for the callback.
void collector_send_transient(DoctorCollector *collector, const KubeRequest *request,
                              DoctorReplied *replied, void *data);

// Whether a reply was had. After a 403 the reason names `verb` on `target`.
KubeFetchStatus collector_status(DoctorCollector *collector, const KubeReply *reply,
                                 const char *verb, KubeTarget target);

// In these two, `then` may be NULL, and *out must stay where it is until the request has ended.
void collector_get(DoctorCollector *collector, KubeTarget target, KubeFetched *out,
                   DoctorDone *done, void *data);

typedef struct {
    KubeTarget target;
    Str label_selector, field_selector;
    size_t page_size; // 0: the default
    size_t most;      // stop when this many have been read; 0: never
    bool is_optional; // not worth a long wait, which a broken conversion webhook can cause
    // Gives what to keep of an item, or absent. Its arena lasts for one page. NULL keeps all.
    Value (*keep)(Arena *scratch, Value item);
} DoctorListing;

void collector_list(DoctorCollector *collector, const DoctorListing *listing, KubeFetched *out,
                    DoctorDone *done, void *data);

// Calls `then` after a while, unless *needless is true by then. Nothing waits for it once all other
// work of the stage has ended.
void collector_after(DoctorCollector *collector, uint64_t delay_ms, const bool *needless,
                     DoctorDone *done, void *data);

// For work that is no request to the API server: the stage lasts until each hold is released.
void collector_hold(DoctorCollector *collector);
void collector_release(DoctorCollector *collector);
uv_loop_t *collector_loop(const DoctorCollector *collector);

// Past the gate: for discovery, and for the twins.
KubeClient *collector_client(const DoctorCollector *collector);
