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

const char *const kube_informer_state_names[] = {"starting", "current", "failing", "not-served",
                                                 "forbidden"};

typedef struct {
    KubeRcuHead retired;
    char text[];
} InformerError;

typedef enum {
    STEP_RESOLVE, // find the kind's resource
    STEP_LIST,
    STEP_WATCH,
} InformerStep;

struct KubeInformer {
    KubeRcuHead retired;
    _Atomic(KubeStore *) contents;
    _Atomic(InformerError *) problem;
    _Atomic KubeInformerState state;
    _Atomic uint64_t list_count;

    KubeClient *client;
    KubeInformerOptions options;
    Arena arena;   // the strings of the options
    Arena scratch; // a request and its reply
    uv_timer_t timer, notice;
    int holds; // the two timers, and the readers

    InformerStep step;
    KubeCall *call;
    Buf resource;
    KubePager pager;
    KubeStore *listed; // takes the place of `contents` once its watch is open
    Buf partial_event;
    uint64_t pause_ms, watch_opened_at, refused_since; // a time of 0 means "not so"
};

static void take_step(uv_timer_t *timer);

static uint64_t now(const KubeInformer *informer) {
    return uv_now(informer->timer.loop);
}

// From `least` up to twice that, so that replicas and caches do not move in step.
static uint64_t spread(uint64_t least) {
    return least + hash_combine(uv_hrtime(), least) % least;
}

static void on_notice_due(uv_timer_t *timer) {
    const KubeInformer *informer = timer->data;
    informer->options.changed(informer->options.data);
}

static void note_change(KubeInformer *informer) {
    if (informer->options.changed && !uv_is_active((uv_handle_t *)&informer->notice))
        uv_timer_start(&informer->notice, on_notice_due, 0, 0);
}

static void publish_contents(KubeInformer *informer, KubeStore *contents) {
    kube_rcu_retire(informer->options.readers, atomic_exchange(&informer->contents, contents),
                    kube_store_free);
    note_change(informer);
}

static void publish_state(KubeInformer *informer, KubeInformerState state, const Diag *cause) {
    Buf text = buf_in(&informer->scratch);
    if (cause)
        diag_render_brief(&text, cause);
    InformerError *problem = malloc(sizeof *problem + text.len + 1);
    if (problem)
        snprintf(problem->text, text.len + 1, "%s", buf_cstr(&text));
    kube_rcu_retire(informer->options.readers, atomic_exchange(&informer->problem, problem), free);
    if (atomic_exchange(&informer->state, state) == state)
        return;

    note_change(informer);
    Gvk gvk = informer->options.gvk;
    LOG(cause ? LOG_WARN : LOG_INFO, cause ? "cannot watch a kind" : "watching a kind",
        log_str("apiVersion", gvk_api_version(&informer->scratch, gvk)), log_str("kind", gvk.kind),
        log_str("namespace", informer->options.namespace_name),
        log_str("selector", informer->options.label_selector),
        log_cstr("state", kube_informer_state_names[state]),
        log_cstr("error", cause ? cause->message : ""), log_cstr("fix", cause ? cause->fix : ""));
}

static void go_to(KubeInformer *informer, InformerStep step) {
    informer->step = step;
    uv_timer_start(&informer->timer, take_step, 0, 0);
}

static void start_over(KubeInformer *informer) {
    kube_store_free(informer->listed);
    informer->listed = NULL;
    kube_pager_free(&informer->pager);
    informer->step = STEP_RESOLVE;
}

