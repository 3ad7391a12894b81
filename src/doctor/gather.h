// doctor/gather.h: runs the steps that collect evidence, side by side on one loop.
//
// A step is a function that starts requests, whose callbacks may start more. The steps of one stage
// run together, and the next stage begins when all their requests have ended. doctor/steps.c lists
// them. A step keeps what it learns in members of Evidence or Hook that are its own.
//
// All requests pass one gate, which refuses whatever could change the cluster: only a GET, a dry
// run, an access review and a POST to a pod's proxy get through, and never a DELETE. With
// --read-only, dry runs and POSTs to pods are refused too.
//
// Callbacks run only from the loop. If the arena fills up some never run, and gather_run fails.
#pragma once

#include "doctor/evidence.h"
#include "kube/session.h"

// Just over the ten seconds after which the API server gives up on a TLS handshake, and by default
// on a webhook.
#define PROBE_TIMEOUT_MS 11000

typedef struct GatherState GatherState;

typedef struct {
    Arena *arena;
    Evidence *evidence;
    KubeSession *session;
    // May be NULL. Told of each request that ends.
    void (*progress)(void *data, const char *stage, size_t ended, size_t started);
    void *progress_data;
    GatherState *state; // private; leave it zero
} Gather;

typedef enum {
    STAGE_CONFIGURATION, // afterwards: hooks, policies, discovery and Namespaces
    STAGE_WIRING,        // backends, their endpoints and pods; Events; samples
    STAGE_BASELINE,      // the first reading of the metrics
    STAGE_PROBES,        // knocks, dry runs and direct reviews. It lasts as long as a black hole
    STAGE_FOLLOW_UP,     // the second reading; the twins
    STAGE_CONCLUSION,    // no requests: each hook's `failures` and `proof`
    STAGE_COUNT,
} Stage;

typedef struct {
    Stage stage;
    void (*start)(Gather *gather);
} GatherStep;

// Runs the steps, by stage and then in order. It may be called again with other steps. Fails if the
// cluster cannot be reached or memory runs out.
MUST_USE bool gather_run(Gather *gather, const GatherStep *steps, size_t count, Diag *diag);

// Ends the run after this stage, as a failure.
void gather_fail(Gather *gather, const Diag *why);

// What the reply points at lives in the arena.
typedef void GatherReplied(Gather *gather, void *data, const KubeReply *reply);
typedef void GatherThen(Gather *gather, void *data);

// What `request` points at must live in the arena.
void gather_send(Gather *gather, const KubeRequest *request, GatherReplied *replied, void *data);

// The same for a reply that must not be kept: it lasts only for the callback.
void gather_peek(Gather *gather, const KubeRequest *request, GatherReplied *replied, void *data);

// Whether a reply was had. After a 403 the reason names `verb` on `target`.
Had gather_had(Gather *gather, const KubeReply *reply, const char *verb, KubeTarget target);

// In these two, `then` may be NULL, and *out must stay where it is until the request has ended.
void gather_get(Gather *gather, KubeTarget target, Fetched *out, GatherThen *then, void *data);

typedef struct {
    KubeTarget target;
    Str label_selector, field_selector;
    size_t page_size; // 0: the default
    size_t most;      // stop when this many have been read; 0: never
    bool is_optional; // not worth a long wait, which a broken conversion webhook can cause
    // Gives what to keep of an item, or absent. Its arena lasts for one page. NULL keeps all.
    Value (*keep)(Arena *scratch, Value item);
} Listing;

void gather_list(Gather *gather, const Listing *listing, Fetched *out, GatherThen *then,
                 void *data);

// Calls `then` after a while, unless *needless is true by then. Nothing waits for it once all other
// work of the stage has ended.
void gather_later(Gather *gather, uint64_t delay_ms, const bool *needless, GatherThen *then,
                  void *data);

// For work that is no request to the API server: the stage lasts until each hold is released.
void gather_hold(Gather *gather);
void gather_release(Gather *gather);
uv_loop_t *gather_loop(const Gather *gather);

// Past the gate: for discovery, and for the twins.
KubeClient *gather_client(const Gather *gather);
