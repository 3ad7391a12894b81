// doctor/checks/attribution.h: helps the checks of responses to decide which webhook caused a
// fault, when the dry run or the Event that shows the fault names no webhook.
#pragma once

#include "doctor/checks.h"
#include "doctor/samples/variants.h"

// Returns the webhook's variants if their results say something about this webhook. Otherwise
// returns NULL, and records the running check as not made unless another finding already explains
// why calls to the webhook fail.
const DoctorVariants *doctor_require_variants(DoctorReport *report, const DoctorWebhook *webhook);

// Returns the response to one variant: RESPONSE_NONE if the variant does not apply or was not
// answered. In the latter case the running check is recorded as not made.
DoctorResponse doctor_require_variant(DoctorReport *report, const DoctorWebhook *webhook,
                                      DoctorVariantKind kind);

// Reports a fault that a dry run of `request` exposed, which any matching mutating webhook may have
// caused. Webhooks that answered a direct review are ruled out, since their own responses are
// checked. A single candidate gets the finding, and several candidates share one finding. Returns
// NULL if there is nothing to add for this webhook.
DoctorFinding *doctor_attribute_dry_run(DoctorReport *report, const DoctorWebhook *webhook,
                                        const AdmissionRequest *request, DoctorSeverity severity,
                                        Str summary);

// Reports a fault from an Event in which a controller's Pod was refused and no webhook is named.
// Returns NULL if there is no candidate, or if a candidate has changed since the Event.
// `is_cleared` rules candidates out, and may be NULL.
DoctorFinding *doctor_attribute_event(DoctorReport *report, Value event,
                                      bool (*is_cleared)(const DoctorWebhook *), Str summary);
