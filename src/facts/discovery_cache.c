#include "facts/discovery_cache.h"

#include "host/log.h"
#include "host/loop.h"

#include <stdatomic.h>
#include <stdlib.h>

// With an ETag, a poll that finds no change is one request with an empty reply.
#define CHEAP_POLL_MS 5000
#define COSTLY_POLL_MS 60000
#define RETRY_MS 1000
// Protects the API server from a stream of reviews that name kinds which do not exist.
#define SHORTEST_GAP_MS 100
#define MAX_MEMORY (512 * MIB)

typedef struct {
    KubeRcuHead rcu_head;
    Arena arena;
    const KubeDiscovery *discovery;
} DiscoverySnapshot;

struct DiscoveryCache {
    FactCacheOptions options;
    _Atomic(DiscoverySnapshot *) current;
    DiscoverySnapshot *next; // is being filled by `call`
    KubeDiscoveryCall *call;
    uv_timer_t timer;
    uint64_t attempts, started_at;
    bool wants_refresh;
    Diag error;
};

static void free_snapshot(void *data) {
    DiscoverySnapshot *snapshot = data;
    if (snapshot)
        arena_free(&snapshot->arena);
    free(snapshot);
}

static void attempt(uv_timer_t *timer);

static void schedule(DiscoveryCache *cache) {
    const KubeDiscovery *known = discovery_cache_current(cache);
    uint64_t gap = known && known->etag.len ? CHEAP_POLL_MS : COSTLY_POLL_MS;
    if (cache->wants_refresh)
        gap = SHORTEST_GAP_MS;
    else if (!known)
        gap = RETRY_MS;
    uint64_t passed = uv_now(cache->timer.loop) - cache->started_at;
    uv_timer_start(&cache->timer, attempt, gap > passed ? gap - passed : 0, 0);
}

static void on_discovered(void *data, const KubeDiscovery *discovery, const Diag *error) {
    DiscoveryCache *cache = data;
    if (error && !cache->error.message[0])
        log_diag(LOG_WARN, "cannot learn the cluster's kinds", error);
    cache->error = error ? *error : (Diag){0};
    if (discovery) {
        cache->next->discovery = discovery;
        kube_rcu_retire(cache->options.rcu, atomic_exchange(&cache->current, cache->next),
                        free_snapshot);
    } else {
        free_snapshot(cache->next);
    }
    cache->next = NULL;
    cache->call = NULL;
    cache->attempts++;
    schedule(cache);
    cache->options.changed(cache->options.data);
}

static void attempt(uv_timer_t *timer) {
    DiscoveryCache *cache = timer->data;
    const KubeDiscovery *known = discovery_cache_current(cache);
    cache->wants_refresh = false;
    cache->started_at = uv_now(timer->loop);
    cache->next = malloc(sizeof *cache->next);
    if (cache->next) {
        cache->next->arena = arena_make(MAX_MEMORY);
        cache->call = kube_discover(cache->options.client, &cache->next->arena,
                                    known ? known->etag : STR(""), on_discovered, cache);
    }
    if (!cache->call)
        on_discovered(cache, NULL, &(Diag){.message = "out of memory"});
}

DiscoveryCache *discovery_cache_open(const FactCacheOptions *options) {
    DiscoveryCache *cache = malloc(sizeof *cache);
    if (!cache)
        return NULL;
    *cache = (DiscoveryCache){.options = *options};
    loop_timer_init(kube_client_loop(options->client), &cache->timer, cache);
    uv_timer_start(&cache->timer, attempt, 0, 0);
    return cache;
}

void discovery_cache_close(DiscoveryCache *cache) {
    if (!cache)
        return;
    if (cache->call)
        kube_discover_cancel(cache->call);
    free_snapshot(cache->next);
    free_snapshot(cache->current);
    loop_timer_free_owner(&cache->timer);
}

uint64_t discovery_cache_attempts(const DiscoveryCache *cache) {
    return cache->attempts;
}

Str discovery_cache_error(const DiscoveryCache *cache) {
    return str_from(cache->error.message);
}

uint64_t discovery_cache_refresh(DiscoveryCache *cache) {
    cache->wants_refresh = true;
    if (!cache->call)
        schedule(cache);
    return cache->attempts + (cache->call ? 2 : 1);
}

const KubeDiscovery *discovery_cache_current(const DiscoveryCache *cache) {
    const DiscoverySnapshot *snapshot = cache->current;
    return snapshot ? snapshot->discovery : NULL;
}
