// cli/flags/report.h: --output of `check` and `audit`, and the exit status of their report.
#pragma once

#include "cli/command.h"
#include "report/report.h"

extern const Flag report_check_flags[], report_audit_flags[];

// Starts a report on standard output. Even if this fails, *out can be given to report_flags_abort.
MUST_USE bool report_flags_start(const Args *args, ReportKind kind, Report *out, Diag *diag);

// report_finish and report_abort, giving the command's exit status.
ExitStatus report_flags_finish(Report *report);
ExitStatus report_flags_abort(Report *report, const Diag *diag);
