// doctor/checks/responses/bad_conversions.h: the part of bad-response that is about conversion
// webhooks which fail only on some stored objects, or only in some replicas.
#pragma once

#include "doctor/checks.h"

// Returns true if it has added a finding.
bool bad_conversions_report(DoctorReport *report, const DoctorWebhook *webhook);
