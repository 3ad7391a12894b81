// kube/informer.h: a cache of the objects of one kind, kept up to date by a list and a watch.
//
// An informer never gives up. While the API server is unreachable it keeps the objects that it has.
// If the kind is not served yet, or RBAC forbids reading it, it retries every few seconds. It logs
// each change of its state, with the RBAC rule to add if one is missing. Cached objects have
// apiVersion and kind, and no managedFields. An open watch does not prove that the cache is
// current, so a monitor checks the watch when it is quiet (kube/watch_monitor.h).
//
// A whole pod takes about 4 KB. For a kind that may have many objects, keep a part of each with
// `transform`, or keep them in a form of your own with `observe`.
//
// An informer belongs to the thread of its client's loop. Other threads may call the functions that
// take a const informer while they hold a read lock (kube/rcu.h).
#pragma once

#include "kube/store.h"
#include "kube/watch_monitor.h"

// An API server that is starting refuses requests that it will soon allow, so an informer keeps its
// objects until the kind has been forbidden or not served for this long.
#define KUBE_INFORMER_GRACE_MS 10000

// A list is given up once its objects take this much, so that one without end cannot fill memory.
#define KUBE_INFORMER_MAX_BYTES (2048 * MIB)

typedef struct KubeInformer KubeInformer;

typedef enum {
    KUBE_INFORMER_STARTING, // nothing has succeeded or failed yet
    KUBE_INFORMER_CURRENT,  // the watch is open, and no check has found fault with it
    KUBE_INFORMER_FAILING,  // requests fail, or the watch has missed a change
    KUBE_INFORMER_NOT_SERVED,
    KUBE_INFORMER_FORBIDDEN,
    KUBE_INFORMER_STATE_COUNT,
} KubeInformerState;

// "starting", "current", "failing", "not-served", "forbidden".
extern const char *const kube_informer_state_names[KUBE_INFORMER_STATE_COUNT];

typedef enum {
    KUBE_OBSERVED_LIST_START, // a list begins; one that has not ended was given up
    KUBE_OBSERVED_OBJECT,     // the object was listed, added or changed
    KUBE_OBSERVED_LIST_END,   // every object that was not observed since the list began is gone
    KUBE_OBSERVED_DELETION,   // the object was deleted, or no longer matches the selectors
} KubeObservation;

typedef struct {
    Gvk gvk;
    Str namespace_name; // empty for all
    Str label_selector;
    Str field_selector;        // "metadata.name=NAME" needs only a rule with that resourceName
    bool is_plural;            // the `kind` of `gvk` is the plural of a custom resource
    bool is_confined;          // a cluster-scoped kind counts as not served, and is never listed
    bool keeps_managed_fields; // for a `transform` that needs them
    KubeRcu *rcu;              // NULL if no other thread reads the informer

    // Called from the loop, after the store has been updated, with the key of each object that was
    // added, changed or deleted: "NAMESPACE/NAME", or "NAME" if it has no namespace. The key is
    // empty if the state has changed or the whole store was replaced, so that any object may have
    // changed. The key lasts only for the call. The callback may stop the informer, and may be
    // NULL.
    void (*on_change)(void *data, Str key);

    // Takes the place of `on_change` if several informers share their `data`. May be NULL.
    void (*on_shared_change)(void *data, const KubeInformer *informer, Str key);

    // Returns what the store keeps of an object, which must include metadata.name and
    // metadata.namespace, or absent to keep nothing of it. `object` and `scratch` last only for the
    // call. NULL keeps whole objects.
    Value (*transform)(void *data, Arena *scratch, Value object);

    // Sees each whole object before `transform` does. `object` lasts only for the call, and is
    // absent at the start and the end of a list. Returning false says that memory has run out: the
    // informer then fails, and delivers the object again. May be NULL.
    //
    // Neither of these two callbacks may stop the informer.
    bool (*observe)(void *data, KubeObservation what, Value object);

    void *data; // for all the callbacks

    bool is_always_checked; // as if kube_informer_want_checks were called all the time
    size_t *wanted_count;   // see KubeWatchMonitorOptions

    uint64_t grace_ms;      // 0: KUBE_INFORMER_GRACE_MS
    size_t max_bytes;       // 0: KUBE_INFORMER_MAX_BYTES
    uint64_t silence_ms;    // 0: KUBE_WATCH_SILENCE_MS
    size_t page_size;       // 0: the default
    unsigned watch_seconds; // 0: from five to ten minutes
} KubeInformerOptions;

// Two transforms. The first leaves the store empty, for an informer that is only observed. The
// second keeps apiVersion, kind and the metadata, except for the annotations.
Value kube_informer_keep_nothing(void *data, Arena *scratch, Value object);
Value kube_informer_keep_metadata(void *data, Arena *scratch, Value object);

// Copies the options. NULL if memory has run out.
MUST_USE KubeInformer *kube_informer_start(KubeClient *client, const KubeInformerOptions *options);

// Threads that already hold a read lock may go on using the informer until they unlock. The loop
// must run once more afterwards.
void kube_informer_stop(KubeInformer *informer);

// While an informer is paused, its list requests no further page. So an observer that cannot keep
// up need not hold more than a page. A watch is never paused.
void kube_informer_pause_list(KubeInformer *informer, bool is_paused);

// NULL until the first list is complete, and after a refusal that has outlasted the grace period.
// On the informer's own thread, the store and its objects are valid until the loop next runs.
const KubeStore *kube_informer_store(const KubeInformer *informer);

KubeInformerState kube_informer_state(const KubeInformer *informer);

// Why the informer is not current, with any advice. Empty while it is starting or current.
Str kube_informer_error(const KubeInformer *informer);

const KubeInformerOptions *kube_informer_options(const KubeInformer *informer);

// Counts the client's informers in each state.
void kube_informer_count_states(KubeClient *client, size_t out[KUBE_INFORMER_STATE_COUNT]);

// How many full lists have completed: one at the start, and one whenever a watch cannot resume.
uint64_t kube_informer_list_count(const KubeInformer *informer);

// How many watches were replaced because they had gone silent.
uint64_t kube_informer_silent_count(const KubeInformer *informer);

// Says that something depends on the cache being current: see kube_watch_monitor_want_checks.
void kube_informer_want_checks(const KubeInformer *informer);
