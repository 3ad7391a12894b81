#include "explain/walk.h"

#include "data/diff.h"
#include "explain/cluster.h"

const char *explain_outcome_name(ExplainOutcome outcome) {
    static const char *const names[] = {"skipped",     "excepted", "undecided", "not-reached",
                                        "called",      "allowed",  "mutated",   "warned",
                                        "failed-open", "failed",   "denied"};
    return names[outcome];
}

const char *explain_step_kind_name(ExplainStepKind kind) {
    static const char *const names[] = {"mutating-policy", "mutating-webhook", "validating-policy",
                                        "validating-webhook"};
    return names[kind];
}

Str explain_webhook_denial(Arena *arena, Str webhook, Str message) {
    return str_format(arena, "admission webhook \"%.*s\" denied the request%s%.*s",
                      STR_ARG(webhook), message.len ? ": " : " without explanation",
                      STR_ARG(message));
}

ExplainStep *walk_add_step(ExplainWalk *walk, ExplainStepKind kind, Str name, Str holder) {
    ExplainStep *step = ARENA_NEW(walk->arena, ExplainStep, 1);
    if (!step || !VEC_PUSH(walk->arena, &walk->explanation->steps, step))
        return NULL;
    *step = (ExplainStep){kind, name, holder};
    return step;
}

void walk_note(ExplainWalk *walk, StrVec *notes, Str text) {
    (void)VEC_PUSH(walk->arena, notes, text);
}

void walk_end(ExplainWalk *walk, Str refusal) {
    if (walk_is_admitted(walk) && !walk->dry_run_is_partial)
        return;
    if (!walk->ended)
        walk->explanation->refusal = refusal;
    walk->ended = true;
}

void walk_mutate(ExplainWalk *walk, ExplainStep *step, Value after) {
    step->before = walk->request.object;
    step->after = walk->request.object = after;
    step->patch = diff_patch(walk->arena, step->before, after);
    if (value_item_count(step->patch) == 0)
        return;
    step->outcome = EXPLAIN_MUTATED;
    walk->changed = true;
}

void walk_mark_unknown(ExplainWalk *walk, ExplainStep *step, ExplainOutcome outcome, Str why) {
    step->outcome = outcome;
    step->unchecked = why;
    step->reason = STR("");
    step->answer_source = NULL;
    if (step->kind <= EXPLAIN_MUTATING_WEBHOOK && walk->unknown_mutator.len == 0)
        walk->unknown_mutator = step->name;
}

void walk_note_unknown_mutation(ExplainWalk *walk, ExplainStep *step) {
    if (walk->unknown_mutator.len && value_is_set(walk->request.object))
        walk_note(walk, &step->notes,
                  str_format(walk->arena, "this leaves out any change by %.*s",
                             STR_ARG(walk->unknown_mutator)));
}

Str walk_take_fact_failure(ExplainWalk *walk) {
    ExplainCluster *cluster = walk->chain->cluster;
    Diag failure;
    return cluster && fact_client_take_failure(cluster->facts, &failure)
               ? str_copy(walk->arena, str_from(failure.message))
               : STR("");
}

bool walk_admit(ExplainWalk *walk, const PolicySet *set, const AdmissionRequest *request,
                const AdmitOptions *options, Verdict *out, Diag *diag) {
    ExplainCluster *cluster = walk->chain->cluster;
    return cluster
               ? fact_client_admit(cluster->facts, walk->arena, set, request, options, out, diag)
               : admit(walk->arena, set, request, &walk->chain->view, options, out, diag);
}

bool walk_decode(ExplainWalk *walk, Value before, Value after, Value *out, Diag *diag) {
    const ClusterView *view = &walk->chain->view;
    const Schema *schema = NULL;
    *out = after;
    if (view->schema(view->self, walk->arena, walk->request.kind, &schema).state != FACT_KNOWN)
        return true;
    return schema_decode(walk->arena, schema, before, after, false, out, diag);
}

Matcher walk_matcher(const ExplainWalk *walk) {
    return (Matcher){.arena = walk->arena,
                     .view = &walk->chain->view,
                     .request = &walk->request,
                     .object = walk->request.object};
}

bool walk_can_convert(ExplainWalk *walk, ExplainStep *step, const Match *match) {
    Matcher matcher = walk_matcher(walk);
    bool can_relabel = gvk_eq(match->kind, walk->request.kind);
    if (!can_relabel)
        match_converts_by_api_version(&matcher, &can_relabel);
    if (!can_relabel)
        walk_mark_unknown(
            walk, step, EXPLAIN_CALLED,
            str_format(walk->arena,
                       "it sees the object as %.*s, and only the API server can convert it",
                       STR_ARG(gvk_api_version(walk->arena, match->kind))));
    return can_relabel;
}
