#include "k8s/admission.h"

const AdmissionPhaseNames admission_phases[ADMISSION_PHASE_COUNT] = {
    [ADMISSION_VALIDATING] = {"validating", "validate", "ValidatingWebhookConfiguration",
                              "validatingwebhookconfigurations"},
    [ADMISSION_MUTATING] = {"mutating", "mutate", "MutatingWebhookConfiguration",
                            "mutatingwebhookconfigurations"},
};
