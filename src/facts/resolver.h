// facts/resolver.h: the view of a running cluster that `serve` evaluates policies against.
//
// A control thread, that of the client's loop, keeps watch caches of what the policies need, and
// the cluster's kinds and schemas. Request threads read those with no lock (kube/rcu.h). For
// anything else the view posts a question to the control thread and becomes pending; the
// request's waker is called when there is an answer, or after KUBE_LIVE_PATIENCE_MS a failure.
#pragma once

#include "k8s/view.h"
#include "kube/discovery.h"
#include "kube/informer.h"
#include "policy/set.h"

// Well inside the 10 s that the API server gives a webhook by default.
#define KUBE_LIVE_PATIENCE_MS 4000

typedef struct FactResolver FactResolver;

// ---- On the control thread ----

// NULL if memory has run out. It watches nothing until it is told the needs.
MUST_USE FactResolver *fact_resolver_open(KubeClient *client, size_t reader_count);

// No reader may be inside. No waker is called afterwards. The loop must run once more.
void fact_resolver_close(FactResolver *resolver);

// Call it before the policies are put to use. A cache that is no longer needed stays for a few
// seconds, for requests under the old policies. False, with nothing changed, if memory has run out.
MUST_USE bool fact_resolver_set_needs(FactResolver *resolver, const PolicyNeeds *needs);

// NULL until it has been read. Valid until the loop next runs.
const KubeDiscovery *fact_resolver_discovery(const FactResolver *resolver);

// ---- On any thread ----

KubeRcu *kube_live_readers(const FactResolver *resolver);

// Whether every needed cache has been filled, or refused. Once true, it stays so: a replica with
// old contents is better than none, and all replicas would lose the API server together.
bool fact_resolver_is_ready(const FactResolver *resolver);

// ---- For a reader that is inside ----

// The caches that the policies need. NULL past the last.
const KubeInformer *kube_live_cache(const FactResolver *resolver, size_t index);

// wake(target, request) is called on the control thread, perhaps after the request is over.
typedef struct {
    void (*wake)(void *target, uint64_t request);
    void *target;
    uint64_t request;
} KubeWaker;

typedef struct KubeQuestion KubeQuestion;

// One run of one request.
typedef struct {
    FactResolver *resolver;
    KubeWaker waker;
    void **questions; // the request's, kept from run to run; at first NULL
    bool *waiting;    // set whenever the view posts a question
} KubeLiveRun;

// The result points at `run`. Its `time_zone` is left for the caller to set.
ClusterView kube_live_view(KubeLiveRun *run);

// When the request is over. On any thread, inside or not, even after fact_resolver_close.
void kube_live_forget(void *questions);
