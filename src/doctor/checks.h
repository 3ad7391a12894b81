// doctor/checks.h: a check is a pure function of the evidence. Each is in a file under checks/, and
// has a line in checks.c and an entry in docs/faults.md.
#pragma once

#include "doctor/evidence/webhook.h"
#include "doctor/findings.h"

typedef struct {
    const char *id;
    // Set either or both. The first is run for each examined hook.
    void (*of_hook)(const DoctorEvidence *evidence, const DoctorWebhook *hook,
                    DoctorReport *report);
    void (*of_cluster)(const DoctorEvidence *evidence, DoctorReport *report);
    // It explains why calls fail. Such checks are listed deepest first, and once one has found an
    // error in a hook, the others are not run for it.
    bool call_fault;
    bool conversions; // it applies to conversion webhooks too
} DoctorCheck;

// Ended by NULL.
extern const DoctorCheck *const doctor_checks[];

// Runs them all, in order.
void doctor_run_checks(DoctorReport *report);

// The error that explains why calls to the hook fail, among the findings so far, or NULL.
const DoctorFinding *doctor_call_fault(const DoctorReport *report, const DoctorWebhook *hook);
