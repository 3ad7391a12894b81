// cli/audit_sarif.c: an audit as SARIF. The summary is among the run's properties.
#include "cli/audit_report.h"
#include "cli/sarif.h"

static const char *const levels[AUDIT_EFFECT_COUNT] = {
    [AUDIT_DENIED] = "error",      [AUDIT_REFUSED] = "error", [AUDIT_WARNED] = "warning",
    [AUDIT_IGNORED] = "warning",   [AUDIT_FIXED] = "note",    [AUDIT_WOULD_CHANGE] = "note",
    [AUDIT_UNCHECKED] = "warning",
};

static void write_result(AuditReport *report, Arena *scratch, const AuditResult *result, Buf *out) {
    Buf subject = buf_in(scratch);
    audit_write_subject(&subject, result);
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const AuditOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect == AUDIT_PASSED)
            continue;
        Buf text = buf_in(scratch);
        audit_write_outcome(&text, outcome);
        buf_add_cstr(&text, result->excluded ? " (not enforced)" : "");
        SarifEntry entry = {outcome->policy, levels[outcome->effect], buf_str(&text),
                            .subject = buf_str(&subject)};
        sarif_add(report->state, report->arena, scratch, entry, out);
    }
}

static void end(AuditReport *report, Buf *out) {
    Arena *arena = report->arena;
    for (size_t i = 0; i < report->scope->skips.len; i++) {
        const AuditSkip *skip = &report->scope->skips.items[i];
        Str text = str_concat(arena, STR("not checked: "), skip->reason);
        sarif_add(report->state, arena, arena, (SarifEntry){skip->policy, "warning", text}, out);
    }
    for (size_t i = 0; i < report->errors.len; i++) {
        const AuditError *error = &report->errors.items[i];
        SarifEntry entry = {STR(SARIF_RULE_ERROR), "error", error->message, error->fix};
        sarif_add(report->state, arena, arena, entry, out);
    }
    sarif_finish(report->state, arena, report->errors.len == 0, audit_summary_value(report), out);
}

const AuditFormat audit_sarif = {"sarif", SARIF_OPENING, write_result, end, sizeof(Sarif)};
