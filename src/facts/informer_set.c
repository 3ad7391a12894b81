#include "facts/informer_set.h"

#include "data/scalar/names.h"
#include "host/loop.h"
#include "host/quota.h"
#include "k8s/request.h"

#include <stdatomic.h>
#include <stdlib.h>

// How long an informer outlives the last policy that needed it.
#define LINGER_MS 10000

typedef struct {
    KubeInformer *informer;
    uint64_t unneeded_since; // 0 while it is needed
} InformerEntry;

// Replaced whole, never changed. The needed informers come first.
typedef struct {
    KubeRcuHead rcu_head;
    size_t count, needed;
    InformerEntry items[];
} InformerTable;

struct InformerSet {
    FactCacheOptions options;
    _Atomic(InformerTable *) table;
    uv_timer_t prune_timer;
    size_t max_bytes;  // of one informer
    size_t used_count; // the informers that reviews have lately read
};

static PolicyWatch watch_of(const KubeInformer *informer) {
    const KubeInformerOptions *options = kube_informer_options(informer);
    return (PolicyWatch){.gvk = options->gvk,
                         .namespace_name = options->namespace_name,
                         .label_selector = options->label_selector,
                         .is_plural = options->is_plural,
                         .is_confined = options->is_confined};
}

// ---- Reading ----

static int usefulness(const KubeInformer *informer) {
    KubeInformerState state = kube_informer_state(informer);
    return state == KUBE_INFORMER_CURRENT  ? 3
           : kube_informer_store(informer) ? 2
                                           : state == KUBE_INFORMER_STARTING;
}

// An informer for all namespaces that is forbidden, or still listing, must not hide a working
// informer for one namespace. If both work, the narrow one is better, because it does not have to
// work through the events of other namespaces.
static bool is_better(const KubeInformer *informer, const KubeInformer *other) {
    int difference = usefulness(informer) - usefulness(other);
    return difference > 0 || (difference == 0 && watch_of(informer).namespace_name.len > 0);
}

const KubeInformer *informer_set_find(const InformerSet *set, PolicyWatch wanted) {
    const InformerTable *table = set->table;
    const KubeInformer *best = NULL;
    for (size_t i = 0; i < table->count; i++) {
        const KubeInformer *informer = table->items[i].informer;
        if (!policy_watch_covers(watch_of(informer), wanted))
            continue;
        kube_informer_want_checks(informer);
        if (!best || is_better(informer, best))
            best = informer;
    }
    return best;
}

bool informer_set_is_impossible_namespace(Str name) {
    return name.len > 0 && names_problem(NAME_DNS_LABEL, name) != NULL;
}

// A confined informer also counts a cluster-scoped kind as not served, so it proves nothing.
bool informer_set_knows_unserved(const InformerSet *set, Gvk name, bool is_plural) {
    const InformerTable *table = set->table;
    for (size_t i = 0; i < table->count; i++) {
        const KubeInformer *informer = table->items[i].informer;
        PolicyWatch watch = watch_of(informer);
        if (gvk_eq(watch.gvk, name) && watch.is_plural == is_plural && !watch.is_confined)
            return kube_informer_state(informer) == KUBE_INFORMER_NOT_SERVED &&
                   !kube_informer_store(informer);
    }
    return false;
}

const KubeInformer *informer_set_at(const InformerSet *set, size_t index) {
    const InformerTable *table = set->table;
    return index < table->needed ? table->items[index].informer : NULL;
}

// ---- Changing ----

static InformerTable *new_table(size_t capacity) {
    return calloc(1, sizeof(InformerTable) + capacity * sizeof(InformerEntry));
}

static KubeInformer *find_exact(const InformerTable *table, PolicyWatch wanted) {
    for (size_t i = 0; i < table->count; i++) {
        PolicyWatch watch = watch_of(table->items[i].informer);
        if (policy_watch_covers(watch, wanted) && policy_watch_covers(wanted, watch))
            return table->items[i].informer;
    }
    return NULL;
}

