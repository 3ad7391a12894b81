// controller/background/background.h: what the reconcilers of `usher controller` share. Start
// reading here.
//
// One replica holds the Lease, and only that one runs reconcilers. They all run on one thread, one
// pass at a time, and a pass may block on the session. While it blocks, the loop runs: informers
// update their stores and call back. So a callback may only enqueue keys or note what has changed,
// and a pass must copy an object from a store before it blocks.
//
// The controllers take turns. A pass that has much to do asks background_should_yield, and requeues
// what is left, so that no reconciler keeps the others waiting.
#pragma once

#include "controller/controller.h"
#include "facts/client.h"
#include "kube/object_ref.h"
#include "policy/dialect/engines.h"
#include "scan/object.h"
#include "source/catalog.h"

typedef struct Background Background;

#define BACKGROUND_DEFAULT_MAX_DELETIONS 1000

// The strings must outlive the controller.
typedef struct {
    Str name;           // the Lease and the stored state are named after it
    Str namespace_name; // they are kept here; with no installation it need not be usher's own
    bool writes_reports;
    StrVec ttl_resources; // where the TTL label counts, each as kubectl names it: "jobs.batch"
    size_t max_deletions; // in one run of one policy
    uint64_t writes_per_second; // of all reconcilers together
} BackgroundOptions;

// One reconciler. controller/background/reconcilers.c lists them all.
typedef struct {
    const char *name;
    // Called once the Lease is held and the policies are loaded, and followed by
    // `on_policies_change`. *self may be left NULL if the options do not ask for this reconciler.
    // After a failure, `close` is called if *self is set, and this is tried again. It may block.
    bool (*open)(Background *background, void **self, Diag *diag);
    // The policies, their modes or the kinds that the cluster serves may have changed. It is called
    // between passes, and the previous BackgroundPolicies are freed when it returns. It may block.
    void (*on_policies_change)(void *self);
    // A Namespace, a param or an object that some policy looks up has changed. The key is as in
    // KubeInformerOptions.on_change. It is called from the loop. May be NULL.
    void (*on_fact_change)(void *self, Gvk kind, Str key);
    void (*add_metrics)(void *self, Buf *out); // called from the loop; may be NULL
    // Called between passes, when the Lease is lost or the process stops. It may free a Controller
    // as soon as it has closed it. `open` follows if the Lease is won again.
    void (*close)(void *self);
} BackgroundReconciler;

const BackgroundOptions *background_options(const Background *background);
KubeSession *background_session(const Background *background);
ImageResolver *background_images(const Background *background);

// The `self` of a reconciler, or NULL if it is not open.
void *background_state_of(const Background *background, const BackgroundReconciler *reconciler);

// As controller_open, but each pass is one step that may block. controller_close ends it.
MUST_USE bool background_open_controller(Background *background, Controller *controller,
                                         const ControllerOptions *options, void *data);

// Whether the pass has had its share of time, or may no longer write.
bool background_should_yield(const Background *background);

// ---- Policies ----

// All of it stays the same from one call of `on_policies_change` to the next.
typedef struct {
    const UsherConfig *config;
    const PolicySet *set;    // with the last good version of each invalid source
    const PolicySet *native; // the API server's own policies, if they are adopted; else NULL
    // Those two with their sources and problems, which include kinds that cannot be listed.
    const Catalog *catalog, *native_catalog;
    bool has_config;      // this process has seen NAME-config
    bool is_from_flags;   // there is no installation: only files, packs and adopted objects
    NodeVec file_objects; // those beside the policies in files, which hide the cluster's own
    const KubeDiscovery *discovery;

    // Facts come from watches. A fact that cannot be read, or whose cache is not current, fails the
    // evaluation. Namespaces are watched whenever a policy has background work, and what admission
    // policies read only with `writes_reports`.
    //
    // The objects and schemas that `cluster` gives stay valid while the loop runs, until the pass
    // ends or calls fact_client_trim. Call that before each evaluation, and fact_client_secrets
    // gives the Secrets that the evaluation read. A kind lives in the arena that the view was
    // given.
    const ScanCluster *cluster;
    FactClient *facts;
} BackgroundPolicies;

const BackgroundPolicies *background_policies(const Background *background);

// What a reconciler may do to users' objects for a policy.
typedef enum {
    BACKGROUND_ACT,
    BACKGROUND_WARN,  // only log and report what would be done
    BACKGROUND_LEAVE, // nothing: the policy's own engine still runs, or nobody can tell
} BackgroundMode;

BackgroundMode background_mode(const Background *background, BoundPolicy bound);

// The mode for work that has no policy, and that `engine` does too if it is adopted and still runs.
// `engine` may be NULL.
BackgroundMode background_engine_mode(const Background *background, const PolicyEngine *engine);

