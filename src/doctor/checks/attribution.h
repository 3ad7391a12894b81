// doctor/checks/attribution.h: finds out whose fault something is, and files the finding under that
// name.
#pragma once

#include "doctor/checks.h"
#include "doctor/evidence/admitter.h"
#include "doctor/samples/variants.h"

// A finding under the checkpoint's webhook, or under its policy.
DoctorFinding *doctor_finding_for(DoctorReport *report, const DoctorAdmitter *checkpoint,
                                  DoctorSeverity severity, Str summary);

// As doctor_require.
bool doctor_require_for(DoctorReport *report, const DoctorAdmitter *checkpoint,
                        KubeFetchStatus fetch);

// The hook's trials, if they say anything about it. If not, gives NULL and lists the running check
// as not made, unless it is known why calls to the hook fail.
const DoctorVariants *doctor_require_variants(DoctorReport *report, const DoctorWebhook *hook);

// The same for one trial: RESPONSE_NONE if it does not apply or was not answered.
DoctorResponse doctor_require_variant(DoctorReport *report, const DoctorWebhook *hook,
                                      DoctorVariantKind kind);

// For what a dry run of `request` showed, which any mutating webhook on its way may have caused.
// Those that answered a direct review are judged by that, and are no suspects. A sole suspect gets
// the finding; several get one between them. NULL if there is nothing to add for this hook.
DoctorFinding *doctor_attribute_dry_run(DoctorReport *report, const DoctorWebhook *hook,
                                        const AdmissionRequest *request, DoctorSeverity severity,
                                        Str summary);

// The same for an Event that names no webhook, in which a controller's Pod was refused. NULL too if
// a suspect has changed since. `is_cleared` may be NULL.
DoctorFinding *doctor_attribute_event(DoctorReport *report, Value event,
                                      bool (*is_cleared)(const DoctorWebhook *), Str summary);

// Whether an Event is recent, and came after `since`.
bool event_is_current(const DoctorEvidence *evidence, Value event, int64_t since);

// The first current Event whose message holds both texts, or absent.
Value event_about(const DoctorEvidence *evidence, int64_t since, Str one, Str other);

// Adds the Event as evidence, unless it is absent.
void finding_event(DoctorFinding *finding, Value event);
