// cli/doctor/output.h: a diagnosis, as text for people and as JSON for programs.
#pragma once

#include "doctor/findings.h"

typedef struct {
    bool colour;
    size_t width; // at which prose is folded; 0 for never. Commands are never folded
} TextStyle;

// That of standard output: colour on a terminal, unless NO_COLOR is set.
TextStyle doctor_text_style(void);

// A table of the webhooks, the findings, what was not checked, and a last line with the counts.
void doctor_write_text(Buf *out, const Report *report, TextStyle style);

// Only the findings. Those that differ in nothing but the webhook are written once.
void doctor_write_findings(Buf *out, const Report *report, TextStyle style);

// Only what was not checked.
void doctor_write_unchecked(Buf *out, const Report *report, TextStyle style);

// On standard error, of twins that are still registered.
void doctor_warn_of_leftovers(Arena *arena, const Evidence *evidence);

void doctor_write_json(Buf *out, const Report *report);

// "error", "warning", "ok", or "unchecked" if no call to it is known to have been answered.
const char *doctor_hook_status(const Report *report, const Hook *hook);
