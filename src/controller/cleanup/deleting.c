// The reconciler for deleting policies. Its keys are those of the policies.
#include "controller/cleanup/reconcilers.h"

#include "controller/background/policy_table.h"
#include "controller/background/run_problems.h"
#include "controller/background/state.h"
#include "controller/background/walk.h"
#include "controller/cleanup/schedule.h"
#include "controller/reports/previews.h"
#include "data/build.h"
#include "host/clock.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "scan/cleanup.h"

#include <stdlib.h>

#define STATE_SUBJECT STR("state")
#define INCOMPLETE_SUBJECT STR("policy")
#define MAX_TRIES 3
#define RELOAD_WAIT_MS 250
#define MAX_OBJECT_MEMORY (512 * MIB)

typedef struct {
    PolicyEntry entry;
    Str label_selector;
    ObjectWalk walk;
    RunProblems problems;

    // A run that has failed is tried again. All its tries count towards one limit of deletions,
    // until the next time of the schedule.
    BackgroundDeletions deletions;
    int64_t started_at; // 0 between runs
    bool must_retry;

    // What background_confirm has said, which holds for one pass.
    bool has_asked;
    BackgroundConfirmation confirmation;
} DeletingPolicy;

typedef struct {
    Background *background;
    Controller controller;
    PolicyTable policies;
    bool has_stale_state;
} DeletingReconciler;

// ---- One object ----

static void fail_object(DeletingPolicy *self, Arena *arena, Value object, const Diag *diag) {
    run_problems_add_object(&self->problems, arena, self->entry.policy, object, "DeletionFailed",
                            *diag);
    self->must_retry = true;
}

static bool may_delete(Background *background, DeletingPolicy *self) {
    if (self->has_asked || self->entry.mode != BACKGROUND_ACT)
        return self->confirmation == POLICY_CONFIRMED;
    Diag diag = {0};
    self->has_asked = true;
    self->confirmation = background_confirm(background, self->entry.policy, &diag);
    if (self->confirmation == POLICY_INCOMPLETE) {
        diag_set(&diag, NO_SPAN, "nothing is deleted while %s", diag.message);
        run_problems_add(&self->problems, self->entry.policy, INCOMPLETE_SUBJECT,
                         "PolicyIncomplete", &diag);
        self->must_retry = true;
    }
    return self->confirmation == POLICY_CONFIRMED;
}

// Returns true if the object has changed since it was read, and so has been kept.
static bool try_object(Background *background, DeletingPolicy *self, Arena *arena,
                       const ScanPolicy *scan, const KindInfo *kind, Value object) {
    const Policy *policy = self->entry.policy;
    Diag diag = {0};
    fact_client_trim(background_policies(background)->facts, object_namespace(object));
    ScanDecision decision = cleanup_decide(arena, scan, kind, object, &diag);
    if (decision == SCAN_DECISION_ERROR)
        run_problems_add_object(&self->problems, arena, policy, object, "PolicyError", diag);
    else if (decision == SCAN_DECISION_UNKNOWN)
        fail_object(self, arena, object, &diag);
    if (decision != SCAN_DECISION_ACT || !may_delete(background, self))
        return false;
    BackgroundDeletion result =
        background_delete(background, arena, &self->deletions, kind, object,
                          str_from(policy->background->deletion->propagation), &diag);
    // Trying again would not help, and would delete other objects outside the schedule.
    if (result == DELETION_REFUSED)
        run_problems_add_object(&self->problems, arena, policy, object, "DeletionFailed", diag);
    if (result == DELETION_FAILED)
        fail_object(self, arena, object, &diag);
    if (result == DELETION_DONE && self->entry.mode == BACKGROUND_WARN)
        reports_note_preview(background, policy, kube_object_ref(object), STR("would be deleted"));
    return result == DELETION_CHANGED;
}

static void run_on_object(Background *background, DeletingPolicy *self, Arena *arena,
                          const ScanPolicy *scan, const KindInfo *kind, Value object) {
    KubeTarget target = kube_target_of_kind(kind, object_namespace(object), object_name(object));
    for (int tries = 1; try_object(background, self, arena, scan, kind, object); tries++) {
        Value current;
        Diag diag = {.message = "it keeps changing before it can be deleted"};
        if (tries == MAX_TRIES ||
            !kube_session_get(background_session(background), arena, target, &current, &diag)) {
            fail_object(self, arena, object, &diag);
            return;
        }
        if (!value_exists(current))
            return;
        object = current;
    }
}

// ---- One run ----

