// kube/informer.h: a copy of the objects of one kind, kept up to date by a list and a watch.
//
// It never gives up. While the API server is away it keeps what it has; a kind that is not served
// yet, or not permitted, is tried again every few seconds. It logs each change of its state, with
// the RBAC rule to add if one is missing. Objects have apiVersion and kind, and no managedFields.
//
// A cache belongs to the thread of its client's loop. Other threads may call the functions that
// take a const cache, as readers (kube/rcu.h).
#pragma once

#include "kube/client.h"
#include "kube/store.h"

// An API server that is starting refuses what it will soon allow, so a cache keeps its contents
// until a refusal has lasted this long.
#define KUBE_INFORMER_GRACE_MS 10000

typedef struct KubeInformer KubeInformer;

typedef enum {
    KUBE_INFORMER_STARTING, // nothing has succeeded or failed yet
    KUBE_INFORMER_CURRENT,  // the watch is open
    KUBE_INFORMER_FAILING,  // the API server does not answer, or answers with an error
    KUBE_INFORMER_NOT_SERVED,
    KUBE_INFORMER_FORBIDDEN,
    KUBE_INFORMER_STATE_COUNT,
} KubeInformerState;

// "starting", "current", "failing", "not-served", "forbidden".
extern const char *const kube_informer_state_names[KUBE_INFORMER_STATE_COUNT];

typedef struct {
    Gvk gvk;
    Str namespace_name; // empty for all
    Str label_selector;
    Str field_selector; // "metadata.name=NAME" needs only a rule with that resourceName
    bool keep_managed_fields;
    KubeRcu *readers; // NULL if no other thread reads it

    // Called from the loop after the contents or the state have changed, once for a run of changes.
    // It may stop the cache. May be NULL.
    void (*changed)(void *data);
    void *data;

    uint64_t grace_ms;      // 0: KUBE_INFORMER_GRACE_MS
    size_t page_size;       // 0: the default
    unsigned watch_seconds; // 0: from five to ten minutes
} KubeInformerOptions;

// Copies the options. NULL if memory has run out.
MUST_USE KubeInformer *kube_informer_start(KubeClient *client, const KubeInformerOptions *options);

// Readers that are inside may go on using it. The loop must run once more afterwards.
void kube_informer_stop(KubeInformer *informer);

// NULL until the first list is whole, and after a lasting refusal. On the cache's own thread, it
// and its objects are valid until the loop next runs.
const KubeStore *kube_informer_store(const KubeInformer *informer);

KubeInformerState kube_informer_state(const KubeInformer *informer);

// Why it is not current, with any advice. Empty while it is starting.
Str kube_informer_error(const KubeInformer *informer);

const KubeInformerOptions *kube_informer_options(const KubeInformer *informer);

// How often it has listed everything: once at first, and after each expired watch.
uint64_t kube_informer_list_count(const KubeInformer *informer);
