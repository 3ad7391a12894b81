#include "controller/mutate/preview.h"

#include "base/hash.h"
#include "controller/mutate/internal.h"
#include "host/clock.h"
#include "k8s/object.h"

#define MAX_MEMORY (256 * MIB)

typedef struct {
    BackgroundPreview *preview;
    ScanExisting scan;
    ServedKindVec targets;
    Str target_selector;
    MapBuilder listed; // has a hash of the uid of each target that a trigger would have changed
} MutatePreview;

// A later trigger would meet the object as the first has left it, which cannot be known here.
static void preview_target(MutatePreview *self, const ServedKind *served, ExistingTarget target) {
    BackgroundPreview *preview = self->preview;
    Arena *arena = &preview->scratch;
    Value id = value_int((int64_t)hash_str(value_text(target.object, "metadata.uid"))), patch;
    if (!background_preview_covers(preview, target.object) ||
        value_exists(map_find(&self->listed, id)))
        return;
    target.kind = &served->kind;
    target.subresource = served->subresource;
    Diag diag = {0};
    ScanDecision decision = existing_decide_target(arena, &self->scan, &target, &patch, &diag);
    if (!background_preview_acts(preview, decision, target.object, &diag))
        return;
    PreviewedChange change = {.effect = SCAN_WOULD_UPDATE,
                              .object = target.object,
                              .before = target.object,
                              .patch = patch,
                              .trigger = target.trigger};
    if (value_exists(target.trigger)) {
        change.message =
            str_concat(arena, STR("for the trigger "), object_title(arena, target.trigger));
        map_put(&self->listed, id, value_null());
    }
    background_preview_add(preview, change);
}

// `run` lacks only the target itself.
static void preview_listed_targets(MutatePreview *self, ExistingTarget run) {
    ObjectWalk walk = {0};
    object_walk_start(&walk, &self->targets, self->target_selector);
    const ServedKind *served;
    while (background_preview_next(self->preview, &walk, &served, &run.object))
        preview_target(self, served, run);
}

static void preview_found_targets(MutatePreview *self, ExistingTarget run, Value found) {
    for (size_t i = 0; i < value_item_count(found); i++) {
        run.object = found.items[i];
        const ServedKind *served = mutate_served_kind_of(&self->targets, run.object);
        if (served)
            preview_target(self, served, run);
    }
}

// Returns whether the policy runs for the trigger.
static bool preview_trigger(MutatePreview *self, Arena *arena, const KindInfo *kind, Value trigger,
                            unsigned operations) {
    for (AdmissionOperation operation = OPERATION_CREATE; operation <= OPERATION_UPDATE;
         operation++) {
        Value found;
        Diag diag = {0};
        if (!(operations & 1u << operation))
            continue;
        ScanDecision decision =
            existing_decide_trigger(arena, &self->scan, kind, trigger, operation, &found, &diag);
        if (decision == SCAN_DECISION_LEAVE)
            continue;
        if (!background_preview_acts(self->preview, decision, trigger, &diag))
            return false;
        ExistingTarget run = {.trigger = trigger, .trigger_operation = operation};
        if (value_exists(found))
            preview_found_targets(self, run, found);
        else if (self->preview->policy->background->existing->needs_trigger)
            preview_listed_targets(self, run);
        return true;
    }
    return false;
}

// Returns whether some trigger has changed since the policy last ran for it.
static bool preview_triggers(MutatePreview *self, const MutateRecord *record) {
    BackgroundPreview *preview = self->preview;
    ServedKindVec kinds = background_preview_kinds(preview, ACCESS_TRIGGER);
    ObjectWalk walk = {0};
    object_walk_start(&walk, &kinds,
                      served_selector(&preview->policy_arena, &preview->policy->match));
    Arena arena = arena_make(MAX_MEMORY);
    bool is_triggered = false;
    const ServedKind *served;
    for (Value trigger; background_preview_next(preview, &walk, &served, &trigger);) {
        arena_reset(&arena);
        unsigned operations = mutate_pending_operations(record, &arena, trigger);
        is_triggered |= preview_trigger(self, &arena, &served->kind, trigger, operations);
        preview->policy_arena.exhausted |= arena.exhausted;
    }
    arena_free(&arena);
    return is_triggered;
}

static void preview_runs(MutatePreview *self) {
    BackgroundPreview *preview = self->preview;
    const Policy *policy = preview->policy;
    const StateStore *state = background_preview_state(preview, "the policy counts as new");
    if (!state)
        return;
    MutateRecord record = mutate_read_record(state, &preview->policy_arena, policy);
    bool is_triggered = preview_triggers(self, &record);
    if (policy->background->existing->needs_trigger)
        return;
    bool is_due = is_triggered || record.is_due;
    if (is_due || !policy->skips_background)
        preview_listed_targets(
            self, (ExistingTarget){.trigger_operation = OPERATION_UPDATE, .is_repeat = !is_due});
}

void mutate_preview(BackgroundPreview *preview) {
    const BackgroundPreviewInput *input = preview->input;
    const Policy *policy = preview->policy;
    const PolicyExisting *existing = policy->background->existing;
    Arena *arena = &preview->policy_arena;
    MutatePreview self = {.preview = preview,
                          .targets = background_preview_kinds(preview, ACCESS_TARGET),
                          .target_selector = served_selector(
                              arena, existing->has_triggers ? &existing->match : &policy->match),
                          .listed.arena = arena};
    if (self.targets.len == 0 || !existing_init(arena, &input->cluster->for_scan, input->set,
                                                policy, !input->config->ignores_engine_exclusions,
                                                request_time(clock_unix_nanos()), &self.scan))
        return;
    if (existing->has_triggers)
        preview_runs(&self);
    else
        preview_listed_targets(&self, (ExistingTarget){0});
}
