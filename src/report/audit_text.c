// report/audit_text.c: an audit for people, and the wording that the other formats borrow.
#include "base/utf8.h"
#include "report/audit_report.h"
#include "report/changes.h"

#define MAX_COLUMNS (SCAN_EFFECT_COUNT + 4)

void audit_write_subject(Buf *out, const ScanResult *result) {
    utf8_add_printable(out, result->kind.kind);
    buf_add_char(out, ' ');
    utf8_add_printable(out, result->namespace_name);
    buf_add_cstr(out, result->namespace_name.len ? "/" : "");
    utf8_add_printable(out, result->name);
}

void audit_write_outcome(Buf *out, const ScanOutcome *outcome) {
    buf_printf(out, "%s %.*s", audit_words[outcome->effect].phrase, STR_ARG(outcome->policy));
    if (outcome->binding.len && !str_eq(outcome->binding, outcome->policy))
        buf_printf(out, " (binding %.*s)", STR_ARG(outcome->binding));
    const char *separator = ": ";
    for (Str rest = outcome->message, line; str_next_part(&rest, '\n', &line); separator = " ") {
        buf_add_cstr(out, separator);
        utf8_add_printable(out, str_trim(line));
    }
}

void audit_write_result(Buf *out, Arena *scratch, const ScanResult *result) {
    audit_write_subject(out, result);
    buf_add_cstr(out, result->excluded ? " (not enforced: the namespace is excluded)\n" : "\n");
    for (size_t i = 0; i < result->outcomes.len; i++) {
        if (result->outcomes.items[i].effect == SCAN_PASSED)
            continue;
        buf_add_cstr(out, "  ");
        audit_write_outcome(out, &result->outcomes.items[i]);
        buf_add_char(out, '\n');
    }
    changes_write(out, scratch, result->before, result->patch);
}

void audit_write_counts(Buf *out, const ScanCounts *counts, const char *otherwise) {
    size_t written = 0;
    for (size_t i = SCAN_DENIED; i < SCAN_EFFECT_COUNT; i++)
        if (counts->effects[i])
            buf_printf(out, "%s%zu %s", written++ ? ", " : "", counts->effects[i],
                       audit_words[i].counted);
    buf_add_cstr(out, written ? "" : otherwise);
}

Str audit_row_namespace(const ScanTallyRow *row) {
    return row->namespace_name.len ? row->namespace_name : STR("(cluster)");
}

void audit_write_table(Buf *out, Value rows, size_t numbers) {
    size_t widths[MAX_COLUMNS] = {0};
    for (size_t i = 0; i < value_item_count(rows); i++)
        for (size_t j = 0; j < size_min(value_item_count(rows.items[i]), MAX_COLUMNS); j++)
            widths[j] = size_max(widths[j], rows.items[i].items[j].len);
    for (size_t i = 0; i < value_item_count(rows); i++) {
        for (size_t j = 0; j < size_min(value_item_count(rows.items[i]), MAX_COLUMNS); j++) {
            Str cell = value_str(rows.items[i].items[j]);
            bool is_name = j < 2, is_number = !is_name && j < 2 + numbers;
            buf_add_repeat(out, ' ', (j ? 2 : 0) + (is_number ? widths[j] - cell.len : 0));
            utf8_add_printable(out, cell);
            buf_add_repeat(out, ' ', is_name ? widths[j] - cell.len : 0);
        }
        buf_add_char(out, '\n');
    }
}

// With a NULL row, the headings. Only the effects that some object has get a column.
static Value summary_line(const AuditReport *report, const ScanTallyRow *row) {
    Arena *arena = report->arena;
    ListBuilder cells = {.arena = arena};
    list_add(&cells, value_string(row ? row->name : STR("POLICY")));
    list_add(&cells, value_string(row ? audit_row_namespace(row) : STR("NAMESPACE")));
    list_add(&cells,
             value_string(row ? str_format(arena, "%zu", row->counts.objects) : STR("OBJECTS")));
    for (size_t i = SCAN_DENIED; i < SCAN_EFFECT_COUNT; i++)
        if (report->totals.effects[i])
            list_add(&cells, value_string(row ? str_format(arena, "%zu", row->counts.effects[i])
                                              : str_from(audit_words[i].heading)));
    if (row && !audit_report_enforces(report, row->excluded))
        list_add(&cells, value_cstr("not enforced"));
    return list_finish(&cells);
}

static void write_summary(const AuditReport *report, Buf *out) {
    ListBuilder lines = {.arena = report->arena};
    Value headings = summary_line(report, NULL);
    list_add(&lines, headings);
    for (size_t i = 0; i < report->tally.rows.len; i++)
        list_add(&lines, summary_line(report, &report->tally.rows.items[i]));
    audit_write_table(out, list_finish(&lines), headings.len - 2);
    buf_add_char(out, '\n');
}

static void write_skips(const ScanPlan *scope, Buf *out) {
    buf_add_cstr(out, "Not checked:\n");
    for (size_t i = 0; i < scope->skips.len; i++)
        buf_printf(out, "  %.*s: %.*s\n", STR_ARG(scope->skips.items[i].policy),
                   STR_ARG(scope->skips.items[i].reason));
    buf_add_char(out, '\n');
}

static void write_result(AuditReport *report, Arena *scratch, const ScanResult *result, Buf *out) {
    (void)report;
    audit_write_result(out, scratch, result);
}

static void write_end(AuditReport *report, Buf *out) {
    size_t policies = report->scope->checked.len, objects = report->totals.objects;
    buf_add_cstr(out, report->shown ? "\n" : "");
    if (report->tally.rows.len)
        write_summary(report, out);
    if (report->scope->skips.len)
        write_skips(report->scope, out);
    if (report->only_warns)
        buf_add_cstr(out, "The installation is in the mode 'warn', and enforces none of this.\n\n");
    buf_printf(out, "%zu %s, %zu object%s%s", policies, policies == 1 ? "policy" : "policies",
               objects, objects == 1 ? "" : "s", objects ? ": " : "");
    audit_write_counts(out, &report->totals, objects ? "all passed" : "");
    if (policies && report->scope->skips.len)
        buf_add_cstr(out, "; not every policy was checked");
    if (report->errors.len)
        buf_printf(out, "; incomplete, with %zu error%s", report->errors.len,
                   report->errors.len == 1 ? "" : "s");
    buf_add_char(out, '\n');
}

const AuditFormat audit_text = {"", write_result, write_end};
