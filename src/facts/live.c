// facts/live.c: the live view's life, and which caches it keeps.
#include "facts/live_state.h"

#include <stdlib.h>

#define LINGER_MS 10000
// Longer than a cache pauses between tries.
#define RECOVERY_MS 4500

static WatchNeed need_of(const KubeCache *cache) {
    const KubeCacheOptions *options = kube_cache_options(cache);
    return (WatchNeed){options->gvk, options->namespace_name, options->label_selector};
}

static const Watched *find_watched(const WatchTable *table, WatchNeed wanted) {
    for (size_t i = 0; i < table->count; i++) {
        WatchNeed need = need_of(table->items[i].cache);
        if (watch_covers(need, wanted) && watch_covers(wanted, need))
            return &table->items[i];
    }
    return NULL;
}

static int usefulness(const KubeCache *cache) {
    KubeCacheState state = kube_cache_state(cache);
    return state == KUBE_CACHE_CURRENT  ? 3
           : kube_cache_contents(cache) ? 2
                                        : state == KUBE_CACHE_STARTING;
}

// A wide one that is forbidden, or still listing, must not hide a narrow one that works.
const KubeCache *live_find_cache(const KubeLive *live, WatchNeed wanted) {
    const WatchTable *table = live->watches;
    const KubeCache *best = NULL;
    for (size_t i = 0; i < table->count; i++) {
        const KubeCache *cache = table->items[i].cache;
        if (watch_covers(need_of(cache), wanted) && (!best || usefulness(cache) > usefulness(best)))
            best = cache;
    }
    return best;
}

bool live_knows_unserved(const KubeLive *live, Gvk gvk) {
    const WatchTable *table = live->watches;
    for (size_t i = 0; i < table->count; i++) {
        const KubeCache *cache = table->items[i].cache;
        if (gvk_eq(need_of(cache).gvk, gvk))
            return kube_cache_state(cache) == KUBE_CACHE_NOT_SERVED && !kube_cache_contents(cache);
    }
    return false;
}

const KubeCache *kube_live_cache(const KubeLive *live, size_t index) {
    const WatchTable *table = live->watches;
    return index < table->needed ? table->items[index].cache : NULL;
}

// One policy whose params are out of reach must not keep the others from being served. A cache
// that fails while the API server answers has some such fault, as a dead conversion webhook is.
static bool is_settled(const KubeLive *live, const KubeCache *cache) {
    KubeCacheState state = kube_cache_state(cache);
    if (state == KUBE_CACHE_FAILING && live->reachable_since &&
        uv_now(live->bell.loop) - live->reachable_since >= RECOVERY_MS)
        return true;
    return kube_cache_contents(cache) || state == KUBE_CACHE_NOT_SERVED ||
           state == KUBE_CACHE_FORBIDDEN;
}

static void on_change(void *data) {
    KubeLive *live = data;
    const WatchTable *table = live->watches;
    if (live->kinds.finished == 0 || live->kinds.error.message[0])
        live->reachable_since = 0;
    else if (live->reachable_since == 0)
        live->reachable_since = uv_now(live->bell.loop);
    bool is_ready = live->knows_needs && (!live->needs_params || live->kinds.finished > 0);
    for (size_t i = 0; is_ready && i < table->needed; i++)
        is_ready = is_settled(live, table->items[i].cache);
    if (is_ready && !live->is_ready)
        live->is_ready = true;
    live_review_questions(live);
}

static WatchTable *new_table(size_t capacity) {
    return calloc(1, sizeof(WatchTable) + capacity * sizeof(Watched));
}

static void stop_those_not_in(const WatchTable *table, const WatchTable *kept) {
    for (size_t i = 0; i < table->count; i++) {
        if (!find_watched(kept, need_of(table->items[i].cache)))
            kube_cache_stop(table->items[i].cache);
    }
}

static void on_prune_due(uv_timer_t *timer);

// Adds to `table` the caches that are to linger, publishes it, and stops the rest.
static void replace_table(KubeLive *live, WatchTable *table) {
    WatchTable *old = live->watches;
    uint64_t now = uv_now(live->prune_timer.loop);
    table->needed = table->count;
    for (size_t i = 0; i < old->count; i++) {
        Watched watched = old->items[i];
        watched.unneeded_since = watched.unneeded_since ? watched.unneeded_since : now;
        if (!find_watched(table, need_of(watched.cache)) &&
            now - watched.unneeded_since < LINGER_MS)
            table->items[table->count++] = watched;
    }
    atomic_store(&live->watches, table);
    stop_those_not_in(old, table);
    kube_readers_retire(live->readers, old, free);
    if (table->count > table->needed)
        uv_timer_start(&live->prune_timer, on_prune_due, LINGER_MS, LINGER_MS);
    else
        uv_timer_stop(&live->prune_timer);
}

