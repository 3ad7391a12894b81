#include "kube/informer.h"

#include "base/hash.h"
#include "data/build.h"
#include "host/log.h"
#include "host/loop.h"
#include "k8s/object.h"
#include "kube/discovery.h"

#include <stdatomic.h>
#include <stdlib.h>

#define FIRST_BACKOFF_MS 100
// The back-off is short because there are only a few replicas, and because stale Namespace labels
// lead to wrong verdicts.
#define MAX_BACKOFF_MS 4000
// A watch that lasts this long was healthy, whatever ends it.
#define HEALTHY_WATCH_MS 1000
// While an informer lists again, its objects grow old and no watch is there to check. So a request
// that stalls is given up long before its own timeout. This limit doubles each time, so that a
// slow API server gets the time that it needs.
#define FIRST_STALL_TIMEOUT_MS 5000
#define MAX_LIST_STALLS 5
#define VERBS "list,watch"
#define SHORTEST_WATCH_SECONDS 300
#define MAX_SCRATCH_MEMORY (256 * MIB)

const char *const kube_informer_state_names[] = {"starting", "current", "failing", "not-served",
                                                 "forbidden"};

typedef struct {
    KubeRcuHead rcu;
    char text[];
} InformerError;

typedef enum {
    STEP_RESOLVE, // find the kind's resource
    STEP_LIST,
    STEP_WATCH,
} InformerStep;

struct KubeInformer {
    KubeRcuHead rcu;
    _Atomic(KubeStore *) store;
    _Atomic(InformerError *) error;
    _Atomic KubeInformerState state;
    _Atomic uint64_t list_count, silent_count;
    KubeWatchMonitor *monitor;

    KubeClient *client;
    ListLink link; // among the client's informers
    KubeGroup *group;
    KubeInformerOptions options;
    Arena arena;   // the strings of the options
    Arena scratch; // a request and its reply
    uv_timer_t timer, notify_timer;
    int references; // one for each timer, one for the monitor, and one for the RCU readers

    InformerStep step;
    Buf resource;
    KubeListPager pager;
    Buf resource_version; // where the next watch starts
    bool watch_expired;
    bool is_paused;
    bool is_between_pages; // the list has stopped, because the informer is paused
    KubeStore *next_store; // filled by the list; replaces `store` once the watch is open
    Buf partial_event;
    Buf changed_keys; // for on_change; each ends in '%', which no name may contain
    bool all_changed;
    uint64_t backoff_ms;
    unsigned list_stalls;     // since the last complete list
    uint64_t watch_opened_at; // 0 unless a watch is open
    uint64_t refused_since;   // 0 unless the kind is forbidden or not served
};

static void take_step(uv_timer_t *timer);

static uint64_t now(const KubeInformer *informer) {
    return uv_now(informer->timer.loop);
}

// A random value from `least` up to twice that, so that replicas and informers do not retry in
// step.
static uint64_t jitter(uint64_t least) {
    return least + hash_combine(uv_hrtime(), least) % least;
}

static void notify(uv_timer_t *timer) {
    KubeInformer *informer = timer->data;
    const KubeInformerOptions *options = &informer->options;
    Buf keys = informer->changed_keys;
    Str rest = informer->all_changed || keys.failed ? STR("%") : buf_str(&keys), key;
    informer->changed_keys = (Buf){0};
    informer->all_changed = false;
    while (!uv_is_closing((uv_handle_t *)timer) && str_cut(rest, '%', &key, &rest)) {
        if (options->on_change)
            options->on_change(options->data, key);
        else if (options->on_shared_change)
            options->on_shared_change(options->data, informer, key);
    }
    buf_free(&keys);
}

// Schedules on_change for one object, or for all objects if `object` is absent.
static void note_change(KubeInformer *informer, Value object) {
    Str namespace_name = object_namespace(object);
    informer->all_changed |= !value_exists(object);
    buf_printf(&informer->changed_keys, "%.*s%s%.*s%%", STR_ARG(namespace_name),
               namespace_name.len ? "/" : "", STR_ARG(object_name(object)));
    if (!uv_is_active((uv_handle_t *)&informer->notify_timer))
        uv_timer_start(&informer->notify_timer, notify, 0, 0);
}

