// doctor/samples/offline_evaluation.h: finds CEL expressions that fail on ordinary objects, by
// evaluating match conditions and in-tree policies locally on synthetic requests. It does no I/O,
// and all results live in the arena.
#pragma once

#include "doctor/evidence/admitter.h"
#include "doctor/samples/sample.h"

// Evaluates a webhook's matchConditions. The result's `error` is the explanation that
// doctor_match_webhook gives for the condition that fails.
DoctorEvaluation doctor_evaluate_conditions(Arena *arena, const DoctorEvidence *evidence,
                                            const DoctorWebhook *webhook);

// Evaluates a policy under one binding. The binding's `params` must have been fetched.
DoctorEvaluation doctor_evaluate_policy(Arena *arena, const DoctorEvidence *evidence,
                                        const DoctorPolicy *policy, const DoctorBinding *binding);

// Sets the binding's `set`, so that the other functions need not compile the policy each time.
void doctor_load_policy(Arena *arena, const DoctorPolicy *policy, DoctorBinding *binding);

typedef struct {
    KubeFetchStatus fetch; // NOT_FOUND if the request does not match
    bool allowed;
    Str message;  // of a denial
    Str error;    // of an expression or its patch, even if the failurePolicy ignores it
    Value object; // after the policy's mutations
} DoctorPolicyResult;

// Runs a policy on one request. `schema` is that of a custom resource, or NULL.
DoctorPolicyResult doctor_run_policy(Arena *arena, const DoctorEvidence *evidence,
                                     const DoctorAdmitter *admitter, const Schema *schema,
                                     const AdmissionRequest *request);

// Clears the error in the binding's evaluation if the dry run shows that a real request would not
// cause it, for example because a mutating policy adds the missing field. Then takes over an error
// that one of the trials has shown.
void doctor_recheck_evaluation(Arena *arena, const DoctorEvidence *evidence,
                               const DoctorPolicy *policy, DoctorBinding *binding);
