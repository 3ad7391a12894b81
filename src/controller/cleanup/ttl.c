// The reconciler for the TTL label. It has one key, and each pass goes through all the caches.
#include "controller/cleanup/reconcilers.h"

#include "controller/background/run_problems.h"
#include "controller/background/served.h"
#include "data/build.h"
#include "host/clock.h"
#include "k8s/object.h"
#include "kube/informer.h"
#include "scan/cleanup.h"

#include <stdlib.h>

#define TTL_KEY STR("ttl")
// The label has no schedule, so the deletions of this much time count as one run.
#define RUN_SECONDS 60
#define MAX_WATCH_MEMORY MIB

typedef struct TtlReconciler TtlReconciler;

typedef struct {
    TtlReconciler *owner;
    Str name; // as the options have it
    Arena arena;
    KindInfo kind;
    KubeInformer *informer; // NULL while the resource is not served
} TtlWatch;

struct TtlReconciler {
    Background *background;
    Controller controller;
    const PolicyEngine *engine;
    BackgroundDeletions deletions;
    int64_t run_ends_at;
    RunProblems problems;
    size_t first_due; // where the next pass starts among the objects that are due
    size_t watch_count;
    TtlWatch watches[];
};

// ---- Watching ----

static Value keep_expiry(void *data, Arena *scratch, Value object) {
    const PolicyEngine *engine = ((TtlWatch *)data)->owner->engine;
    static const char *const kept[] = {
        "name", "namespace", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp"};
    MapBuilder metadata = {.arena = scratch};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        map_set(&metadata, kept[i], value_field(value_field(object, "metadata"), kept[i]));
    MapBuilder labels = {.arena = scratch}, annotations = {.arena = scratch};
    map_set(&labels, engine->ttl_label, value_field(object_labels(object), engine->ttl_label));
    map_set(&annotations, engine->propagation_annotation,
            object_annotation(object, engine->propagation_annotation));
    map_set(&metadata, "labels", map_finish(&labels));
    map_set(&metadata, "annotations", map_finish(&annotations));
    return MAP_OF(scratch, FIELD("kind", value_field(object, "kind")),
                  FIELD("metadata", map_finish(&metadata)));
}

static void on_change(void *data, Str key) {
    (void)key;
    controller_enqueue(&((TtlWatch *)data)->owner->controller, TTL_KEY);
}

static void stop_watch(TtlWatch *watch) {
    if (watch->informer)
        kube_informer_stop(watch->informer);
    watch->informer = NULL;
    arena_free(&watch->arena);
}

static void update_watch(TtlWatch *watch) {
    Background *background = watch->owner->background;
    const KubeResource *served =
        served_resource(background_policies(background)->discovery, watch->name);
    if (served && watch->informer && gvk_eq(served->info.gvk, watch->kind.gvk))
        return;
    stop_watch(watch);
    if (!served)
        return;
    watch->arena = arena_make(MAX_WATCH_MEMORY);
    watch->kind = kind_info_copy(&watch->arena, served->info);
    KubeInformerOptions options = {.gvk = watch->kind.gvk,
                                   .label_selector = str_from(watch->owner->engine->ttl_label),
                                   .on_change = on_change,
                                   .transform = keep_expiry,
                                   .data = watch,
                                   .page_size = SERVED_PAGE_SIZE};
    watch->informer =
        kube_informer_start(kube_session_client(background_session(background)), &options);
}

// ---- A pass ----

typedef struct {
    const TtlWatch *watch;
    Value object; // a copy
    const char *propagation;
} DueObject;

typedef struct {
    VEC(DueObject) due;
    int64_t now, next; // `next` is the earliest time that is still to come
} TtlPass;

static void report_watch(TtlReconciler *self, const TtlWatch *watch) {
    Diag diag = {0};
    Str error = watch->informer ? kube_informer_error(watch->informer) : STR("");
    if (!watch->informer) {
        diag_set_fix(&diag, "name it as `kubectl api-resources -o name` does, as in jobs.batch");
        error = STR("the cluster does not serve it");
    }
    diag_set(&diag, NO_SPAN, "--ttl-resource %.*s: %.*s", STR_ARG(watch->name), STR_ARG(error));
    if (error.len > 0)
        run_problems_add(&self->problems, NULL, watch->name, "ListFailed", &diag);
}

// The cache may be old, but a deletion names the version that was read.
static void find_due(TtlReconciler *self, const TtlWatch *watch, TtlPass *pass) {
    Arena *arena = &self->controller.arena;
    const KubeStore *store = watch->informer ? kube_informer_store(watch->informer) : NULL;
    const BackgroundPolicies *policies = background_policies(self->background);
    Value objects = store ? kube_store_list(store, arena, STR("")) : NO_VALUE;
    for (size_t i = 0; i < value_item_count(objects); i++) {
        Value object = objects.items[i];
        CleanupExpiry expiry;
        Diag diag = {0};
        if (cleanup_ignores_label(self->engine, policies->set,
                                  !policies->config->ignores_engine_exclusions, &watch->kind,
                                  object))
            continue;
        if (!cleanup_expiry(self->engine, object, &expiry, &diag))
            run_problems_add_object(&self->problems, arena, NULL, object, "InvalidTTL", diag);
        else if (expiry.seconds > pass->now)
            pass->next = expiry.seconds < pass->next ? expiry.seconds : pass->next;
        else
            (void)VEC_PUSH(arena, &pass->due,
                           (DueObject){watch, value_copy(arena, object), expiry.propagation});
    }
}

static ReconcileResult delete_due(TtlReconciler *self, const TtlPass *pass) {
    Arena scratch = arena_make(self->controller.arena.limit);
    ReconcileResult result = RECONCILE_DONE;
    size_t done = 0, count = pass->due.len;
    // Each pass starts where the last one stopped, so that refused deletions block no others.
    for (; done < count && !self->deletions.has_stopped &&
           (done == 0 || !background_should_yield(self->background));
         done++) {
        const DueObject *due = &pass->due.items[(self->first_due + done) % count];
        Diag diag = {0};
        arena_reset(&scratch);
        BackgroundDeletion deletion =
            background_delete(self->background, &scratch, &self->deletions, &due->watch->kind,
                              due->object, str_from(due->propagation), &diag);
        if (deletion == DELETION_FAILED || deletion == DELETION_REFUSED) {
            run_problems_add_object(&self->problems, &scratch, NULL, due->object, "DeletionFailed",
                                    diag);
            result.failed = true;
        }
    }
    arena_free(&scratch);
    self->first_due = done < count ? self->first_due + done : 0;
    if (self->deletions.has_stopped)
        return reconcile_merge(result, reconcile_requeue_at(self->run_ends_at, pass->now * 1000));
    if (done < count)
        return result.failed ? result : RECONCILE_REQUEUE;
    run_problems_end(&self->problems, NULL);
    background_end_deletions(self->background, &self->deletions);
    return result;
}

static ReconcileResult reconcile(void *data, Str key) {
    (void)key;
    TtlReconciler *self = data;
    BackgroundMode mode = background_engine_mode(self->background, self->engine);
    if (mode == BACKGROUND_LEAVE) {
        run_problems_close(&self->problems, NULL);
        return RECONCILE_DONE;
    }
    TtlPass pass = {.now = clock_unix_seconds(), .next = INT64_MAX};
    if (pass.now >= self->run_ends_at) {
        self->deletions = (BackgroundDeletions){0};
        self->run_ends_at = pass.now + RUN_SECONDS;
    }
    self->deletions.mode = mode;
    for (size_t i = 0; i < self->watch_count; i++) {
        report_watch(self, &self->watches[i]);
        find_due(self, &self->watches[i], &pass);
    }
    if (self->controller.arena.exhausted)
        return RECONCILE_FAILED;
    ReconcileResult result = delete_due(self, &pass);
    return reconcile_merge(result,
                           reconcile_requeue_at(pass.next, clock_unix_nanos() / NANOS_PER_MILLI));
}

// ---- The reconciler ----

static bool open_reconciler(Background *background, void **out, Diag *diag) {
    static const ControllerOptions options = {.reconcile = reconcile,
                                              .first_backoff_ms = 1000,
                                              .max_backoff_ms = 300000,
                                              .min_interval_ms = 500};
    const StrVec *names = &background_options(background)->ttl_resources;
    if (names->len == 0)
        return true;
    TtlReconciler *self = *out = calloc(1, sizeof *self + names->len * sizeof(TtlWatch));
    if (!self)
        return diag_no_memory(diag);
    self->background = self->problems.background = background;
    self->engine = policy_engine_with_ttl();
    self->watch_count = names->len;
    for (size_t i = 0; i < names->len; i++)
        self->watches[i] = (TtlWatch){self, names->items[i]};
    return background_open_controller(background, &self->controller, &options, self) ||
           diag_no_memory(diag);
}

static void on_policies_change(void *data) {
    TtlReconciler *self = data;
    for (size_t i = 0; i < self->watch_count; i++)
        update_watch(&self->watches[i]);
    controller_enqueue(&self->controller, TTL_KEY);
}

static void close_reconciler(void *data) {
    TtlReconciler *self = data;
    for (size_t i = 0; i < self->watch_count; i++)
        stop_watch(&self->watches[i]);
    run_problems_close(&self->problems, NULL);
    controller_close(&self->controller);
    free(self);
}

const BackgroundReconciler ttl_reconciler = {
    .name = "ttl",
    .open = open_reconciler,
    .on_policies_change = on_policies_change,
    .close = close_reconciler,
};