static void on_prune_due(uv_timer_t *timer) {
    KubeLive *live = timer->data;
    const WatchTable *old = live->watches;
    WatchTable *table = new_table(old->count);
    if (!table)
        return;
    for (; table->count < old->needed; table->count++)
        table->items[table->count] = old->items[table->count];
    replace_table(live, table);
}

static bool add_needed(KubeLive *live, WatchTable *table, WatchNeed need) {
    if (find_watched(table, need))
        return true;
    const Watched *running = find_watched(live->watches, need);
    KubeCacheOptions options = {need.gvk,
                                need.namespace_name,
                                need.label_selector,
                                .readers = live->readers,
                                .changed = on_change,
                                .data = live};
    KubeCache *cache = running ? running->cache : kube_cache_start(live->client, &options);
    if (cache)
        table->items[table->count++] = (Watched){cache};
    return cache != NULL;
}

bool kube_live_set_needs(KubeLive *live, const PolicyNeeds *needs) {
    const WatchTable *old = live->watches;
    WatchTable *table = new_table(old->count + needs->watches.len + 1);
    if (!table)
        return false;
    bool started =
        needs->namespaces.len == 0 || add_needed(live, table, (WatchNeed){NAMESPACE_KIND});
    for (size_t i = 0; started && i < needs->watches.len; i++)
        started = add_needed(live, table, needs->watches.items[i]);
    if (!started) {
        stop_those_not_in(table, old);
        free(table);
        return false;
    }
    replace_table(live, table);
    live->knows_needs = true;
    live->needs_params = needs->watches.len > 0;
    live->needs_schemas = needs->schemas.len > 0;
    on_change(live);
    return true;
}

static void on_handle_closed(uv_handle_t *handle) {
    KubeLive *live = handle->data;
    if (--live->open_handles == 0)
        free(live);
}

static bool open_parts(KubeLive *live, size_t reader_count) {
    uv_loop_t *loop = kube_client_loop(live->client);
    live->watches = new_table(0);
    live->readers = kube_readers_open(loop, reader_count);
    live->schemas = live_schemas_open(live->client, live->readers, on_change, live);
    return live->watches && live->readers && live->schemas &&
           uv_async_init(loop, &live->bell, live_take_questions) == 0;
}

static void close_parts(KubeLive *live) {
    if (live->schemas)
        live_schemas_close(live->schemas);
    if (live->readers)
        kube_readers_close(live->readers);
    free(live->watches);
}

KubeLive *kube_live_open(KubeClient *client, size_t reader_count) {
    KubeLive *live = malloc(sizeof *live);
    if (!live)
        return NULL;
    *live = (KubeLive){.client = client, .open_handles = 4};
    if (!open_parts(live, reader_count)) {
        close_parts(live);
        free(live);
        return NULL;
    }
    uv_timer_init(kube_client_loop(client), &live->deadline_timer);
    uv_timer_init(kube_client_loop(client), &live->prune_timer);
    live->bell.data = live->deadline_timer.data = live->prune_timer.data = live;
    live->kinds = (LiveKinds){client, live->readers, on_change, live};
    live_kinds_start(&live->kinds);
    return live;
}

void kube_live_close(KubeLive *live) {
    live_drop_questions(live);
    stop_those_not_in(live->watches, &(WatchTable){0});
    live_kinds_stop(&live->kinds, on_handle_closed);
    close_parts(live);
    uv_close((uv_handle_t *)&live->bell, on_handle_closed);
    uv_close((uv_handle_t *)&live->deadline_timer, on_handle_closed);
    uv_close((uv_handle_t *)&live->prune_timer, on_handle_closed);
}

const KubeDiscovery *kube_live_discovery(const KubeLive *live) {
    return live_kinds_current(&live->kinds);
}

KubeReaders *kube_live_readers(const KubeLive *live) {
    return live->readers;
}

bool kube_live_is_ready(const KubeLive *live) {
    return live->is_ready;
}
