#include "kube/informer.h"

#include "base/hash.h"
#include "data/build.h"
#include "host/log.h"
#include "kube/discovery.h"
#include "kube/rbac.h"
#include "kube/watch.h"

#include <stdatomic.h>
#include <stdlib.h>

#define FIRST_PAUSE_MS 100
// Short, as there are only a few replicas, and stale Namespace labels mean wrong verdicts.
#define LONGEST_PAUSE_MS 4000
// A watch that lasts this long was healthy, whatever ends it.
#define HEALTHY_WATCH_MS 1000
#define SHORTEST_WATCH_SECONDS 300
#define MAX_PAGE_MEMORY (2048 * MIB)

const char *const kube_cache_state_names[] = {"starting", "current", "failing", "not-served",
                                              "forbidden"};

typedef struct {
    Retired retired;
    char text[];
} Problem;

typedef enum {
    STEP_RESOLVE, // find the kind's resource
    STEP_LIST,
    STEP_WATCH,
} Step;

struct KubeCache {
    Retired retired;
    _Atomic(KubeStore *) contents;
    _Atomic(Problem *) problem;
    _Atomic KubeCacheState state;
    _Atomic uint64_t list_count;

    KubeClient *client;
    KubeCacheOptions options;
    Arena arena;   // the strings of the options
    Arena scratch; // a request and its reply
    uv_timer_t timer, notice;
    int holds; // the two timers, and the readers

    Step step;
    KubeCall *call;
    Buf resource;
    KubePager pager;
    KubeStore *listed; // takes the place of `contents` once its watch is open
    Buf partial_event;
    uint64_t pause_ms, watch_opened_at, refused_since; // a time of 0 means "not so"
};

static void take_step(uv_timer_t *timer);

static uint64_t now(const KubeCache *cache) {
    return uv_now(cache->timer.loop);
}

// From `least` up to twice that, so that replicas and caches do not move in step.
static uint64_t spread(uint64_t least) {
    return least + hash_combine(uv_hrtime(), least) % least;
}

static void on_notice_due(uv_timer_t *timer) {
    const KubeCache *cache = timer->data;
    cache->options.changed(cache->options.data);
}

static void note_change(KubeCache *cache) {
    if (cache->options.changed && !uv_is_active((uv_handle_t *)&cache->notice))
        uv_timer_start(&cache->notice, on_notice_due, 0, 0);
}

static void publish_contents(KubeCache *cache, KubeStore *contents) {
    kube_readers_retire(cache->options.readers, atomic_exchange(&cache->contents, contents),
                        kube_store_free);
    note_change(cache);
}

static void publish_state(KubeCache *cache, KubeCacheState state, const Diag *cause) {
    Buf text = buf_in(&cache->scratch);
    if (cause)
        diag_render_brief(&text, cause);
    Problem *problem = malloc(sizeof *problem + text.len + 1);
    if (problem)
        snprintf(problem->text, text.len + 1, "%s", buf_cstr(&text));
    kube_readers_retire(cache->options.readers, atomic_exchange(&cache->problem, problem), free);
    if (atomic_exchange(&cache->state, state) == state)
        return;

    note_change(cache);
    Gvk gvk = cache->options.gvk;
    LOG(cause ? LOG_WARN : LOG_INFO, cause ? "cannot watch a kind" : "watching a kind",
        log_str("apiVersion", gvk_api_version(&cache->scratch, gvk)), log_str("kind", gvk.kind),
        log_str("namespace", cache->options.namespace_name),
        log_str("selector", cache->options.label_selector),
        log_cstr("state", kube_cache_state_names[state]),
        log_cstr("error", cause ? cause->message : ""), log_cstr("fix", cause ? cause->fix : ""));
}

static void go_to(KubeCache *cache, Step step) {
    cache->step = step;
    uv_timer_start(&cache->timer, take_step, 0, 0);
}

static void start_over(KubeCache *cache) {
    kube_store_free(cache->listed);
    cache->listed = NULL;
    kube_pager_free(&cache->pager);
    cache->step = STEP_RESOLVE;
}

