// report/wording.h: the words for results that several output formats use.
#pragma once

#include "offline/preview.h"
#include "scan/tally.h"
#include "scan/work.h"

// "file:line", or the file alone if the line is 0.
Str report_source(Arena *arena, Str file, size_t line);

// The same, for where a span starts. Empty if the span has no position.
Str report_span_source(Arena *arena, Span span);

// ---- Results of `check` ----

// Whether any policy ran on the object or on its pod template.
bool report_preview_is_matched(const PreviewResult *result);

// Why an installed usher would not act on the verdict, or NULL if it would.
const char *report_preview_exemption(const PreviewResult *result);

// "Pod shop/web", or "pod template of Deployment shop/web". It is not escaped for a terminal.
Str report_preview_subject(Arena *arena, const PreviewResult *result);

// Whether the verdict, apart from that on the template, has a denial, a warning, an ignored error
// or a remark.
bool report_preview_has_findings(Arena *scratch, const PreviewResult *result);

// A sentence about an error that failurePolicy ignores, or "". A cluster would hide that error.
Str report_ignored_error(Arena *arena, const PolicySummary *summary);

// ---- Results of `audit`. What these functions write is safe for a terminal. ----

#define REPORT_WARN_MODE_NOTICE "The installation is in the mode 'warn', and enforces none of this."

typedef struct {
    const char *key;     // in JSON: "wouldChange"
    const char *heading; // of a column
    const char *phrase;  // before a policy's name: "denied by"
    const char *counted; // after a number: "denied"
} ReportEffectWords;

extern const ReportEffectWords report_effect_words[SCAN_EFFECT_COUNT];

// "Deployment shop/web".
void report_write_scan_subject(Buf *out, const ScanResult *result);

// Where in a workload the finding is: "pod template and 20 pods", or "2 pods: web-a, web-b". Empty
// if it is only about the object itself.
Str report_scan_place(Arena *arena, const ScanOutcome *outcome);

// "denied by POLICY (PLACE): MESSAGE", on one line.
void report_write_scan_outcome(Buf *out, const ScanOutcome *outcome);

// The subject, and below it the outcomes other than passes, and the changes.
void report_write_scan(Buf *out, Arena *scratch, const ScanResult *result);

// "3 denied, 1 to change", or `otherwise` if all objects passed.
void report_write_counts(Buf *out, const ScanCounts *counts, const char *otherwise);

// "2 to delete; next due at 2026-03-01T00:00:00Z", with the notes. The second writes an indented
// line of that for each policy.
Str report_work_text(Arena *arena, const ScanWork *work);
void report_write_work(Buf *out, Arena *scratch, const ScanWorkVec *work);

// The name of the row's namespace, or "(cluster)".
Str report_row_namespace(const ScanTallyRow *row);

// Writes `rows` in aligned columns. Each row is a list of strings: `names` names, then `numbers`
// numbers, then an optional comment.
void report_write_table(Buf *out, Value rows, size_t names, size_t numbers);
