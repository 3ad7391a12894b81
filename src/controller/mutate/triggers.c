// Decides from the state which triggers have changed, and when a run with no trigger is due.
#include "controller/mutate/internal.h"

#include "controller/background/state.h"
#include "data/value_digest.h"
#include "host/clock.h"
#include "k8s/object.h"
#include "scan/generate/desired.h"

// For each policy: its `version`, whether its triggers were `listed` once, whether a run is `due`,
// and the `kind` and `apiVersion` of its source.
#define POLICIES_SECTION STR("mutating")
#define DIGEST_DIGITS 16

// ---- The record of a policy ----

static StateStore *state_of(const MutatePolicy *self) {
    return background_store(self->owner->background);
}

static Value record_of(const MutatePolicy *self) {
    return state_store_get(state_of(self), POLICIES_SECTION, self->entry.key);
}

static bool set_field(MutatePolicy *self, Arena *arena, const char *name, Value value, Diag *diag) {
    Value record = value_with(arena, value_copy(arena, record_of(self)), str_from(name), value);
    return arena->exhausted
               ? diag_no_memory(diag)
               : state_store_put(state_of(self), POLICIES_SECTION, self->entry.key, record, diag);
}

Str mutate_section_of(Arena *arena, Str policy_key) {
    return str_concat(arena, STR("triggers:"), policy_key);
}

// Keeps the triggers that are keys of `kept`, which may be NULL.
static void forget_triggers(StateStore *state, Arena *arena, Str section, const MapBuilder *kept) {
    StrVec ids = state_store_keys(state, arena, section);
    for (size_t i = 0; i < ids.len; i++)
        if (!kept || !value_exists(map_find(kept, value_string(ids.items[i]))))
            state_store_remove(state, section, ids.items[i]);
}

static bool runs_without_trigger(const Policy *policy) {
    return !policy->background->existing->needs_trigger && !policy->skips_background;
}

MutateRecord mutate_read_record(const StateStore *state, Arena *arena, const Policy *policy) {
    Value stored = state_store_get(state, POLICIES_SECTION, policy->key);
    if (!str_eq(value_text(stored, "version"), policy_entry_version(arena, policy, BACKGROUND_ACT)))
        return (MutateRecord){policy, .is_due = runs_without_trigger(policy)};
    return (MutateRecord){.policy = policy,
                          .state = state,
                          .section = mutate_section_of(arena, policy->key),
                          .is_due = value_is_true(value_field(stored, "due")),
                          .is_listed = value_is_true(value_field(stored, "listed"))};
}

bool mutate_open_record(MutatePolicy *self, Arena *arena, Diag *diag) {
    if (str_eq(value_text(record_of(self), "version"), self->entry.version))
        return true;
    const Policy *policy = self->entry.policy;
    KubeObjectRef source = background_policy_source(self->owner->background, policy);
    bool is_due = runs_without_trigger(policy);
    forget_triggers(state_of(self), arena, self->section, NULL);
    Value record =
        MAP_OF(arena, FIELD("version", value_string(self->entry.version)),
               FIELD("apiVersion", value_string(source.api_version)),
               FIELD("kind", value_string(source.kind)), FIELD("due", value_bool(is_due)));
    return state_store_put(state_of(self), POLICIES_SECTION, self->entry.key, record, diag);
}

void mutate_forget_deleted(MutateReconciler *reconciler, Arena *arena) {
    StateStore *state = background_store(reconciler->background);
    StrVec keys = state_store_keys(state, arena, POLICIES_SECTION);
    for (size_t i = 0; i < keys.len; i++) {
        Str key = keys.items[i];
        Value record = value_copy(arena, state_store_get(state, POLICIES_SECTION, key));
        KubeObjectRef source = {value_text(record, "apiVersion"), value_text(record, "kind")};
        if (policy_table_find(&reconciler->policies, key) ||
            !background_policy_is_deleted(reconciler->background, key, source))
            continue;
        forget_triggers(state, arena, mutate_section_of(arena, key), NULL);
        state_store_remove(state, POLICIES_SECTION, key);
    }
}

// ---- Triggers ----

// "UID/VERSION", which stays the same when only the status changes. A kind with no status goes by
// its resourceVersion, so that the state has no digest of a Secret.
static Str version_of(Arena *arena, Value trigger) {
    Str version = value_text(trigger, "metadata.resourceVersion");
    if (value_exists(value_field(trigger, "status"))) {
        Value content = value_with(arena, trigger, STR("status"), NO_VALUE);
        content = value_with_path(arena, content, "metadata.resourceVersion", NO_VALUE);
        content = value_with_path(arena, content, "metadata.managedFields", NO_VALUE);
        version = value_digest(arena, content, DIGEST_DIGITS);
    }
    return str_format(arena, "%.*s/%.*s", STR_ARG(value_text(trigger, "metadata.uid")),
                      STR_ARG(version));
}

static Str recorded_version(const MutatePolicy *self, Arena *arena, Value trigger) {
    return value_str(
        state_store_get(state_of(self), self->section, generate_object_id(arena, trigger)));
}

static bool record_trigger(MutatePolicy *self, Arena *arena, Value trigger, Diag *diag) {
    Str id = generate_object_id(arena, trigger), version = version_of(arena, trigger);
    return arena->exhausted
               ? diag_no_memory(diag)
               : state_store_put(state_of(self), self->section, id, value_string(version), diag);
}

void mutate_forget_trigger(MutatePolicy *self, Arena *arena, Value trigger) {
    state_store_remove(state_of(self), self->section, generate_object_id(arena, trigger));
}

