// policy/admit.h: the one engine. Policies, a request and a view of the cluster go in; a verdict,
// warnings and the new object come out. It is pure, so it can be run again.
#pragma once

#include "k8s/request.h"
#include "policy/set.h"

typedef enum {
    PHASE_MUTATE = 1,
    PHASE_VALIDATE = 2,
    PHASE_BOTH = 3, // mutates, then validates the result
} Phase;

typedef enum {
    POLICY_PASSED, // it ran, and neither objected nor changed anything
    POLICY_MUTATED,
    POLICY_WARNED, // a failure under a Warn or Audit binding
    POLICY_DENIED,
} PolicyEffect;

// What one policy did under one binding.
typedef struct {
    Str policy, binding;
    PolicyEffect effect;
    Str error; // the first one, also if failurePolicy ignored it; may quote the object
} PolicyOutcome;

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
    VEC(PolicyOutcome) outcomes;
} Verdict;

typedef struct {
    Phase phase;
    bool judge_excluded; // evaluate in an excluded namespace too, as a preview does
    bool warn_only; // neither deny nor change the object, but warn of what would have been done
    bool warn_mutations; // warn of the paths that each policy changed
    bool single_pass;    // leave reinvocation to the caller, who has webhooks to call before it
    const struct TraceObserver *observer; // may be NULL; see policy/trace.h
} AdmitOptions;

// Whether this is one of the resources that no policy sees: policies, bindings and reviews.
bool admit_is_exempt(Str group, Str resource);

// All of *out lives in `arena`, or is borrowed from the arguments. A denial is a success. False
// means that there is no verdict; if the view is then pending, call this again once it has its
// answers.
MUST_USE bool admit(Arena *arena, const PolicySet *set, const Request *request,
                    const ClusterView *view, const AdmitOptions *options, Verdict *out, Diag *diag);
