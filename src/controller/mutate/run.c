// One run of a policy with triggers over its targets. The run waits at a target that fails, and
// does not start over, because a mutation may change an object each time that it runs.
#include "controller/mutate/internal.h"

#include "controller/reports/previews.h"
#include "k8s/object.h"

#define MAX_TRIES 4
#define LIST_SUBJECT STR("list targets")

void mutate_run_start(MutatePolicy *self, Value trigger, AdmissionOperation operation, Value found,
                      bool is_repeat) {
    MutateRun *run = &self->run;
    arena_free(&run->arena);
    *run = (MutateRun){.is_active = true,
                       .is_repeat = is_repeat,
                       .arena = arena_make(MUTATE_MAX_OBJECT_MEMORY),
                       .operation = operation,
                       .written.arena = &run->arena,
                       .problems = run->problems};
    run->trigger = value_copy(&run->arena, trigger);
    run->found = value_copy(&run->arena, found);
    if (!value_exists(found))
        object_walk_start(&run->walk, &self->entry.targets, self->target_selector);
}

const ServedKind *mutate_served_kind_of(const ServedKindVec *targets, Value object) {
    for (size_t i = 0; i < targets->len; i++)
        if (gvk_eq(targets->items[i].kind.gvk, gvk_of(object)))
            return &targets->items[i];
    return NULL;
}

static WalkStep peek(MutatePass *pass, const ServedKind **served, Value *object, Diag *diag) {
    MutateRun *run = &pass->self->run;
    if (!value_exists(run->found))
        return object_walk_peek(&run->walk, background_session(pass->background), served, object,
                                diag);
    if (run->found_index == value_item_count(run->found))
        return WALK_END;
    *object = run->found.items[run->found_index];
    *served = mutate_served_kind_of(&pass->self->entry.targets, *object);
    return WALK_OBJECT;
}

static Value key_of(Arena *arena, const ServedKind *served, Value object) {
    return value_string(str_concat(arena, value_text(object, "metadata.uid"),
                                   served ? served->subresource : STR("")));
}

static void advance(MutateRun *run) {
    run->tries = 0;
    run->found_index++;
    object_walk_advance(&run->walk);
}

static ReconcileResult end_run(MutatePass *pass) {
    MutatePolicy *self = pass->self;
    MutateRun *run = &self->run;
    Diag diag = {0};
    if (!mutate_record_run(self, &pass->scratch, &diag))
        run_problems_add(&run->problems, self->entry.policy, STR("record"), "StateFailed", &diag);
    run_problems_end(&run->problems, self->entry.policy);
    if (self->entry.mode == BACKGROUND_WARN && !value_exists(run->trigger) && !run->is_repeat)
        reports_sweep_previews(pass->background, self->entry.policy);
    arena_free(&run->arena);
    run->is_active = false;
    return RECONCILE_DONE;
}

static MutateOutcome run_on_target(MutatePass *pass, const ServedKind *served, Value object) {
    const MutateRun *run = &pass->self->run;
    if (!served)
        return (MutateOutcome){MUTATE_REFUSED, .reason = "PolicyError",
                               .diag.message =
                                   "usher does not change objects of this kind for the policy"};
    if (value_exists(map_find(&run->written, key_of(&pass->scratch, served, object))))
        return (MutateOutcome){MUTATE_DONE};
    return mutate_target(pass, (ExistingTarget){.kind = &served->kind,
                                                .subresource = served->subresource,
                                                .object = object,
                                                .trigger = run->trigger,
                                                .trigger_operation = run->operation,
                                                .is_repeat = run->is_repeat});
}

ReconcileResult mutate_run_continue(MutatePass *pass) {
    MutateRun *run = &pass->self->run;
    const Policy *policy = pass->self->entry.policy;
    if (run->arena.exhausted) {
        run_problems_add(&run->problems, policy, STR("memory"), "OutOfMemory",
                         &(Diag){.message = "the targets of one trigger do not fit in memory"});
        object_walk_end(&run->walk);
        run->has_given_up = true;
        return end_run(pass);
    }
    do {
        const ServedKind *served;
        Value object;
        Diag diag = {0};
        arena_reset(&pass->scratch);
        WalkStep step = peek(pass, &served, &object, &diag);
        if (step != WALK_FAILED)
            run_problems_remove(&run->problems, policy, LIST_SUBJECT);
        if (step == WALK_END)
            return end_run(pass);
        if (step == WALK_FAILED) {
            run_problems_add(&run->problems, policy, LIST_SUBJECT, "ListFailed", &diag);
            return RECONCILE_FAILED;
        }
        MutateOutcome outcome = run_on_target(pass, served, object);
        if (outcome.type != MUTATE_DONE && outcome.reason)
            run_problems_add_object(&run->problems, &pass->scratch, policy, object, outcome.reason,
                                    outcome.diag);
        else if (run->tries > 0)
            run_problems_remove(&run->problems, policy, object_title(&pass->scratch, object));
        if (outcome.type == MUTATE_REQUEUE)
            return (ReconcileResult){.requeue_after_ms = outcome.delay_ms};
        run->tries++;
        if (outcome.type == MUTATE_BLOCKED ||
            (outcome.type == MUTATE_FAILED && run->tries < MAX_TRIES))
            return RECONCILE_FAILED;
        run->has_given_up |= outcome.type == MUTATE_FAILED;
        if (outcome.has_written)
            map_put(&run->written, key_of(&run->arena, served, object), value_null());
        advance(run);
    } while (!background_should_yield(pass->background));
    return RECONCILE_REQUEUE;
}

void mutate_run_close(MutatePolicy *self) {
    object_walk_end(&self->run.walk);
    arena_free(&self->run.arena);
    run_problems_close(&self->run.problems, self->entry.policy);
}
