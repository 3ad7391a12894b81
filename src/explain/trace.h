// explain/trace.h: the path of one request through admission.
//
// It lives in one arena. Its texts came from strangers, so whoever prints them makes them
// printable.
#pragma once

#include "doctor/evidence.h"

// In the API server's order.
typedef enum {
    STEP_MUTATING_POLICY,
    STEP_MUTATING_WEBHOOK,
    STEP_VALIDATING_POLICY,
    STEP_VALIDATING_WEBHOOK,
} StepKind;

typedef enum {
    STEP_SKIPPED,
    STEP_UNDECIDED,   // whether it matches could not be learnt
    STEP_NOT_REACHED, // it matches, but the request ends before it
    STEP_CALLED,      // and what it answers could not be learnt
    STEP_ALLOWED,
    STEP_MUTATED,
    STEP_WARNED,
    STEP_FAILED_OPEN, // an error that its failurePolicy ignores
    STEP_FAILED,      // an error that ends the request
    STEP_DENIED,
} StepOutcome;

// Why a step is skipped. What does not apply is empty or absent.
typedef struct {
    const char *by; // "rules", "namespaceSelector", "matchConditions"...
    Value rule;     // the nearest, or the one that excludes
    Str term;
    Value labels, old_labels; // that the term was tried on
    Str condition, expression;
    Str manager; // who last wrote that field
    Str advice;
} Skip;

// One webhook, or one policy under one binding.
typedef struct {
    StepKind kind;
    Str name;
    Str holder;     // a webhook's configuration; a policy's binding, if it has one
    bool reinvoked; // this is the second pass
    StepOutcome outcome;
    Str reason; // why it is skipped, or what it said
    Skip skip;
    const char *learnt_from; // "engine", "review" or "dry-run"; NULL with no answer
    Str unchecked;           // why there is no answer, or no decision
    StrVec warnings, notes;
    Value before, after, patch; // absent unless it ran as a mutator; `patch` may be empty
} Step;

typedef enum {
    FATE_UNKNOWN,
    FATE_ALLOWED,
    FATE_DENIED,
} Fate;

typedef struct {
    Request request; // as admission first sees it
    VEC(Step *) steps;
    Value mutated; // what the steps are known to make of the object

    DryRun dry_run;
    Value unexplained; // the patch from `mutated` to the dry run's result, less bookkeeping

    Fate fate;
    Str refusal;
    Value object;     // the dry run's result, or else `mutated`
    StrVec notes;     // what was assumed
    StrVec unchecked; // what is missing from `steps` altogether
} Trace;

// "not-reached".
const char *step_outcome_name(StepOutcome outcome);

// "mutating-webhook".
const char *step_kind_name(StepKind kind);

static inline bool step_is_webhook(const Step *step) {
    return step->kind == STEP_MUTATING_WEBHOOK || step->kind == STEP_VALIDATING_WEBHOOK;
}
