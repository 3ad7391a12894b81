// doctor/evidence/policies.h: the cluster's in-tree admission policies, and what doctor has learnt
// about each of their bindings. Nothing here does I/O.
//
// The engine reads each `spec`, but neither validates it nor compiles its expressions. So doctor
// can check the rules, selectors and params of a policy that usher itself could not run.
#pragma once

#include "doctor/evidence/evidence.h"

// The result of doctor/samples/offline_evaluation.h.
typedef struct {
    KubeFetchStatus fetch; // FAILED if the expressions could not be evaluated
    bool has_request;
    AdmissionRequest request; // a request on which an expression fails, or else any that matches
    AdmissionRequest written; // that request as a client would make it
    Str description;      // of `request`, if there is more to say than its operation and resource
    Str error;            // that expression's error, as the API server words it; or empty
    DoctorDryRun dry_run; // of `written`
} DoctorEvaluation;

typedef struct {
    PolicyBinding spec;
    MatchCriteria criteria; // the policy's rules, with the selectors of both policy and binding
    KubeFetched params;     // a list of the objects that paramRef can refer to, in any namespace
    Value named_param;      // holds the only item of `params`, if that was fetched by name
    DoctorEvaluation evaluation;
    // The policy, compiled with this binding alone. NULL if it cannot be run, and then `loaded`
    // says why.
    const PolicySet *set;
    KubeFetchStatus loaded;
} DoctorBinding;

struct DoctorPolicy {
    Policy spec;   // has no expressions and no bindings
    bool examined; // the user named the policy or one of its bindings, or named nothing
    VEC(DoctorBinding) bindings;
};

// Fills in the evidence's `policies` and `orphan_bindings` from its lists. Returns false if the
// arena is full.
MUST_USE bool doctor_read_policies(Arena *arena, DoctorEvidence *evidence);
