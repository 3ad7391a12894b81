// doctor/trials.h: variants of a hook's sample, each of which brings out one kind of fault. They go
// straight to a pod, or where there is no way to one, through dry runs. steps/trials.c and
// steps/residents.c send them; nothing here does I/O.
#pragma once

#include "doctor/response.h"

// No release has a field of this name.
#define MADE_UP_FIELD "usherDoctorProbe"
#define SIDECAR_NAME "usher-doctor-sidecar"
#define TRIAL_MANAGER "usher-doctor-probe"

typedef enum {
    TRIAL_PLAIN,       // the sample itself
    TRIAL_BARE,        // without annotations, and without labels that no selector needs
    TRIAL_UNWELCOME,   // a privileged pod, which most policies deny
    TRIAL_DELETE,      // only ever a direct review
    TRIAL_SUBRESOURCE, // with managedFields[].subresource, which the API server writes since 1.22
    TRIAL_SIDECAR,     // with an init container that has restartPolicy: Always
    TRIAL_MADE_UP,     // with MADE_UP_FIELD
    TRIAL_AGAIN,       // the hook's own output
    TRIAL_COUNT,
} TrialKind;

typedef struct {
    bool applies; // to this hook and its sample
    Request request;
    DirectReview review;
    DryRun dry_run;
    bool is_out_of_reach; // it would apply, but takes a direct review, and none can be sent
} Trial;

struct Trials {
    Had had;
    bool direct; // else dry runs
    Trial of[TRIAL_COUNT];
};

// A stored Pod with one more label, tried both ways.
struct PodUpdates {
    Had had;
    Trial of[3];
};

// Fills in the request of one variant, and `applies`. TRIAL_PLAIN must have been answered.
void trial_prepare(Arena *arena, const Evidence *evidence, const Hook *hook, Trials *trials,
                   TrialKind kind);

// RESPONSE_NONE if the trial does not apply.
Response trial_response(Arena *arena, const Hook *hook, const Trials *trials, TrialKind kind);

// "a review sent to pod web-0 (CREATE of pods in default, with a privileged container)".
Str trial_describe(Arena *arena, const Trials *trials, TrialKind kind);

// Where a built-in kind keeps the spec of its pods, as keys joined by dots, or NULL.
const char *trial_pod_spec_path(Gvk kind);

// The first item of a list that has this `name`, or absent.
Value trial_item_named(Value list, const char *key, Str name);