// The requests that the trigger has had since it was last seen: 1 << AdmissionOperation, for each.
// A trigger that is older than the policy counts as created, if the policy needs a trigger.
static unsigned operations_of(const Policy *policy, bool is_listed, Value trigger, Str recorded,
                              bool is_updated) {
    if (recorded.len > 0 && str_has_prefix(recorded, value_text(trigger, "metadata.uid")))
        return 1u << OPERATION_UPDATE;
    if (is_updated)
        return 1u << OPERATION_CREATE | 1u << OPERATION_UPDATE;
    if (is_listed)
        return 1u << OPERATION_CREATE |
               (generate_was_updated(trigger) ? 1u << OPERATION_UPDATE : 0);
    return policy->background->existing->needs_trigger && !policy->skips_background
               ? 1u << OPERATION_CREATE
               : 0;
}

unsigned mutate_pending_operations(const MutateRecord *record, Arena *arena, Value trigger) {
    Str recorded = record->state ? value_str(state_store_get(record->state, record->section,
                                                             generate_object_id(arena, trigger)))
                                 : STR("");
    return str_eq(recorded, version_of(arena, trigger))
               ? 0
               : operations_of(record->policy, record->is_listed, trigger, recorded, false);
}

static MutateOutcome state_outcome(bool is_stored, const Diag *diag) {
    return (MutateOutcome){is_stored ? MUTATE_DONE : MUTATE_BLOCKED, .reason = "StateFailed",
                           .diag = *diag};
}

MutateOutcome mutate_trigger(MutatePass *pass, const KindInfo *kind, Value trigger,
                             MutateOrigin origin) {
    MutatePolicy *self = pass->self;
    bool is_updated = origin == MUTATE_UPDATED;
    Arena *arena = &pass->scratch;
    if (self->listing.kinds)
        map_put(&self->listed, value_string(generate_object_id(&self->listing_arena, trigger)),
                value_null());
    Str recorded = str_copy(arena, recorded_version(self, arena, trigger));
    if (str_eq(recorded, version_of(arena, trigger)))
        return (MutateOutcome){MUTATE_DONE};
    // The recorded version may be newer than the listed one, so the object is queued to be read.
    if (origin == MUTATE_LISTED && recorded.len > 0)
        return (MutateOutcome){MUTATE_REQUEUE};
    unsigned operations =
        operations_of(self->entry.policy, value_is_true(value_field(record_of(self), "listed")),
                      trigger, recorded, is_updated);
    bool matches = false;
    Diag diag = {0};
    fact_client_trim(background_policies(pass->background)->facts, object_namespace(trigger));
    for (AdmissionOperation operation = OPERATION_CREATE; operation <= OPERATION_UPDATE;
         operation++) {
        Value found;
        ScanDecision decision =
            existing_decide_trigger(arena, &pass->scan, kind, trigger, operation, &found, &diag);
        if (decision == SCAN_DECISION_ERROR || decision == SCAN_DECISION_UNKNOWN)
            return mutate_undecided(decision, &diag);
        matches |= decision == SCAN_DECISION_ACT;
        if (decision != SCAN_DECISION_ACT || !(operations & 1u << operation))
            continue;
        if (self->entry.policy->background->existing->needs_trigger) {
            mutate_run_start(self, trigger, operation, found, false);
            return (MutateOutcome){MUTATE_DONE};
        }
        if (!set_field(self, arena, "due", value_bool(true), &diag))
            return state_outcome(false, &diag);
        break;
    }
    if (!matches)
        mutate_forget_trigger(self, arena, trigger);
    return state_outcome(!matches || record_trigger(self, arena, trigger, &diag), &diag);
}

bool mutate_end_listing(MutatePolicy *self, Arena *arena, Diag *diag) {
    if (!self->listing_arena.exhausted)
        forget_triggers(state_of(self), arena, self->section, &self->listed);
    return set_field(self, arena, "listed", value_bool(true), diag);
}

void mutate_note_own_write(MutateReconciler *reconciler, Arena *arena, Value before, Value after) {
    MutatePolicy *self;
    for (size_t i = 0; (self = (MutatePolicy *)policy_table_at(&reconciler->policies, i)); i++) {
        if (!self->has_triggers || !self->is_record_open ||
            !self->entry.policy->background->ignores_own_triggers ||
            !gvk_eq(gvk_of(before), gvk_of(after)))
            continue;
        // The trigger of the run in progress is recorded when that ends.
        Str version = version_of(arena, before);
        if (self->run.is_active && value_exists(self->run.trigger) &&
            str_eq(version_of(arena, self->run.trigger), version))
            self->run.recorded = value_copy(&self->run.arena, after);
        else if (str_eq(recorded_version(self, arena, before), version))
            (void)!record_trigger(self, arena, after, &(Diag){0});
    }
}

// ---- Runs ----

int64_t mutate_repeat_time(const MutatePolicy *self) {
    bool repeats = self->has_triggers && runs_without_trigger(self->entry.policy);
    return repeats ? self->repeated_at + MUTATE_REPEAT_SECONDS : INT64_MAX;
}

bool mutate_start_due_run(MutatePolicy *self, int64_t now) {
    Value record = record_of(self);
    bool is_due = value_is_true(value_field(record, "due"));
    if (!is_due && now < mutate_repeat_time(self))
        return false;
    self->repeated_at = now;
    mutate_run_start(self, NO_VALUE, OPERATION_UPDATE, NO_VALUE, !is_due);
    return true;
}

// A trigger that is not recorded gets another run at the next listing.
bool mutate_record_run(MutatePolicy *self, Arena *arena, Diag *diag) {
    const MutateRun *run = &self->run;
    if (!value_exists(run->trigger))
        return set_field(self, arena, "due", value_bool(false), diag);
    return run->has_given_up ||
           record_trigger(self, arena, value_exists(run->recorded) ? run->recorded : run->trigger,
                          diag);
}
