// controller/background/background.h: what the reconcilers of `usher controller` share. Start
// reading here.
//
// One replica holds the Lease, and only that one runs reconcilers. They all run on one thread, one
// pass at a time, and a pass may block on the session. While it blocks, the loop runs: informers
// update their stores and call back, and the Lease is renewed. So a callback may only enqueue keys
// or note what has changed, and a pass must copy an object from a store before it blocks.
//
// A pass should end within about a second, and requeue what is left, so that no reconciler keeps
// the others waiting.
#pragma once

#include "controller/controller.h"
#include "kube/object_ref.h"
#include "kube/session.h"
#include "scan/object.h"
#include "source/usher_config.h"

typedef struct Background Background;

// The strings must outlive the controller.
typedef struct {
    Str name, namespace_name; // the Lease and the stored state are named after these
    bool writes_reports;
    StrVec ttl_resources; // where the TTL label counts, each as kubectl names it: "jobs.batch"
    size_t max_deletions; // in one run of one policy
    uint64_t writes_per_second; // of all reconcilers together
} BackgroundOptions;

// One reconciler. controller/background/manager.c lists them all.
typedef struct {
    const char *name;
    // Called once the Lease is held and the policies are loaded, and followed by
    // `on_policies_change`. *self may be left NULL if the options do not ask for this reconciler.
    bool (*open)(Background *background, void **self, Diag *diag);
    // The policies, their modes or the kinds that the cluster serves have changed. It is called
    // between passes, and the previous BackgroundPolicies are freed when it returns.
    void (*on_policies_change)(void *self);
    // A Namespace, a param or an object that some policy looks up has changed. The key is as in
    // KubeInformerOptions.on_change. It is called from the loop. May be NULL.
    void (*on_fact_change)(void *self, Gvk kind, Str key);
    void (*add_metrics)(void *self, Buf *out); // called from the loop; may be NULL
    void (*close)(void *self);
} BackgroundReconciler;

const BackgroundOptions *background_options(const Background *background);
KubeSession *background_session(const Background *background);

// As controller_open, but each pass is one step that may block. controller_close ends it.
MUST_USE bool background_open_controller(Background *background, Controller *controller,
                                         const ControllerOptions *options, void *data);

// ---- Policies ----

// All of it stays the same from one call of `on_policies_change` to the next.
typedef struct {
    const UsherConfig *config;
    const PolicySet *set;    // with the last good version of each invalid source
    const PolicySet *native; // the API server's own policies, if they are adopted; else NULL
    const KubeDiscovery *discovery;
    // Facts come from watches. A fact that cannot be read, or whose cache is not current, fails the
    // evaluation.
    const ScanCluster *cluster;
} BackgroundPolicies;

const BackgroundPolicies *background_policies(const Background *background);

// What a reconciler may do to users' objects for a policy.
typedef enum {
    BACKGROUND_ACT,
    BACKGROUND_WARN,  // only log and report what would be done
    BACKGROUND_LEAVE, // nothing: the policy's own engine still runs, or nobody can tell
} BackgroundMode;

BackgroundMode background_mode(const Background *background, BoundPolicy bound);

// Whether no source has a document with this Policy.key, by a fresh read from the API server. It is
// false if the document is there and does not load, or if any source could not be read. It blocks.
bool background_policy_is_deleted(Background *background, Str key);

// ---- Writing ----

// Waits for the rate limit, and sends the request. It fails without sending if the Lease may have
// been lost, or if the process is stopping. Every write of a reconciler goes through this.
void background_write(Background *background, Arena *arena, const KubeRequest *request,
                      KubeReply *out);

// ---- Status, Events and metrics of each policy ----

typedef enum {
    BACKGROUND_CREATED,
    BACKGROUND_UPDATED,
    BACKGROUND_DELETED,
    BACKGROUND_ACTION_COUNT,
} BackgroundAction;

// Logs and counts what was done to an object, or under BACKGROUND_WARN what would have been.
void background_note_action(Background *background, const Policy *policy, BackgroundAction action,
                            KubeObjectRef object, BackgroundMode mode);

// Says that something fails for a policy, until background_clear_problem is called with the same
// `subject` or the policy goes. A new problem is logged, and gets an Event with this `reason` on
// the policy's source. The Diag must hold no value of a Secret. `policy` is NULL for work that has
// no policy.
void background_set_problem(Background *background, const Policy *policy, Str subject,
                            const char *reason, const Diag *diag);
void background_clear_problem(Background *background, const Policy *policy, Str subject);
