// explain/walk.h: what the files of explain/ share while they follow one request.
// These calls do not report a full arena: `explain` checks that once, at the end.
#pragma once

#include "explain/explain.h"

typedef struct {
    Arena *arena;
    ExplainChain *chain;
    Explanation *explanation;
    AdmissionRequest request; // with the object so far
    AdmissionRequest write;   // as the client would send it, for the dry run
    Str no_dry_run;           // why there must be none, or empty
    bool ended;               // by a denial or a failure
    bool dry_run_is_partial;  // a webhook that a real write would meet may have sat it out
    bool changed;             // by some step
    Str unknown_mutator;      // the first mutator whose changes are not known
} ExplainWalk;

// ---- walk.c ----

// NULL if the arena is full.
ExplainStep *walk_add_step(ExplainWalk *walk, ExplainStepKind kind, Str name, Str holder);
void walk_note(ExplainWalk *walk, StrVec *notes, Str text);

// Keeps the first refusal.
void walk_end(ExplainWalk *walk, Str refusal);

// Records a mutator's result, and makes it the object so far.
void walk_mutate(ExplainWalk *walk, ExplainStep *step, Value after);

// Records that a step's answer, or whether it is called at all, cannot be learnt.
void walk_mark_unknown(ExplainWalk *walk, ExplainStep *step, ExplainOutcome outcome, Str why);

// Notes that a step was matched against an object that may not be the true one.
void walk_note_unknown_mutation(ExplainWalk *walk, ExplainStep *step);

// What the view has failed to learn since this was last called, or empty.
Str walk_take_unanswered(ExplainWalk *walk);

// The object as the API server would decode it. `before` is absent for a client's manifest.
MUST_USE bool walk_decode(ExplainWalk *walk, Value before, Value after, Value *out, Diag *diag);

// False, with the step given up, if the objects cannot be put in the version that it matched.
bool walk_can_convert(ExplainWalk *walk, ExplainStep *step, const Match *match);

// Whether the dry run got through the whole of admission.
bool walk_is_admitted(const ExplainWalk *walk);

// ---- prepare.c ----

// Sets `request` and `write`.
MUST_USE bool walk_build_request(ExplainWalk *walk, const ExplainInput *question, Diag *diag);

// A Secret with its values, and the copies that tools keep of them, replaced.
Value secret_redacted(Arena *arena, Value secret);

// ---- why.c ----

// What failed to match, and the object that holds it.
typedef struct {
    const MatchCriteria *criteria;
    Value written;             // the webhook, `matchConstraints` or `matchResources`
    const DoctorWebhook *hook; // or else the next two
    Value holder;              // the policy or the binding
    const char *member;        // of its spec
} ExplainCriteria;

void skip_not_matched(ExplainWalk *walk, ExplainStep *step, Matcher *matcher,
                      const ExplainCriteria *criteria, const Match *match);
void skip_condition_false(ExplainWalk *walk, ExplainStep *step, const ExplainCriteria *criteria,
                          Value condition);
void skip_step(ExplainStep *step, const char *by, Str reason);

// ---- policies.c ----

// Pairs them up. Both are lists, or absent.
void explain_chain_add_policies(ExplainChain *chain, bool mutating, Value policies, Value bindings);

void walk_policies(ExplainWalk *walk, ExplainStepKind kind, bool second_pass);

// ---- webhooks.c ----

void walk_mutating_webhooks(ExplainWalk *walk, bool second_pass);
void walk_validating_webhooks(ExplainWalk *walk);

// ---- answer.c ----

// Gives the step the outcome that the API server would make of a webhook's answer, and applies
// its patch.
void step_read_response(ExplainWalk *walk, ExplainStep *step, const DoctorWebhook *hook,
                        const DoctorReview *review);

// Records a failed call, under the hook's failurePolicy.
void step_fail_call(ExplainStep *step, const DoctorWebhook *hook, Str why);
