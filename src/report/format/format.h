// report/format/format.h: what an output format provides.
//
// To add a format, define a ReportFormat in a file of this folder, and list it here, in
// report/report.c, and in the help text of --output (cli/flags/report.c).
#pragma once

#include "report/report.h"

typedef struct {
    const char *opening; // printed first; may be NULL
    void (*write_end)(Report *report, Buf *out);
} ReportFrame;

// The functions append to `out`, which the report then prints. The counts in the report do not yet
// include the result that is being written.
struct ReportFormat {
    const char *name;
    // NULL for a format that only an audit has.
    void (*write_preview)(Report *report, Arena *scratch, const PreviewResult *result, Buf *out);
    void (*write_scan)(Report *report, Arena *scratch, const ScanResult *result, Buf *out);
    ReportFrame check, audit; // what stands before and after the results
    size_t state_size;        // of Report.format_state, which starts as zeros
    bool is_for_ci;           // see report_abort
};

extern const ReportFormat report_text, report_yaml, report_json, report_sarif, report_junit,
    report_html;

// Whether admission would act on an audit's findings in a namespace that is `excluded` or not.
bool report_is_enforced(const Report *report, bool excluded);

// For documents that a migration report lists with their causes. The first keeps an error or a
// warning without printing it, and the second prints one line for all of their titles.
void report_keep_note(Report *report, bool is_error, Str source, const Diag *diag);
void report_print_left_out(const Report *report, const StrVec *titles, bool is_error);

// The effects that the object had in an audit's first scan, or 0.
unsigned report_earlier_effects(const Report *report, const ScanResult *result);

// Whether an object with these effects is printed, besides being counted.
bool report_lists_effects(unsigned effects);

// Whether this effect makes an audit fail.
bool report_fails_on(const Report *report, ScanEffect effect);

// From text.c: "2 policies, 15 objects: 3 denied", with no line break.
void report_write_audit_totals(Buf *out, const Report *report);

// ---- From json.c, for the formats that embed an audit's JSON ----

Value report_scan_value(const Report *report, Arena *arena, const ScanResult *result);

// The members that follow `results`, as a map in the report's arena.
Value report_audit_summary_value(const Report *report);
