// report/format/text.c: `-o text`, the output for people.
#include "base/utf8.h"
#include "data/yaml.h"
#include "report/adopted.h"
#include "report/changes.h"
#include "report/format/format.h"
#include "report/migration.h"
#include "report/trace_text.h"
#include "report/wording.h"

static void write_count(Buf *out, const char *lead, size_t count, const char *one,
                        const char *many) {
    buf_printf(out, "%s%zu %s", lead, count, count == 1 ? one : many);
}

// The start of the last line: "2 policies, 15 objects: ".
static void write_totals(Buf *out, const Report *report, size_t objects) {
    write_count(out, "", report->policy_count, "policy", "policies");
    write_count(out, ", ", objects, "object", "objects");
    buf_add_cstr(out, objects ? ": " : "");
}

// ---- check: a line for each object with its details, the assumptions, and the totals ----

// A message may have several lines, and may quote the object.
static void write_message(Buf *out, const char *label, Str text) {
    buf_printf(out, "  %s", label);
    size_t count = 0;
    for (Str line; str_next_part(&text, '\n', &line);) {
        // A denial may have empty lines, which would hide where its object ends.
        if (line.len == 0)
            continue;
        buf_add_cstr(out, count++ ? "\n    " : "");
        utf8_add_printable(out, line);
    }
    buf_add_char(out, '\n');
}

static void write_remark(Buf *out, Arena *scratch, const Remark *remark) {
    write_message(out, remark_words[remark->type].label, remark->text);
    Buf yaml = buf_in(scratch);
    if (value_exists(remark->object))
        yaml_write(&yaml, remark->object);
    for (Str rest = buf_str(&yaml), line; str_next_part(&rest, '\n', &line);) {
        buf_add_cstr(out, "    ");
        utf8_add_printable(out, line);
        buf_add_char(out, '\n');
    }
}

static void write_headline(Buf *out, Arena *scratch, const PreviewResult *result) {
    utf8_add_printable(out, report_source(scratch, result->file, result->line));
    buf_add_cstr(out, ": ");
    utf8_add_printable(out, report_preview_subject(scratch, result));
    buf_add_cstr(out, result->verdict.allowed ? ": allowed" : ": denied");
    Str mutators = policy_results_mutators(scratch, &result->verdict.results);
    if (mutators.len) {
        buf_add_cstr(out, result->verdict.allowed ? ", mutated by " : " after mutation by ");
        utf8_add_printable(out, mutators);
    }
    if (!report_preview_is_matched(result))
        buf_add_cstr(out, ", no policy matched");
    else if (report_preview_exemption(result))
        buf_printf(out, " (not enforced: %s)", report_preview_exemption(result));
    buf_add_char(out, '\n');
}

static void write_preview(Report *report, Arena *scratch, const PreviewResult *result, Buf *out) {
    const Verdict *verdict = &result->verdict;
    write_headline(out, scratch, result);
    changes_write(out, scratch, result->given, result->patch);
    if (!verdict->allowed)
        write_message(out, "", verdict->message);
    for (size_t i = 0; i < verdict->warnings.len; i++)
        write_message(out, "warning: ", verdict->warnings.items[i]);
    for (size_t i = 0; i < value_member_count(verdict->audit_annotations); i++) {
        Member entry = verdict->audit_annotations.members[i];
        Str lead = str_concat(scratch, value_str(entry.key), STR(": "));
        write_message(out, "audit: ", str_concat(scratch, lead, value_str(entry.value)));
    }
    PolicySummary summary;
    for (size_t at = 0; policy_next_summary(&verdict->results, &at, &summary);) {
        Str ignored = report_ignored_error(scratch, &summary);
        if (ignored.len)
            write_message(out, "", ignored);
    }
    RemarkVec remarks = remarks_of(scratch, result);
    for (size_t i = 0; i < remarks.len; i++)
        write_remark(out, scratch, &remarks.items[i]);
    if (value_exists(result->trace)) {
        buf_add(out, STR("  trace:\n"));
        trace_text_write(out, scratch, result->trace, 4);
    }
    if (result->template &&
        (report_preview_is_matched(result->template) || value_exists(result->trace)))
        write_preview(report, scratch, result->template, out);
}