static void stop_all_except(const InformerTable *table, const InformerTable *kept) {
    for (size_t i = 0; i < table->count; i++)
        if (!find_exact(kept, watch_of(table->items[i].informer)))
            kube_informer_stop(table->items[i].informer);
}

static void on_prune_due(uv_timer_t *timer);

// `table` holds the needed informers. Adds those that are to linger, publishes the table, and stops
// the rest.
static void replace_table(InformerSet *set, InformerTable *table) {
    InformerTable *old = set->table;
    uint64_t now = uv_now(set->prune_timer.loop);
    table->needed = table->count;
    for (size_t i = 0; i < old->count; i++) {
        InformerEntry entry = old->items[i];
        entry.unneeded_since = entry.unneeded_since ? entry.unneeded_since : now;
        if (!find_exact(table, watch_of(entry.informer)) && now - entry.unneeded_since < LINGER_MS)
            table->items[table->count++] = entry;
    }
    atomic_store(&set->table, table);
    stop_all_except(old, table);
    kube_rcu_retire(set->options.rcu, old, free);
    if (table->count > table->needed)
        uv_timer_start(&set->prune_timer, on_prune_due, LINGER_MS, LINGER_MS);
    else
        uv_timer_stop(&set->prune_timer);
}

static void on_prune_due(uv_timer_t *timer) {
    InformerSet *set = timer->data;
    const InformerTable *old = set->table;
    InformerTable *table = new_table(old->count);
    if (!table)
        return;
    for (; table->count < old->needed; table->count++)
        table->items[table->count] = old->items[table->count];
    replace_table(set, table);
}

static void on_informer_change(void *data, const KubeInformer *informer, Str key) {
    const InformerSet *set = data;
    if (key.len == 0)
        set->options.changed(set->options.data);
    set->options.object_changed(set->options.data, kube_informer_options(informer), key);
}

static bool add_needed(InformerSet *set, InformerTable *table, PolicyWatch watch) {
    if (find_exact(table, watch) || informer_set_is_impossible_namespace(watch.namespace_name))
        return true;
    KubeInformerOptions options = {.gvk = watch.gvk,
                                   .namespace_name = watch.namespace_name,
                                   .label_selector = watch.label_selector,
                                   .is_plural = watch.is_plural,
                                   .is_confined = watch.is_confined,
                                   .rcu = set->options.rcu,
                                   .max_bytes = set->max_bytes,
                                   .wanted_count = &set->used_count,
                                   .on_shared_change = on_informer_change,
                                   .data = set};
    KubeInformer *running = find_exact(set->table, watch);
    KubeInformer *informer = running ? running : kube_informer_start(set->options.client, &options);
    if (informer)
        table->items[table->count++] = (InformerEntry){informer};
    return informer != NULL;
}

bool informer_set_update(InformerSet *set, const PolicyNeeds *needs) {
    const InformerTable *old = set->table;
    InformerTable *table = new_table(old->count + needs->watches.len + 1);
    if (!table)
        return false;
    bool started =
        needs->namespaces.len == 0 || add_needed(set, table, (PolicyWatch){NAMESPACE_KIND});
    for (size_t i = 0; started && i < needs->watches.len; i++)
        started = add_needed(set, table, needs->watches.items[i]);
    if (started) {
        replace_table(set, table);
    } else {
        stop_all_except(table, old);
        free(table);
    }
    return started;
}

InformerSet *informer_set_open(const FactCacheOptions *options) {
    InformerSet *set = malloc(sizeof *set);
    InformerTable *table = new_table(0);
    if (!set || !table) {
        free(set);
        free(table);
        return NULL;
    }
    // A cache that fails costs only its own policies, whereas a pod that is killed costs them all.
    *set = (InformerSet){.options = *options,
                         .table = table,
                         .max_bytes = size_min(quota_memory("") / 4 * 3, KUBE_INFORMER_MAX_BYTES)};
    loop_timer_init(kube_client_loop(options->client), &set->prune_timer, set);
    return set;
}

void informer_set_close(InformerSet *set) {
    if (!set)
        return;
    stop_all_except(set->table, &(InformerTable){0});
    free(set->table);
    loop_timer_free_owner(&set->prune_timer);
}
