// report/audit_sarif.c: an audit as SARIF. The summary is among the run's properties.
#include "report/audit_report.h"
#include "report/sarif.h"

static const char *level_of(const AuditReport *report, ScanEffect effect) {
    return audit_report_fails_on(report, effect)                 ? "error"
           : effect == SCAN_FIXED || effect == SCAN_WOULD_CHANGE ? "note"
                                                                 : "warning";
}

static void write_result(AuditReport *report, Arena *scratch, const ScanResult *result, Buf *out) {
    Buf subject = buf_in(scratch);
    audit_write_subject(&subject, result);
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect == SCAN_PASSED)
            continue;
        Buf text = buf_in(scratch);
        audit_write_outcome(&text, outcome);
        buf_add_cstr(&text,
                     audit_report_enforces(report, result->excluded) ? "" : " (not enforced)");
        SarifEntry entry = {outcome->policy, level_of(report, outcome->effect), buf_str(&text),
                            .subject = buf_str(&subject)};
        sarif_add(report->state, report->arena, scratch, entry, out);
    }
}

static void write_notes(AuditReport *report, const AuditNoteVec *notes, Str rule, const char *level,
                        Buf *out) {
    for (size_t i = 0; i < notes->len; i++) {
        const AuditNote *note = &notes->items[i];
        SarifEntry entry = {rule, level, note->message, note->fix, .subject = note->source};
        sarif_add(report->state, report->arena, report->arena, entry, out);
    }
}

static void end(AuditReport *report, Buf *out) {
    Arena *arena = report->arena;
    for (size_t i = 0; i < report->scope->skips.len; i++) {
        const ScanSkip *skip = &report->scope->skips.items[i];
        Str text = str_concat(arena, STR("not checked: "), skip->reason);
        sarif_add(report->state, arena, arena, (SarifEntry){skip->policy, "warning", text}, out);
    }
    write_notes(report, &report->errors, STR(SARIF_RULE_ERROR), "error", out);
    write_notes(report, &report->warnings, STR(SARIF_RULE_WARNING), "warning", out);
    sarif_finish(report->state, arena, report->errors.len == 0, audit_summary_value(report), out);
}

const AuditFormat audit_sarif = {SARIF_OPENING, write_result, end, sizeof(Sarif),
                                 .is_for_ci = true};
