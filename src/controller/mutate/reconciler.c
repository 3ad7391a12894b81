// A pass does a policy's work in this order: the run that is in progress, the watched objects that
// have changed, a listing of all watched objects, and a run that is due.
#include "controller/mutate/reconciler.h"

#include "controller/background/state.h"
#include "controller/mutate/internal.h"
#include "controller/reports/previews.h"
#include "host/clock.h"
#include "k8s/object.h"

#include <stdlib.h>

#define STATE_SUBJECT STR("state")
#define FORGET_KEY STR("/forget") // no policy has such a key
#define FIRST_BACKOFF_MS 1000
#define MAX_BACKOFF_MS 60000

// ---- Watched objects ----

static MutateOutcome handle_object(MutatePass *pass, const ServedKind *served, Value object,
                                   MutateOrigin origin) {
    if (pass->self->has_triggers)
        return mutate_trigger(pass, &served->kind, object, origin);
    return mutate_target(pass, (ExistingTarget){&served->kind, served->subresource, object});
}

static void report(MutatePass *pass, Value object, const MutateOutcome *outcome) {
    MutatePolicy *self = pass->self;
    if (outcome->type == MUTATE_DONE)
        run_problems_remove(&self->problems, self->entry.policy,
                            object_title(&pass->scratch, object));
    else if (outcome->reason)
        run_problems_add_object(&self->problems, &pass->scratch, self->entry.policy, object,
                                outcome->reason, outcome->diag);
}

static Value reference_to(Arena *arena, const MutateChange *change) {
    Gvk gvk = change->served->kind.gvk;
    return MAP_OF(
        arena, FIELD("apiVersion", value_string(gvk_api_version(arena, gvk))),
        FIELD("kind", value_string(gvk.kind)),
        FIELD("metadata", MAP_OF(arena, FIELD("namespace", value_string(change->namespace_name)),
                                 FIELD("name", value_string(change->name)))));
}

// A change only says when to look, so the object is read as it is now.
static void handle_change(MutatePass *pass, KubeWorkItem *item) {
    MutatePolicy *self = pass->self;
    Arena *arena = &pass->scratch;
    MutateChange change = mutate_parse_change(self, item->key);
    Value reference = reference_to(arena, &change), object;
    MutateOutcome outcome = {MUTATE_DONE, .reason = "MutationFailed"};
    if (!kube_session_get(
            background_session(pass->background), arena,
            kube_target_of_kind(&change.served->kind, change.namespace_name, change.name), &object,
            &outcome.diag))
        outcome.type = MUTATE_BLOCKED;
    else if (value_exists(object))
        outcome = handle_object(pass, change.served, object,
                                change.is_updated ? MUTATE_UPDATED : MUTATE_FETCHED);
    else if (self->has_triggers)
        mutate_forget_trigger(self, arena, reference);
    else
        mutate_withdraw_preview(pass, reference);
    report(pass, reference, &outcome);
    uint64_t now = controller_now(&self->owner->controller);
    kube_work_queue_done(&self->changed, item,
                         outcome.type == MUTATE_FAILED || outcome.type == MUTATE_BLOCKED, now,
                         outcome.type == MUTATE_REQUEUE ? now + outcome.delay_ms : KUBE_WORK_NEVER);
}

static void start_listing(MutatePolicy *self, int64_t now) {
    self->wants_listing = false;
    self->listed_at = now;
    arena_reset(&self->listing_arena);
    self->listed = (MapBuilder){.arena = &self->listing_arena};
    object_walk_start(&self->listing, self->watched, self->watch_selector);
}

static bool end_listing(MutatePass *pass, Diag *diag) {
    MutatePolicy *self = pass->self;
    bool is_recorded = !self->has_triggers || mutate_end_listing(self, &pass->scratch, diag);
    arena_reset(&self->listing_arena);
    run_problems_end(&self->problems, self->entry.policy);
    if (self->entry.mode == BACKGROUND_WARN && !self->has_triggers)
        reports_sweep_previews(pass->background, self->entry.policy);
    return is_recorded;
}

