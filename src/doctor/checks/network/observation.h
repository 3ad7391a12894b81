// doctor/checks/network/observation.h: what the network checks share. It combines the API server's
// own failed calls to a webhook with the proxy probes of each of the webhook's pods.
#pragma once

#include "doctor/checks.h"
#include "doctor/checks/fixes.h"

#define SYMPTOM_BIT(symptom) (UINT32_C(1) << (symptom))

// Where any of a set of symptoms was observed.
typedef struct {
    uint32_t symptoms;
    // May be NULL. Excludes failures from Events that the proxy probes disprove.
    const DoctorCallFailure *failure;
    // The endpoint to name in a finding: the first whose probe showed a symptom, or else the first
    // ready endpoint. NULL if there is none.
    const DoctorEndpoint *endpoint;
    size_t count, probed; // how many endpoints showed a symptom, and how many were probed
} DoctorObservation;

DoctorObservation observe_symptoms(const DoctorWebhook *webhook, uint32_t symptoms);

static inline bool was_observed(const DoctorObservation *observation) {
    return observation->failure || observation->count;
}

// Whether the API server's own calls are known to get past the stages at which these symptoms
// occur.
bool calls_get_past(const DoctorWebhook *webhook, uint32_t symptoms);

// Adds the observation to an error as its evidence. The error becomes a warning if all the proxy
// probes failed but the API server's own calls get through.
void finding_observation(DoctorFinding *finding, const DoctorObservation *observation);

// Records the running check as not made, unless the network path to the webhook was tested by a
// call or by proxy probes.
void doctor_require_network_path(DoctorReport *report, const DoctorWebhook *webhook);

// Records the running check as not made, and explains why no call from the API server is known to
// have reached the webhook.
void doctor_unchecked_no_call(DoctorReport *report, const DoctorWebhook *webhook);

// The endpoint's address, as in "10.244.0.19:9876". If `endpoint` is NULL, that of the webhook's
// URL.
Str endpoint_address(Arena *arena, const DoctorWebhook *webhook, const DoctorEndpoint *endpoint);

// The result of probing another port of the endpoint's pod, or NULL if that port was not probed.
const DoctorProxyReply *endpoint_other_port(const DoctorEndpoint *endpoint, int64_t port);

// Another port of the pod that answers over TLS and so may be the webhook's real port, or 0.
int64_t endpoint_serving_port(const DoctorEndpoint *endpoint);