static void end_check(Report *report, Buf *out) {
    if (value_exists(report->check.migration)) {
        migration_write(out, report->arena, report->check.migration, report->check.file_errors);
        return;
    }
    const MapBuilder *assumptions = &report->check.assumptions;
    size_t objects = report->result_count;
    buf_add_cstr(out, assumptions->len ? "\nAssumed:\n" : "");
    for (size_t i = 0; i < assumptions->len; i++)
        write_message(out, "", value_str(assumptions->members[i].key));
    buf_add_cstr(out, objects ? "\n" : "");
    write_totals(out, report, objects);
    if (objects)
        buf_printf(out, "%zu allowed, %zu denied", objects - report->check.denied,
                   report->check.denied);
    if (report->check.denied_templates)
        write_count(out, "; ", report->check.denied_templates, "pod template denied",
                    "pod templates denied");
    if (report->check.mutated)
        buf_printf(out, "; %zu mutated", report->check.mutated);
    if (report->check.warned)
        buf_printf(out, "; %zu with warnings", report->check.warned);
    for (size_t i = 0; i < REMARK_TYPE_COUNT; i++)
        if (report->check.remarked[i] && remark_words[i].counted)
            buf_printf(out, "; %zu %s", report->check.remarked[i], remark_words[i].counted);
    if (report->check.unmatched)
        buf_printf(out, "; %zu matched by no policy", report->check.unmatched);
    if (report->errors.len)
        write_count(out, "; ", report->errors.len, "error", "errors");
    buf_add_char(out, '\n');
}

// ---- audit: the objects that have findings, a table by policy and namespace, and the totals ----

static void write_scan(Report *report, Arena *scratch, const ScanResult *result, Buf *out) {
    (void)report;
    report_write_scan(out, scratch, result);
}

// Gives the headings if `row` is NULL. An effect has a column only if some object has that effect.
static Value summary_cells(const Report *report, const ScanTallyRow *row) {
    Arena *arena = report->arena;
    ListBuilder cells = {.arena = arena};
    list_add(&cells, value_string(row ? row->name : STR("POLICY")));
    list_add(&cells, value_string(row ? report_row_namespace(row) : STR("NAMESPACE")));
    list_add(&cells,
             value_string(row ? str_format(arena, "%zu", row->counts.objects) : STR("OBJECTS")));
    for (size_t i = SCAN_DENIED; i < SCAN_EFFECT_COUNT; i++)
        if (report->audit.totals.effects[i])
            list_add(&cells, value_string(row ? str_format(arena, "%zu", row->counts.effects[i])
                                              : str_from(report_effect_words[i].heading)));
    if (row && !report_is_enforced(report, row->excluded))
        list_add(&cells, value_cstr("not enforced"));
    return list_finish(&cells);
}

static void write_summary(const Report *report, Buf *out) {
    ListBuilder lines = {.arena = report->arena};
    Value headings = summary_cells(report, NULL);
    list_add(&lines, headings);
    for (size_t i = 0; i < report->audit.by_policy.rows.len; i++)
        list_add(&lines, summary_cells(report, &report->audit.by_policy.rows.items[i]));
    report_write_table(out, list_finish(&lines), 2, headings.len - 2);
    buf_add_char(out, '\n');
}

static void write_skips(const ScanSkipVec *skips, Buf *out) {
    buf_add_cstr(out, "Not checked:\n");
    for (size_t i = 0; i < skips->len; i++) {
        buf_add_cstr(out, "  ");
        utf8_add_printable(out, skips->items[i].policy);
        buf_add_cstr(out, ": ");
        utf8_add_printable(out, skips->items[i].reason);
        buf_add_char(out, '\n');
    }
    buf_add_char(out, '\n');
}

void report_write_audit_totals(Buf *out, const Report *report) {
    const ScanCounts *totals = &report->audit.totals;
    write_totals(out, report, totals->objects);
    report_write_counts(out, totals, totals->objects ? "all passed" : "");
    if (report->policy_count && report->audit.skips.len)
        buf_add_cstr(out, "; not every policy was checked");
    if (report->errors.len)
        write_count(out, "; incomplete, with ", report->errors.len, "error", "errors");
}

static void end_audit(Report *report, Buf *out) {
    buf_add_cstr(out, report->result_count ? "\n" : "");
    if (report->audit.by_policy.rows.len)
        write_summary(report, out);
    if (report->audit.work.len) {
        buf_add_cstr(out, "In the background:\n");
        report_write_work(out, report->arena, &report->audit.work);
        buf_add_char(out, '\n');
    }
    if (report->audit.skips.len)
        write_skips(&report->audit.skips, out);
    if (value_item_count(report->audit.adopted) > 0) {
        migration_write(out, report->arena, report->audit.adopted, 0);
        buf_add_char(out, '\n');
    }
    if (value_exists(report->audit.comparison))
        report_write_comparison(out, report);
    if (report->audit.warn_only)
        buf_add_cstr(out, REPORT_WARN_MODE_NOTICE "\n\n");
    report_write_audit_totals(out, report);
    buf_add_char(out, '\n');
}

const ReportFormat report_text = {
    .name = "text",
    .write_preview = write_preview,
    .write_scan = write_scan,
    .check.write_end = end_check,
    .audit.write_end = end_audit,
};