// The ConfigMap or the adopted object that holds the policy. All empty for a policy from flags.
KubeObjectRef background_policy_source(const Background *background, const Policy *policy);

// Whether somebody has deleted the policy with this Policy.key. Of `source`, which is its last
// background_policy_source, only `api_version` and `kind` count. It blocks.
//
// That takes two fresh reads, some seconds apart, in which no source has such a document. After the
// first, this gives false, and `on_policies_change` follows when it is time to ask again. It also
// gives false while a source cannot be read, while usher is being uninstalled, and if the policy
// went because its kind is no longer adopted or served.
bool background_policy_is_deleted(Background *background, Str key, KubeObjectRef source);

typedef enum {
    POLICY_CONFIRMED,
    POLICY_OUTDATED,   // some source has changed or cannot be read, and is about to be loaded again
    POLICY_INCOMPLETE, // only for a deleting policy: see source/intact.h. The Diag says why
} BackgroundConfirmation;

// Reads all sources afresh, so that a policy or an exception that was written a moment ago counts.
// Call it once in a pass, before the first write of a run over many objects. It blocks.
BackgroundConfirmation background_confirm(Background *background, const Policy *policy, Diag *diag);

// Asks for discovery to be read soon. `on_policies_change` follows if it has changed.
void background_refresh_discovery(Background *background);

// ---- Writing ----

// Waits for the rate limit, and sends the request. It fails without sending if the Lease may have
// been lost, or if the process is stopping. Every write of a reconciler goes through this.
void background_write(Background *background, Arena *arena, const KubeRequest *request,
                      KubeReply *out);

// The deletions of one run of one policy, which may span passes. Set the first two members before
// each use, and zero the rest at the start of the run.
typedef struct {
    const Policy *policy; // NULL for work that has no policy
    BackgroundMode mode;
    size_t count;
    bool has_stopped; // at `max_deletions`
} BackgroundDeletions;

typedef enum {
    DELETION_DONE,    // under BACKGROUND_WARN, it was only noted
    DELETION_GONE,    // the object has gone already, or is being deleted
    DELETION_CHANGED, // it was changed or replaced after it was read, and has been kept
    DELETION_STOPPED, // the run has reached its limit, and has said so
    DELETION_REFUSED, // the API server or admission does not allow it; see the Diag
    DELETION_FAILED,  // a later try may succeed; see the Diag
} BackgroundDeletion;

// Every deletion of a user's object goes through this. It deletes exactly the version that `object`
// is, by its uid and resourceVersion, and notes the action. It needs only the object's metadata,
// which may be in a store. `propagation` is a propagationPolicy, or empty for the API server's.
BackgroundDeletion background_delete(Background *background, Arena *arena, BackgroundDeletions *run,
                                     const KindInfo *kind, Value object, Str propagation,
                                     Diag *diag);

// Ends a run. Unless it has stopped at its limit, this clears the problem of one that did.
void background_end_deletions(Background *background, const BackgroundDeletions *run);

// The `metadata` of an object that the controller keeps for itself in `namespace_name`, with its
// labels and owners. It blocks.
Value background_own_metadata(Background *background, Arena *arena, Str name);

// Whether an object has the labels that background_own_metadata gives.
bool background_owns(Value object);

// The ownerReferences with which an object goes when the installation's ClusterRole NAME+`suffix`
// does. Absent if there is no such ClusterRole, or it cannot be read. It blocks.
Value background_owners(Background *background, Arena *arena, const char *suffix);

// ---- Status, Events and metrics of each policy ----
//
// These never block. `policy` is NULL for work that has no policy.

typedef enum {
    BACKGROUND_CREATED,
    BACKGROUND_UPDATED,
    BACKGROUND_DELETED,
    BACKGROUND_ACTION_COUNT,
} BackgroundAction;

// Logs and counts what was done to an object. Under BACKGROUND_WARN it is what would have been
// done, and the same action on the same object counts only once.
void background_note_action(Background *background, const Policy *policy, BackgroundAction action,
                            KubeObjectRef object, BackgroundMode mode);

// Notes that a scheduled run has ended, for the policy's status.
void background_note_run(Background *background, const Policy *policy, int64_t unix_seconds);

// Says that something fails for a policy, until background_clear_problem is called with the same
// `subject` or the policy goes. All problems are counted. The first few of each policy are logged,
// shown in its status, and get an Event on its source with this `reason`, which is a constant. The
// Diag must hold no value of a Secret.
void background_set_problem(Background *background, const Policy *policy, Str subject,
                            const char *reason, const Diag *diag);
void background_clear_problem(Background *background, const Policy *policy, Str subject);
