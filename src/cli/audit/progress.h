// cli/audit/progress.h: one line on a terminal's standard error that says how far an audit is.
#pragma once

#include "base/str.h"

typedef struct {
    bool is_wanted, is_on_screen;
    uint64_t drawn_at;
} AuditProgress;

// Nothing is drawn unless standard error is a terminal.
AuditProgress audit_progress_make(void);

// Draws "fixing pods: 200 of 5000". Redraws are throttled, so it may be called for every object.
void audit_progress_show(AuditProgress *progress, const char *verb, Str resource, size_t done,
                         size_t total);

// Erases the line. Call it before printing anything else.
void audit_progress_clear(AuditProgress *progress);
