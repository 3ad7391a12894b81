// report/report.h: the output of `usher check` and `usher audit`, in any of the output formats.
//
// A command calls report_start, adds results, errors and warnings as they come, and ends with
// report_finish. Results are printed at once, so memory does not grow with their number. Only JUnit
// has to wait, because its counts stand before its cases.
#pragma once

#include "report/remarks.h"
#include "scan/tally.h"
#include "scan/work.h"

typedef enum {
    REPORT_CHECK, // the results are PreviewResults, and each is printed
    REPORT_AUDIT, // the results are ScanResults, and objects that pass are only counted
} ReportKind;

// An error or a warning that is not a verdict, such as an input that could not be read.
typedef struct {
    Str source;          // "file:line", a resource or a ConfigMap of policies; may be empty
    Str file;            // only in a check, where it may be empty too
    size_t line, column; // 0 if unknown
    Str message, fix;
} ReportNote;

typedef VEC(ReportNote) ReportNoteVec;

// Where a report prints.
typedef struct {
    bool (*print)(const Buf *text, Diag *diag); // the report itself, on standard output
    void (*print_error)(const Diag *diag);
    void (*print_warning)(const Diag *diag);
    void (*print_to_stderr)(Str text); // for people, when standard output is meant for kubectl
} ReportOutput;

typedef struct ReportFormat ReportFormat;

typedef struct {
    Arena *arena;
    ReportKind kind;
    const ReportFormat *format;
    void *format_state;
    ReportOutput output;

    size_t policy_count; // set by the command
    size_t result_count; // how many results the format has written
    ReportNoteVec errors, warnings;
    bool has_failures; // an object was denied, or `audit --fix` could not make a change
    bool has_begun;
    bool is_broken; // the output could not be written, and that error has been printed

    struct {
        size_t denied, denied_templates, mutated, warned, unmatched;
        // For REMARK_GENERATED, the generated objects. Else the objects with such a remark.
        size_t remarked[REMARK_TYPE_COUNT];
        MapBuilder assumptions; // the keys are the sentences, in the order of their first use
        Value migration;        // from report/migration.h; absent if there are objects to check
        size_t file_errors;     // the errors that are about none of its entries
    } check;

    struct {
        // The command sets the members before the tally.
        Str context, namespace_name; // of the kubeconfig, and of -n; either may be empty
        int64_t started_at;          // in seconds since 1970
        ScanSkipVec skips;
        ScanWorkVec work; // what the controller would do
        bool fixes;       // --fix was given
        bool warn_only;   // the policies are those of an installation in the mode 'warn'
        bool compares;    // --compare was given, so only a difference is a failure

        Value adopted;    // entries as in report/migration.h; absent unless they were asked for
        Value comparison; // `agreed`, `unknown` and `differences`; absent without --compare
        ScanTally by_policy;
        ScanCounts totals; // of the objects that some policy matched
        size_t not_passed; // of those, the ones with a finding or that were not checked

        // Private. See report_expect_second_scan.
        MapBuilder counted; // from a hash of an object's identity to its effects
        bool is_second_scan;
    } audit;
} Report;

#define REPORT_FORMAT_COUNT 6

// The name of a format, for --output. The first is the default. NULL past the last format that this
// kind of report has.
const char *report_format_name(ReportKind kind, size_t index);

// Prints nothing yet, so a command that gives up leaves no half of a document.
MUST_USE bool report_start(Arena *arena, ReportKind kind, size_t format_index, ReportOutput output,
                           Report *out, Diag *diag);

// These keep no pointer into `result`. They return false once the output is broken, and the command
// should then stop.
MUST_USE bool report_add_preview(Report *report, Arena *scratch, const PreviewResult *result);
MUST_USE bool report_add_scan(Report *report, Arena *scratch, const ScanResult *result);

// Whether report_add_scan prints the object, besides counting it.
bool report_lists_scan(const ScanResult *result);

// For an audit that goes on with policies which the API server enforces. After the first call, the
// report remembers each object, so that the totals count it once. After the second, what it has
// found so far stays marked as not enforced, if that was so for the mode 'warn'.
void report_expect_second_scan(Report *report);
void report_begin_second_scan(Report *report);

// These print the diagnostic, and keep it for the formats that list errors and warnings. `source`
// is the input file of a check, or the resource of an audit, and may be empty. An audit drops an
// error that it has already reported for the same source.
void report_add_error(Report *report, Str source, const Diag *diag);
void report_add_warning(Report *report, const Diag *diag);
// Like report_add_warning, but prints one line, without the source text.
void report_add_brief_warning(Report *report, const Diag *diag);

// Makes a check the migration report of `documents`, from which `set` was loaded. Each document
// that the set left out is an error, or a warning if it is unsupported and `skips_unsupported` is
// set. Add the errors in reading the files first.
void report_add_migration(Report *report, const PolicySet *set, const NodeVec *documents, Value now,
                          bool skips_unsupported);

// Prints the rest. Returns false if the report has errors or could not be written.
MUST_USE bool report_finish(Report *report);

// Replaces report_finish when the command gives up before its first result. Prints the error. The
// formats for CI also print a report that holds the error, because a later step will read it.
void report_abort(Report *report, const Diag *diag);
