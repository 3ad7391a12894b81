#include "webhook/cluster_source.h"

#include "host/log.h"
#include "host/time_zones.h"
#include "offline/layered_view.h"
#include "webhook/status/metrics.h"

#include <stdatomic.h>

struct ClusterSource {
    KubeClient *client;
    FactResolver *live;
    KubeRcu *readers;
    size_t thread_count;
    atomic_size_t threads_seen;
};

static _Thread_local struct {
    const ClusterSource *source;
    size_t number;
} this_reader;

static bool enter(ClusterSource *source) {
    if (this_reader.source != source) {
        this_reader.source = source;
        this_reader.number = atomic_fetch_add(&source->threads_seen, 1);
    }
    if (this_reader.number >= source->thread_count)
        return false;
    kube_rcu_read_lock(source->readers, this_reader.number);
    return true;
}

static void leave(void *self) {
    kube_rcu_read_unlock(((ClusterSource *)self)->readers, this_reader.number);
}

static void wake(void *worker, uint64_t request) {
    waker_wake((Waker){worker, request});
}

typedef struct {
    KubeLiveRun live;
    LayeredView layers;
} RunState;

static bool open_view(void *self, Arena *arena, const LoadedPolicies *policies, Ticket *ticket,
                      ClusterView *out) {
    ClusterSource *source = self;
    RunState *state = ARENA_RAW(arena, RunState, 1);
    if (!state || !enter(source) || !arena_defer(arena, leave, source))
        return false;
    KubeWaker waker = {wake, ticket->waker.worker, ticket->waker.request};
    state->live = (KubeLiveRun){source->live, waker, &ticket->memo, &ticket->waiting};
    *out = kube_live_view(&state->live);
    if (policies->objects.len > 0) {
        state->layers = (LayeredView){policies->cluster, *out};
        *out = layered_view(&state->layers);
    }
    out->time_zone = time_zones_find;
    return true;
}

static void forget(void *self, void *memo) {
    (void)self;
    kube_live_forget(memo);
}

static const char *problem(void *self) {
    return fact_resolver_is_ready(((ClusterSource *)self)->live)
               ? NULL
               : "the caches have not been filled";
}

static void add_notes(void *self, Buf *out) {
    ClusterSource *source = self;
    if (!enter(source))
        return;
    const KubeInformer *cache;
    for (size_t i = 0; (cache = kube_live_cache(source->live, i)); i++) {
        Gvk gvk = kube_informer_options(cache)->gvk;
        Str namespace_name = kube_informer_options(cache)->namespace_name;
        Str selector = kube_informer_options(cache)->label_selector;
        buf_printf(out, "    cache of %.*s%s%.*s %.*s%s%.*s%s%.*s: %s\n", STR_ARG(gvk.group),
                   gvk.group.len ? "/" : "", STR_ARG(gvk.version), STR_ARG(gvk.kind),
                   namespace_name.len ? " in " : "", STR_ARG(namespace_name),
                   selector.len ? " with " : "", STR_ARG(selector),
                   kube_informer_state_names[kube_informer_state(cache)]);
    }
    leave(source);
}

// Leaves the braces open, for a further label. Prometheus keeps `namespace` for the pod's own.
static void start_sample(Buf *out, const char *name, const KubeInformer *cache) {
    Gvk gvk = kube_informer_options(cache)->gvk;
    buf_printf(out, "%s{", name);
    if (kube_informer_options(cache)->label_selector.len > 0) {
        prometheus_add_label(out, "selector", kube_informer_options(cache)->label_selector);
        buf_add_char(out, ',');
    }
    prometheus_add_label(out, "watched_namespace", kube_informer_options(cache)->namespace_name);
    buf_add_char(out, ',');
    prometheus_add_label(out, "group", gvk.group);
    buf_add_char(out, ',');
    prometheus_add_label(out, "version", gvk.version);
    buf_add_char(out, ',');
    prometheus_add_label(out, "kind", gvk.kind);
}

static void add_states(const FactResolver *live, Buf *out) {
    prometheus_add_heading(out, "usher_cache_state", "gauge",
                           "1 for the state that a cache is in.");
    const KubeInformer *cache;
    for (size_t i = 0; (cache = kube_live_cache(live, i)); i++) {
        KubeInformerState current = kube_informer_state(cache);
        for (KubeInformerState state = 0; state < KUBE_INFORMER_STATE_COUNT; state++) {
            start_sample(out, "usher_cache_state", cache);
            buf_printf(out, ",state=\"%s\"} %d\n", kube_informer_state_names[state],
                       state == current);
        }
    }
}

static uint64_t object_count(const KubeInformer *cache) {
    const KubeStore *contents = kube_informer_store(cache);
    return contents ? kube_store_count(contents) : 0;
}

static uint64_t byte_count(const KubeInformer *cache) {
    const KubeStore *contents = kube_informer_store(cache);
    return contents ? kube_store_bytes(contents) : 0;
}

static void add_metrics(void *self, Buf *out) {
    static const struct {
        const char *name, *type, *help;
        uint64_t (*read)(const KubeInformer *);
    } numbers[] = {
        {"usher_cache_objects", "gauge", "Objects in a cache.", object_count},
        {"usher_cache_bytes", "gauge", "Memory that those objects take.", byte_count},
        {"usher_cache_lists_total", "counter", "Times that a cache has listed all its objects.",
         kube_informer_list_count},
    };
    ClusterSource *source = self;
    if (!enter(source))
        return;
    add_states(source->live, out);
    for (size_t n = 0; n < COUNT_OF(numbers); n++) {
        prometheus_add_heading(out, numbers[n].name, numbers[n].type, numbers[n].help);
        const KubeInformer *cache;
        for (size_t i = 0; (cache = kube_live_cache(source->live, i)); i++) {
            start_sample(out, numbers[n].name, cache);
            buf_printf(out, "} %llu\n", (unsigned long long)numbers[n].read(cache));
        }
    }
    leave(source);
}

ViewSource cluster_source_views(ClusterSource *source) {
    return (ViewSource){.self = source,
                        .open = open_view,
                        .forget = forget,
                        .problem = problem,
                        .add_notes = add_notes,
                        .add_metrics = add_metrics};
}

bool cluster_source_open(Arena *arena, uv_loop_t *loop, const KubeConfig *config, size_t threads,
                         ClusterSource **out, Diag *diag) {
    ClusterSource *source = ARENA_NEW(arena, ClusterSource, 1);
    if (!source)
        return diag_no_memory(diag);
    if (!kube_client_open(loop, config, &source->client, diag))
        return false;
    source->live = fact_resolver_open(source->client, threads);
    if (!source->live) {
        kube_client_close(source->client);
        return diag_no_memory(diag);
    }
    source->readers = kube_live_readers(source->live);
    source->thread_count = threads;
    LOG(LOG_INFO, "reading a cluster", log_str("server", url_origin(arena, &config->server)),
        log_str("context", config->context));
    *out = source;
    return true;
}

void cluster_source_close(ClusterSource *source) {
    if (!source)
        return;
    fact_resolver_close(source->live);
    kube_client_close(source->client);
}

bool cluster_source_prepare(ClusterSource *source, const PolicySet *set, Diag *diag) {
    return fact_resolver_set_needs(source->live, policy_set_needs(set)) || diag_no_memory(diag);
}

KubeClient *cluster_source_client(const ClusterSource *source) {
    return source->client;
}

FactResolver *cluster_source_live(const ClusterSource *source) {
    return source->live;
}