// Returns false if the pass must end before the walk has.
static bool continue_walk(DeletingReconciler *reconciler, DeletingPolicy *self) {
    Background *background = reconciler->background;
    const BackgroundPolicies *policies = background_policies(background);
    const Policy *policy = self->deletions.policy = self->entry.policy;
    self->deletions.mode = self->entry.mode;
    self->has_asked = false;
    self->confirmation = POLICY_CONFIRMED;
    ScanPolicy scan;
    if (!scan_policy_init(&reconciler->controller.arena, policies->cluster, policies->set, policy,
                          !policies->config->ignores_engine_exclusions,
                          request_time(clock_unix_nanos()), &scan))
        return false;
    Arena scratch = arena_make(MAX_OBJECT_MEMORY);
    do {
        const ServedKind *served;
        Value object;
        Diag diag = {0};
        arena_reset(&scratch);
        WalkStep step =
            object_walk_peek(&self->walk, background_session(background), &served, &object, &diag);
        if (step == WALK_OBJECT) {
            run_on_object(background, self, &scratch, &scan, &served->kind, object);
            if (self->confirmation == POLICY_OUTDATED)
                break;
            object_walk_advance(&self->walk);
        } else if (step == WALK_FAILED) {
            run_problems_add(&self->problems, policy, served->kind.resource, "ListFailed", &diag);
            self->must_retry = true;
            object_walk_skip_kind(&self->walk);
        }
        if (self->deletions.has_stopped || self->confirmation == POLICY_INCOMPLETE)
            object_walk_end(&self->walk);
    } while (self->walk.kinds && !background_should_yield(background));
    arena_free(&scratch);
    return !self->walk.kinds;
}

static int64_t next_time(const DeletingPolicy *self, int64_t after) {
    int64_t next;
    return cron_next(&self->entry.policy->background->deletion->schedule, after, &next) ? next
                                                                                        : INT64_MAX;
}

static void start_try(DeletingPolicy *self, int64_t now) {
    if (self->started_at == 0 || next_time(self, self->started_at) <= now) {
        self->started_at = now;
        self->deletions = (BackgroundDeletions){0};
    }
    self->must_retry = false;
    object_walk_start(&self->walk, &self->entry.targets, self->label_selector);
}

// ---- When a run is due ----

static bool record_schedule(DeletingReconciler *reconciler, const DeletingPolicy *self,
                            int64_t since, Diag *diag) {
    Value record =
        MAP_OF(&reconciler->controller.arena,
               FIELD("schedule", value_string(self->entry.policy->background->deletion->written)),
               FIELD("since", value_int(since)));
    return state_store_put(background_store(reconciler->background), SCHEDULE_SECTION,
                           self->entry.key, record, diag);
}

static bool is_adopted(const Background *background, const Policy *policy) {
    return str_is(background_policy_source(background, policy).kind, policy->type->name);
}

static bool find_due_time(DeletingReconciler *reconciler, const DeletingPolicy *self, int64_t now,
                          int64_t *out, Diag *diag) {
    Background *background = reconciler->background;
    const Policy *policy = self->entry.policy;
    int64_t since = now;
    if (!schedule_find_since(&reconciler->controller.arena, background_session(background),
                             background_store(background), policy,
                             background_policy_source(background, policy), &since, diag))
        return false;
    *out = next_time(self, since);
    return record_schedule(reconciler, self, since, diag) &&
           state_store_save(reconciler->background, diag);
}

// A policy that comes back later has missed no run, and the status of an adopted one says when its
// own engine has run it. Any other keeps its record while it cannot run, as during an outage.
static void forget_other_policies(DeletingReconciler *reconciler) {
    Background *background = reconciler->background;
    const PolicySet *set = background_policies(background)->set;
    MapBuilder kept = {.arena = &reconciler->controller.arena};
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (policy_table_find(&reconciler->policies, policy->key) ||
            (policy->kind == POLICY_DELETING && !is_adopted(background, policy)))
            map_put(&kept, value_string(policy->key), value_null());
    }
    StrVec keys = state_store_keys(background_store(background), kept.arena, SCHEDULE_SECTION);
    for (size_t i = 0; i < keys.len && !kept.arena->exhausted; i++)
        if (!value_exists(map_find(&kept, value_string(keys.items[i]))))
            state_store_remove(background_store(background), SCHEDULE_SECTION, keys.items[i]);
    reconciler->has_stale_state = false;
}

// ---- The reconciler ----

static ReconcileResult fail_state(DeletingReconciler *reconciler, const DeletingPolicy *self,
                                  const Diag *diag) {
    if (self)
        background_set_problem(reconciler->background, self->entry.policy, STATE_SUBJECT,
                               "StateFailed", diag);
    return RECONCILE_FAILED;
}

