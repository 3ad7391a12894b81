// doctor/samples/blame.h: decides whether a mutation caused the refusal of a trial, and which.
//
// The refusal counts only if the object as it was sent cannot have caused it. The culprit is then
// the step of the replay that brought in what the refusal is about. A webhook that could not be
// asked, such as a `url`, is a suspect if no other step explains the refusal. Nothing here does
// I/O.
#pragma once

#include "doctor/samples/trials.h"

// At most one of the two lists has steps. Both are empty if the object is refused for its own sake.
typedef struct {
    DoctorStepVec culprits; // each of them is at fault
    DoctorStepVec suspects; // one of them is
    bool is_duplicate;      // the refusal is of an item that a list has twice
    bool is_immutable;      // it is of a change to a field that an update may not change
} DoctorBlame;

DoctorBlame blame_trial(Arena *arena, const DoctorEvidence *evidence, const DoctorTrial *trial);

// Fills in the requests of trial->controls, if dry runs could tell the suspects apart.
void blame_plan_controls(Arena *arena, const DoctorEvidence *evidence, DoctorTrial *trial);
