// cli/doctor/output.h: a diagnosis, as text for people and as JSON for programs.
#pragma once

#include "doctor/findings.h"

typedef struct {
    bool colour;
    size_t width; // at which prose is folded; 0 for never. Commands are never folded
} DoctorTextStyle;

// That of standard output: colour on a terminal, unless NO_COLOR is set.
DoctorTextStyle doctor_text_style(void);

// A table of the webhooks, the findings, what was not checked, and a last line with the counts.
void doctor_write_text(Buf *out, const DoctorReport *report, DoctorTextStyle style);

// Only the findings. Those that differ in nothing but the webhook are written once.
void doctor_write_findings(Buf *out, const DoctorReport *report, DoctorTextStyle style);

// Only what was not checked.
void doctor_write_unchecked(Buf *out, const DoctorReport *report, DoctorTextStyle style);

// On standard error, of twins that are still registered.
void doctor_warn_of_leftovers(Arena *arena, const DoctorEvidence *evidence);

void doctor_write_json(Buf *out, const DoctorReport *report);

// "error", "warning", "ok", or "unchecked" if no call to it is known to have been answered.
const char *doctor_hook_status(const DoctorReport *report, const DoctorWebhook *hook);
