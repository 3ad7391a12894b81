// facts/internal.h: the resolver's state, for the files of facts/ alone.
#pragma once

#include "facts/discovery_cache.h"
#include "facts/informer_set.h"
#include "facts/resolver.h"
#include "facts/schema_cache.h"
#include "k8s/request.h"

struct FactResolver {
    FactResolverOptions options;
    KubeRcu *rcu; // NULL on demand
    SchemaCache *schemas;
    bool needs_schemas;

    // Only while watching.
    InformerSet *informers;
    DiscoveryCache *discovery;
    atomic_bool is_ready;
    bool knows_needs, needs_discovery;
    const KubeDiscovery *announced; // the last that `on_discovery` was called for
    uint64_t reachable_since;       // 0 while discovery fails

    ListLink open_questions;
    uv_timer_t timeout_timer; // runs while any question is open
    uint64_t next_log_at[FACT_TYPE_COUNT];
};

static inline bool resolver_is_watching(const FactResolver *resolver) {
    return !resolver->options.discovery;
}

// ---- For the files of the view ----

// Asks a question whose answer holds the value, once for each request. Until the answer has come,
// it fails and makes the run pending.
Fact view_ask_for_value(FactView *view, Arena *arena, const FactKey *key, Value *out);

// The functions of ClusterView that facts/recheck.c provides while the resolver is watching.
bool view_recheck_namespace(void *self, Arena *arena, Value *object);
Value view_recheck_params(void *self, Arena *arena, const KindInfo *kind, Str namespace_name,
                          Str name, Value selector);

static inline FactKey namespace_key(Str name) {
    return (FactKey){
        .type = FACT_OBJECT, .gvk = NAMESPACE_KIND, .resource = STR("namespaces"), .name = name};
}

// For a question of the type FACT_OPENAPI or FACT_CRD.
static inline SchemaKey schema_key_of(const FactKey *key) {
    return (SchemaKey){key->type == FACT_CRD ? SCHEMA_FROM_CRD : SCHEMA_FROM_OPENAPI, key->gvk,
                       key->resource};
}
