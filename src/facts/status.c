// facts/status.c: the state of the informers, for /readyz and /metrics. Users know them as caches.
#include "facts/internal.h"

#include "base/utf8.h"
#include "host/prometheus.h"

void fact_resolver_add_notes(const FactResolver *resolver, size_t reader, Buf *out) {
    fact_resolver_enter(resolver, reader);
    const KubeInformer *informer;
    for (size_t i = 0; (informer = informer_set_at(resolver->informers, i)); i++) {
        const KubeInformerOptions *options = kube_informer_options(informer);
        Gvk gvk = options->gvk;
        Str namespace_name = options->namespace_name, selector = options->label_selector;
        Buf line = {0};
        buf_printf(&line, "    cache of %.*s%s%.*s %.*s%s%.*s%s%.*s: %s", STR_ARG(gvk.group),
                   gvk.group.len ? "/" : "", STR_ARG(gvk.version), STR_ARG(gvk.kind),
                   namespace_name.len ? " in " : "", STR_ARG(namespace_name),
                   selector.len ? " with " : "", STR_ARG(selector),
                   kube_informer_state_names[kube_informer_state(informer)]);
        utf8_add_printable(out, buf_str(&line));
        buf_add_char(out, '\n');
        buf_free(&line);
    }
    fact_resolver_leave(resolver, reader);
}

// Leaves the braces open, for a further label. The label is not called `namespace`, because
// Prometheus uses that name for the namespace of the pod that it scrapes.
static void start_sample(Buf *out, const char *name, const KubeInformer *informer) {
    const KubeInformerOptions *options = kube_informer_options(informer);
    buf_printf(out, "%s{", name);
    if (options->label_selector.len > 0) {
        prometheus_add_label(out, "selector", options->label_selector);
        buf_add_char(out, ',');
    }
    prometheus_add_label(out, "watched_namespace", options->namespace_name);
    buf_add_char(out, ',');
    prometheus_add_label(out, "group", options->gvk.group);
    buf_add_char(out, ',');
    prometheus_add_label(out, "version", options->gvk.version);
    buf_add_char(out, ',');
    prometheus_add_label(out, "kind", options->gvk.kind);
}

static void add_states(const FactResolver *resolver, Buf *out) {
    prometheus_add_heading(out, "usher_cache_state", "gauge",
                           "1 for the state that a cache is in.");
    const KubeInformer *informer;
    for (size_t i = 0; (informer = informer_set_at(resolver->informers, i)); i++) {
        KubeInformerState current = kube_informer_state(informer);
        for (KubeInformerState state = 0; state < KUBE_INFORMER_STATE_COUNT; state++) {
            start_sample(out, "usher_cache_state", informer);
            buf_printf(out, ",state=\"%s\"} %d\n", kube_informer_state_names[state],
                       state == current);
        }
    }
}

static uint64_t object_count(const KubeInformer *informer) {
    const KubeStore *store = kube_informer_store(informer);
    return store ? kube_store_count(store) : 0;
}

static uint64_t byte_count(const KubeInformer *informer) {
    const KubeStore *store = kube_informer_store(informer);
    return store ? kube_store_bytes(store) : 0;
}

void fact_resolver_add_metrics(const FactResolver *resolver, size_t reader, Buf *out) {
    static const struct {
        const char *name, *type, *help;
        uint64_t (*read)(const KubeInformer *);
    } numbers[] = {
        {"usher_cache_objects", "gauge", "Objects in a cache.", object_count},
        {"usher_cache_bytes", "gauge", "Memory that those objects take.", byte_count},
        {"usher_cache_lists_total", "counter", "Times that a cache has listed all its objects.",
         kube_informer_list_count},
        {"usher_cache_silent_watches_total", "counter",
         "Watches that were replaced because they had gone silent.", kube_informer_silent_count},
    };
    fact_resolver_enter(resolver, reader);
    add_states(resolver, out);
    for (size_t n = 0; n < COUNT_OF(numbers); n++) {
        prometheus_add_heading(out, numbers[n].name, numbers[n].type, numbers[n].help);
        const KubeInformer *informer;
        for (size_t i = 0; (informer = informer_set_at(resolver->informers, i)); i++) {
            start_sample(out, numbers[n].name, informer);
            buf_printf(out, "} %llu\n", (unsigned long long)numbers[n].read(informer));
        }
    }
    fact_resolver_leave(resolver, reader);
}
