// doctor/samples/variants.h: variants of a hook's sample, each of which brings out one kind of
// fault. They go straight to a pod, or where there is no way to one, through dry runs.
// steps/trials.c and steps/residents.c send them; nothing here does I/O.
#pragma once

#include "doctor/evidence/response.h"

// No release has a field of this name.
#define VARIANT_UNKNOWN_FIELD_NAME "usherDoctorProbe"
#define SIDECAR_NAME "usher-doctor-sidecar"
#define VARIANT_MANAGER "usher-doctor-probe"

typedef enum {
    VARIANT_PLAIN,       // the sample itself
    VARIANT_NO_METADATA, // without annotations, and without labels that no selector needs
    VARIANT_PRIVILEGED,  // a privileged pod, which most policies deny
    VARIANT_DELETE,      // only ever a direct review
    VARIANT_SUBRESOURCE, // with managedFields[].subresource, which the API server writes since 1.22
    VARIANT_SIDECAR,     // with an init container that has restartPolicy: Always
    VARIANT_UNKNOWN_FIELD, // with VARIANT_UNKNOWN_FIELD_NAME
    VARIANT_OWN_OUTPUT,    // the hook's own output
    VARIANT_COUNT,
} DoctorVariantKind;

typedef struct {
    bool applies; // to this hook and its sample
    AdmissionRequest request;
    DoctorReview review;
    DoctorDryRun dry_run;
    bool is_out_of_reach; // it would apply, but takes a direct review, and none can be sent
} DoctorVariant;

struct DoctorVariants {
    KubeFetchStatus fetch;
    bool direct; // else dry runs
    DoctorVariant of[VARIANT_COUNT];
};

// A stored Pod with one more label, tried both ways.
struct DoctorPodUpdates {
    KubeFetchStatus fetch;
    DoctorVariant of[3];
};

// Fills in the request of one variant, and `applies`. VARIANT_PLAIN must have been answered.
void variant_prepare(Arena *arena, const DoctorEvidence *evidence, const DoctorWebhook *hook,
                     DoctorVariants *trials, DoctorVariantKind kind);

// RESPONSE_NONE if the trial does not apply.
DoctorResponse variant_response(Arena *arena, const DoctorWebhook *hook,
                                const DoctorVariants *trials, DoctorVariantKind kind);

// "a review sent to pod web-0 (CREATE of pods in default, with a privileged container)".
Str variant_describe(Arena *arena, const DoctorVariants *trials, DoctorVariantKind kind);

// Where a built-in kind keeps the spec of its pods, as keys joined by dots, or NULL.
const char *variant_pod_spec_path(Gvk kind);

// The first item of a list that has this `name`, or absent.
Value trial_item_named(Value list, const char *key, Str name);
