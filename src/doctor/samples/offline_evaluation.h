// doctor/samples/offline_evaluation.h: finds CEL expressions that fail on ordinary objects, by
// evaluating match conditions and in-tree policies locally on synthetic requests. It does no I/O,
// and all results live in the arena.
#pragma once

#include "doctor/evidence/policies.h"
#include "doctor/samples/sample.h"

// Evaluates a webhook's matchConditions. The result's `error` is the explanation that
// doctor_match_webhook gives for the condition that fails.
DoctorEvaluation doctor_evaluate_conditions(Arena *arena, const DoctorEvidence *evidence,
                                            const DoctorWebhook *webhook);

// Evaluates a policy under one binding. The binding's `params` must have been fetched.
DoctorEvaluation doctor_evaluate_policy(Arena *arena, const DoctorEvidence *evidence,
                                        const DoctorPolicy *policy, const DoctorBinding *binding);

// Clears the error in the binding's evaluation if the dry run shows that a real request would not
// cause it, for example because a mutating policy adds the missing field.
void doctor_recheck_evaluation(Arena *arena, const DoctorEvidence *evidence,
                               const DoctorPolicy *policy, DoctorBinding *binding);
