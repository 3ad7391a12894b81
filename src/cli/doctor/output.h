// cli/doctor/output.h: a diagnosis, as text for people and as JSON for programs.
#pragma once

#include "doctor/findings.h"

typedef struct {
    bool colour;
    size_t width; // the column at which prose wraps, or 0 for none; commands never wrap
    bool verbose; // also write what needs no action
} DoctorTextStyle;

// The style for standard output: colour on a terminal, unless NO_COLOR is set.
DoctorTextStyle doctor_text_style(void);

// The findings, and then counts of everything else. If the style is verbose, also a table of the
// webhooks, the notes, and every reason why a check was not made.
void doctor_write_text(Buf *out, const DoctorReport *report, DoctorTextStyle style);

// Writes only the findings. Those that share a cause are written once.
void doctor_write_findings(Buf *out, const DoctorReport *report, DoctorTextStyle style);

// Writes only the checks that could not be made.
void doctor_write_unchecked(Buf *out, const DoctorReport *report, DoctorTextStyle style);

// Warns on standard error about shadow webhook configurations that are still registered.
void doctor_warn_of_leftovers(Arena *arena, const DoctorEvidence *evidence);

void doctor_write_json(Buf *out, const DoctorReport *report);

// "error", "warning" or "ok"; or "unchecked" if there is no finding but no call to the webhook is
// known to have succeeded.
const char *doctor_webhook_status(const DoctorReport *report, const DoctorWebhook *webhook);

// Whether no request can reach the webhook, as the cluster is now.
bool doctor_webhook_is_unused(const DoctorReport *report, const DoctorWebhook *webhook);
