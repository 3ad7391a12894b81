// explain/explanation.h: the path of one request through admission.
//
// An Explanation lives in one arena. Its texts come from the cluster and from webhooks, so the code
// that prints them must escape control characters.
#pragma once

#include "doctor/evidence/evidence.h"

// In the API server's order.
typedef enum {
    EXPLAIN_MUTATING_POLICY,
    EXPLAIN_MUTATING_WEBHOOK,
    EXPLAIN_VALIDATING_POLICY,
    EXPLAIN_VALIDATING_WEBHOOK,
} ExplainStepKind;

typedef enum {
    EXPLAIN_SKIPPED,
    EXPLAIN_EXCEPTED,    // only for a policy behind one of usher's webhooks
    EXPLAIN_UNDECIDED,   // it is unknown whether the step matches
    EXPLAIN_NOT_REACHED, // it matches, but an earlier step ends the request
    EXPLAIN_CALLED,      // it matches, but its answer is unknown
    EXPLAIN_ALLOWED,
    EXPLAIN_MUTATED,
    EXPLAIN_WARNED,
    EXPLAIN_FAILED_OPEN, // an error that its failurePolicy ignores
    EXPLAIN_FAILED,      // an error that ends the request
    EXPLAIN_DENIED,
} ExplainOutcome;

// Why a step is skipped. Members that do not apply are empty or absent.
typedef struct {
    const char *by; // the field that decides: "rules", "namespaceSelector", "matchConditions"...
    Value rule;     // the rule that comes closest to matching, or the rule that excludes
    Str term;
    Value labels, old_labels; // the labels that do not meet `term`
    Str condition, expression;
    Str manager; // the field manager that last wrote the field `by`
    Str advice;
    bool is_near_miss; // the step is about this resource, so the user may have expected it to run
} ExplainSkip;

// One webhook, or one policy under one binding.
typedef struct ExplainStep {
    ExplainStepKind kind;
    Str name;
    Str holder;     // a webhook's configuration; a policy's binding, if it has one
    bool reinvoked; // this is the second pass
    ExplainOutcome outcome;
    Str reason; // why the step is skipped, or the message of its answer
    ExplainSkip skip;
    const char *answer_source; // "engine", "review" or "dry-run"; NULL if the answer is unknown
    Str unchecked;             // why the answer or the match is unknown
    StrVec warnings, notes;
    Value before, after, patch; // absent unless the step ran as a mutator; `patch` may be empty

    // For a webhook whose policies are known, as those of usher's are.
    bool is_group;
    VEC(struct ExplainStep *) policies;
    Str title;                // stands for the name: "usher's policy 'replicas'"
    bool is_told_by_policies; // the policies' steps explain the outcome without this one

    // For one of those policies.
    Str policy_kind;
    bool is_for_templates;
    StrVec messages; // which `reason` joins
} ExplainStep;

typedef enum {
    EXPLAIN_VERDICT_UNKNOWN,
    EXPLAIN_VERDICT_ALLOWED,
    EXPLAIN_VERDICT_DENIED,
} ExplainVerdict;

typedef struct {
    AdmissionRequest request; // as admission first sees it
    VEC(ExplainStep *) steps;
    Value mutated; // the object after the known mutations of policies and webhooks

    DoctorDryRun dry_run;
    Value unexplained; // the patch from `mutated` to the dry run's result, less server fields

    ExplainVerdict verdict;
    Str refusal;
    Value object;     // the dry run's result, or else `mutated`
    StrVec notes;     // what was assumed
    StrVec unchecked; // the kinds of steps that could not be listed
    Str workload;     // KIND/NAME, if the request is for the pod that this workload would create
} Explanation;

// The API server's words for a webhook's denial.
Str explain_webhook_denial(Arena *arena, Str webhook, Str message);

// For example, "not-reached".
const char *explain_outcome_name(ExplainOutcome outcome);

// For example, "mutating-webhook".
const char *explain_step_kind_name(ExplainStepKind kind);

static inline bool explain_step_is_webhook(const ExplainStep *step) {
    return step->kind == EXPLAIN_MUTATING_WEBHOOK || step->kind == EXPLAIN_VALIDATING_WEBHOOK;
}
