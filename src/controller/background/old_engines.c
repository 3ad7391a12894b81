// Follows which adopted engines still run, which their webhook configurations show.
#include "controller/background/internal.h"

#include "host/clock.h"
#include "k8s/object.h"

// The first lists get this long, so that the reconcilers do not start with the wrong modes.
#define FIRST_LIST_MS 5000
#define PAGE_SIZE 50

static Value keep_engines_own(void *data, Arena *scratch, Value object) {
    for (const PolicyEngine *const *engine = policy_engines; *engine; engine++)
        if (policy_engine_owns_webhooks(*engine, object))
            return kube_informer_keep_metadata(data, scratch, object);
    return NO_VALUE;
}

static void on_change(void *data, Str key) {
    (void)key;
    controller_enqueue(&((Background *)data)->loader, LOADER_PUBLISH);
}

static void start_informer(Background *background, KubeInformer **informer, const char *kind) {
    KubeInformerOptions options = {
        .gvk = {STR("admissionregistration.k8s.io"), STR("v1"), str_from(kind)},
        .on_change = on_change,
        .transform = keep_engines_own,
        .data = background,
        .page_size = PAGE_SIZE};
    if (*informer)
        return;
    *informer = kube_informer_start(background->client, &options);
    uint64_t deadline = clock_monotonic_millis() + FIRST_LIST_MS;
    for (uint64_t now; *informer && kube_informer_state(*informer) == KUBE_INFORMER_STARTING &&
                       !background->is_stopping && (now = clock_monotonic_millis()) < deadline;)
        background_sleep(background, deadline - now);
}

// The name of one of the engine's configurations, or empty. Sets *is_unknown if there may be more.
static Str find_configuration(const OldEngines *old, Arena *arena, const PolicyEngine *engine,
                              bool *is_unknown) {
    for (size_t i = 0; i < COUNT_OF(old->informers); i++) {
        const KubeInformer *informer = old->informers[i];
        const KubeStore *store = informer ? kube_informer_store(informer) : NULL;
        Value all = store ? kube_store_list(store, arena, STR("")) : NO_VALUE;
        *is_unknown |= !value_exists(all) || kube_informer_state(informer) != KUBE_INFORMER_CURRENT;
        for (size_t j = 0; j < value_item_count(all); j++)
            if (policy_engine_owns_webhooks(engine, all.items[j]))
                return object_name(all.items[j]);
    }
    return STR("");
}

static void check_engine(OldEngines *old, const OldEngines *before, size_t index) {
    const PolicyEngine *engine = policy_engines[index];
    unsigned bit = 1u << index;
    Arena scratch = arena_make(16 * MIB);
    bool is_unknown = false;
    Str configuration = find_configuration(old, &scratch, engine, &is_unknown);
    old->running |= configuration.len > 0 ? bit : 0;
    old->unknown |= configuration.len == 0 && is_unknown ? bit : 0;
    LogField name = log_cstr("engine", engine->title);
    if (old->running & ~before->running & bit)
        LOG(LOG_INFO,
            "the old engine still runs, so its policies' status and background work are left to it",
            name, log_str("webhook_configuration", configuration));
    else if (old->unknown & ~before->unknown & bit)
        LOG(LOG_WARN,
            "cannot tell whether the old engine runs, so nothing is written for its policies",
            name);
    else if ((before->running | before->unknown) & ~(old->running | old->unknown) & bit)
        LOG(LOG_INFO, "the old engine has gone, so usher does its policies' background work", name);
    arena_free(&scratch);
}

bool background_update_old_engines(Background *background) {
    const StrVec *adopted = &background->policies.config->adoption.engines;
    OldEngines *old = &background->old_engines;
    if (adopted->len > 0) {
        start_informer(background, &old->informers[0], "ValidatingWebhookConfiguration");
        start_informer(background, &old->informers[1], "MutatingWebhookConfiguration");
    } else {
        background_close_old_engines(background);
    }
    OldEngines before = *old;
    old->running = old->unknown = 0;
    for (size_t i = 0; policy_engines[i]; i++)
        if (str_vec_has(adopted, str_from(policy_engines[i]->name)))
            check_engine(old, &before, i);
    return old->running != before.running || old->unknown != before.unknown;
}

void background_close_old_engines(Background *background) {
    KubeInformer **informers = background->old_engines.informers;
    for (size_t i = 0; i < COUNT_OF(background->old_engines.informers); i++) {
        if (informers[i])
            kube_informer_stop(informers[i]);
        informers[i] = NULL;
    }
}
