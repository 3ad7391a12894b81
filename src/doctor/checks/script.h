// doctor/checks/script.h: makes the commands of all the findings safe to run as one script.
//
// Each check sees only its own fault. This pass sees them all, in the order in which they are
// printed, and withholds the commands that would undo, repeat or fail after those of another
// finding.
#pragma once

#include "doctor/findings.h"

// Call it once, after all the checks have run.
void doctor_reconcile_commands(DoctorReport *report);
