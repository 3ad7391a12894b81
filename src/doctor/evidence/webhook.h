// doctor/evidence/webhook.h: reads webhooks from their configurations, and answers questions about
// one.
#pragma once

#include "doctor/evidence/evidence.h"

// Appends the hooks of a webhook configuration or of a CRD, with the API server's defaults, so a
// manifest will do. They borrow from `holder`, and have no backend yet. False if the arena is full.
MUST_USE bool doctor_read_webhooks(Arena *arena, Value holder, DoctorWebhookVec *out);

// "mutating", "validating" or "conversion".
const char *doctor_webhook_kind(const DoctorWebhook *hook);

// Its holder's resource, for kubectl: "validatingwebhookconfiguration".
Str doctor_webhook_resource(const DoctorWebhook *hook);

// A JSON Pointer into its holder: "/webhooks/2/" and `field`.
Str doctor_webhook_pointer(Arena *arena, const DoctorWebhook *hook, const char *field);

// "hooks/web:443", or the origin of its URL.
Str doctor_webhook_target(Arena *arena, const DoctorWebhook *hook);

// The field manager that last wrote one of its fields, such as "namespaceSelector", or empty.
Str doctor_field_manager(Arena *arena, const DoctorWebhook *hook, const char *field);

// The version in which a conversion webhook's CRD stores its objects.
Str doctor_stored_version(const DoctorWebhook *hook);

// Whether no request can call it: it has no rules, or its CRD has one version.
bool doctor_is_never_called(const DoctorWebhook *hook);

// Whether the API server is known to have had an answer from it just now. That may have come over
// an old connection, and from one replica.
static inline bool doctor_call_succeeded(const DoctorWebhook *hook) {
    return hook->proof.len > 0;
}

// When the configuration or a pod last changed, either of which may have been the cure.
int64_t doctor_last_change(const DoctorWebhook *hook);

// The first failed call with that symptom, or NULL.
const DoctorCallFailure *doctor_failed_call(const DoctorWebhook *hook, DoctorSymptom symptom);

// The first endpoint that answered the knock, or NULL.
const DoctorEndpoint *doctor_live_endpoint(const DoctorWebhook *hook);

typedef enum {
    WEBHOOK_CALLED,
    WEBHOOK_NOT_MATCHED,     // by rules or selectors: see `match`
    WEBHOOK_CONDITION_FALSE, // see `condition`
    WEBHOOK_CONDITION_ERROR, // as the API server would have it
    WEBHOOK_MATCH_UNKNOWN,   // it takes a fact that the view lacks
} DoctorMatchOutcome;

typedef struct {
    DoctorMatchOutcome outcome;
    Match match;
    Value condition; // the entry of matchConditions that decided
    Str why;         // one sentence with no full stop, unless it is called
} DoctorMatch;

// Whether the API server would call it: rules, selectors and matchConditions.
DoctorMatch doctor_match_webhook(Arena *arena, const ClusterView *view, const DoctorWebhook *hook,
                                 const AdmissionRequest *request);
