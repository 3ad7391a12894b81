// policy/admit.h: the one engine. Policies, a request and a view of the cluster go in; a verdict,
// warnings and the new object come out. It is pure, so it can be run again.
#pragma once

#include "k8s/request.h"
#include "policy/set.h"

typedef enum {
    ADMIT_MUTATE = 1,
    ADMIT_VALIDATE = 2,
    ADMIT_BOTH = 3, // mutates, then validates the result
} AdmitPhases;

typedef enum {
    POLICY_EFFECT_PASSED, // it ran, and neither objected nor changed anything
    POLICY_EFFECT_MUTATED,
    POLICY_EFFECT_WARNED, // a failure under a Warn or Audit binding
    POLICY_EFFECT_DENIED,
} PolicyEffect;

// What one policy did under one binding.
typedef struct {
    Str policy, binding;
    PolicyEffect effect;
    Str error; // the first one, also if failurePolicy ignored it; may quote the object
} PolicySummary;

// The audit annotation that holds a request's first failure under an Audit binding.
#define AUDIT_FAILURE_KEY "validation.policy.admission.k8s.io/validation_failure"

typedef struct {
    bool allowed;
    // Of a denial, as in-tree words them.
    int code;
    Str reason, message;
    Value details;

    StrVec warnings;
    Value audit_annotations; // a map of strings, under their in-tree keys; may be absent
    Value object;            // after mutation
    bool excluded;           // the request is in an excluded namespace
    VEC(PolicySummary) outcomes;
} Verdict;

typedef struct {
    AdmitPhases phase;
    bool evaluate_excluded; // evaluate in an excluded namespace too, as a preview does
    bool warn_only; // neither deny nor change the object, but warn of what would have been done
    bool warn_mutations; // warn of the paths that each policy changed
    bool single_pass;    // leave reinvocation to the caller, who has webhooks to call before it
    const struct PolicyObserver *observer; // may be NULL; see policy/observer.h
} AdmitOptions;

// Whether this is one of the resources that no policy sees: policies, bindings and reviews.
bool admit_is_exempt(Str group, Str resource);

// All of *out lives in `arena`, or is borrowed from the arguments. A denial is a success. False
// means that there is no verdict; if the view is then pending, call this again once it has its
// answers.
MUST_USE bool admit(Arena *arena, const PolicySet *set, const AdmissionRequest *request,
                    const ClusterView *view, const AdmitOptions *options, Verdict *out, Diag *diag);
