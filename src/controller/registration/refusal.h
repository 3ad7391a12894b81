// controller/registration/refusal.h: finds the bound policies for whose sake a webhook
// configuration was refused, so that all the others can be registered. Some clusters refuse certain
// webhooks: GKE Autopilot, for one, takes no mutating rule for all API groups.
//
// The search is a bisection with dry runs, and makes no use of the refusal's wording:
//
//     RefusalSearch search = refusal_search_start(arena, &plan->input, state, api_groups);
//     while (search.stage < REFUSAL_DONE)
//         refusal_search_take(&search, error_of_dry_run(refusal_search_requirements(...)));
//
// It starts from what is registered, and never takes that away: a binding whose new form is refused
// keeps its old one. A binding with a rule for all API groups is also tried with the served groups
// listed. If the state is truncated, the search has to start from nothing, and it leaves out only a
// binding that is refused even on its own.
//
// Pure; the search lives in its arena, which the caller checks.
#pragma once

#include "controller/registration/plan.h"
#include "controller/registration/state.h"

// Enough to find a dozen refused bindings among thousands of new ones, or 60 that are the only
// ones.
#define REFUSAL_MAX_DRY_RUNS 256

typedef enum {
    REFUSAL_BASELINE,        // trying what is registered, less what is no longer wanted
    REFUSAL_BASELINE_LISTED, // the same with the served groups listed
    REFUSAL_RANGE,           // trying some of the changes on top of what has been accepted
    REFUSAL_ONE_LISTED,      // trying one refused change with the served groups listed
    REFUSAL_ONE_ALONE,       // trying one refused change with no other, if there is no baseline
    REFUSAL_DONE,
    REFUSAL_STUCK, // nothing can be written without unregistering a binding
} RefusalStage;

// A bound policy that is wanted in another form than the one that is registered.
typedef struct {
    WebhookRequirement wanted;
    WebhookRequirement accepted; // has no rules while the bound policy is left out
    Str error;                   // why `wanted` was refused; empty if it was not
} RefusalChange;

typedef struct {
    size_t first, end;
} RefusalRange;

typedef struct {
    RefusalStage stage;
    VEC(RefusalChange) changes;

    // Private.
    Arena *arena;
    const PlanInput *input;
    Value api_groups;
    WebhookRequirementVec unchanged;
    VEC(RefusalRange) untried; // of `changes`; the last is being tried
    unsigned dry_runs;
    bool knows_baseline; // the state says which bindings are registered
} RefusalSearch;

// `api_groups` is the reply to GET /apis.
RefusalSearch refusal_search_start(Arena *arena, const PlanInput *input,
                                   const RegistrationState *registered, Value api_groups);

// The requirements to try next, ordered by id. Once the search is done, those to register.
WebhookRequirementVec refusal_search_requirements(const RefusalSearch *search, Arena *arena);

// Takes the outcome of the dry run: `error` is empty if it was accepted. The error is copied.
void refusal_search_take(RefusalSearch *search, Str error);
