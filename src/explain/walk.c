#include "explain/walk.h"

#include "data/diff.h"
#include "explain/live.h"

const char *step_outcome_name(StepOutcome outcome) {
    static const char *const names[] = {"skipped", "undecided", "not-reached", "called", "allowed",
                                        "mutated", "warned",    "failed-open", "failed", "denied"};
    return names[outcome];
}

const char *step_kind_name(StepKind kind) {
    static const char *const names[] = {"mutating-policy", "mutating-webhook", "validating-policy",
                                        "validating-webhook"};
    return names[kind];
}

Step *walk_add_step(Walk *walk, StepKind kind, Str name, Str holder) {
    Step *step = ARENA_NEW(walk->arena, Step, 1);
    if (!step || !VEC_PUSH(walk->arena, &walk->trace->steps, step))
        return NULL;
    *step = (Step){kind, name, holder};
    return step;
}

void walk_note(Walk *walk, StrVec *notes, Str text) {
    (void)VEC_PUSH(walk->arena, notes, text);
}

void walk_end(Walk *walk, Str refusal) {
    if (walk_is_admitted(walk) && !walk->dry_run_is_partial)
        return;
    if (!walk->ended)
        walk->trace->refusal = refusal;
    walk->ended = true;
}

void walk_mutate(Walk *walk, Step *step, Value after) {
    step->before = walk->request.object;
    step->after = walk->request.object = after;
    step->patch = diff_patch(walk->arena, step->before, after);
    if (value_item_count(step->patch) == 0)
        return;
    step->outcome = STEP_MUTATED;
    walk->changed = true;
}

void walk_give_up(Walk *walk, Step *step, StepOutcome outcome, Str why) {
    step->outcome = outcome;
    step->unchecked = why;
    step->reason = STR("");
    step->learnt_from = NULL;
    if (step->kind <= STEP_MUTATING_WEBHOOK && walk->doubt.len == 0)
        walk->doubt = step->name;
}

void walk_note_doubt(Walk *walk, Step *step) {
    if (walk->doubt.len && value_is_set(walk->request.object))
        walk_note(
            walk, &step->notes,
            str_format(walk->arena, "this leaves out any change by %.*s", STR_ARG(walk->doubt)));
}

Str walk_take_unanswered(Walk *walk) {
    Live *live = walk->admission->live;
    if (!live)
        return STR("");
    Str unanswered = live->unanswered;
    live->unanswered = STR("");
    return unanswered;
}

bool walk_settle(Walk *walk, Value before, Value after, Value *out, Diag *diag) {
    const ClusterView *view = &walk->admission->view;
    const Schema *schema = NULL;
    *out = after;
    if (view->schema(view->self, walk->arena, walk->request.kind, &schema).state != FACT_KNOWN)
        return true;
    return schema_settle(walk->arena, schema, before, after, false, out, diag);
}

bool walk_can_convert(Walk *walk, Step *step, const Match *match) {
    Matcher matcher = {walk->arena, &walk->admission->view, &walk->request, walk->request.object};
    bool can_relabel = gvk_eq(match->kind, walk->request.kind);
    if (!can_relabel)
        match_can_relabel(&matcher, &can_relabel);
    if (!can_relabel)
        walk_give_up(
            walk, step, STEP_CALLED,
            str_format(walk->arena,
                       "it sees the object as %.*s, and only the API server can convert it",
                       STR_ARG(gvk_api_version(walk->arena, match->kind))));
    return can_relabel;
}

bool walk_is_admitted(const Walk *walk) {
    const DryRun *dry_run = &walk->trace->dry_run;
    // Storage is the last to object, to a name that is taken.
    return dry_run->had.state == HAD_YES &&
           (dry_run->ok ||
            (dry_run->status == 409 && str_has_suffix(dry_run->message, STR("already exists")) &&
             !symptom_denying_webhook(dry_run->message).len));
}
