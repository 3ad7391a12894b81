#include "source/adopted_watch.h"

#include "base/linked_list.h"
#include "data/build.h"
#include "data/value_digest.h"
#include "host/log.h"
#include "host/loop.h"
#include "k8s/object.h"
#include "kube/discovery.h"
#include "kube/informer.h"

#include <stdlib.h>

#define DIGEST_DIGITS 32
#define PAGE_SIZE 100
#define MAX_MEMORY (256 * MIB)
// With an ETag, discovery is one request with an empty reply. Without one, as before Kubernetes
// 1.27, it is a request for each API group.
#define DISCOVERY_MS 2000
#define SLOW_DISCOVERY_MS 30000
// The API server deletes the objects of a CRD before the kind goes.
#define RECENT_DELETION_MS 300000

typedef struct {
    ListLink link;
    AdoptedWatch *watch;
    KubeInformer *informer;
    bool has_changed;    // since `on_change` was last called
    uint64_t deleted_at; // when an object was last deleted; 0 for never
} WatchedKind;

struct AdoptedWatch {
    KubeClient *client;
    KubeCallback *on_change;
    void *data;
    ListLink kinds;
    size_t kind_count; // the informers share a limit on their checks, which goes by this

    size_t lacking_count; // the engines that had no CRDs in the last list

    uv_timer_t timer;
    bool is_polling;
    Arena discovery_arena;
    KubeDiscoveryCall *discovery_call;
    Buf etag;
    uint64_t kinds_hash; // of the kinds of all engines in the last discovery
};

// ---- Objects ----

static Value keep_digest(void *data, Arena *scratch, Value object) {
    WatchedKind *kind = data;
    Value digest =
        value_string(value_digest(scratch, adopted_trim(scratch, object), DIGEST_DIGITS));
    const KubeStore *store = kube_informer_store(kind->informer);
    Value old =
        store ? kube_store_get(store, object_namespace(object), object_name(object)) : NO_VALUE;
    kind->has_changed |= !str_eq(value_text(old, "digest"), value_str(digest));
    Value metadata = MAP_OF(scratch, FIELD("name", value_path(object, "metadata.name")),
                            FIELD("namespace", value_path(object, "metadata.namespace")));
    return MAP_OF(scratch, FIELD("metadata", metadata), FIELD("digest", digest));
}

static bool note_deletion(void *data, KubeObservation what, Value object) {
    (void)object;
    WatchedKind *kind = data;
    if (what == KUBE_OBSERVED_DELETION) {
        kind->has_changed = true;
        kind->deleted_at = uv_now(kind->watch->timer.loop);
    }
    return true;
}

static void on_object_change(void *data, Str key) {
    WatchedKind *kind = data;
    if (key.len > 0 && !kind->has_changed)
        return;
    kind->has_changed = false;
    kind->watch->on_change(kind->watch->data);
}

// ---- Discovery ----

static void poll_discovery(uv_timer_t *timer);

static uint64_t hash_kinds(const KubeDiscovery *discovery) {
    uint64_t hash = 1;
    for (size_t i = 0; i < discovery->resources.len; i++) {
        Gvk gvk = discovery->resources.items[i].info.gvk;
        if (policy_engine_of(gvk) || policy_engine_kind(&native_engine, gvk))
            hash = hash * 31 + value_hash(value_string(gvk.kind)) +
                   value_hash(value_string(gvk.version));
    }
    return hash;
}

static void free_discovery(uv_timer_t *timer) {
    AdoptedWatch *watch = timer->data;
    arena_free(&watch->discovery_arena);
    bool is_cheap = watch->etag.len > 0 || watch->kinds_hash == 0;
    uv_timer_start(timer, poll_discovery, is_cheap ? DISCOVERY_MS : SLOW_DISCOVERY_MS, 0);
}

// A failure is not logged, because the lists report theirs, and do not depend on this.
static void on_discovery(void *data, const KubeDiscovery *discovery, const Diag *error) {
    (void)error;
    AdoptedWatch *watch = data;
    watch->discovery_call = NULL;
    uv_timer_start(&watch->timer, free_discovery, 0, 0);
    if (!discovery)
        return;
    buf_clear(&watch->etag);
    buf_add(&watch->etag, discovery->etag);
    uint64_t hash = hash_kinds(discovery);
    if (hash != watch->kinds_hash)
        watch->on_change(watch->data);
    watch->kinds_hash = hash;
}

static void poll_discovery(uv_timer_t *timer) {
    AdoptedWatch *watch = timer->data;
    watch->discovery_arena = arena_make(MAX_MEMORY);
    watch->discovery_call = kube_discover(watch->client, &watch->discovery_arena,
                                          buf_str(&watch->etag), on_discovery, watch);
    if (!watch->discovery_call)
        free_discovery(timer);
}

static void set_polling(AdoptedWatch *watch, bool is_polling) {
    if (is_polling == watch->is_polling)
        return;
    watch->is_polling = is_polling;
    if (watch->discovery_call)
        kube_discover_cancel(watch->discovery_call);
    watch->discovery_call = NULL;
    arena_free(&watch->discovery_arena);
    if (is_polling)
        uv_timer_start(&watch->timer, poll_discovery, 0, 0);
    else
        uv_timer_stop(&watch->timer);
}

// ---- Kinds ----

static void stop_kind(WatchedKind *kind) {
    linked_list_remove(&kind->link);
    kind->watch->kind_count--;
    kube_informer_stop(kind->informer);
    free(kind);
}

