// doctor/checks/network/observation.h: what the checks of the network path share: weighing the API
// server's own failed calls against the knocks on each pod, and the commands that move a port.
#pragma once

#include "doctor/checks/calls.h"
#include "doctor/evidence/pod.h"

#define SYMPTOM_BIT(symptom) (UINT32_C(1) << (symptom))

// Where any of some symptoms was seen.
typedef struct {
    uint32_t symptoms;
    const DoctorCallFailure *failure; // not an Event that the knocks contradict; may be NULL
    const DoctorEndpoint *endpoint;   // the first whose knock showed one, or NULL
    size_t count, knocked;            // such endpoints, and all that were tried
} DoctorObservation;

DoctorObservation observe_symptoms(const DoctorWebhook *hook, uint32_t symptoms);

static inline bool was_observed(const DoctorObservation *sighting) {
    return sighting->failure || sighting->endpoint;
}

// Whether the API server's own calls are known to get further than every one of the symptoms.
bool calls_get_past(const DoctorWebhook *hook, uint32_t symptoms);

// Whether the API server's metrics counted a failed call under Ignore during the probes.
bool calls_fail_open(const DoctorEvidence *evidence, const DoctorWebhook *hook);

// Adds an error with the sighting as evidence. It is a warning if only knocks failed, all of them,
// while the API server's own calls get through.
DoctorFinding *observation_report(DoctorReport *report, const DoctorWebhook *hook,
                                  const DoctorObservation *sighting, Str summary);

// Lists the running check as not made, unless the path to the hook was tried one way or another.
void doctor_require_network_path(DoctorReport *report, const DoctorWebhook *hook);

// Why no call by the API server is known to have reached the hook.
Str doctor_why_no_success(Arena *arena, const DoctorEvidence *evidence, const DoctorWebhook *hook);

// The endpoint to speak of: that of the sighting, or the first ready one. NULL if there is none.
const DoctorEndpoint *observation_endpoint(const DoctorWebhook *hook,
                                           const DoctorObservation *sighting);

// "10.244.0.19:9876", of an endpoint, or of the hook's URL if that is NULL.
Str endpoint_address(Arena *arena, const DoctorWebhook *hook, const DoctorEndpoint *endpoint);

// What a knock on another port gave, or NULL.
const DoctorProxyReply *endpoint_other_port(const DoctorEndpoint *endpoint, int64_t port);

// Another port of the pod on which what may be the webhook answers over TLS, or 0.
int64_t endpoint_serving_port(const DoctorEndpoint *endpoint);

void fix_target_port(DoctorFinding *finding, const DoctorBackend *backend, int64_t port);

// Adds the command that makes the process listen on `port`, and says whether there is one.
bool fix_listener(DoctorFinding *finding, const DoctorBackend *backend, Value pod,
                  const PodPortSetting *setting, int64_t port);

// Adds the command that restarts the workload of an endpoint, if it has one.
void fix_restart(DoctorFinding *finding, const DoctorBackend *backend,
                 const DoctorEndpoint *endpoint);
