#include "facts/discovery_cache.h"

#include "host/log.h"

#include <stdatomic.h>
#include <stdlib.h>

// With an ETag, a look that finds no change is one request with an empty reply.
#define CHEAP_POLL_MS 5000
#define COSTLY_POLL_MS 60000
#define RETRY_MS 1000
// However many requests name kinds that do not exist.
#define SHORTEST_GAP_MS 100
#define MAX_MEMORY (512 * MIB)

struct DiscoverySnapshot {
    KubeRcuHead retired;
    Arena arena;
    const KubeDiscovery *discovery;
};

static void free_snapshot(void *data) {
    DiscoverySnapshot *snapshot = data;
    if (snapshot)
        arena_free(&snapshot->arena);
    free(snapshot);
}

static void attempt(uv_timer_t *timer);

static void schedule(DiscoveryCache *kinds) {
    const KubeDiscovery *known = discovery_cache_current(kinds);
    uint64_t gap = known && known->etag.len ? CHEAP_POLL_MS : COSTLY_POLL_MS;
    if (kinds->is_wanted)
        gap = SHORTEST_GAP_MS;
    else if (!known)
        gap = RETRY_MS;
    uint64_t passed = uv_now(kinds->timer.loop) - kinds->started_at;
    uv_timer_start(&kinds->timer, attempt, gap > passed ? gap - passed : 0, 0);
}

static void on_discovered(void *data, const KubeDiscovery *discovery, const Diag *error) {
    DiscoveryCache *kinds = data;
    if (error && !kinds->error.message[0])
        log_diag(LOG_WARN, "cannot learn the cluster's kinds", error);
    kinds->error = error ? *error : (Diag){0};
    if (discovery) {
        kinds->next->discovery = discovery;
        kube_rcu_retire(kinds->readers, atomic_exchange(&kinds->current, kinds->next),
                        free_snapshot);
    } else {
        free_snapshot(kinds->next);
    }
    kinds->next = NULL;
    kinds->work = NULL;
    kinds->finished++;
    schedule(kinds);
    kinds->changed(kinds->data);
}

static void attempt(uv_timer_t *timer) {
    DiscoveryCache *kinds = timer->data;
    const KubeDiscovery *known = discovery_cache_current(kinds);
    kinds->is_wanted = false;
    kinds->started_at = uv_now(timer->loop);
    kinds->next = malloc(sizeof *kinds->next);
    if (kinds->next) {
        kinds->next->arena = arena_make(MAX_MEMORY);
        kinds->work = kube_discover(kinds->client, &kinds->next->arena,
                                    known ? known->etag : STR(""), on_discovered, kinds);
    }
    if (!kinds->work)
        on_discovered(kinds, NULL, &(Diag){.message = "out of memory"});
}

void discovery_cache_start(DiscoveryCache *kinds) {
    uv_timer_init(kube_client_loop(kinds->client), &kinds->timer);
    kinds->timer.data = kinds;
    uv_timer_start(&kinds->timer, attempt, 0, 0);
}

void discovery_cache_stop(DiscoveryCache *kinds, uv_close_cb closed) {
    if (kinds->work)
        kube_discover_cancel(kinds->work);
    free_snapshot(kinds->next);
    free_snapshot(kinds->current);
    kinds->timer.data = kinds->data;
    uv_close((uv_handle_t *)&kinds->timer, closed);
}

uint64_t discovery_cache_refresh(DiscoveryCache *kinds) {
    kinds->is_wanted = true;
    if (!kinds->work)
        schedule(kinds);
    return kinds->finished + (kinds->work ? 2 : 1);
}

const KubeDiscovery *discovery_cache_current(const DiscoveryCache *kinds) {
    const DiscoverySnapshot *snapshot = kinds->current;
    return snapshot ? snapshot->discovery : NULL;
}