// Returns false if the listing has to wait.
static bool continue_listing(MutatePass *pass) {
    MutatePolicy *self = pass->self;
    const Policy *policy = self->entry.policy;
    const ServedKind *served;
    Value object;
    Diag diag = {0};
    WalkStep step = object_walk_peek(&self->listing, background_session(pass->background), &served,
                                     &object, &diag);
    if (step == WALK_FAILED || (step == WALK_END && !end_listing(pass, &diag))) {
        background_set_problem(pass->background, policy, MUTATE_LIST_SUBJECT, "ListFailed", &diag);
        return false;
    }
    background_clear_problem(pass->background, policy, MUTATE_LIST_SUBJECT);
    if (step == WALK_END)
        return true;
    MutateOutcome outcome = handle_object(pass, served, object, MUTATE_LISTED);
    report(pass, object, &outcome);
    bool needs_retry = outcome.type == MUTATE_FAILED || outcome.type == MUTATE_REQUEUE;
    if (outcome.type == MUTATE_BLOCKED ||
        (needs_retry && !mutate_add_change(self, served, object, false)))
        return false;
    object_walk_advance(&self->listing);
    return true;
}

// ---- A pass ----

// When there is next something to do, if nothing changes.
static ReconcileResult await_work(const MutatePolicy *self) {
    uint64_t due = kube_work_queue_next_due(&self->changed);
    uint64_t now = controller_now(&self->owner->controller);
    ReconcileResult retry = {.requeue_after_ms =
                                 due == KUBE_WORK_NEVER ? 0 : size_max(due, now + 1) - now};
    int64_t listing = self->listed_at + MUTATE_REPEAT_SECONDS, repeat = mutate_repeat_time(self);
    return reconcile_merge(retry, reconcile_requeue_at(listing < repeat ? listing : repeat,
                                                       clock_unix_nanos() / NANOS_PER_MILLI));
}

// Changes that come during the pass wait for the next one, so that they cannot hold up the rest.
static ReconcileResult do_work(MutatePass *pass) {
    MutatePolicy *self = pass->self;
    uint64_t started_at = controller_now(&self->owner->controller);
    int64_t now = clock_unix_seconds();
    self->wants_listing |= now >= self->listed_at + MUTATE_REPEAT_SECONDS;
    do {
        KubeWorkItem *item;
        arena_reset(&pass->scratch);
        if (self->run.is_active) {
            ReconcileResult result = mutate_run_continue(pass);
            if (self->run.is_active)
                return result;
        } else if ((item = kube_work_queue_take(&self->changed, started_at))) {
            handle_change(pass, item);
        } else if (self->listing.kinds) {
            if (!continue_listing(pass))
                return RECONCILE_FAILED;
        } else if (self->wants_listing) {
            start_listing(self, now);
        } else if (!self->has_triggers || !mutate_start_due_run(self, now)) {
            return await_work(self);
        }
    } while (!background_should_yield(pass->background));
    return RECONCILE_REQUEUE;
}

static ReconcileResult reconcile_policy(MutateReconciler *reconciler, MutatePolicy *self) {
    Background *background = reconciler->background;
    const BackgroundPolicies *policies = background_policies(background);
    const Policy *policy = self->entry.policy;
    Arena *arena = &reconciler->controller.arena;
    MutatePass pass = {self, background, .scratch = arena_make(MUTATE_MAX_OBJECT_MEMORY)};
    Diag diag = {0};
    self->is_record_open = self->has_triggers && state_store_load(background, &diag) &&
                           mutate_open_record(self, arena, &diag);
    bool can_run = self->is_record_open || !self->has_triggers;
    ReconcileResult result = RECONCILE_FAILED;
    if (can_run && existing_init(arena, policies->cluster, policies->set, policy,
                                 !policies->config->ignores_engine_exclusions,
                                 request_time(clock_unix_nanos()), &pass.scan))
        result = do_work(&pass);
    arena_free(&pass.scratch);
    if (can_run && (!self->has_triggers || state_store_save(background, &diag))) {
        background_clear_problem(background, policy, STATE_SUBJECT);
        return result;
    }
    background_set_problem(background, policy, STATE_SUBJECT, "StateFailed", &diag);
    return RECONCILE_FAILED;
}

