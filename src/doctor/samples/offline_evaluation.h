// doctor/samples/offline_evaluation.h: runs match conditions and in-tree policies on ordinary
// objects, here and not in the cluster, to find expressions that fail. It does no I/O; all results
// live in the arena.
#pragma once

#include "doctor/evidence/admitter.h"
#include "doctor/samples/sample.h"

// A request for a made-up object, with the defaults that the API server would give it.
AdmissionRequest sample_default_request(Arena *arena, const DoctorEvidence *evidence,
                                        const SampleTarget *target, Str namespace_name,
                                        Value labels);

// The same request, made by somebody else.
AdmissionRequest sample_with_user(Arena *arena, AdmissionRequest request, const char *user,
                                  const char *group);

// Its `error` is what doctor_match_webhook says of the condition that fails.
DoctorEvaluation doctor_evaluate_conditions(Arena *arena, const DoctorEvidence *evidence,
                                            const DoctorWebhook *hook);

// The binding's `params` must have been fetched.
DoctorEvaluation doctor_evaluate_policy(Arena *arena, const DoctorEvidence *evidence,
                                        const DoctorPolicy *policy, const DoctorBinding *binding);

// Clears the binding's error if its dry run shows that a real request does not have it.
void doctor_recheck_evaluation(Arena *arena, const DoctorEvidence *evidence,
                               const DoctorPolicy *policy, DoctorBinding *binding);
