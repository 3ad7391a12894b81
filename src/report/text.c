// report/text.c: the output for people. A line for each object, with whatever happened to it
// below, then what was assumed, and a summary.
#include "base/utf8.h"
#include "report/changes.h"
#include "report/report.h"
#include "report/trace_text.h"

// Messages may have several lines, and may quote the object.
static void write_note(Buf *out, const char *label, Str text) {
    buf_printf(out, "  %s", label);
    size_t count = 0;
    for (Str line; str_next_part(&text, '\n', &line); count++) {
        buf_add_cstr(out, count ? "\n    " : "");
        utf8_add_printable(out, line);
    }
    buf_add_char(out, '\n');
}

static void write_headline(Buf *out, Arena *scratch, const PreviewResult *result) {
    const Verdict *verdict = &result->verdict;
    utf8_add_printable(out, report_source(scratch, result->file, result->line));
    buf_add_cstr(out, ": ");
    utf8_add_printable(out, result_subject(scratch, result));
    buf_add_cstr(out, verdict->allowed ? ": allowed" : ": denied");
    if (verdict->allowed && !result_is_matched(result))
        buf_add_cstr(out, ", no policy matched");
    if (result_mutators(scratch, result).len) {
        buf_add_cstr(out, verdict->allowed ? ", mutated by " : " after mutation by ");
        utf8_add_printable(out, result_mutators(scratch, result));
    }
    if (result_exemption(result) && result_is_matched(result))
        buf_printf(out, " (not enforced: %s)", result_exemption(result));
    buf_add_char(out, '\n');
}

static void write_one(Arena *scratch, const PreviewResult *result, Buf *out) {
    const Verdict *verdict = &result->verdict;
    write_headline(out, scratch, result);
    changes_write(out, scratch, result->given, result->patch);
    if (!verdict->allowed)
        write_note(out, "", verdict->message);
    for (size_t i = 0; i < verdict->warnings.len; i++)
        write_note(out, "warning: ", verdict->warnings.items[i]);
    for (size_t i = 0; i < value_member_count(verdict->audit_annotations); i++) {
        Member entry = verdict->audit_annotations.members[i];
        write_note(out, "audit: ",
                   str_format(scratch, "%.*s: %.*s", STR_ARG(value_str(entry.key)),
                              STR_ARG(value_str(entry.value))));
    }
    for (size_t i = 0; i < verdict->outcomes.len; i++) {
        Str ignored = result_ignored_error(scratch, &verdict->outcomes.items[i]);
        if (ignored.len)
            write_note(out, "", ignored);
    }
    if (value_exists(result->trace)) {
        buf_add(out, STR("  trace:\n"));
        trace_text_write(out, scratch, result->trace, 4);
    }
}

static void write_result(Report *report, Arena *scratch, const PreviewResult *result, Buf *out) {
    (void)report;
    write_one(scratch, result, out);
    if (result->template && (result_is_matched(result->template) || value_exists(result->trace)))
        write_one(scratch, result->template, out);
}

static void write_count(Buf *out, size_t count, const char *one, const char *many) {
    buf_printf(out, "%zu %s", count, count == 1 ? one : many);
}

static void write_end(Report *report, Buf *out) {
    if (report->assumptions.len)
        buf_add_cstr(out, "\nAssumed:\n");
    for (size_t i = 0; i < report->assumptions.len; i++)
        write_note(out, "", report->assumptions.items[i]);
    buf_add_cstr(out, report->results ? "\n" : "");
    write_count(out, report->policies, "policy, ", "policies, ");
    write_count(out, report->results, "object", "objects");
    if (report->results)
        buf_printf(out, ": %zu allowed, %zu denied", report->results - report->denied,
                   report->denied);
    if (report->denied_templates) {
        buf_add_cstr(out, "; ");
        write_count(out, report->denied_templates, "pod template denied", "pod templates denied");
    }
    if (report->mutated)
        buf_printf(out, "; %zu mutated", report->mutated);
    if (report->warned)
        buf_printf(out, "; %zu with warnings", report->warned);
    if (report->unmatched)
        buf_printf(out, "; %zu matched by no policy", report->unmatched);
    if (report->errors.len) {
        buf_add_cstr(out, "; ");
        write_count(out, report->errors.len, "error", "errors");
    }
    buf_add_char(out, '\n');
}

const ReportFormat report_text = {"text", "", write_result, write_end};