static ReconcileResult reconcile(void *data, Str key) {
    MutateReconciler *reconciler = data;
    MutatePolicy *self = (MutatePolicy *)policy_table_find(&reconciler->policies, key);
    if (self) {
        ReconcileResult result = reconcile_policy(reconciler, self);
        self->is_waiting = result.failed;
        return result;
    }
    if (!str_eq(key, FORGET_KEY))
        return RECONCILE_DONE;
    Diag diag = {0};
    if (!state_store_load(reconciler->background, &diag))
        return RECONCILE_FAILED;
    mutate_forget_deleted(reconciler, &reconciler->controller.arena);
    return state_store_save(reconciler->background, &diag) ? RECONCILE_DONE : RECONCILE_FAILED;
}

// ---- The reconciler ----

static bool mutates_existing(const Policy *policy) {
    return policy->background->existing;
}

static void start_policy(void *data, PolicyEntry *entry) {
    MutateReconciler *reconciler = data;
    MutatePolicy *self = (MutatePolicy *)entry;
    const PolicyExisting *existing = entry->policy->background->existing;
    self->owner = reconciler;
    self->has_triggers = existing->has_triggers;
    self->watched = self->has_triggers ? &entry->triggers : &entry->targets;
    self->target_selector = served_selector(&entry->arena, &existing->match);
    self->watch_selector = served_selector(&entry->arena, &entry->policy->match);
    self->section = mutate_section_of(&entry->arena, entry->key);
    self->changed = (KubeWorkQueue){FIRST_BACKOFF_MS, MAX_BACKOFF_MS};
    self->listing_arena = arena_make(MUTATE_MAX_OBJECT_MEMORY);
    self->listed_at = clock_unix_seconds(); // each watch asks for a listing once it has begun
    self->problems.background = self->run.problems.background = reconciler->background;
    reconciler->has_had_triggers |= self->has_triggers;
    mutate_watches_start(self);
    controller_enqueue(&reconciler->controller, entry->key);
}

static void stop_policy(void *data, PolicyEntry *entry) {
    MutatePolicy *self = (MutatePolicy *)entry;
    background_clear_problem(((MutateReconciler *)data)->background, entry->policy,
                             MUTATE_LIST_SUBJECT);
    mutate_watches_stop(self);
    mutate_run_close(self);
    object_walk_end(&self->listing);
    arena_free(&self->listing_arena);
    kube_work_queue_free(&self->changed);
    run_problems_close(&self->problems, entry->policy);
}

static bool open_reconciler(Background *background, void **out, Diag *diag) {
    static const ControllerOptions options = {.reconcile = reconcile,
                                              .first_backoff_ms = FIRST_BACKOFF_MS,
                                              .max_backoff_ms = MAX_BACKOFF_MS};
    MutateReconciler *reconciler = *out = malloc(sizeof *reconciler);
    if (!reconciler)
        return diag_no_memory(diag);
    *reconciler = (MutateReconciler){.background = background,
                                     .policies = {.entry_size = sizeof(MutatePolicy),
                                                  .wants = mutates_existing,
                                                  .start = start_policy,
                                                  .stop = stop_policy,
                                                  .data = reconciler}};
    return background_open_controller(background, &reconciler->controller, &options, reconciler) ||
           diag_no_memory(diag);
}

static void on_policies_change(void *data) {
    MutateReconciler *reconciler = data;
    policy_table_update(&reconciler->policies, reconciler->background);
    if (reconciler->has_had_triggers)
        controller_enqueue(&reconciler->controller, FORGET_KEY);
}

static void close_reconciler(void *data) {
    MutateReconciler *reconciler = data;
    policy_table_close(&reconciler->policies);
    controller_close(&reconciler->controller);
    loop_limiter_free(&reconciler->loops);
    free(reconciler);
}

const BackgroundReconciler mutate_reconciler = {
    .name = "mutate",
    .open = open_reconciler,
    .on_policies_change = on_policies_change,
    .close = close_reconciler,
};
