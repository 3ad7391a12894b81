// controller/configuration.h: usher's two webhook configurations, as a reconciler has read them.
// Both the registration and the certificate reconciler begin a pass by reading them.
#pragma once

#include "controller/registration/state.h"
#include "controller/report.h"

typedef struct {
    Value object;       // absent if the configuration does not exist
    Value own_webhooks; // a list of those of its webhooks that usher has registered
    RegistrationState state;
    CaBundle ca_bundle;
} WebhookConfiguration;

// Pure. `object` may be absent.
WebhookConfiguration configuration_read(Arena *arena, Value object);

bool configuration_owns_webhook(Value webhook);

KubeTarget configuration_target(AdmissionPhase phase, Str name);

// The arrays below are indexed by AdmissionPhase.

// Requests both configurations. In the next step, configurations_take parses the replies. If a
// request has failed, it logs that once, unless `logged` is NULL, and returns false.
void configurations_get(Controller *controller, Str name, KubeFetched *fetched);
MUST_USE bool configurations_take(Arena *arena, const KubeFetched *fetched, LoggedProblem *logged,
                                  WebhookConfiguration *out);

// Whether each configuration that has webhooks verifies `chain`, as ca_bundle_verifies does. Pure.
bool configurations_trust(Arena *arena, const WebhookConfiguration *both, Str chain, int64_t since);
