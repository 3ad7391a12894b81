#include "report/audit_report.h"

#include "report/report.h"

static const AuditFormat *const formats[REPORT_CHOICE_COUNT] = {
    [REPORT_TEXT] = &audit_text,   [REPORT_YAML] = &audit_yaml,   [REPORT_JSON] = &audit_json,
    [REPORT_SARIF] = &audit_sarif, [REPORT_JUNIT] = &audit_junit,
};

const AuditWords audit_words[SCAN_EFFECT_COUNT] = {
    [SCAN_PASSED] = {"passed"},
    [SCAN_DENIED] = {"denied", "DENIED", "denied by", "denied"},
    [SCAN_WARNED] = {"warned", "WARNED", "warning from", "with warnings"},
    [SCAN_WOULD_CHANGE] = {"wouldChange", "TO CHANGE", "would be changed by", "to change"},
    [SCAN_FIXED] = {"fixed", "FIXED", "fixed by", "fixed"},
    [SCAN_REFUSED] = {"refused", "REFUSED", "cannot be fixed by", "refused"},
    [SCAN_IGNORED_ERROR] = {"ignoredError", "ERRORS", "ignored error in", "with ignored errors"},
    [SCAN_NOT_CHECKED] = {"notChecked", "NOT CHECKED", "not checked by", "not checked"},
};

bool audit_report_start(const Args *args, AuditReport *out, Diag *diag) {
    ReportChoice chosen;
    if (!report_flags_read(args, &chosen, diag))
        return false;
    *out = (AuditReport){args->arena, formats[chosen], .fixes = args_has(args, "fix"),
                         .tally.places.arena = args->arena};
    out->state = arena_zeroed(args->arena, 1, out->format->state_size, _Alignof(max_align_t));
    return out->state || diag_no_memory(diag);
}

static void print(AuditReport *report, const Buf *text) {
    Diag diag = {0};
    if (!report->broken && !command_print(text, &diag)) {
        command_fail(&diag);
        report->broken = true;
    }
}

// Not sooner, so that a run that is called off leaves no half of a document.
static void begin_once(AuditReport *report, Buf *out) {
    buf_add_cstr(out, report->has_begun ? "" : report->format->opening);
    report->has_begun = true;
}

// What keeps one object from being checked is an error, and is said once for them all.
bool audit_report_shows(const ScanResult *result) {
    return scan_result_effects(result) & ~(1u << SCAN_PASSED | 1u << SCAN_NOT_CHECKED);
}

bool audit_report_result(AuditReport *report, Arena *scratch, const ScanResult *result) {
    if (result->outcomes.len > 0)
        scan_counts_add(&report->totals, scan_result_effects(result));
    scan_tally_add_policies(&report->tally, scratch, result);
    if (!audit_report_shows(result))
        return true;
    Buf text = buf_in(scratch);
    begin_once(report, &text);
    report->format->result(report, scratch, result, &text);
    report->shown++;
    text.failed |= scratch->exhausted;
    print(report, &text);
    return !report->broken;
}

bool audit_report_enforces(const AuditReport *report, bool excluded) {
    return !excluded && !report->only_warns;
}

bool audit_report_fails_on(const AuditReport *report, ScanEffect effect) {
    return effect == SCAN_DENIED || (effect == SCAN_REFUSED && report->fixes);
}

static void keep_note(AuditReport *report, AuditNoteVec *notes, Str source, const Diag *diag) {
    Arena *arena = report->arena;
    if (source.len == 0 && diag->span.source)
        source = report_source(arena, diag->span.source->name, span_position(diag->span).line);
    AuditNote note = {str_copy(arena, source), str_copy(arena, str_from(diag->message)),
                      str_copy(arena, str_from(diag->fix))};
    report->broken |= !VEC_PUSH(arena, notes, note);
}

void audit_report_warning(AuditReport *report, const Diag *diag) {
    command_warn(diag);
    keep_note(report, &report->warnings, STR(""), diag);
}

void audit_report_error(AuditReport *report, Str source, const Diag *diag) {
    for (size_t i = 0; i < report->errors.len; i++)
        if (str_eq(report->errors.items[i].source, source) &&
            str_is(report->errors.items[i].message, diag->message))
            return;
    command_fail(diag);
    keep_note(report, &report->errors, source, diag);
}

ExitStatus audit_report_finish(AuditReport *report) {
    Buf text = buf_in(report->arena);
    scan_tally_sort(&report->tally);
    begin_once(report, &text);
    report->format->end(report, &text);
    text.failed |= report->arena->exhausted;
    print(report, &text);
    if (report->broken || report->errors.len)
        return EXIT_ERROR;
    for (ScanEffect effect = SCAN_DENIED; effect < SCAN_EFFECT_COUNT; effect++)
        if (report->totals.effects[effect] && audit_report_fails_on(report, effect))
            return EXIT_FINDINGS;
    return EXIT_OK;
}

ExitStatus audit_report_give_up(AuditReport *report, const Diag *diag) {
    if (!report->format->is_for_ci)
        return command_fail(diag);
    audit_report_error(report, STR(""), diag);
    return audit_report_finish(report);
}
