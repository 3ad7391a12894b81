// explain/walk.h: the state of one request's walk along the admission chain, which the files of
// explain/ share. These functions do not report a full arena: `explain` checks that at the end.
#pragma once

#include "explain/explain.h"

typedef struct {
    Arena *arena;
    ExplainChain *chain;
    Explanation *explanation;
    const ExplainInput *input;
    AdmissionRequest request; // with the object as the steps so far have left it
    AdmissionRequest write;   // as the client would send it, for the dry run
    Str no_dry_run;           // why no dry run may be made, or empty
    bool ended;               // a denial or a failure has ended the request
    bool dry_run_is_partial;  // the dry run may have skipped a webhook that a real write calls
    bool changed;             // some step has changed the object
    Str unknown_mutator;      // the first mutator whose changes are not known
} ExplainWalk;

// ---- walk.c ----

// NULL if the arena is full.
ExplainStep *walk_add_step(ExplainWalk *walk, ExplainStepKind kind, Str name, Str holder);
void walk_note(ExplainWalk *walk, StrVec *notes, Str text);

// Ends the request, unless the dry run shows that it is admitted. The first refusal is kept.
void walk_end(ExplainWalk *walk, Str refusal);

// Records a mutator's result, which becomes the object that later steps see.
void walk_mutate(ExplainWalk *walk, ExplainStep *step, Value after);

// Records that a step's answer is unknown, or that it is unknown whether the step is called.
void walk_mark_unknown(ExplainWalk *walk, ExplainStep *step, ExplainOutcome outcome, Str why);

// Adds a note to the step if it was matched against an object that may lack the changes of an
// earlier mutator.
void walk_note_unknown_mutation(ExplainWalk *walk, ExplainStep *step);

// The reason for the first fact that the view has failed to read since the last call, or empty.
Str walk_take_fact_failure(ExplainWalk *walk);

// As `admit`, with the chain's cluster or files. It also fails if a fact cannot be read.
MUST_USE bool walk_admit(ExplainWalk *walk, const PolicySet *set, const AdmissionRequest *request,
                         const AdmitOptions *options, Verdict *out, Diag *diag);

// The object as the API server would decode it. `before` is absent for a client's manifest.
MUST_USE bool walk_decode(ExplainWalk *walk, Value before, Value after, Value *out, Diag *diag);

// Whether the objects can be converted here to the version that the step matched. If not, the step
// is marked as unknown.
bool walk_can_convert(ExplainWalk *walk, ExplainStep *step, const Match *match);

// Whether the dry run got through the whole of admission.
static inline bool walk_is_admitted(const ExplainWalk *walk) {
    return dry_run_passed_admission(&walk->explanation->dry_run);
}

// A matcher for the request, with the object as the steps so far have left it.
Matcher walk_matcher(const ExplainWalk *walk);

// ---- explain.c ----

Value explain_without_server_fields(Arena *arena, Value object);

// ---- request.c ----

// Sets walk->request and walk->write.
MUST_USE bool walk_build_request(ExplainWalk *walk, const ExplainInput *input, Diag *diag);

// Replaces the values of a Secret, and the copies that tools keep in its annotations, with
// placeholders. Unlike the output of policy/redact.h, the result is still a valid Secret that can
// be sent to the API server.
Value explain_blank_secret(Arena *arena, Value secret);

// ---- skip_reason.c ----

// The rules and selectors that did not match, and the object in which they are written.
typedef struct {
    const MatchCriteria *criteria;
    Value written;                // the webhook, `matchConstraints` or `matchResources`
    const DoctorWebhook *webhook; // NULL for a policy or a binding, which set the next two
    Value holder;                 // the policy or the binding
    const char *member;           // the member of the holder's spec
} ExplainCriteria;

void skip_not_matched(ExplainWalk *walk, ExplainStep *step, Matcher *matcher,
                      const ExplainCriteria *criteria, const Match *match);
void skip_condition_false(ExplainWalk *walk, ExplainStep *step, const ExplainCriteria *criteria,
                          Value condition);
void skip_step(ExplainStep *step, const char *by, Str reason);
void skip_by_condition(Arena *arena, ExplainStep *step, Str name, Str expression);
void skip_no_params(ExplainStep *step);

// Skips the step, and returns true, if no policy of this kind ever sees such a request.
bool skip_if_exempt(const ExplainWalk *walk, ExplainStep *step, PolicyKind kind);

// ---- members.c ----

// What the policies of a group say, as they are evaluated here.
typedef struct {
    bool is_known; // all of them could be evaluated
    Verdict verdict;
} ExplainGroupAnswer;

// Adds a step for each policy to the webhook's `step`. Call it before the webhook changes the
// object. If `obstacle` is not empty, it says why the policies cannot be evaluated.
ExplainGroupAnswer members_evaluate(ExplainWalk *walk, ExplainStep *step, const ExplainGroup *group,
                                    Str obstacle);

// If the webhook matches but its answer is unknown, uses the answer of its policies instead.
void members_take_answer(ExplainWalk *walk, ExplainStep *step, const ExplainGroupAnswer *answer);

// Makes the policies' steps fit the final outcome of the webhook's step.
void members_conclude(ExplainWalk *walk, ExplainStep *step, const ExplainGroup *group,
                      const ExplainGroupAnswer *answer);

// ---- policies.c ----

void walk_policies(ExplainWalk *walk, ExplainStepKind kind, bool second_pass);

// ---- webhooks.c ----

void walk_mutating_webhooks(ExplainWalk *walk, bool second_pass);
void walk_validating_webhooks(ExplainWalk *walk);

// Runs the other engines' policies in the files, as one more webhook.
void walk_file_group(ExplainWalk *walk, ExplainStepKind kind);