static void back_off(KubeCache *cache) {
    uint64_t pause = cache->pause_ms ? spread(cache->pause_ms / 2) : 0;
    cache->pause_ms = size_min(size_max(cache->pause_ms * 2, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    uv_timer_start(&cache->timer, take_step, pause, 0);
}

static void fail(KubeCache *cache, int status, Diag cause) {
    KubeCacheState state = status == 403   ? KUBE_CACHE_FORBIDDEN
                           : status == 404 ? KUBE_CACHE_NOT_SERVED
                                           : KUBE_CACHE_FAILING;
    if (state == KUBE_CACHE_FORBIDDEN && cache->step != STEP_RESOLVE) {
        Str advice = kube_rule_advice(&cache->scratch, cache->options.gvk.group,
                                      buf_str(&cache->resource), "list,watch");
        diag_set_fix(&cause, "%.*s", STR_ARG(advice));
    }
    if (state == KUBE_CACHE_FAILING)
        cache->refused_since = 0;
    else if (cache->refused_since == 0)
        cache->refused_since = now(cache);
    publish_state(cache, state, &cause);
    if (cache->refused_since && now(cache) - cache->refused_since >= cache->options.grace_ms &&
        cache->contents) {
        publish_contents(cache, NULL);
        start_over(cache);
    }
    // A server that was out of reach may come back with another history, after a restore.
    if (cache->step != STEP_WATCH || status == 0 || status == 404)
        start_over(cache);
    back_off(cache);
}

static void fail_for_memory(KubeCache *cache) {
    fail(cache, 0, (Diag){.message = "out of memory"});
}

static bool store_object(const KubeCache *cache, Arena *arena, KubeStore *store, Value object) {
    if (!cache->options.keep_managed_fields)
        object = value_with_path(arena, object, "metadata.managedFields", NO_VALUE);
    return !arena->exhausted && kube_store_put(store, object);
}

static bool on_event(void *data, Arena *arena, Str type, Value object, Diag *diag) {
    KubeCache *cache = data;
    if (str_is(type, "ERROR")) {
        cache->pager.expired = kube_status_is_expired(object);
        return diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(value_text(object, "message")));
    }
    if (str_is(type, "DELETED")) {
        kube_store_remove(cache->contents, value_text(object, "metadata.namespace"),
                          value_text(object, "metadata.name"));
        note_change(cache);
    } else if (str_is(type, "ADDED") || str_is(type, "MODIFIED")) {
        if (!store_object(cache, arena, cache->contents, object))
            return diag_no_memory(diag);
        note_change(cache);
    }
    buf_clear(&cache->pager.resource_version);
    buf_add(&cache->pager.resource_version, value_text(object, "metadata.resourceVersion"));
    return true;
}

static bool on_watch_data(void *data, Str piece, Diag *diag) {
    KubeCache *cache = data;
    if (cache->watch_opened_at == 0) {
        uv_timer_stop(&cache->timer);
        cache->watch_opened_at = now(cache);
        cache->refused_since = 0;
        if (cache->listed)
            publish_contents(cache, cache->listed);
        cache->listed = NULL;
        publish_state(cache, KUBE_CACHE_CURRENT, NULL);
    }
    return kube_watch_feed(&cache->partial_event, piece, on_event, cache, diag);
}

static void on_watch_end(void *data, const KubeReply *reply) {
    KubeCache *cache = data;
    bool was_healthy =
        cache->watch_opened_at && now(cache) - cache->watch_opened_at >= HEALTHY_WATCH_MS;
    cache->call = NULL;
    if (was_healthy)
        cache->pause_ms = 0;
    if (cache->pager.expired || kube_status_is_expired(reply->json)) {
        start_over(cache);
        back_off(cache);
    } else if (reply->ok || was_healthy) {
        back_off(cache); // load balancers cut long connections, which is no cause for alarm
    } else {
        fail(cache, reply->status, reply->error);
    }
}

static void on_watch_overdue(uv_timer_t *timer) {
    KubeCache *cache = timer->data;
    kube_cancel(cache->call);
    cache->call = NULL;
    fail(cache, 0, (Diag){.message = "timed out while waiting for a watch to open"});
}

static void on_page(void *data, const KubeReply *reply) {
    KubeCache *cache = data;
    Value objects;
    Diag cause = {0};
    cache->call = NULL;
    if (!kube_pager_take(&cache->scratch, &cache->pager, reply, &objects, &cause)) {
        fail(cache, reply->status, cause);
        return;
    }
    if (!cache->listed)
        cache->listed = kube_store_new(cache->options.readers);
    bool stored = cache->listed != NULL;
    for (size_t i = 0; stored && i < value_item_count(objects); i++)
        stored = store_object(cache, &cache->scratch, cache->listed, objects.items[i]);
    if (!stored) {
        fail_for_memory(cache);
        return;
    }
    cache->list_count += cache->pager.finished;
    go_to(cache, cache->pager.finished ? STEP_WATCH : STEP_LIST);
}

static void use_kind(KubeCache *cache, KindInfo kind) {
    buf_clear(&cache->resource);
    buf_add(&cache->resource, kind.resource);
    kind.gvk = cache->options.gvk;
    kind.resource = buf_str(&cache->resource);
    cache->pager.target = kube_target_of_kind(&kind, cache->options.namespace_name, STR(""));
    go_to(cache, STEP_LIST);
}

static void on_resources(void *data, const KubeReply *reply) {
    KubeCache *cache = data;
    Gvk gvk = cache->options.gvk;
    KubeDiscovery served = {0};
    cache->call = NULL;
    if (!reply->ok && !kube_is_not_found(reply)) {
        fail(cache, reply->status, reply->error);
        return;
    }
    if (!kube_discovery_add_list(&cache->scratch, reply->json, &served)) {
        fail_for_memory(cache);
        return;
    }
    for (size_t i = 0; i < served.resources.len; i++) {
        if (gvk_eq(served.resources.items[i].info.gvk, gvk)) {
            use_kind(cache, served.resources.items[i].info);
            return;
        }
    }
    Diag cause = {.fix = "install its CustomResourceDefinition"};
    Str api_version = gvk_api_version(&cache->scratch, gvk);
    diag_set(&cause, NO_SPAN, "the API server does not serve %.*s %.*s", STR_ARG(api_version),
             STR_ARG(gvk.kind));
    fail(cache, 404, cause);
}

static void send_request(KubeCache *cache, KubeRequest request, KubeDone *done) {
    cache->call = kube_send(cache->client, &request, &cache->scratch, done, cache);
    if (!cache->call)
        fail_for_memory(cache);
}

static void open_watch(KubeCache *cache) {
    unsigned seconds = cache->options.watch_seconds;
    KubeRequest request =
        kube_watch_request(&cache->scratch, &cache->pager,
                           seconds ? seconds : (unsigned)spread(SHORTEST_WATCH_SECONDS));
    request.stream = on_watch_data;
    request.stream_data = cache;
    buf_clear(&cache->partial_event);
    cache->watch_opened_at = 0;
    uv_timer_start(&cache->timer, on_watch_overdue, KUBE_DEFAULT_TIMEOUT_MS, 0);
    send_request(cache, request, on_watch_end);
}

static void take_step(uv_timer_t *timer) {
    KubeCache *cache = timer->data;
    Arena *scratch = &cache->scratch;
    Gvk gvk = cache->options.gvk;
    KindInfo builtin;
    arena_free(scratch);
    if (cache->step == STEP_WATCH)
        open_watch(cache);
    else if (cache->step == STEP_LIST)
        send_request(cache, kube_pager_request(scratch, &cache->pager), on_page);
    else if (kinds_builtin(gvk, &builtin))
        use_kind(cache, builtin);
    else
        send_request(cache, kube_list(scratch, (KubeTarget){gvk.group, gvk.version}), on_resources);
}

static void release(void *data) {
    KubeCache *cache = data;
    if (--cache->holds > 0)
        return;
    kube_store_free(cache->contents);
    free(cache->problem);
    buf_free(&cache->resource);
    buf_free(&cache->partial_event);
    arena_free(&cache->scratch);
    arena_free(&cache->arena);
    free(cache);
}

static void on_timer_closed(uv_handle_t *timer) {
    release(timer->data);
}

void kube_cache_stop(KubeCache *cache) {
    kube_cancel(cache->call);
    start_over(cache);
    uv_close((uv_handle_t *)&cache->timer, on_timer_closed);
    uv_close((uv_handle_t *)&cache->notice, on_timer_closed);
    kube_readers_retire(cache->options.readers, cache, release);
}

KubeCache *kube_cache_start(KubeClient *client, const KubeCacheOptions *options) {
    KubeCache *cache = malloc(sizeof *cache);
    if (!cache)
        return NULL;
    *cache = (KubeCache){.client = client,
                         .options = *options,
                         .arena = arena_make(MIB),
                         .scratch = arena_make(MAX_PAGE_MEMORY),
                         .holds = 3};
    KubeCacheOptions *own = &cache->options;
    own->grace_ms = own->grace_ms ? own->grace_ms : KUBE_CACHE_GRACE_MS;
    Str *const texts[] = {&own->gvk.group,      &own->gvk.version,    &own->gvk.kind,
                          &own->namespace_name, &own->label_selector, &own->field_selector};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = str_copy(&cache->arena, *texts[i]);
    cache->pager = (KubePager){.label_selector = own->label_selector,
                               .field_selector = own->field_selector,
                               .page_size = own->page_size};
    uv_timer_init(kube_client_loop(client), &cache->timer);
    uv_timer_init(kube_client_loop(client), &cache->notice);
    cache->timer.data = cache->notice.data = cache;
    if (cache->arena.exhausted) {
        kube_cache_stop(cache);
        return NULL;
    }
    go_to(cache, STEP_RESOLVE);
    return cache;
}

const KubeStore *kube_cache_contents(const KubeCache *cache) {
    return cache->contents;
}

KubeCacheState kube_cache_state(const KubeCache *cache) {
    return cache->state;
}

Str kube_cache_problem(const KubeCache *cache) {
    const Problem *problem = cache->problem;
    return str_from(problem ? problem->text : NULL);
}

const KubeCacheOptions *kube_cache_options(const KubeCache *cache) {
    return &cache->options;
}

uint64_t kube_cache_list_count(const KubeCache *cache) {
    return cache->list_count;
}
