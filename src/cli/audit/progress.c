#include "cli/audit/progress.h"

#include "cli/terminal.h"
#include "host/clock.h"

#include <stdio.h>

#define REDRAW_MS 100
#define ERASE_LINE "\r\033[K"

AuditProgress audit_progress_make(void) {
    return (AuditProgress){terminal_shows_progress()};
}

void audit_progress_show(AuditProgress *progress, const char *verb, Str resource, size_t done,
                         size_t total) {
    if (!progress->is_wanted)
        return;
    uint64_t now = clock_monotonic_millis();
    if (progress->is_on_screen && done > 0 && now - progress->drawn_at < REDRAW_MS)
        return;
    progress->is_on_screen = true;
    progress->drawn_at = now;
    fprintf(stderr, ERASE_LINE "%s %.*s: %zu", verb, STR_ARG(resource), done);
    if (total > done)
        fprintf(stderr, " of %zu", total);
}

void audit_progress_clear(AuditProgress *progress) {
    if (progress->is_on_screen)
        fputs(ERASE_LINE, stderr);
    progress->is_on_screen = false;
}