static bool start_kind(AdoptedWatch *watch, Gvk gvk) {
    WatchedKind *kind = calloc(1, sizeof *kind);
    if (!kind)
        return false;
    kind->watch = watch;
    kind->informer = kube_informer_start(watch->client,
                                         &(KubeInformerOptions){.gvk = gvk,
                                                                .on_change = on_object_change,
                                                                .transform = keep_digest,
                                                                .observe = note_deletion,
                                                                .data = kind,
                                                                .is_always_checked = true,
                                                                .wanted_count = &watch->kind_count,
                                                                .page_size = PAGE_SIZE});
    if (!kind->informer) {
        free(kind);
        return false;
    }
    linked_list_init(&kind->link);
    linked_list_append(&watch->kinds, &kind->link);
    watch->kind_count++;
    return true;
}

static Value name_of(Arena *arena, Str kind, Str group) {
    return value_string(str_format(arena, "%.*s.%.*s", STR_ARG(kind), STR_ARG(group)));
}

static void log_if_policies_lost(const WatchedKind *kind, const PolicyEngineVec *engines, Gvk gvk) {
    const KubeStore *store = kube_informer_store(kind->informer);
    uint64_t now = uv_now(kind->watch->timer.loop);
    bool held_policies = (store && kube_store_count(store) > 0) ||
                         (kind->deleted_at && now - kind->deleted_at < RECENT_DELETION_MS);
    for (size_t i = 0; held_policies && i < engines->len; i++)
        if (policy_engine_kind(engines->items[i], gvk))
            LOG(LOG_ERROR, "a kind that held policies is gone, so those are no longer enforced",
                log_str("kind", gvk.kind), log_str("group", gvk.group),
                log_cstr("fix", "if its CRD was deleted along with the old engine, run `usher "
                                "install` again, and then apply the policies again"));
}

static void log_missing_crds(AdoptedWatch *watch, const PolicyEngineVec *engines,
                             const AdoptedObjects *listed) {
    size_t count = 0;
    for (size_t i = 0; i < engines->len; i++)
        count += adopted_lacks_crds(listed, engines->items[i], &(Diag){0});
    for (size_t i = 0; i < engines->len && count > watch->lacking_count; i++) {
        Diag diag = {0};
        if (adopted_lacks_crds(listed, engines->items[i], &diag))
            log_diag(LOG_WARN, "there is nothing to adopt", &diag);
    }
    watch->lacking_count = count;
}

bool adopted_watch_follow(AdoptedWatch *watch, const PolicyEngineVec *engines,
                          const AdoptedObjects *listed) {
    Arena scratch = arena_make(MAX_MEMORY);
    MapBuilder served = {.arena = &scratch}, kept = {.arena = &scratch};
    for (size_t i = 0; i < listed->served.len; i++) {
        Gvk gvk = listed->served.items[i].gvk;
        map_put(&served, name_of(&scratch, gvk.kind, gvk.group), value_string(gvk.version));
    }
    for (size_t i = 0; i < listed->unread.len; i++) {
        const UnreadKind *unread = &listed->unread.items[i];
        if (unread->namespace_name.len == 0)
            map_put(&kept, name_of(&scratch, unread->kind, unread->group), value_bool(true));
    }
    for (ListLink *link = watch->kinds.next, *next; link != &watch->kinds; link = next) {
        next = link->next;
        WatchedKind *kind = LINKED_LIST_ITEM(link, WatchedKind, link);
        Gvk gvk = kube_informer_options(kind->informer)->gvk;
        Value name = name_of(&scratch, gvk.kind, gvk.group), version = map_find(&served, name);
        if (scratch.exhausted || str_eq(value_str(version), gvk.version)) {
            map_put(&kept, name, value_bool(true));
        } else if (value_exists(version)) {
            stop_kind(kind);
        } else if (!value_exists(map_find(&kept, name)) &&
                   !value_exists(map_find(&kept, name_of(&scratch, STR(""), gvk.group)))) {
            log_if_policies_lost(kind, engines, gvk);
            stop_kind(kind);
        }
    }
    bool is_complete = !scratch.exhausted;
    for (size_t i = 0; i < listed->served.len && is_complete; i++) {
        Gvk gvk = listed->served.items[i].gvk;
        is_complete = value_exists(map_find(&kept, name_of(&scratch, gvk.kind, gvk.group))) ||
                      (!scratch.exhausted && start_kind(watch, gvk));
    }
    arena_free(&scratch);
    log_missing_crds(watch, engines, listed);
    set_polling(watch, engines->len > 0);
    return is_complete;
}

AdoptedWatch *adopted_watch_open(KubeClient *client, KubeCallback *on_change, void *data) {
    AdoptedWatch *watch = malloc(sizeof *watch);
    if (!watch)
        return NULL;
    *watch = (AdoptedWatch){.client = client, .on_change = on_change, .data = data};
    linked_list_init(&watch->kinds);
    loop_timer_init(kube_client_loop(client), &watch->timer, watch);
    return watch;
}

void adopted_watch_close(AdoptedWatch *watch) {
    if (!watch)
        return;
    set_polling(watch, false);
    for (ListLink *link = watch->kinds.next, *next; link != &watch->kinds; link = next) {
        next = link->next;
        stop_kind(LINKED_LIST_ITEM(link, WatchedKind, link));
    }
    buf_free(&watch->etag);
    loop_timer_free_owner(&watch->timer);
}
