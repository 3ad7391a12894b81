// cli/audit/progress.h: one line on a terminal's standard error that says how far an audit is.
#pragma once

#include "base/str.h"

typedef struct {
    bool is_wanted, is_on_screen;
    uint64_t drawn_at;
} AuditProgress;

// It draws nothing unless standard error is a terminal.
AuditProgress audit_progress_make(void);

// "fixing pods: 200 of 5000". It may be called for every object.
void audit_progress_show(AuditProgress *progress, const char *verb, Str resource, size_t done,
                         size_t total);

// Before anything else is printed.
void audit_progress_clear(AuditProgress *progress);
