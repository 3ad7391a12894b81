// explain/walk.h: what the files of explain/ share while they follow one request.
// These calls do not report a full arena: `explain` checks that once, at the end.
#pragma once

#include "explain/explain.h"

typedef struct {
    Arena *arena;
    Admission *admission;
    Trace *trace;
    Request request;         // with the object so far
    Request write;           // as the client would send it, for the dry run
    Str no_dry_run;          // why there must be none, or empty
    bool ended;              // by a denial or a failure
    bool dry_run_is_partial; // a webhook that a real write would meet may have sat it out
    bool changed;            // by some step
    Str doubt;               // the first mutator whose changes are not known
} Walk;

// ---- walk.c ----

// NULL if the arena is full.
Step *walk_add_step(Walk *walk, StepKind kind, Str name, Str holder);
void walk_note(Walk *walk, StrVec *notes, Str text);

// Keeps the first refusal.
void walk_end(Walk *walk, Str refusal);

// Records a mutator's result, and makes it the object so far.
void walk_mutate(Walk *walk, Step *step, Value after);

// Records that a step's answer, or whether it is called at all, cannot be learnt.
void walk_give_up(Walk *walk, Step *step, StepOutcome outcome, Str why);

// Notes that a step was matched against an object that may not be the true one.
void walk_note_doubt(Walk *walk, Step *step);

// What the view has failed to learn since this was last called, or empty.
Str walk_take_unanswered(Walk *walk);

// The object as the API server would decode it. `before` is absent for a client's manifest.
MUST_USE bool walk_settle(Walk *walk, Value before, Value after, Value *out, Diag *diag);

// False, with the step given up, if the objects cannot be put in the version that it matched.
bool walk_can_convert(Walk *walk, Step *step, const Match *match);

// Whether the dry run got through the whole of admission.
bool walk_is_admitted(const Walk *walk);

// ---- prepare.c ----

// Sets `request` and `write`.
MUST_USE bool walk_prepare(Walk *walk, const Question *question, Diag *diag);

// A Secret with its values, and the copies that tools keep of them, replaced.
Value secret_redacted(Arena *arena, Value secret);

// ---- why.c ----

// What failed to match, and the object that holds it.
typedef struct {
    const MatchCriteria *criteria;
    Value written;      // the webhook, `matchConstraints` or `matchResources`
    const Hook *hook;   // or else the next two
    Value holder;       // the policy or the binding
    const char *member; // of its spec
} Criteria;

void why_not_matched(Walk *walk, Step *step, Matcher *matcher, const Criteria *criteria,
                     const Match *match);
void why_condition_false(Walk *walk, Step *step, const Criteria *criteria, Value condition);
void why_skipped(Step *step, const char *by, Str reason);

// ---- policies.c ----

// Pairs them up. Both are lists, or absent.
void admission_add_policies(Admission *admission, bool mutating, Value policies, Value bindings);

void walk_policies(Walk *walk, StepKind kind, bool second_pass);

// ---- webhooks.c ----

void walk_mutating_webhooks(Walk *walk, bool second_pass);
void walk_validating_webhooks(Walk *walk);

// ---- answer.c ----

// Gives the step the outcome that the API server would make of a webhook's answer, and applies
// its patch.
void answer_read(Walk *walk, Step *step, const Hook *hook, const DirectReview *review);

// Records a failed call, under the hook's failurePolicy.
void answer_fail(Step *step, const Hook *hook, Str why);
