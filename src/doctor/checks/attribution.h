// doctor/checks/attribution.h: helps checks to decide which webhook or policy caused a fault, and
// to file the finding under that name.
#pragma once

#include "doctor/checks.h"
#include "doctor/evidence/admitter.h"
#include "doctor/samples/variants.h"

// Adds a finding about the admitter's webhook or policy.
DoctorFinding *doctor_finding_for(DoctorReport *report, const DoctorAdmitter *admitter,
                                  DoctorSeverity severity, const char *format, ...)
    PRINTF_LIKE(4, 5);

// Like doctor_require, for a webhook or a policy.
bool doctor_require_for(DoctorReport *report, const DoctorAdmitter *admitter,
                        KubeFetchStatus fetch);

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

// Adds the Event as evidence, unless it is absent.
void finding_event(DoctorFinding *finding, Value event);
