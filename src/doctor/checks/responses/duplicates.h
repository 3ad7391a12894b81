// doctor/checks/responses/duplicates.h: finds a webhook that two configurations register for the
// same requests, and decides which of the two registrations is the stale one.
#pragma once

#include "doctor/checks.h"

// Another registration at the webhook's address that is sent the same request, or NULL.
const DoctorWebhook *duplicate_of(const DoctorEvidence *evidence, const DoctorWebhook *webhook);

// Adds the finding, with its fix, if the webhook is the stale one of a pair, or if the stale one is
// not examined. Otherwise returns NULL. The finding is a warning, and has no effect yet.
DoctorFinding *duplicate_report(DoctorReport *report, const DoctorWebhook *webhook);
