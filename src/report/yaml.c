// report/yaml.c: `-o yaml`. Standard output has the objects that would be stored and nothing
// else, so that it can go on to kubectl. What a person must know goes to standard error, as text.
#include "data/yaml.h"
#include "report/report.h"

#include <stdio.h>

typedef struct {
    size_t written;
} Yaml;

static void tell(const Buf *text) {
    Str bytes = buf_str(text);
    fwrite(bytes.ptr, 1, bytes.len, stderr);
}

static bool needs_a_word(const PreviewResult *result) {
    return result_has_remarks(result) || value_exists(result->trace) ||
           (result->template && needs_a_word(result->template));
}

static void write_result(Report *report, Arena *scratch, const PreviewResult *result, Buf *out) {
    Yaml *yaml = report->state;
    if (needs_a_word(result)) {
        Buf text = buf_in(scratch);
        report_text.result(report, scratch, result, &text);
        tell(&text);
    }
    // Where nothing is enforced, a cluster stores the object as it is.
    Value stored = result->verdict.excluded ? result->given : result->sendable;
    if (!(result->verdict.allowed || result->verdict.excluded) || !value_is_set(stored))
        return;
    buf_add_cstr(out, yaml->written++ ? "---\n" : "");
    yaml_write(out, stored);
}

static void write_end(Report *report, Buf *out) {
    (void)out;
    Buf text = buf_in(report->arena);
    report_text.end(report, &text);
    tell(&text);
}

const ReportFormat report_yaml = {"yaml", "", write_result, write_end, sizeof(Yaml)};
