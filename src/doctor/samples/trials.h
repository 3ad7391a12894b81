// doctor/samples/trials.h: requests like those of real traffic, followed through all of admission.
//
// A webhook that answers well can still make a request fail, because of what happens to its patch
// afterwards. So each trial is sent as a dry run, which shows whether the request succeeds, and is
// then replayed: every webhook and policy that it matches is asked in the API server's order, which
// shows what each of them does. doctor/samples/blame.h compares the two.
//
// collect/calls/trials.c sends the trials. Nothing here does I/O.
#pragma once

#include "doctor/evidence/admitter.h"
#include "doctor/evidence/refusal.h"
#include "doctor/evidence/response.h"

// One answer of one webhook or policy. Its kind is RESPONSE_NONE if it could not be asked.
typedef struct {
    const DoctorAdmitter *admitter;
    bool reinvoked;
    bool follows_unknown; // the object may lack the changes of an earlier step
    Value before;
    DoctorResponse response;
    DoctorReview review; // of a webhook
    Str error;           // of a policy, even if its failurePolicy ignores the error
} DoctorStep;

typedef VEC(DoctorStep *) DoctorStepVec;

// The object that the next step sees.
static inline Value step_result(const DoctorStep *step) {
    return value_is_set(step->response.object) ? step->response.object : step->before;
}

// A dry run of a trial's request, changed so that it avoids one of the suspects.
typedef struct {
    AdmissionRequest request;
    DoctorDryRun dry_run;
} DoctorControl;

typedef enum {
    TRIAL_SAMPLE,     // if it is a new pod, with the token volume
    TRIAL_NO_TOKEN,   // that pod with automountServiceAccountToken: false
    TRIAL_CONTROLLED, // that pod with an owner and generateName, and so with no name
    TRIAL_WORKLOAD,   // the pod that a controller has failed to create
    TRIAL_FINALIZER,  // the update that removes the finalizers of an object that is being deleted
} DoctorTrialKind;

struct DoctorTrial {
    DoctorTrialKind kind;
    DoctorSample sample;
    const DoctorAdmitter *subject; // the first for which it was planned, or NULL
    const DoctorTrial *plain;      // the TRIAL_SAMPLE of which it is a variation, or NULL
    // For TRIAL_WORKLOAD: the workload, and the message of its Event or condition.
    Value workload;
    Str reported;

    DoctorDryRun dry_run;
    DoctorRefusal refusal; // of the dry run; if none could be made, what was reported
    DoctorStepVec mutations, validations;
    // If a webhook or policy denied the dry run: that one, and its answers about the object before
    // the mutations and after each mutation that changed the object.
    const DoctorAdmitter *denier;
    DoctorStepVec rechecks;
    VEC(DoctorControl *) controls;
};

// Fills in evidence->trials. Webhooks and policies with equal samples share their trials.
void trials_plan(Arena *arena, DoctorEvidence *evidence);

// The request as the first webhook or policy sees it.
AdmissionRequest trial_first_request(Arena *arena, const DoctorEvidence *evidence,
                                     const DoctorTrial *trial);

// Whether the trial's object is known to be valid: a stored one, or one of a built-in kind.
bool trial_is_valid(const DoctorTrial *trial);

// As in "CREATE of pods in shop, without the token volume".
Str trial_describe(Arena *arena, const DoctorTrial *trial);

// Whether the trial was refused because a webhook took the request and gave no usable answer.
bool trial_has_bad_response(const DoctorTrial *trial);

// The step of the trial's first pass for this webhook or policy, or NULL.
const DoctorStep *trial_step_of(const DoctorTrial *trial, const DoctorAdmitter *admitter);

// The webhook or policy that the trial's refusal names, or NULL if that is not certain.
const DoctorAdmitter *trial_refuser(const DoctorTrial *trial);
