// facts/internal.h: what the files of facts/resolver.h share.
#pragma once

#include "facts/discovery_cache.h"
#include "facts/resolver.h"
#include "facts/schema_cache.h"
#include "k8s/request.h"

#include <stdatomic.h>

typedef enum {
    ASK_NAMESPACE, // `text` is its name
    ASK_ACCESS,    // `text` is the spec of a SubjectAccessReview, as JSON
    // These wait for something that all requests share, and the next run reads it from there.
    ASK_CACHE, // `text` is the cache's namespace, a line feed and its selector
    ASK_KINDS,
    ASK_OPENAPI,
    ASK_CRD, // `text` is the resource
} Topic;

// It belongs to the control thread from when it is posted until `answered` is set.
struct KubeQuestion {
    Topic topic;
    Gvk gvk;
    Str text;
    KubeWaker waker;
    Arena arena;

    atomic_bool answered;
    Fact fact;
    Value value;

    atomic_int holders;  // the request, and the control thread
    KubeQuestion *older; // among the request's

    FactResolver *resolver;
    KubeQuestion *next, **link; // in the inbox, and then among the open ones
    KubeCall *call;
    uint64_t deadline, kinds_attempt;
};

typedef struct {
    KubeInformer *cache;
    uint64_t unneeded_since; // 0 while it is needed
} Watched;

// Replaced whole. The needed caches come first.
typedef struct {
    KubeRcuHead retired;
    size_t count, needed;
    Watched items[];
} WatchTable;

struct FactResolver {
    KubeClient *client;
    KubeRcu *readers;
    _Atomic(WatchTable *) watches;
    DiscoveryCache kinds;
    SchemaCache *schemas;
    atomic_bool is_ready;
    uint64_t reachable_since; // 0 while discovery fails
    bool knows_needs, needs_params, needs_schemas;

    _Atomic(KubeQuestion *) inbox; // newest first
    uv_async_t bell;
    KubeQuestion *open;
    uv_timer_t deadline_timer, prune_timer;
    uint64_t next_complaint[ASK_ACCESS + 1];
    int open_handles;
};

// For readers too. The cache that covers a need. NULL if none does.
const KubeInformer *live_find_cache(const FactResolver *resolver, PolicyWatch wanted);

// Whether a cache has found that the kind is not served.
bool live_knows_unserved(const FactResolver *resolver, Gvk gvk);

// On a request's thread. NULL if memory has run out.
KubeQuestion *live_post_question(FactResolver *resolver, KubeWaker waker, Topic topic, Gvk gvk,
                                 Str text);

// On the control thread.
void live_take_questions(uv_async_t *bell);
void live_review_questions(FactResolver *resolver);
void live_drop_questions(FactResolver *resolver);

static inline SchemaKey live_definition_key(Topic topic, Gvk gvk, Str resource) {
    return (SchemaKey){topic == ASK_CRD ? SCHEMA_FROM_CRD : SCHEMA_FROM_OPENAPI, gvk, resource};
}
