// facts/resolver.c: the live view's life, and which caches it keeps.
#include "facts/internal.h"

#include <stdlib.h>

#define LINGER_MS 10000
// Longer than a cache pauses between tries.
#define RECOVERY_MS 4500

static PolicyWatch need_of(const KubeInformer *cache) {
    const KubeInformerOptions *options = kube_informer_options(cache);
    return (PolicyWatch){options->gvk, options->namespace_name, options->label_selector};
}

static const Watched *find_watched(const WatchTable *table, PolicyWatch wanted) {
    for (size_t i = 0; i < table->count; i++) {
        PolicyWatch need = need_of(table->items[i].cache);
        if (policy_watch_covers(need, wanted) && policy_watch_covers(wanted, need))
            return &table->items[i];
    }
    return NULL;
}

static int usefulness(const KubeInformer *cache) {
    KubeInformerState state = kube_informer_state(cache);
    return state == KUBE_INFORMER_CURRENT ? 3
           : kube_informer_store(cache)   ? 2
                                          : state == KUBE_INFORMER_STARTING;
}

// A wide one that is forbidden, or still listing, must not hide a narrow one that works.
const KubeInformer *live_find_cache(const FactResolver *resolver, PolicyWatch wanted) {
    const WatchTable *table = resolver->watches;
    const KubeInformer *best = NULL;
    for (size_t i = 0; i < table->count; i++) {
        const KubeInformer *cache = table->items[i].cache;
        if (policy_watch_covers(need_of(cache), wanted) &&
            (!best || usefulness(cache) > usefulness(best)))
            best = cache;
    }
    return best;
}

bool live_knows_unserved(const FactResolver *resolver, Gvk gvk) {
    const WatchTable *table = resolver->watches;
    for (size_t i = 0; i < table->count; i++) {
        const KubeInformer *cache = table->items[i].cache;
        if (gvk_eq(need_of(cache).gvk, gvk))
            return kube_informer_state(cache) == KUBE_INFORMER_NOT_SERVED &&
                   !kube_informer_store(cache);
    }
    return false;
}

const KubeInformer *kube_live_cache(const FactResolver *resolver, size_t index) {
    const WatchTable *table = resolver->watches;
    return index < table->needed ? table->items[index].cache : NULL;
}

// One policy whose params are out of reach must not keep the others from being served. A cache
// that fails while the API server answers has some such fault, as a dead conversion webhook is.
static bool is_settled(const FactResolver *resolver, const KubeInformer *cache) {
    KubeInformerState state = kube_informer_state(cache);
    if (state == KUBE_INFORMER_FAILING && resolver->reachable_since &&
        uv_now(resolver->bell.loop) - resolver->reachable_since >= RECOVERY_MS)
        return true;
    return kube_informer_store(cache) || state == KUBE_INFORMER_NOT_SERVED ||
           state == KUBE_INFORMER_FORBIDDEN;
}

static void on_change(void *data) {
    FactResolver *resolver = data;
    const WatchTable *table = resolver->watches;
    if (resolver->kinds.finished == 0 || resolver->kinds.error.message[0])
        resolver->reachable_since = 0;
    else if (resolver->reachable_since == 0)
        resolver->reachable_since = uv_now(resolver->bell.loop);
    bool is_ready =
        resolver->knows_needs && (!resolver->needs_params || resolver->kinds.finished > 0);
    for (size_t i = 0; is_ready && i < table->needed; i++)
        is_ready = is_settled(resolver, table->items[i].cache);
    if (is_ready && !resolver->is_ready)
        resolver->is_ready = true;
    live_review_questions(resolver);
}

static WatchTable *new_table(size_t capacity) {
    return calloc(1, sizeof(WatchTable) + capacity * sizeof(Watched));
}

static void stop_those_not_in(const WatchTable *table, const WatchTable *kept) {
    for (size_t i = 0; i < table->count; i++) {
        if (!find_watched(kept, need_of(table->items[i].cache)))
            kube_informer_stop(table->items[i].cache);
    }
}

static void on_prune_due(uv_timer_t *timer);

// Adds to `table` the caches that are to linger, publishes it, and stops the rest.
static void replace_table(FactResolver *resolver, WatchTable *table) {
    WatchTable *old = resolver->watches;
    uint64_t now = uv_now(resolver->prune_timer.loop);
    table->needed = table->count;
    for (size_t i = 0; i < old->count; i++) {
        Watched watched = old->items[i];
        watched.unneeded_since = watched.unneeded_since ? watched.unneeded_since : now;
        if (!find_watched(table, need_of(watched.cache)) &&
            now - watched.unneeded_since < LINGER_MS)
            table->items[table->count++] = watched;
    }
    atomic_store(&resolver->watches, table);
    stop_those_not_in(old, table);
    kube_rcu_retire(resolver->readers, old, free);
    if (table->count > table->needed)
        uv_timer_start(&resolver->prune_timer, on_prune_due, LINGER_MS, LINGER_MS);
    else
        uv_timer_stop(&resolver->prune_timer);
}