static void publish_store(KubeInformer *informer, KubeStore *store) {
    kube_rcu_retire(informer->options.rcu, atomic_exchange(&informer->store, store),
                    kube_store_free);
    note_change(informer, NO_VALUE);
}

static void publish_list(KubeInformer *informer) {
    publish_store(informer, informer->next_store);
    informer->next_store = NULL;
}

static void publish_state(KubeInformer *informer, KubeInformerState state, const Diag *cause) {
    if (!cause && informer->state == state)
        return;
    Buf text = buf_in(&informer->scratch);
    if (cause)
        diag_render_brief(&text, cause);
    InformerError *error = malloc(sizeof *error + text.len + 1);
    if (error)
        snprintf(error->text, text.len + 1, "%s", buf_cstr(&text));
    kube_rcu_retire(informer->options.rcu, atomic_exchange(&informer->error, error), free);
    if (atomic_exchange(&informer->state, state) == state)
        return;

    note_change(informer, NO_VALUE);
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

static void drop_list(KubeInformer *informer) {
    kube_store_free(informer->next_store);
    informer->next_store = NULL;
    informer->is_between_pages = false;
    kube_list_pager_reset(&informer->pager);
}

// Returns whether a watch was open and had been healthy. Earlier failures then no longer count.
static bool forget_watch(KubeInformer *informer) {
    bool was_healthy =
        informer->watch_opened_at && now(informer) - informer->watch_opened_at >= HEALTHY_WATCH_MS;
    informer->watch_opened_at = 0;
    if (was_healthy)
        informer->backoff_ms = 0;
    return was_healthy;
}

static void cancel_requests(KubeInformer *informer) {
    kube_group_cancel(informer->group);
    forget_watch(informer);
}

static void start_over(KubeInformer *informer) {
    cancel_requests(informer);
    kube_watch_monitor_stop(informer->monitor);
    drop_list(informer);
    informer->watch_expired = false;
    informer->step = STEP_RESOLVE;
}

static void back_off(KubeInformer *informer) {
    uint64_t pause = informer->backoff_ms ? jitter(informer->backoff_ms / 2) : 0;
    informer->backoff_ms =
        size_min(size_max(informer->backoff_ms * 2, FIRST_BACKOFF_MS), MAX_BACKOFF_MS);
    uv_timer_start(&informer->timer, take_step, pause, 0);
}

// With `may_resume`, a failed watch is opened again from where it was, with no new list.
static void fail(KubeInformer *informer, KubeInformerState state, bool may_resume, Diag cause) {
    if (state == KUBE_INFORMER_FAILING)
        informer->refused_since = 0;
    else if (informer->refused_since == 0)
        informer->refused_since = now(informer);
    publish_state(informer, state, &cause);
    bool is_past_grace = informer->refused_since && informer->store &&
                         now(informer) - informer->refused_since >= informer->options.grace_ms;
    if (is_past_grace)
        publish_store(informer, NULL);
    if (is_past_grace || !may_resume || informer->step != STEP_WATCH)
        start_over(informer);
    back_off(informer);
}

static void fail_request(KubeInformer *informer, const KubeReply *reply, Diag cause) {
    // A proxy's own 403 or 404 says nothing about the kind, and must not cost the cached objects.
    bool is_forbidden = reply->status == 403 && str_is(reply->reason, "Forbidden");
    KubeInformerState state = is_forbidden                ? KUBE_INFORMER_FORBIDDEN
                              : kube_is_not_served(reply) ? KUBE_INFORMER_NOT_SERVED
                                                          : KUBE_INFORMER_FAILING;
    // An API server that was unreachable may come back with another history, as after a restore of
    // etcd, so list again.
    fail(informer, state, reply->status != 0 && reply->status != 404, cause);
}

static void fail_for_memory(KubeInformer *informer) {
    fail(informer, KUBE_INFORMER_FAILING, false, (Diag){.message = "out of memory"});
}

// The other connections to a server that hangs are silent too, so none of the idle ones is used.
static void count_silent_watch(KubeInformer *informer) {
    informer->silent_count++;
    kube_client_close_idle(informer->client);
}

static void replace_silent_watch(KubeInformer *informer) {
    count_silent_watch(informer);
    cancel_requests(informer);
    go_to(informer, STEP_WATCH);
}

static void on_health(void *data, KubeWatchHealth health, const Diag *cause) {
    KubeInformer *informer = data;
    bool is_open = informer->watch_opened_at != 0;
    switch (health) {
    case KUBE_WATCH_CONFIRMED:
        if (is_open)
            publish_state(informer, KUBE_INFORMER_CURRENT, NULL);
        break;
    case KUBE_WATCH_UNCONFIRMED:
        if (informer->state == KUBE_INFORMER_CURRENT)
            publish_state(informer, KUBE_INFORMER_FAILING, cause);
        break;
    case KUBE_WATCH_SILENT:
        if (is_open)
            replace_silent_watch(informer);
        break;
    case KUBE_WATCH_BEHIND:
        publish_state(informer, KUBE_INFORMER_FAILING, cause);
        replace_silent_watch(informer);
        break;
    case KUBE_WATCH_BROKEN:
        count_silent_watch(informer);
        fail(informer, KUBE_INFORMER_FAILING, false, *cause);
        break;
    case KUBE_WATCH_EXPIRED:
        start_over(informer);
        back_off(informer);
        break;
    }
}

Value kube_informer_keep_nothing(void *data, Arena *scratch, Value object) {
    (void)data, (void)scratch, (void)object;
    return NO_VALUE;
}

Value kube_informer_keep_metadata(void *data, Arena *scratch, Value object) {
    (void)data;
    Value metadata = value_field(object, "metadata");
    return MAP_OF(scratch, FIELD("apiVersion", value_field(object, "apiVersion")),
                  FIELD("kind", value_field(object, "kind")),
                  FIELD("metadata", value_with_path(scratch, metadata, "annotations", NO_VALUE)));
}

static bool observe(const KubeInformer *informer, KubeObservation what, Value object) {
    const KubeInformerOptions *options = &informer->options;
    return !options->observe || options->observe(options->data, what, object);
}

// Returns false if memory has run out.
static bool take_object(const KubeInformer *informer, KubeStore *store, Arena *scratch,
                        Value object) {
    const KubeInformerOptions *options = &informer->options;
    if (scratch->exhausted || !observe(informer, KUBE_OBSERVED_OBJECT, object))
        return false;
    Value kept = options->transform ? options->transform(options->data, scratch, object) : object;
    if (scratch->exhausted)
        return false;
    if (value_exists(kept))
        return kube_store_put(store, kept);
    kube_store_remove(store, object_namespace(object), object_name(object));
    return true;
}

static bool on_event(void *data, Arena *arena, Str type, Value object, Diag *diag) {
    KubeInformer *informer = data;
    if (str_is(type, "ERROR")) {
        informer->watch_expired = kube_status_is_expired(object);
        return diag_fail(diag, NO_SPAN, "%.*s", STR_ARG(value_text(object, "message")));
    }
    if (str_is(type, "DELETED")) {
        if (!observe(informer, KUBE_OBSERVED_DELETION, object))
            return diag_no_memory(diag);
        kube_store_remove(informer->store, object_namespace(object), object_name(object));
        note_change(informer, object);
    } else if (str_is(type, "ADDED") || str_is(type, "MODIFIED")) {
        if (!informer->options.keeps_managed_fields)
            object = kube_without_managed_fields(arena, object);
        if (!take_object(informer, informer->store, arena, object))
            return diag_no_memory(diag);
        note_change(informer, object);
    }
    buf_clear(&informer->resource_version);
    buf_add(&informer->resource_version, value_text(object, "metadata.resourceVersion"));
    kube_watch_monitor_note_event(informer->monitor);
    publish_state(informer, KUBE_INFORMER_CURRENT, NULL);
    return true;
}

static bool on_watch_data(void *data, Str piece, Diag *diag) {
    KubeInformer *informer = data;
    if (informer->watch_opened_at == 0) {
        uv_timer_stop(&informer->timer);
        informer->watch_opened_at = now(informer);
        informer->refused_since = 0;
        if (informer->next_store)
            publish_list(informer);
        publish_state(informer, KUBE_INFORMER_CURRENT, NULL);
    }
    return kube_watch_feed(&informer->partial_event, piece, on_event, informer, diag);
}

static void on_watch_end(void *data, const KubeReply *reply) {
    KubeInformer *informer = data;
    bool was_healthy = forget_watch(informer);
    if (informer->watch_expired || kube_status_is_expired(reply->json)) {
        start_over(informer);
        back_off(informer);
    } else if (reply->ok || was_healthy) {
        back_off(informer); // load balancers cut long connections, which is no cause for alarm
    } else {
        fail_request(
            informer, reply,
            kube_explain_failure(reply, KUBE_ADVICE_USHER, VERBS, informer->pager.options.target));
    }
}

static void on_watch_overdue(uv_timer_t *timer) {
    KubeInformer *informer = timer->data;
    fail(informer, KUBE_INFORMER_FAILING, false,
         (Diag){.message = "timed out while waiting for a watch to open"});
}

static void on_list_stalled(uv_timer_t *timer) {
    KubeInformer *informer = timer->data;
    informer->list_stalls++;
    kube_client_close_idle(informer->client);
    fail(informer, KUBE_INFORMER_FAILING, false,
         (Diag){.message = "a list has stalled, so it is started again"});
}

static void expect_list_progress(KubeInformer *informer) {
    if (informer->store && informer->list_stalls < MAX_LIST_STALLS)
        uv_timer_start(&informer->timer, on_list_stalled,
                       (uint64_t)FIRST_STALL_TIMEOUT_MS << informer->list_stalls, 0);
}

static bool take_page(KubeInformer *informer, Value objects) {
    if (!informer->next_store) {
        informer->next_store = kube_store_new(informer->options.rcu);
        if (!informer->next_store || !observe(informer, KUBE_OBSERVED_LIST_START, NO_VALUE))
            return false;
    }
    Arena scratch = arena_make(MAX_SCRATCH_MEMORY);
    bool stored = true;
    for (size_t i = 0; stored && i < value_item_count(objects); i++) {
        arena_reset(&scratch);
        stored = take_object(informer, informer->next_store, &scratch, objects.items[i]);
    }
    arena_free(&scratch);
    return stored &&
           (!informer->pager.finished || observe(informer, KUBE_OBSERVED_LIST_END, NO_VALUE));
}

static bool on_page(void *data, Value objects, const KubeReply *failure) {
    KubeInformer *informer = data;
    if (failure) {
        fail_request(informer, failure, failure->error);
        return false;
    }
    expect_list_progress(informer);
    bool stored = take_page(informer, objects);
    Diag too_large = {0};
    if (!stored) {
        fail_for_memory(informer);
    } else if (!informer->pager.finished &&
               !kube_list_check_memory(&informer->pager, kube_store_bytes(informer->next_store),
                                       informer->options.max_bytes, &too_large)) {
        fail(informer, KUBE_INFORMER_FAILING, false, too_large);
        return false;
    } else if (informer->pager.finished) {
        buf_clear(&informer->resource_version);
        buf_add(&informer->resource_version, buf_str(&informer->pager.resource_version));
        kube_list_pager_reset(&informer->pager);
        informer->list_count++;
        informer->list_stalls = 0;
        // The first objects wait for the watch, which RBAC may forbid. Later ones are newer than
        // those that they replace, whatever becomes of the watch.
        if (informer->store)
            publish_list(informer);
        kube_watch_monitor_start(informer->monitor);
        go_to(informer, STEP_WATCH);
    } else if (informer->is_paused) {
        uv_timer_stop(&informer->timer); // a paused list has not stalled
        informer->is_between_pages = true;
        return false;
    }
    return stored;
}

static void use_kind(KubeInformer *informer, KindInfo kind) {
    if (informer->options.is_confined && !kind.namespaced) {
        fail(informer, KUBE_INFORMER_NOT_SERVED, false,
             (Diag){.message = "the kind is cluster-scoped, so no namespace has objects of it"});
        return;
    }
    buf_clear(&informer->resource);
    buf_add(&informer->resource, kind.resource);
    kind.gvk = informer->options.gvk;
    kind.resource = buf_str(&informer->resource);
    informer->pager.options.target =
        kube_target_of_kind(&kind, informer->options.namespace_name, STR(""));
    go_to(informer, STEP_LIST);
}

static void fail_as_not_served(KubeInformer *informer) {
    Gvk gvk = informer->options.gvk;
    Diag cause = {.fix = "install its CustomResourceDefinition"};
    Str api_version = gvk_api_version(&informer->scratch, gvk);
    diag_set(&cause, NO_SPAN, "the API server does not serve %.*s %.*s", STR_ARG(api_version),
             STR_ARG(gvk.kind));
    fail(informer, KUBE_INFORMER_NOT_SERVED, false, cause);
}

static bool lists_api_version(Value groups, Str api_version) {
    for (size_t i = 0; i < value_item_count(groups); i++) {
        Value versions = value_field(groups.items[i], "versions");
        for (size_t j = 0; j < value_item_count(versions); j++)
            if (str_eq(value_text(versions.items[j], "groupVersion"), api_version))
                return true;
    }
    return false;
}

static void on_groups(void *data, const KubeReply *reply) {
    KubeInformer *informer = data;
    Str api_version = gvk_api_version(&informer->scratch, informer->options.gvk);
    Value groups = value_field(reply->json, "groups");
    if (reply->ok && groups.kind == VALUE_LIST && !lists_api_version(groups, api_version)) {
        fail_as_not_served(informer);
        return;
    }
    Diag cause = {.fix = "check any proxy in front of the API server"};
    diag_set(&cause, NO_SPAN, "GET /apis/%.*s: 404 Not Found, which discovery does not confirm",
             STR_ARG(api_version));
    fail(informer, KUBE_INFORMER_FAILING, false, cause);
}

static void on_resources(void *data, const KubeReply *reply) {
    KubeInformer *informer = data;
    Gvk gvk = informer->options.gvk;
    KubeDiscovery served = {0};
    // The 404 may be a proxy's own page, or the API server's without the header that proves it.
    if (reply->status == 404 && !kube_is_not_served(reply) && gvk.group.len > 0) {
        kube_group_send(informer->group, &informer->scratch, &(KubeRequest){.path = STR("/apis")},
                        on_groups, informer);
        return;
    }
    if (!reply->ok && !kube_is_not_served(reply)) {
        fail_request(informer, reply, reply->error);
        return;
    }
    if (!kube_discovery_add_list(&informer->scratch, reply->json, &served)) {
        fail_for_memory(informer);
        return;
    }
    for (size_t i = 0; i < served.resources.len; i++) {
        if (kind_has_name(&served.resources.items[i].info, gvk, informer->options.is_plural)) {
            use_kind(informer, served.resources.items[i].info);
            return;
        }
    }
    fail_as_not_served(informer);
}

static void open_watch(KubeInformer *informer) {
    unsigned seconds = informer->options.watch_seconds;
    KubeRequest request = kube_watch_request(
        &informer->scratch, &informer->pager.options, buf_str(&informer->resource_version),
        seconds ? seconds : (unsigned)jitter(SHORTEST_WATCH_SECONDS));
    request.stream = on_watch_data;
    request.stream_data = informer;
    buf_clear(&informer->partial_event);
    uv_timer_start(&informer->timer, on_watch_overdue, KUBE_DEFAULT_TIMEOUT_MS, 0);
    kube_group_send(informer->group, &informer->scratch, &request, on_watch_end, informer);
}

static void resolve_resource(KubeInformer *informer) {
    Gvk gvk = informer->options.gvk;
    KindInfo builtin;
    if (kinds_builtin(gvk, &builtin)) {
        use_kind(informer, builtin);
        return;
    }
    KubeRequest request = kube_list(&informer->scratch, (KubeTarget){gvk.group, gvk.version});
    kube_group_send(informer->group, &informer->scratch, &request, on_resources, informer);
}

static void take_step(uv_timer_t *timer) {
    KubeInformer *informer = timer->data;
    arena_free(&informer->scratch);
    if (informer->step != STEP_WATCH)
        expect_list_progress(informer);
    if (informer->step == STEP_RESOLVE)
        resolve_resource(informer);
    else if (informer->step == STEP_LIST)
        kube_list_pages(informer->group, &informer->pager, on_page, informer);
    else
        open_watch(informer);
}

static void release(void *data) {
    KubeInformer *informer = data;
    if (--informer->references > 0)
        return;
    kube_store_free(informer->store);
    free(informer->error);
    kube_watch_monitor_free(informer->monitor);
    buf_free(&informer->resource);
    buf_free(&informer->resource_version);
    buf_free(&informer->changed_keys);
    buf_free(&informer->partial_event);
    arena_free(&informer->scratch);
    arena_free(&informer->arena);
    free(informer);
}

static void on_timer_closed(uv_handle_t *timer) {
    release(timer->data);
}

void kube_informer_stop(KubeInformer *informer) {
    linked_list_remove(&informer->link);
    kube_group_close(informer->group);
    drop_list(informer);
    if (informer->monitor)
        kube_watch_monitor_close(informer->monitor, release);
    uv_close((uv_handle_t *)&informer->timer, on_timer_closed);
    uv_close((uv_handle_t *)&informer->notify_timer, on_timer_closed);
    kube_rcu_retire(informer->options.rcu, informer, release);
}

KubeInformer *kube_informer_start(KubeClient *client, const KubeInformerOptions *options) {
    KubeInformer *informer = malloc(sizeof *informer);
    if (!informer)
        return NULL;
    *informer = (KubeInformer){.client = client,
                               .group = kube_group_open(client, &(KubeGroupOptions){0}),
                               .options = *options,
                               .arena = arena_make(MIB),
                               .scratch = arena_make(MAX_SCRATCH_MEMORY),
                               .references = 3};
    linked_list_init(&informer->link);
    linked_list_append(kube_client_informers(client), &informer->link);
    KubeInformerOptions *own = &informer->options;
    own->max_bytes = own->max_bytes ? own->max_bytes : KUBE_INFORMER_MAX_BYTES;
    own->grace_ms = own->grace_ms ? own->grace_ms : KUBE_INFORMER_GRACE_MS;
    Str *const texts[] = {&own->gvk.group,      &own->gvk.version,    &own->gvk.kind,
                          &own->namespace_name, &own->label_selector, &own->field_selector};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = str_copy(&informer->arena, *texts[i]);
    informer->pager.options = (KubeListOptions){
        .label_selector = own->label_selector,
        .field_selector = own->field_selector,
        .page_size = own->page_size,
        .one_snapshot = true,
        .verbs = VERBS,
        .transform = own->keeps_managed_fields ? NULL : kube_without_managed_fields};
    loop_timer_init(kube_client_loop(client), &informer->timer, informer);
    loop_timer_init(kube_client_loop(client), &informer->notify_timer, informer);
    informer->monitor = kube_watch_monitor_open(
        client, &(KubeWatchMonitorOptions){.list = &informer->pager.options,
                                           .resource_version = &informer->resource_version,
                                           .silence_ms = own->silence_ms ? own->silence_ms
                                                                         : KUBE_WATCH_SILENCE_MS,
                                           .is_always_checked = own->is_always_checked,
                                           .wanted_count = own->wanted_count,
                                           .report = on_health,
                                           .data = informer});
    informer->references += informer->monitor != NULL;
    if (!informer->group || !informer->monitor || informer->arena.exhausted) {
        kube_informer_stop(informer);
        return NULL;
    }
    go_to(informer, STEP_RESOLVE);
    return informer;
}

void kube_informer_pause_list(KubeInformer *informer, bool is_paused) {
    informer->is_paused = is_paused;
    if (is_paused || !informer->is_between_pages)
        return;
    informer->is_between_pages = false;
    go_to(informer, STEP_LIST);
}

const KubeStore *kube_informer_store(const KubeInformer *informer) {
    return informer->store;
}

KubeInformerState kube_informer_state(const KubeInformer *informer) {
    return informer->state;
}

Str kube_informer_error(const KubeInformer *informer) {
    const InformerError *error = informer->error;
    return str_from(error ? error->text : NULL);
}

const KubeInformerOptions *kube_informer_options(const KubeInformer *informer) {
    return &informer->options;
}

void kube_informer_count_states(KubeClient *client, size_t out[KUBE_INFORMER_STATE_COUNT]) {
    memset(out, 0, KUBE_INFORMER_STATE_COUNT * sizeof *out);
    ListLink *all = kube_client_informers(client);
    for (ListLink *link = all->next; link != all; link = link->next)
        out[LINKED_LIST_ITEM(link, KubeInformer, link)->state]++;
}

uint64_t kube_informer_list_count(const KubeInformer *informer) {
    return informer->list_count;
}

uint64_t kube_informer_silent_count(const KubeInformer *informer) {
    return informer->silent_count;
}

void kube_informer_want_checks(const KubeInformer *informer) {
    kube_watch_monitor_want_checks(informer->monitor);
}