static void back_off(KubeInformer *informer) {
    uint64_t pause = informer->pause_ms ? spread(informer->pause_ms / 2) : 0;
    informer->pause_ms =
        size_min(size_max(informer->pause_ms * 2, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    uv_timer_start(&informer->timer, take_step, pause, 0);
}

static void fail(KubeInformer *informer, int status, Diag cause) {
    KubeInformerState state = status == 403   ? KUBE_INFORMER_FORBIDDEN
                              : status == 404 ? KUBE_INFORMER_NOT_SERVED
                                              : KUBE_INFORMER_FAILING;
    if (state == KUBE_INFORMER_FORBIDDEN && informer->step != STEP_RESOLVE) {
        Str advice = kube_rule_advice(&informer->scratch, informer->options.gvk.group,
                                      buf_str(&informer->resource), "list,watch");
        diag_set_fix(&cause, "%.*s", STR_ARG(advice));
    }
    if (state == KUBE_INFORMER_FAILING)
        informer->refused_since = 0;
    else if (informer->refused_since == 0)
        informer->refused_since = now(informer);
    publish_state(informer, state, &cause);
    if (informer->refused_since &&
        now(informer) - informer->refused_since >= informer->options.grace_ms &&
        informer->contents) {
        publish_contents(informer, NULL);
        start_over(informer);
    }
    // A server that was out of reach may come back with another history, after a restore.
    if (informer->step != STEP_WATCH || status == 0 || status == 404)
        start_over(informer);
    back_off(informer);
}

static void fail_for_memory(KubeInformer *informer) {
    fail(informer, 0, (Diag){.message = "out of memory"});
}

static bool store_object(const KubeInformer *informer, Arena *arena, KubeStore *store,
                         Value object) {
    if (!informer->options.keep_managed_fields)
        object = value_with_path(arena, object, "metadata.managedFields", NO_VALUE);
    return !arena->exhausted && kube_store_put(store, object);
}

static bool on_event(void *data, Arena *arena, Str type, Value object, Diag *diag) {
    KubeInformer *informer = data;
    if (str_is(type, "ERROR")) {
        informer->pager.expired = kube_status_is_expired(object);
        return diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(value_text(object, "message")));
    }
    if (str_is(type, "DELETED")) {
        kube_store_remove(informer->contents, value_text(object, "metadata.namespace"),
                          value_text(object, "metadata.name"));
        note_change(informer);
    } else if (str_is(type, "ADDED") || str_is(type, "MODIFIED")) {
        if (!store_object(informer, arena, informer->contents, object))
            return diag_no_memory(diag);
        note_change(informer);
    }
    buf_clear(&informer->pager.resource_version);
    buf_add(&informer->pager.resource_version, value_text(object, "metadata.resourceVersion"));
    return true;
}

static bool on_watch_data(void *data, Str piece, Diag *diag) {
    KubeInformer *informer = data;
    if (informer->watch_opened_at == 0) {
        uv_timer_stop(&informer->timer);
        informer->watch_opened_at = now(informer);
        informer->refused_since = 0;
        if (informer->listed)
            publish_contents(informer, informer->listed);
        informer->listed = NULL;
        publish_state(informer, KUBE_INFORMER_CURRENT, NULL);
    }
    return kube_watch_feed(&informer->partial_event, piece, on_event, informer, diag);
}

static void on_watch_end(void *data, const KubeReply *reply) {
    KubeInformer *informer = data;
    bool was_healthy =
        informer->watch_opened_at && now(informer) - informer->watch_opened_at >= HEALTHY_WATCH_MS;
    informer->call = NULL;
    if (was_healthy)
        informer->pause_ms = 0;
    if (informer->pager.expired || kube_status_is_expired(reply->json)) {
        start_over(informer);
        back_off(informer);
    } else if (reply->ok || was_healthy) {
        back_off(informer); // load balancers cut long connections, which is no cause for alarm
    } else {
        fail(informer, reply->status, reply->error);
    }
}

static void on_watch_overdue(uv_timer_t *timer) {
    KubeInformer *informer = timer->data;
    kube_cancel(informer->call);
    informer->call = NULL;
    fail(informer, 0, (Diag){.message = "timed out while waiting for a watch to open"});
}

static void on_page(void *data, const KubeReply *reply) {
    KubeInformer *informer = data;
    Value objects;
    Diag cause = {0};
    informer->call = NULL;
    if (!kube_pager_take(&informer->scratch, &informer->pager, reply, &objects, &cause)) {
        fail(informer, reply->status, cause);
        return;
    }
    if (!informer->listed)
        informer->listed = kube_store_new(informer->options.readers);
    bool stored = informer->listed != NULL;
    for (size_t i = 0; stored && i < value_item_count(objects); i++)
        stored = store_object(informer, &informer->scratch, informer->listed, objects.items[i]);
    if (!stored) {
        fail_for_memory(informer);
        return;
    }
    informer->list_count += informer->pager.finished;
    go_to(informer, informer->pager.finished ? STEP_WATCH : STEP_LIST);
}

static void use_kind(KubeInformer *informer, KindInfo kind) {
    buf_clear(&informer->resource);
    buf_add(&informer->resource, kind.resource);
    kind.gvk = informer->options.gvk;
    kind.resource = buf_str(&informer->resource);
    informer->pager.target = kube_target_of_kind(&kind, informer->options.namespace_name, STR(""));
    go_to(informer, STEP_LIST);
}

static void on_resources(void *data, const KubeReply *reply) {
    KubeInformer *informer = data;
    Gvk gvk = informer->options.gvk;
    KubeDiscovery served = {0};
    informer->call = NULL;
    if (!reply->ok && !kube_is_not_found(reply)) {
        fail(informer, reply->status, reply->error);
        return;
    }
    if (!kube_discovery_add_list(&informer->scratch, reply->json, &served)) {
        fail_for_memory(informer);
        return;
    }
    for (size_t i = 0; i < served.resources.len; i++) {
        if (gvk_eq(served.resources.items[i].info.gvk, gvk)) {
            use_kind(informer, served.resources.items[i].info);
            return;
        }
    }
    Diag cause = {.fix = "install its CustomResourceDefinition"};
    Str api_version = gvk_api_version(&informer->scratch, gvk);
    diag_set(&cause, NO_SPAN, "the API server does not serve %.*s %.*s", STR_ARG(api_version),
             STR_ARG(gvk.kind));
    fail(informer, 404, cause);
}

static void send_request(KubeInformer *informer, KubeRequest request, KubeDone *done) {
    informer->call = kube_send(informer->client, &request, &informer->scratch, done, informer);
    if (!informer->call)
        fail_for_memory(informer);
}

static void open_watch(KubeInformer *informer) {
    unsigned seconds = informer->options.watch_seconds;
    KubeRequest request =
        kube_watch_request(&informer->scratch, &informer->pager,
                           seconds ? seconds : (unsigned)spread(SHORTEST_WATCH_SECONDS));
    request.stream = on_watch_data;
    request.stream_data = informer;
    buf_clear(&informer->partial_event);
    informer->watch_opened_at = 0;
    uv_timer_start(&informer->timer, on_watch_overdue, KUBE_DEFAULT_TIMEOUT_MS, 0);
    send_request(informer, request, on_watch_end);
}

static void take_step(uv_timer_t *timer) {
    KubeInformer *informer = timer->data;
    Arena *scratch = &informer->scratch;
    Gvk gvk = informer->options.gvk;
    KindInfo builtin;
    arena_free(scratch);
    if (informer->step == STEP_WATCH)
        open_watch(informer);
    else if (informer->step == STEP_LIST)
        send_request(informer, kube_pager_request(scratch, &informer->pager), on_page);
    else if (kinds_builtin(gvk, &builtin))
        use_kind(informer, builtin);
    else
        send_request(informer, kube_list(scratch, (KubeTarget){gvk.group, gvk.version}),
                     on_resources);
}

static void release(void *data) {
    KubeInformer *informer = data;
    if (--informer->holds > 0)
        return;
    kube_store_free(informer->contents);
    free(informer->problem);
    buf_free(&informer->resource);
    buf_free(&informer->partial_event);
    arena_free(&informer->scratch);
    arena_free(&informer->arena);
    free(informer);
}

static void on_timer_closed(uv_handle_t *timer) {
    release(timer->data);
}

void kube_informer_stop(KubeInformer *informer) {
    kube_cancel(informer->call);
    start_over(informer);
    uv_close((uv_handle_t *)&informer->timer, on_timer_closed);
    uv_close((uv_handle_t *)&informer->notice, on_timer_closed);
    kube_rcu_retire(informer->options.readers, informer, release);
}

KubeInformer *kube_informer_start(KubeClient *client, const KubeInformerOptions *options) {
    KubeInformer *informer = malloc(sizeof *informer);
    if (!informer)
        return NULL;
    *informer = (KubeInformer){.client = client,
                               .options = *options,
                               .arena = arena_make(MIB),
                               .scratch = arena_make(MAX_PAGE_MEMORY),
                               .holds = 3};
    KubeInformerOptions *own = &informer->options;
    own->grace_ms = own->grace_ms ? own->grace_ms : KUBE_INFORMER_GRACE_MS;
    Str *const texts[] = {&own->gvk.group,      &own->gvk.version,    &own->gvk.kind,
                          &own->namespace_name, &own->label_selector, &own->field_selector};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = str_copy(&informer->arena, *texts[i]);
    informer->pager = (KubePager){.label_selector = own->label_selector,
                                  .field_selector = own->field_selector,
                                  .page_size = own->page_size};
    uv_timer_init(kube_client_loop(client), &informer->timer);
    uv_timer_init(kube_client_loop(client), &informer->notice);
    informer->timer.data = informer->notice.data = informer;
    if (informer->arena.exhausted) {
        kube_informer_stop(informer);
        return NULL;
    }
    go_to(informer, STEP_RESOLVE);
    return informer;
}

const KubeStore *kube_informer_store(const KubeInformer *informer) {
    return informer->contents;
}

KubeInformerState kube_informer_state(const KubeInformer *informer) {
    return informer->state;
}

Str kube_informer_error(const KubeInformer *informer) {
    const InformerError *problem = informer->problem;
    return str_from(problem ? problem->text : NULL);
}

const KubeInformerOptions *kube_informer_options(const KubeInformer *informer) {
    return &informer->options;
}

uint64_t kube_informer_list_count(const KubeInformer *informer) {
    return informer->list_count;
}