static void on_prune_due(uv_timer_t *timer) {
    FactResolver *resolver = timer->data;
    const WatchTable *old = resolver->watches;
    WatchTable *table = new_table(old->count);
    if (!table)
        return;
    for (; table->count < old->needed; table->count++)
        table->items[table->count] = old->items[table->count];
    replace_table(resolver, table);
}

static bool add_needed(FactResolver *resolver, WatchTable *table, PolicyWatch need) {
    if (find_watched(table, need))
        return true;
    const Watched *running = find_watched(resolver->watches, need);
    KubeInformerOptions options = {need.gvk,
                                   need.namespace_name,
                                   need.label_selector,
                                   .readers = resolver->readers,
                                   .changed = on_change,
                                   .data = resolver};
    KubeInformer *cache =
        running ? running->cache : kube_informer_start(resolver->client, &options);
    if (cache)
        table->items[table->count++] = (Watched){cache};
    return cache != NULL;
}

bool fact_resolver_set_needs(FactResolver *resolver, const PolicyNeeds *needs) {
    const WatchTable *old = resolver->watches;
    WatchTable *table = new_table(old->count + needs->watches.len + 1);
    if (!table)
        return false;
    bool started =
        needs->namespaces.len == 0 || add_needed(resolver, table, (PolicyWatch){NAMESPACE_KIND});
    for (size_t i = 0; started && i < needs->watches.len; i++)
        started = add_needed(resolver, table, needs->watches.items[i]);
    if (!started) {
        stop_those_not_in(table, old);
        free(table);
        return false;
    }
    replace_table(resolver, table);
    resolver->knows_needs = true;
    resolver->needs_params = needs->watches.len > 0;
    resolver->needs_schemas = needs->schemas.len > 0;
    on_change(resolver);
    return true;
}

static void on_handle_closed(uv_handle_t *handle) {
    FactResolver *resolver = handle->data;
    if (--resolver->open_handles == 0)
        free(resolver);
}

static bool open_parts(FactResolver *resolver, size_t reader_count) {
    uv_loop_t *loop = kube_client_loop(resolver->client);
    resolver->watches = new_table(0);
    resolver->readers = kube_rcu_open(loop, reader_count);
    resolver->schemas = schema_cache_open(resolver->client, resolver->readers, on_change, resolver);
    return resolver->watches && resolver->readers && resolver->schemas &&
           uv_async_init(loop, &resolver->bell, live_take_questions) == 0;
}

static void close_parts(FactResolver *resolver) {
    if (resolver->schemas)
        schema_cache_close(resolver->schemas);
    if (resolver->readers)
        kube_rcu_close(resolver->readers);
    free(resolver->watches);
}

FactResolver *fact_resolver_open(KubeClient *client, size_t reader_count) {
    FactResolver *resolver = malloc(sizeof *resolver);
    if (!resolver)
        return NULL;
    *resolver = (FactResolver){.client = client, .open_handles = 4};
    if (!open_parts(resolver, reader_count)) {
        close_parts(resolver);
        free(resolver);
        return NULL;
    }
    uv_timer_init(kube_client_loop(client), &resolver->deadline_timer);
    uv_timer_init(kube_client_loop(client), &resolver->prune_timer);
    resolver->bell.data = resolver->deadline_timer.data = resolver->prune_timer.data = resolver;
    resolver->kinds = (DiscoveryCache){client, resolver->readers, on_change, resolver};
    discovery_cache_start(&resolver->kinds);
    return resolver;
}

void fact_resolver_close(FactResolver *resolver) {
    live_drop_questions(resolver);
    stop_those_not_in(resolver->watches, &(WatchTable){0});
    discovery_cache_stop(&resolver->kinds, on_handle_closed);
    close_parts(resolver);
    uv_close((uv_handle_t *)&resolver->bell, on_handle_closed);
    uv_close((uv_handle_t *)&resolver->deadline_timer, on_handle_closed);
    uv_close((uv_handle_t *)&resolver->prune_timer, on_handle_closed);
}

const KubeDiscovery *fact_resolver_discovery(const FactResolver *resolver) {
    return discovery_cache_current(&resolver->kinds);
}

KubeRcu *kube_live_readers(const FactResolver *resolver) {
    return resolver->readers;
}

bool fact_resolver_is_ready(const FactResolver *resolver) {
    return resolver->is_ready;
}
