// explain/explanation.h: the path of one request through admission.
//
// It lives in one arena. Its texts came from strangers, so whoever prints them makes them
// printable.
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
    EXPLAIN_UNDECIDED,   // whether it matches could not be learnt
    EXPLAIN_NOT_REACHED, // it matches, but the request ends before it
    EXPLAIN_CALLED,      // and what it answers could not be learnt
    EXPLAIN_ALLOWED,
    EXPLAIN_MUTATED,
    EXPLAIN_WARNED,
    EXPLAIN_FAILED_OPEN, // an error that its failurePolicy ignores
    EXPLAIN_FAILED,      // an error that ends the request
    EXPLAIN_DENIED,
} ExplainOutcome;

// Why a step is skipped. What does not apply is empty or absent.
typedef struct {
    const char *by; // "rules", "namespaceSelector", "matchConditions"...
    Value rule;     // the nearest, or the one that excludes
    Str term;
    Value labels, old_labels; // that the term was tried on
    Str condition, expression;
    Str manager; // who last wrote that field
    Str advice;
} ExplainSkip;

// One webhook, or one policy under one binding.
typedef struct {
    ExplainStepKind kind;
    Str name;
    Str holder;     // a webhook's configuration; a policy's binding, if it has one
    bool reinvoked; // this is the second pass
    ExplainOutcome outcome;
    Str reason; // why it is skipped, or what it said
    ExplainSkip skip;
    const char *learnt_from; // "engine", "review" or "dry-run"; NULL with no answer
    Str unchecked;           // why there is no answer, or no decision
    StrVec warnings, notes;
    Value before, after, patch; // absent unless it ran as a mutator; `patch` may be empty
} ExplainStep;

typedef enum {
    EXPLAIN_VERDICT_UNKNOWN,
    EXPLAIN_VERDICT_ALLOWED,
    EXPLAIN_VERDICT_DENIED,
} ExplainVerdict;

typedef struct {
    AdmissionRequest request; // as admission first sees it
    VEC(ExplainStep *) steps;
    Value mutated; // what the steps are known to make of the object

    DoctorDryRun dry_run;
    Value unexplained; // the patch from `mutated` to the dry run's result, less bookkeeping

    ExplainVerdict verdict;
    Str refusal;
    Value object;     // the dry run's result, or else `mutated`
    StrVec notes;     // what was assumed
    StrVec unchecked; // what is missing from `steps` altogether
} Explanation;

// "not-reached".
const char *explain_outcome_name(ExplainOutcome outcome);

// "mutating-webhook".
const char *explain_step_kind_name(ExplainStepKind kind);

static inline bool explain_step_is_webhook(const ExplainStep *step) {
    return step->kind == EXPLAIN_MUTATING_WEBHOOK || step->kind == EXPLAIN_VALIDATING_WEBHOOK;
}
