// k8s/admission.h: the two phases of admission, and the names that Kubernetes gives to each.
#pragma once

// A webhook configuration's type is the phase in which the API server calls its webhooks. The
// mutating phase runs first. The values index arrays, and do not give that order.
typedef enum {
    ADMISSION_VALIDATING,
    ADMISSION_MUTATING,
    ADMISSION_PHASE_COUNT,
} AdmissionPhase;

typedef struct {
    const char *adjective;              // "mutating"
    const char *verb;                   // "mutate"
    const char *configuration_kind;     // "MutatingWebhookConfiguration"
    const char *configuration_resource; // "mutatingwebhookconfigurations"
} AdmissionPhaseNames;

extern const AdmissionPhaseNames admission_phases[ADMISSION_PHASE_COUNT];