static ReconcileResult end_try(DeletingReconciler *reconciler, DeletingPolicy *self) {
    Background *background = reconciler->background;
    const Policy *policy = self->entry.policy;
    Diag diag = {0};
    run_problems_end(&self->problems, policy);
    if (self->must_retry && !self->deletions.has_stopped)
        return reconcile_merge(RECONCILE_FAILED,
                               reconcile_requeue_at(next_time(self, self->started_at),
                                                    clock_unix_nanos() / NANOS_PER_MILLI));
    background_end_deletions(background, &self->deletions);
    if (self->entry.mode == BACKGROUND_WARN)
        reports_sweep_previews(background, policy);
    else
        background_note_run(background, policy, self->started_at);
    // A run that outlasts the next time of the schedule has made up for that one too.
    self->started_at = 0;
    return record_schedule(reconciler, self, clock_unix_seconds(), &diag)
               ? RECONCILE_REQUEUE
               : fail_state(reconciler, self, &diag);
}

static ReconcileResult reconcile(void *data, Str key) {
    DeletingReconciler *reconciler = data;
    Background *background = reconciler->background;
    DeletingPolicy *self = (DeletingPolicy *)policy_table_find(&reconciler->policies, key);
    Diag diag = {0};
    if (!state_store_load(background, &diag))
        return fail_state(reconciler, self, &diag);
    if (reconciler->has_stale_state)
        forget_other_policies(reconciler);
    if (!self)
        return state_store_save(background, &diag) ? RECONCILE_DONE : RECONCILE_FAILED;
    if (!self->walk.kinds) {
        int64_t now = clock_unix_seconds(), due;
        if (!find_due_time(reconciler, self, now, &due, &diag))
            return fail_state(reconciler, self, &diag);
        background_clear_problem(background, self->entry.policy, STATE_SUBJECT);
        if (due > now)
            return reconcile_requeue_at(due, clock_unix_nanos() / NANOS_PER_MILLI);
        start_try(self, now);
    }
    if (continue_walk(reconciler, self))
        return end_try(reconciler, self);
    return self->confirmation == POLICY_OUTDATED
               ? (ReconcileResult){.requeue_after_ms = RELOAD_WAIT_MS}
               : RECONCILE_REQUEUE;
}

static bool is_deleting(const Policy *policy) {
    return policy->kind == POLICY_DELETING;
}

static void start_policy(void *data, PolicyEntry *entry) {
    DeletingReconciler *reconciler = data;
    DeletingPolicy *self = (DeletingPolicy *)entry;
    self->problems.background = reconciler->background;
    self->label_selector = served_selector(&entry->arena, &entry->policy->match);
    controller_enqueue(&reconciler->controller, entry->key);
}

static void stop_policy(void *data, PolicyEntry *entry) {
    DeletingReconciler *reconciler = data;
    DeletingPolicy *self = (DeletingPolicy *)entry;
    object_walk_end(&self->walk);
    run_problems_close(&self->problems, entry->policy);
    reconciler->has_stale_state = true;
    controller_enqueue(&reconciler->controller, entry->key);
}

static bool open_reconciler(Background *background, void **out, Diag *diag) {
    static const ControllerOptions options = {
        .reconcile = reconcile, .first_backoff_ms = 1000, .max_backoff_ms = 300000};
    DeletingReconciler *reconciler = *out = malloc(sizeof *reconciler);
    if (!reconciler)
        return diag_no_memory(diag);
    *reconciler = (DeletingReconciler){.background = background,
                                       .policies = {.entry_size = sizeof(DeletingPolicy),
                                                    .wants = is_deleting,
                                                    .start = start_policy,
                                                    .stop = stop_policy,
                                                    .data = reconciler},
                                       .has_stale_state = true};
    return background_open_controller(background, &reconciler->controller, &options, reconciler) ||
           diag_no_memory(diag);
}

static void on_policies_change(void *data) {
    DeletingReconciler *reconciler = data;
    policy_table_update(&reconciler->policies, reconciler->background);
    const PolicyEntry *entry;
    for (size_t i = 0; (entry = policy_table_at(&reconciler->policies, i)); i++)
        if (((const DeletingPolicy *)entry)->confirmation == POLICY_INCOMPLETE)
            controller_enqueue(&reconciler->controller, entry->key);
}

static void close_reconciler(void *data) {
    DeletingReconciler *reconciler = data;
    policy_table_close(&reconciler->policies);
    controller_close(&reconciler->controller);
    free(reconciler);
}

const BackgroundReconciler deleting_reconciler = {
    .name = "cleanup",
    .open = open_reconciler,
    .on_policies_change = on_policies_change,
    .close = close_reconciler,
};
