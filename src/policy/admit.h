// policy/admit.h: the one engine. Policies, a request and a view of the cluster go in, and a
// verdict comes out. The engine is pure, so it can be run again on the same request.
#pragma once

#include "policy/verdict.h"

// The admission phases to run: a set of 1 << AdmissionPhase.
typedef enum {
    ADMIT_VALIDATE = 1 << ADMISSION_VALIDATING,
    ADMIT_MUTATE = 1 << ADMISSION_MUTATING,
    ADMIT_BOTH = ADMIT_MUTATE | ADMIT_VALIDATE, // mutates, then validates the result
} AdmitPhases;

static inline AdmitPhases admit_phase(AdmissionPhase phase) {
    return phase == ADMISSION_MUTATING ? ADMIT_MUTATE : ADMIT_VALIDATE;
}

typedef struct {
    AdmitPhases phase;
    bool evaluate_excluded; // evaluate in an excluded namespace too, as `check` and `audit` do
    bool warn_only; // neither deny nor change the object, but warn of what would have been done
    bool warn_mutations; // warn of the paths that each policy changed
    bool single_pass;    // do not reinvoke policies: the caller will, after it has called webhooks
    // Also run the validating policies that skip admission, which can only audit.
    bool audits_background;
    // After validation, also find out what would be generated and whether the object would be
    // deleted. Those results never change the verdict.
    bool previews_background;
    Value stored_object; // what deleting policies judge; if absent, the object after mutation
    // Leave out for each policy what its own engine does: see policy/dialect/engine_exclusions.h.
    bool applies_engine_exclusions;
    // Go on with the later phases after a denial, and keep the mutated object, for a caller that
    // wants the result of every policy.
    bool ignores_denials;
    // The request that led to this one, if the object is a stored one that a policy changes on
    // behalf of another request. A policy that sees the whole request sees the trigger. May be
    // NULL.
    const AdmissionRequest *trigger;
    const struct PolicyObserver *observer; // may be NULL; see policy/observer.h
} AdmitOptions;

// Whether this is one of the resources that no policy sees: policies, bindings and reviews.
bool admit_is_exempt(Str group, Str resource);

// All of *out lives in `arena`, or is borrowed from the arguments. A denial is a success. False
// means that there is no verdict; if the view is then pending, call this again once it has its
// answers.
MUST_USE bool admit(Arena *arena, const PolicySet *set, const AdmissionRequest *request,
                    const ClusterView *view, const AdmitOptions *options, Verdict *out, Diag *diag);
