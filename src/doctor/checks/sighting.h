// doctor/checks/sighting.h: what the checks of the network path share: weighing the API server's
// own failed calls against the knocks on each pod, and the commands that move a port.
#pragma once

#include "doctor/checks/calls.h"
#include "doctor/pod.h"

#define SYMPTOM_BIT(symptom) (UINT32_C(1) << (symptom))

// Where any of some symptoms was seen.
typedef struct {
    uint32_t symptoms;
    const CallFailure *failure; // not an Event that the knocks contradict; may be NULL
    const Endpoint *endpoint;   // the first whose knock showed one, or NULL
    size_t count, knocked;      // such endpoints, and all that were tried
} Sighting;

Sighting sighting_of(const Hook *hook, uint32_t symptoms);

static inline bool sighting_exists(const Sighting *sighting) {
    return sighting->failure || sighting->endpoint;
}

// Whether the API server's own calls are known to get further than every one of the symptoms.
bool calls_get_past(const Hook *hook, uint32_t symptoms);

// Whether the API server's metrics counted a failed call under Ignore during the probes.
bool calls_fail_open(const Evidence *evidence, const Hook *hook);

// Adds an error with the sighting as evidence. It is a warning if only knocks failed, all of them,
// while the API server's own calls get through.
Finding *sighting_report(Report *report, const Hook *hook, const Sighting *sighting, Str summary);

// Lists the running check as not made, unless the path to the hook was tried one way or another.
void path_note_if_untried(Report *report, const Hook *hook);

// Why no call by the API server is known to have reached the hook.
Str why_unproven(Arena *arena, const Evidence *evidence, const Hook *hook);

// The endpoint to speak of: that of the sighting, or the first ready one. NULL if there is none.
const Endpoint *sighting_endpoint(const Hook *hook, const Sighting *sighting);

// "10.244.0.19:9876", of an endpoint, or of the hook's URL if that is NULL.
Str path_address(Arena *arena, const Hook *hook, const Endpoint *endpoint);

// What a knock on another port gave, or NULL.
const Answer *endpoint_other_port(const Endpoint *endpoint, int64_t port);

// Another port of the pod on which what may be the webhook answers over TLS, or 0.
int64_t endpoint_serving_port(const Endpoint *endpoint);

void fix_target_port(Finding *finding, const Backend *backend, int64_t port);

// Adds the command that makes the process listen on `port`, and says whether there is one.
bool fix_listener(Finding *finding, const Backend *backend, Value pod, const PortSetting *setting,
                  int64_t port);

// Adds the command that restarts the workload of an endpoint, if it has one.
void fix_restart(Finding *finding, const Backend *backend, const Endpoint *endpoint);
