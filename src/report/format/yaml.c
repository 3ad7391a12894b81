// report/format/yaml.c: `-o yaml`.
//
// For a check, standard output gets only the objects that would be stored, so that it can be piped
// to kubectl. Denials, warnings, remarks and the totals go to standard error, as text. That
// includes generated objects, which are not the user's to apply.
// For an audit it is the document of `-o json`, spelt as YAML.
#include "data/yaml.h"
#include "report/format/format.h"
#include "report/wording.h"

typedef struct {
    size_t documents; // how many a check has written
} YamlFormatState;

static bool needs_attention(Arena *scratch, const PreviewResult *result) {
    return report_preview_has_findings(scratch, result) || value_exists(result->trace) ||
           (result->template && needs_attention(scratch, result->template));
}

static void write_preview(Report *report, Arena *scratch, const PreviewResult *result, Buf *out) {
    YamlFormatState *state = report->format_state;
    if (needs_attention(scratch, result)) {
        Buf text = buf_in(scratch);
        report_text.write_preview(report, scratch, result, &text);
        report->output.print_to_stderr(buf_str(&text));
    }
    // In an excluded namespace, a cluster stores the object unchanged, whatever the verdict.
    Value stored = result->verdict.excluded ? result->given : result->sendable;
    if (!(result->verdict.allowed || result->verdict.excluded) || !value_is_set(stored))
        return;
    buf_add_cstr(out, state->documents++ ? "---\n" : "");
    yaml_write(out, stored);
}

static void end_check(Report *report, Buf *out) {
    (void)out;
    Buf text = buf_in(report->arena);
    report_text.check.write_end(report, &text);
    report->output.print_to_stderr(buf_str(&text));
}

static void write_scan(Report *report, Arena *scratch, const ScanResult *result, Buf *out) {
    buf_add_cstr(out, report->result_count ? "" : "results:\n");
    yaml_write(out, LIST_OF(scratch, report_scan_value(report, scratch, result)));
}

static void end_audit(Report *report, Buf *out) {
    buf_add_cstr(out, report->result_count ? "" : "results: []\n");
    yaml_write(out, report_audit_summary_value(report));
}

const ReportFormat report_yaml = {
    .name = "yaml",
    .write_preview = write_preview,
    .write_scan = write_scan,
    .check.write_end = end_check,
    .audit.write_end = end_audit,
    .state_size = sizeof(YamlFormatState),
};
