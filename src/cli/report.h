// cli/report.h: the verdicts on many objects, in one of several formats.
//
// Results are printed as they come, so memory does not grow with their number. A format is a
// ReportFormat in a file of its own, and a line in report.c.
#pragma once

#include "cli/command.h"
#include "data/build.h"
#include "policy/admit.h"

// What admission does with one object.
typedef struct {
    Str file;
    size_t line;
    Request request;
    Verdict verdict;
    Value given, object; // before and after mutation, without what was only assumed
    Value patch;         // from the one to the other
    StrVec assumptions;
} Result;

// An input that got no verdict.
typedef struct {
    Str source; // file:line, or the file alone
    Str message, fix;
} ReportError;

typedef struct ReportFormat ReportFormat;

// The counts include a result only after the format has written it.
typedef struct {
    Arena *arena;
    const ReportFormat *format;
    size_t policies;
    size_t results, denied, mutated, warned, unmatched;
    VEC(ReportError) errors;
    StrVec assumptions; // each once
    MapBuilder assumed; // the same, as a set
    bool broken;        // the output could not be written, and that has been said
} Report;

struct ReportFormat {
    const char *name;
    const char *opening; // printed first
    void (*result)(const Report *report, Arena *scratch, const Result *result, Buf *out);
    void (*end)(const Report *report, Buf *out);
};

extern const ReportFormat report_text, report_json;

// --output.
extern const Flag report_flags[];

MUST_USE bool report_start(const Args *args, size_t policies, Report *out, Diag *diag);

// Keeps nothing of `result`. False if the output is broken, and there is no use in going on.
MUST_USE bool report_result(Report *report, Arena *scratch, const Result *result);

// Prints the error on standard error, and keeps it for the formats that list errors.
void report_bad_input(Report *report, Str file, const Diag *diag);

ExitStatus report_finish(Report *report);
