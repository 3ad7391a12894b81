// facts/resolver.c: opening and closing the resolver, and deciding when it is ready.
#include "facts/internal.h"

#include "host/loop.h"

#include <stdlib.h>

// Longer than an informer pauses between two attempts.
#define RECOVERY_MS 4500

// One policy whose params cannot be read must not keep the others from being served. So an informer
// also counts as settled if it keeps failing while the API server answers, as it does behind a dead
// conversion webhook.
static bool is_settled(const FactResolver *resolver, const KubeInformer *informer) {
    KubeInformerState state = kube_informer_state(informer);
    if (state == KUBE_INFORMER_FAILING && resolver->reachable_since &&
        uv_now(resolver->timeout_timer.loop) - resolver->reachable_since >= RECOVERY_MS)
        return true;
    return kube_informer_store(informer) || state == KUBE_INFORMER_NOT_SERVED ||
           state == KUBE_INFORMER_FORBIDDEN;
}

static void update_readiness(FactResolver *resolver) {
    bool has_tried = discovery_cache_attempts(resolver->discovery) > 0;
    if (!has_tried || discovery_cache_error(resolver->discovery).len > 0)
        resolver->reachable_since = 0;
    else if (resolver->reachable_since == 0)
        resolver->reachable_since = uv_now(resolver->timeout_timer.loop);
    bool is_ready = resolver->knows_needs && (has_tried || !resolver->needs_discovery);
    const KubeInformer *informer;
    for (size_t i = 0; is_ready && (informer = informer_set_at(resolver->informers, i)); i++)
        is_ready = is_settled(resolver, informer);
    if (is_ready)
        resolver->is_ready = true;
}

static void on_cache_changed(void *data) {
    FactResolver *resolver = data;
    if (resolver_is_watching(resolver))
        update_readiness(resolver);
    fact_questions_poll(resolver);
    const FactListener *listener = &resolver->options.listener;
    if (listener->on_discovery && fact_resolver_discovery(resolver) != resolver->announced) {
        resolver->announced = fact_resolver_discovery(resolver);
        listener->on_discovery(listener->data);
    }
}

static void on_object_changed(void *data, const KubeInformerOptions *informer, Str key) {
    const FactResolver *resolver = data;
    const FactListener *listener = &resolver->options.listener;
    if (!listener->on_object_change)
        return;
    const KubeDiscovery *discovery = informer->is_plural ? fact_resolver_discovery(resolver) : NULL;
    const KubeResource *found =
        discovery ? kube_discovery_find(discovery, informer->gvk, true) : NULL;
    listener->on_object_change(listener->data, found ? found->info.gvk : informer->gvk, key);
    // Whoever has found the resource missing knows it only by its plural.
    if (found && key.len == 0)
        listener->on_object_change(listener->data, informer->gvk, key);
}

void fact_resolver_refresh_discovery(FactResolver *resolver) {
    discovery_cache_refresh(resolver->discovery);
}

bool fact_resolver_set_needs(FactResolver *resolver, const PolicyNeeds *needs, Diag *diag) {
    if (!informer_set_update(resolver->informers, needs))
        return diag_no_memory(diag);
    resolver->knows_needs = true;
    resolver->needs_discovery = needs->watches.len > 0;
    resolver->needs_schemas = needs->schemas.len > 0;
    on_cache_changed(resolver);
    return true;
}

static bool open_caches(FactResolver *resolver) {
    FactCacheOptions caches = {.client = resolver->options.client,
                               .advice = resolver->options.advice,
                               .changed = on_cache_changed,
                               .object_changed = on_object_changed,
                               .data = resolver};
    if (resolver_is_watching(resolver)) {
        resolver->rcu = caches.rcu =
            kube_rcu_open(kube_client_loop(caches.client), resolver->options.reader_count);
        resolver->informers = informer_set_open(&caches);
        resolver->discovery = discovery_cache_open(&caches);
        if (!resolver->rcu || !resolver->informers || !resolver->discovery)
            return false;
    }
    resolver->schemas = schema_cache_open(&caches);
    return resolver->schemas != NULL;
}

FactResolver *fact_resolver_open(const FactResolverOptions *options) {
    FactResolver *resolver = calloc(1, sizeof *resolver);
    if (!resolver)
        return NULL;
    resolver->options = *options;
    linked_list_init(&resolver->open_questions);
    loop_timer_init(kube_client_loop(options->client), &resolver->timeout_timer, resolver);
    if (open_caches(resolver))
        return resolver;
    fact_resolver_close(resolver);
    return NULL;
}

void fact_resolver_close(FactResolver *resolver) {
    if (!resolver)
        return;
    fact_questions_cancel(resolver);
    informer_set_close(resolver->informers);
    discovery_cache_close(resolver->discovery);
    schema_cache_close(resolver->schemas);
    if (resolver->rcu)
        kube_rcu_close(resolver->rcu);
    loop_timer_free_owner(&resolver->timeout_timer);
}

const KubeDiscovery *fact_resolver_discovery(const FactResolver *resolver) {
    return resolver_is_watching(resolver) ? discovery_cache_current(resolver->discovery)
                                          : resolver->options.discovery;
}

bool fact_resolver_is_ready(const FactResolver *resolver) {
    return resolver->is_ready;
}

void fact_resolver_enter(const FactResolver *resolver, size_t reader) {
    kube_rcu_read_lock(resolver->rcu, reader);
}

void fact_resolver_leave(const FactResolver *resolver, size_t reader) {
    kube_rcu_read_unlock(resolver->rcu, reader);
}
