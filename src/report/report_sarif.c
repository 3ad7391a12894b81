// report/report_sarif.c: `-o sarif`, for code scanning.
#include "report/report.h"
#include "report/sarif.h"

// A denial or a warning names its policy first, in quotes.
static Str policy_named(const Verdict *verdict, Str text) {
    Str name;
    str_cut(text, '\'', &name, &text);
    str_cut(text, '\'', &name, &text);
    Str denier = STR(SARIF_RULE_ADMISSION);
    for (size_t i = verdict->outcomes.len; i-- > 0;) {
        const PolicySummary *outcome = &verdict->outcomes.items[i];
        if (str_eq(outcome->policy, name))
            return name;
        if (outcome->effect == POLICY_EFFECT_DENIED)
            denier = outcome->policy;
    }
    return denier;
}

static bool has_warning_from(const Verdict *verdict, Str policy) {
    for (size_t i = 0; i < verdict->warnings.len; i++)
        if (str_eq(policy_named(verdict, verdict->warnings.items[i]), policy))
            return true;
    return false;
}

static Str note_on(const Verdict *verdict, const PolicySummary *outcome) {
    if (verdict->allowed && outcome->effect == POLICY_EFFECT_MUTATED)
        return STR("the policy would change it");
    if (outcome->effect == POLICY_EFFECT_WARNED && !has_warning_from(verdict, outcome->policy))
        return STR("it fails the policy, which only audits");
    return STR("");
}

static void add(Report *report, Arena *scratch, const PreviewResult *result, SarifEntry entry,
                Buf *out) {
    entry.subject = result_subject(scratch, result);
    entry.file = result->file;
    entry.line = result->line;
    sarif_add(report->state, report->arena, scratch, entry, out);
}

static void write_result(Report *report, Arena *scratch, const PreviewResult *result, Buf *out) {
    const Verdict *verdict = &result->verdict;
    if (!verdict->allowed)
        add(report, scratch, result,
            (SarifEntry){policy_named(verdict, verdict->message), "error", verdict->message}, out);
    for (size_t i = 0; i < verdict->warnings.len; i++) {
        Str text = verdict->warnings.items[i];
        add(report, scratch, result, (SarifEntry){policy_named(verdict, text), "warning", text},
            out);
    }
    for (size_t i = 0; i < verdict->outcomes.len; i++) {
        const PolicySummary *outcome = &verdict->outcomes.items[i];
        Str ignored = result_ignored_error(scratch, outcome), note = note_on(verdict, outcome);
        if (ignored.len > 0)
            add(report, scratch, result, (SarifEntry){outcome->policy, "warning", ignored}, out);
        if (note.len > 0)
            add(report, scratch, result, (SarifEntry){outcome->policy, "note", note}, out);
    }
    if (result->template)
        write_result(report, scratch, result->template, out);
}

static void write_notes(Report *report, const ReportNoteVec *notes, Str rule, const char *level,
                        Buf *out) {
    for (size_t i = 0; i < notes->len; i++) {
        const ReportNote *note = &notes->items[i];
        SarifEntry entry = {rule,       level,       note->message, note->fix, .file = note->file,
                            note->line, note->column};
        sarif_add(report->state, report->arena, report->arena, entry, out);
    }
}

static void write_end(Report *report, Buf *out) {
    write_notes(report, &report->errors, STR(SARIF_RULE_ERROR), "error", out);
    write_notes(report, &report->warnings, STR(SARIF_RULE_WARNING), "warning", out);
    sarif_finish(report->state, report->arena, report->errors.len == 0, NO_VALUE, out);
}

const ReportFormat report_sarif = {"sarif",   SARIF_OPENING, write_result,
                                   write_end, sizeof(Sarif), .is_for_ci = true};
