// report/audit_report.h: what `usher audit` prints: each object that something is wrong with, as it
// comes, and at the end a summary by policy and namespace. No format keeps all the objects.
#pragma once

#include "cli/command.h"
#include "scan/plan.h"
#include "scan/tally.h"

typedef struct AuditFormat AuditFormat;

// Something that could not be done, or a slip in the policies.
typedef struct {
    Str source; // a resource, a ConfigMap of policies, or file:line; may be empty
    Str message, fix;
} AuditNote;

typedef VEC(AuditNote) AuditNoteVec;

typedef struct {
    Arena *arena;
    const AuditFormat *format;
    void *state; // the format's own
    const ScanPlan *scope;
    bool fixes;
    bool only_warns; // the policies are those of an installation in the mode 'warn'

    ScanTally tally;   // by policy
    ScanCounts totals; // of the objects that some policy matched
    size_t shown;      // the results that the format has been given
    AuditNoteVec errors, warnings;
    bool has_begun, broken; // the output could not be written, and that has been said
} AuditReport;

struct AuditFormat {
    const char *opening; // printed first
    void (*result)(AuditReport *report, Arena *scratch, const ScanResult *result, Buf *out);
    void (*end)(AuditReport *report, Buf *out);
    size_t state_size; // it starts as zeros
    bool is_for_ci;    // a later step reads it, whatever has happened
};

extern const AuditFormat audit_text, audit_yaml, audit_json, audit_sarif, audit_junit;

// Prints nothing yet. *out must not move, and needs its `scope` before the first result.
MUST_USE bool audit_report_start(const Args *args, AuditReport *out, Diag *diag);

// Whether there is anything to say about the object, beyond counting it.
bool audit_report_shows(const ScanResult *result);

// Keeps nothing of `result`. False if the output is broken, and there is no use in going on.
MUST_USE bool audit_report_result(AuditReport *report, Arena *scratch, const ScanResult *result);

// Prints the error on standard error and keeps it, unless it has been reported already.
void audit_report_error(AuditReport *report, Str source, const Diag *diag);

// Prints the warning on standard error, and keeps it.
void audit_report_warning(AuditReport *report, const Diag *diag);

ExitStatus audit_report_finish(AuditReport *report);

// In place of that, before any result: prints the error, and for CI a report of just that.
ExitStatus audit_report_give_up(AuditReport *report, const Diag *diag);

// ---- For the formats ----

typedef struct {
    const char *key;     // in JSON: "wouldChange"
    const char *heading; // of a column
    const char *phrase;  // before a policy's name: "denied by"
    const char *counted; // after a number: "denied"
} AuditWords;

extern const AuditWords audit_words[SCAN_EFFECT_COUNT];

// Whether admission would act on what is found, in a namespace that is `excluded` or not.
bool audit_report_enforces(const AuditReport *report, bool excluded);

// Whether this effect makes the exit status 1.
bool audit_report_fails_on(const AuditReport *report, ScanEffect effect);

// "Deployment shop/web", safe for a terminal.
void audit_write_subject(Buf *out, const ScanResult *result);

// "denied by POLICY: MESSAGE", on one line and safe for a terminal.
void audit_write_outcome(Buf *out, const ScanOutcome *outcome);

// The subject, and below it each outcome worth telling and the changes.
void audit_write_result(Buf *out, Arena *scratch, const ScanResult *result);

// "3 denied, 1 to change", or `otherwise` if all passed.
void audit_write_counts(Buf *out, const ScanCounts *counts, const char *otherwise);

// Its name, or "(cluster)".
Str audit_row_namespace(const ScanTallyRow *row);

// Lines up `rows`, each a list of strings: two names, then `numbers` numbers, then perhaps a
// remark.
void audit_write_table(Buf *out, Value rows, size_t numbers);

// All that the JSON format has after its results, as a map in the report's arena.
Value audit_summary_value(const AuditReport *report);
