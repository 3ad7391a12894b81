// facts/resolver.h: the one resolver for what an evaluation needs to know about a running cluster.
//
// An evaluation reads facts through a ClusterView (facts/view.c). The view answers from the
// resolver's caches where it can. Otherwise it posts a question (facts/question.h) to the control
// thread and makes the run pending. The evaluation goes on, so one run posts all the questions that
// do not depend on each other, and they are sent side by side. Then the evaluation is run again.
//
// The resolver works in one of two modes:
//
// - Watching, for `serve` and `controller`. Informers hold the objects that the policies need, and
//   discovery and the schemas are polled. Request threads read those without a lock (kube/rcu.h).
// - On demand, for commands, which use it through facts/client.h. It needs no permission to watch.
//   Objects are fetched when a policy reads them, and nothing is refreshed.
#pragma once

#include "data/build.h"
#include "facts/question.h"
#include "kube/discovery.h"
#include "net/client.h"
#include "offline/layered_view.h"
#include "policy/set.h"

// The most questions that one request has open at once. It is half of the client's connections, so
// that no single request can take them all. Further questions are posted by the next run.
#define FACT_MAX_OPEN_QUESTIONS (HTTP_CLIENT_MAX_CALLS / 2)

// What a watching resolver tells its owner, from the loop. Any member may be NULL.
typedef struct {
    // The key is as in KubeInformerOptions.on_change.
    void (*on_object_change)(void *data, Gvk kind, Str key);
    void (*on_discovery)(void *data); // fact_resolver_discovery gives a new one
    void *data;
} FactListener;

typedef struct {
    KubeClient *client; // its loop is the control thread's
    ControlQueue *queue;
    size_t reader_count; // the threads that will call fact_resolver_enter

    // If set, the resolver works on demand, and this discovery must outlive it.
    const KubeDiscovery *discovery;
    KubeAdvice advice; // how to word a missing permission
    FactListener listener;
} FactResolverOptions;

// ---- On the control thread ----

// It watches no objects until fact_resolver_set_needs. NULL if memory has run out.
MUST_USE FactResolver *fact_resolver_open(const FactResolverOptions *options);

// Call it after control_queue_close, with no reader inside. The loop must run once more afterwards.
// NULL is allowed.
void fact_resolver_close(FactResolver *resolver);

// Starts the informers that the policies need, so call it before the policies are put to use. An
// informer that is no longer needed stays for a few seconds, for requests under the old policies.
// If memory runs out, nothing is changed.
MUST_USE bool fact_resolver_set_needs(FactResolver *resolver, const PolicyNeeds *needs, Diag *diag);

// NULL until discovery has been read. Valid until the loop next runs.
const KubeDiscovery *fact_resolver_discovery(const FactResolver *resolver);

// While watching: reads discovery soon, without waiting for the next poll.
void fact_resolver_refresh_discovery(FactResolver *resolver);

// ---- On any thread ----

// Whether every needed informer has synced, or has been refused. Once true, it stays true: a
// replica with old contents is better than none, and all replicas would lose the API server
// together.
bool fact_resolver_is_ready(const FactResolver *resolver);

// The state of each informer: as lines for /readyz?verbose, and as metrics. `reader` is the calling
// thread's number, and the thread must not be between enter and leave.
void fact_resolver_add_notes(const FactResolver *resolver, size_t reader, Buf *out);
void fact_resolver_add_metrics(const FactResolver *resolver, size_t reader, Buf *out);

// A request thread brackets each run with these. What the view gave is valid until the leave.
void fact_resolver_enter(const FactResolver *resolver, size_t reader);
void fact_resolver_leave(const FactResolver *resolver, size_t reader);

// What the API server's call proves about the labels of the request's Namespace. That decides what
// is done when the cached labels would rule a policy out: see facts/recheck.c.
typedef enum {
    FACT_SELECTORS_UNKNOWN, // somebody else has registered the webhook
    FACT_SELECTORS_EXACT,   // the webhook has the namespaceSelector of each of its policies
    FACT_SELECTORS_WIDER,   // the webhook fails closed, and selects more than its policies do
} FactSelectors;

// The Namespaces whose cached version one thread has lately found to be current. Start from {0}.
typedef struct {
    struct {
        uint64_t hash; // of the name and the resourceVersion
        uint64_t until;
    } slots[128];
} FactConfirmations;

// Is told of each object or list that a policy asks a view for, whether or not it exists. The name
// is empty for a list, and then an empty namespace stands for all.
typedef struct {
    void (*on_read)(void *data, Gvk kind, Str namespace_name, Str name); // may be NULL
    void *data;
} FactReadObserver;

// The state behind a ClusterView.
typedef struct FactView FactView;
struct FactView {
    FactResolver *resolver;
    ControlCaller *caller;    // keeps the request's answers from one run to the next
    const FileCluster *files; // laid over the cluster; may be NULL
    ImageSource images;       // all zero if no registry can be asked

    // The rest may be NULL. facts/client.h uses them.
    const char *(*refuse)(const FactKey *key); // why a question must not be asked, or NULL
    void (*wait)(FactView *view); // blocks until all is answered, so that no run is pending
    Diag *failure;                // receives the first fact that cannot be read
    ListBuilder *secrets;         // receives each Secret that the view gives
    FactReadObserver reads;

    // For a controller, which can try again later and evaluates again when a fact changes. A cache
    // that is not current fails, and nothing is checked again with the API server.
    bool is_background;

    // For a server.
    FactSelectors selectors;
    FactConfirmations *confirmations; // the thread's own; may be NULL

    // The view sets these if another replica might answer better.
    bool lacks_fact;       // the API server could not be reached for a fact
    bool read_stale_cache; // a cache that was read is known not to be current

    LayeredView layers; // private
};

// The result points at `view`.
ClusterView fact_view(FactView *view);
