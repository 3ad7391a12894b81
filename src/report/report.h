// report/report.h: the verdicts on many objects, in one of several formats.
//
// Results are printed as they come, so memory does not grow with their number; only JUnit, whose
// counts come first, must wait. A format is a ReportFormat in a file of its own, and a line in
// report.c.
#pragma once

#include "cli/command.h"
#include "data/build.h"
#include "report/result.h"

// Something to say of a file rather than of a verdict: an input that got none, or a slip.
typedef struct {
    Str file;            // may be empty
    size_t line, column; // 0 if unknown
    Str message, fix;
} ReportNote;

typedef VEC(ReportNote) ReportNoteVec;

typedef struct ReportFormat ReportFormat;

// The counts include a result only after the format has written it.
typedef struct {
    Arena *arena;
    const ReportFormat *format;
    void *state; // the format's own, in `arena`
    size_t policies;
    size_t results, denied, denied_templates, mutated, warned, unmatched;
    ReportNoteVec errors, warnings;
    StrVec assumptions; // each once
    MapBuilder assumed; // the same, as a set
    bool broken;        // the output could not be written, and that has been said
} Report;

struct ReportFormat {
    const char *name;
    const char *opening; // printed first
    void (*result)(Report *report, Arena *scratch, const PreviewResult *result, Buf *out);
    void (*end)(Report *report, Buf *out);
    size_t state_size; // it starts as zeros
    bool is_for_ci;    // a later step reads it, whatever has happened
};

extern const ReportFormat report_text, report_yaml, report_json, report_sarif, report_junit;

// The first is the default.
typedef enum {
    REPORT_TEXT,
    REPORT_YAML,
    REPORT_JSON,
    REPORT_SARIF,
    REPORT_JUNIT,
    REPORT_CHOICE_COUNT,
} ReportChoice;

// --output, which audit has too.
extern const Flag report_flags[];

MUST_USE bool report_flags_read(const Args *args, ReportChoice *out, Diag *diag);

// Once this has succeeded, report_finish must be called.
MUST_USE bool report_start(const Args *args, size_t policies, Report *out, Diag *diag);

// Keeps nothing of `result`. False if the output is broken, and there is no use in going on.
MUST_USE bool report_result(Report *report, Arena *scratch, const PreviewResult *result);

// These print on standard error, and keep the text for the formats that list such things.
void report_bad_input(Report *report, Str file, const Diag *diag);
void report_add_warning(Report *report, const Diag *diag);

ExitStatus report_finish(Report *report);

// In place of a report that was never started: prints the error, and for CI a report of just that.
ExitStatus report_failure(const Args *args, const Diag *diag);

// "file:line", or the file alone if the line is 0.
Str report_source(Arena *arena, Str file, size_t line);
