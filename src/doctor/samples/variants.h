// doctor/samples/variants.h: variations on a webhook's sample request, each designed to expose one
// kind of fault. They are sent as direct reviews to a pod or, if no pod can be reached, as dry
// runs. collect/calls/variants.c and collect/cluster/existing_objects.c send them; nothing here
// does I/O.
#pragma once

#include "doctor/evidence/response.h"

// No Kubernetes release has a field of this name.
#define VARIANT_UNKNOWN_FIELD_NAME "usherDoctorProbe"
#define SIDECAR_NAME "usher-doctor-sidecar"
#define VARIANT_MANAGER "usher-doctor-probe"

typedef enum {
    VARIANT_PLAIN,       // the sample itself
    VARIANT_NO_METADATA, // without annotations, and without labels that no selector needs
    VARIANT_PRIVILEGED,  // a privileged pod, which most policies deny
    VARIANT_DELETE,      // sent only as a direct review, never as a dry run
    VARIANT_SUBRESOURCE, // with managedFields[].subresource, which the API server writes since 1.22
    VARIANT_SIDECAR,     // with an init container that has restartPolicy: Always
    VARIANT_UNKNOWN_FIELD, // with VARIANT_UNKNOWN_FIELD_NAME
    VARIANT_OWN_OUTPUT,    // the sample after the webhook's own patch
    VARIANT_COUNT,
} DoctorVariantKind;

typedef struct {
    bool applies; // the variant makes sense for this webhook and sample, and is sent
    AdmissionRequest request;
    DoctorReview review;
    DoctorDryRun dry_run;
    bool needs_direct_review; // it would apply, but needs a direct review and none can be sent
} DoctorVariant;

struct DoctorVariants {
    KubeFetchStatus fetch;
    bool direct; // true if sent as direct reviews, false if as dry runs
    DoctorVariant of[VARIANT_COUNT];
};

// Updates that add a label to existing Pods. Each is sent as a dry run and as a direct review.
struct DoctorPodUpdates {
    KubeFetchStatus fetch;
    DoctorVariant of[3];
};

// Fills in the request of one variant, and `applies`. VARIANT_PLAIN must have been answered.
void variant_prepare(Arena *arena, const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                     DoctorVariants *variants, DoctorVariantKind kind);

// The webhook's response to one variant. RESPONSE_NONE if the variant does not apply.
DoctorResponse variant_response(Arena *arena, const DoctorWebhook *webhook,
                                const DoctorVariants *variants, DoctorVariantKind kind);

// Describes how a variant was sent, as in "a review sent to pod web-0 (CREATE of pods in default,
// with a privileged container)".
Str variant_describe(Arena *arena, const DoctorVariants *variants, DoctorVariantKind kind);

// The dotted path to the pod spec in a built-in kind, or NULL if the kind has none.
const char *variant_pod_spec_path(Gvk kind);
