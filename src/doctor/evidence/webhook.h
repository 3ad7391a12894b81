// doctor/evidence/webhook.h: reads webhooks from their configurations, and answers questions about
// a webhook.
#pragma once

#include "doctor/evidence/evidence.h"

// Appends the webhooks of a webhook configuration or a CRD. The API server's defaults are applied,
// so `parent` may be a manifest that was never stored. The webhooks point into `parent`, and have
// no backend yet. Returns false if the arena is full.
MUST_USE bool doctor_read_webhooks(Arena *arena, Value parent, DoctorWebhookVec *out);

// "mutating", "validating" or "conversion".
const char *doctor_webhook_kind(const DoctorWebhook *webhook);

// The webhook's name, for a sentence. If another webhook has that name too, its kind and
// configuration follow, as in "hook.example.com (mutating, in shop)".
Str doctor_webhook_label(Arena *arena, const DoctorEvidence *evidence,
                         const DoctorWebhook *webhook);

// The JSON Pointer to `field` within the webhook's parent, such as "/webhooks/2/timeoutSeconds".
Str doctor_webhook_pointer(Arena *arena, const DoctorWebhook *webhook, const char *field);

// The webhook's Service and port, as in "hooks/web:443", or the origin of its URL.
Str doctor_webhook_target(Arena *arena, const DoctorWebhook *webhook);

// Whether both webhooks are called at the same host, port and path.
bool doctor_same_address(const DoctorWebhook *a, const DoctorWebhook *b);

// Whether `url`, from the API server's message about a failed call, may be this webhook's.
bool doctor_webhook_has_url(Arena *arena, const DoctorWebhook *webhook, Str url);

// The field manager that last wrote a field of the webhook, such as "namespaceSelector", or empty.
Str doctor_field_manager(Arena *arena, const DoctorWebhook *webhook, const char *field);

// The version in which a conversion webhook's CRD stores its objects.
Str doctor_stored_version(const DoctorWebhook *webhook);

// Whether the webhook may have side effects even in a dry run, so that no review may be sent to it.
bool doctor_has_side_effects(const DoctorWebhook *webhook);

// Whether no request can ever call the webhook: it has no rules, or its CRD has only one version.
bool doctor_is_never_called(const DoctorWebhook *webhook);

// Whether a call from the API server to the webhook is known to have succeeded during this run.
// That call may have used an old connection, and it reached only one replica.
static inline bool doctor_call_succeeded(const DoctorWebhook *webhook) {
    return webhook->proof.len > 0;
}

// When the configuration or a pod's readiness last changed. Such a change may have fixed the
// failures that older Events report.
int64_t doctor_last_change(const DoctorWebhook *webhook);

// The first failed call with that symptom, or NULL.
const DoctorCallFailure *doctor_failed_call(const DoctorWebhook *webhook, DoctorSymptom symptom);

// Records a failed call from the API server's error message, unless one with that symptom is known.
void doctor_add_failure(Arena *arena, DoctorWebhook *webhook, DoctorFailureSource seen_in,
                        Str where, Str message);

// The first ready endpoint, or NULL.
const DoctorEndpoint *doctor_first_endpoint(const DoctorWebhook *webhook);

// The first endpoint that answered its proxy probe, or NULL.
const DoctorEndpoint *doctor_live_endpoint(const DoctorWebhook *webhook);

// An endpoint to send more reviews to, or NULL. It has answered the review of the sample promptly,
// or if the webhook has no sample, its probe.
const DoctorEndpoint *doctor_prompt_endpoint(const DoctorWebhook *webhook);

// Fails if a dry run of the request would wait for a webhook that has made an earlier dry run wait
// for its whole timeout.
KubeFetchStatus doctor_can_repeat_dry_run(Arena *arena, const DoctorEvidence *evidence,
                                          const AdmissionRequest *request);

typedef enum {
    WEBHOOK_CALLED,
    WEBHOOK_NOT_MATCHED,     // by rules or selectors: see `match`
    WEBHOOK_CONDITION_FALSE, // see `condition`
    WEBHOOK_CONDITION_ERROR, // the condition would fail in the API server too
    WEBHOOK_MATCH_UNKNOWN,   // deciding needs a fact that the view lacks
} DoctorMatchOutcome;

typedef struct {
    DoctorMatchOutcome outcome;
    Match match;
    Value condition; // the entry of matchConditions that decided
    Str why;         // one sentence with no full stop; empty if the webhook is called
} DoctorMatch;

// Decides whether the API server would call the webhook, from its rules, selectors and
// matchConditions.
DoctorMatch doctor_match_webhook(Arena *arena, const ClusterView *view,
                                 const DoctorWebhook *webhook, const AdmissionRequest *request);

// The same, given the facts in the evidence. A conversion webhook always counts as called.
DoctorMatch evidence_match(Arena *arena, const DoctorEvidence *evidence,
                           const DoctorWebhook *webhook, const AdmissionRequest *request);

// Whether the evidence shows for certain that the request calls this admission webhook.
bool doctor_would_call(const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                       const AdmissionRequest *request);
