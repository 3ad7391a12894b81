#include "report/wording.h"

#include "base/utf8.h"
#include "report/changes.h"
#include "report/remarks.h"
#include "source/well_known.h"

#define MAX_COLUMNS (SCAN_EFFECT_COUNT + 4)

Str report_source(Arena *arena, Str file, size_t line) {
    return line ? str_format(arena, "%.*s:%zu", STR_ARG(file), line) : file;
}

Str report_span_source(Arena *arena, Span span) {
    return span.source ? report_source(arena, span.source->name, span_position(span).line)
                       : STR("");
}

// ---- Results of `check` ----

bool report_preview_is_matched(const PreviewResult *result) {
    return result->verdict.results.len > 0 || !result->verdict.allowed ||
           (result->template && report_preview_is_matched(result->template));
}

const char *report_preview_exemption(const PreviewResult *result) {
    Str namespace_name = result->request.namespace_name;
    if (result->verdict.excluded)
        return "the namespace is excluded";
    if (str_is(namespace_name, "kube-system") || str_is(namespace_name, USHER_DEFAULT_NAMESPACE))
        return "an installation leaves this namespace out by default";
    return NULL;
}

Str report_preview_subject(Arena *arena, const PreviewResult *result) {
    if (result->workload)
        return str_concat(arena, STR("pod template of "),
                          report_preview_subject(arena, result->workload));
    const AdmissionRequest *request = &result->request;
    Buf text = buf_in(arena);
    if (request->operation != OPERATION_CREATE)
        buf_printf(&text, "%.*s of ", STR_ARG(operation_name(request->operation)));
    buf_add(&text, request->kind.kind);
    buf_add_char(&text, ' ');
    if (request_is_namespaced(request)) {
        buf_add(&text, request->namespace_name);
        buf_add_char(&text, '/');
    }
    buf_add(&text, request->name);
    if (!request->name.len) {
        buf_add(&text, value_text(result->given, "metadata.generateName"));
        buf_add_char(&text, '*');
    }
    return buf_str(&text);
}

// The first error of a policy that neither denies nor warns, or NULL.
static const PolicyResult *find_ignored_error(const PolicySummary *summary) {
    if (summary->effect != POLICY_EFFECT_PASSED && summary->effect != POLICY_EFFECT_MUTATED)
        return NULL;
    for (const PolicyResult *result = summary->first; result; result = policy_result_next(result))
        if (result->outcome == POLICY_OUTCOME_ERROR && !remarks_cover_error(result))
            return result;
    return NULL;
}

bool report_preview_has_findings(Arena *scratch, const PreviewResult *result) {
    const Verdict *verdict = &result->verdict;
    PolicySummary summary;
    for (size_t at = 0; policy_next_summary(&verdict->results, &at, &summary);)
        if (find_ignored_error(&summary))
            return true;
    return !verdict->allowed || verdict->warnings.len > 0 || remarks_of(scratch, result).len > 0;
}

Str report_ignored_error(Arena *arena, const PolicySummary *summary) {
    const PolicyResult *error = find_ignored_error(summary);
    return error ? str_format(arena, "ignored error: policy '%.*s': %.*s", STR_ARG(error->policy),
                              STR_ARG(error->message))
                 : STR("");
}

// ---- Results of `audit` ----

const ReportEffectWords report_effect_words[SCAN_EFFECT_COUNT] = {
    [SCAN_PASSED] = {"passed"},
    [SCAN_DENIED] = {"denied", "DENIED", "denied by", "denied"},
    [SCAN_WARNED] = {"warned", "WARNED", "warning from", "with warnings"},
    [SCAN_WOULD_CHANGE] = {"wouldChange", "TO CHANGE", "would be changed by", "to change"},
    [SCAN_FIXED] = {"fixed", "FIXED", "fixed by", "fixed"},
    [SCAN_REFUSED] = {"refused", "REFUSED", "cannot be fixed by", "refused"},
    [SCAN_IGNORED_ERROR] = {"ignoredError", "ERRORS", "ignored error in", "with ignored errors"},
    [SCAN_NOT_CHECKED] = {"notChecked", "NOT CHECKED", "not checked by", "not checked"},
    [SCAN_EXCEPTED] = {"excepted", "EXCEPTED", "excepted from", "excepted"},
    [SCAN_WOULD_CREATE] = {"wouldCreate", "TO CREATE", "would be created by", "to create"},
    [SCAN_WOULD_UPDATE] = {"wouldUpdate", "TO UPDATE", "would be updated by", "to update"},
    [SCAN_WOULD_DELETE] = {"wouldDelete", "TO DELETE", "would be deleted by", "to delete"},
};

void report_write_scan_subject(Buf *out, const ScanResult *result) {
    utf8_add_printable(out, result->kind.kind);
    buf_add_char(out, ' ');
    utf8_add_printable(out, result->namespace_name);
    buf_add_cstr(out, result->namespace_name.len ? "/" : "");
    utf8_add_printable(out, result->name);
}

static void write_place(Buf *out, const ScanOutcome *outcome) {
    const StrVec *objects = &outcome->objects;
    size_t pods = outcome->pod_count;
    if (outcome->template_path)
        buf_add_cstr(out, pods ? "pod template and " : "pod template");
    else if (pods && objects->len == 0)
        buf_add_cstr(out, "also ");
    if (pods)
        buf_printf(out, "%zu pod%s%s", pods, pods == 1 ? "" : "s", objects->len ? ": " : "");
    size_t named_pods = 0;
    for (size_t i = 0; i < objects->len; i++) {
        Str name = objects->items[i];
        named_pods += str_take_prefix(&name, STR("Pod/"));
        buf_add_cstr(out, i ? ", " : "");
        utf8_add_printable(out, name);
    }
    buf_add_cstr(out, objects->len && named_pods < pods ? ", ..." : "");
}

Str report_scan_place(Arena *arena, const ScanOutcome *outcome) {
    Buf text = buf_in(arena);
    write_place(&text, outcome);
    return buf_str(&text);
}

void report_write_scan_outcome(Buf *out, const ScanOutcome *outcome) {
    buf_printf(out, "%s %.*s", report_effect_words[outcome->effect].phrase,
               STR_ARG(outcome->policy));
    if (outcome->binding.len && !str_eq(outcome->binding, outcome->policy))
        buf_printf(out, " (binding %.*s)", STR_ARG(outcome->binding));
    if (outcome->template_path || outcome->pod_count || outcome->objects.len) {
        buf_add_cstr(out, " (");
        write_place(out, outcome);
        buf_add_char(out, ')');
    }
    const char *separator = ": ";
    for (Str rest = outcome->message, line; str_next_part(&rest, '\n', &line); separator = " ") {
        buf_add_cstr(out, separator);
        utf8_add_printable(out, str_trim(line));
    }
}

void report_write_scan(Buf *out, Arena *scratch, const ScanResult *result) {
    report_write_scan_subject(out, result);
    if (result->excluded)
        buf_printf(out, " (not enforced: the %s is excluded)",
                   result->is_resource_excluded ? "resource" : "namespace");
    buf_add_char(out, '\n');
    for (size_t i = 0; i < result->outcomes.len; i++) {
        if (result->outcomes.items[i].effect == SCAN_PASSED)
            continue;
        buf_add_cstr(out, "  ");
        report_write_scan_outcome(out, &result->outcomes.items[i]);
        buf_add_char(out, '\n');
    }
    changes_write(out, scratch, result->before, result->patch);
}

void report_write_counts(Buf *out, const ScanCounts *counts, const char *otherwise) {
    size_t written = 0;
    for (size_t i = SCAN_DENIED; i < SCAN_EFFECT_COUNT; i++)
        if (counts->effects[i])
            buf_printf(out, "%s%zu %s", written++ ? ", " : "", counts->effects[i],
                       report_effect_words[i].counted);
    buf_add_cstr(out, written ? "" : otherwise);
}

Str report_work_text(Arena *arena, const ScanWork *work) {
    ScanCounts counts = {.effects = {[SCAN_WOULD_CREATE] = work->created,
                                     [SCAN_WOULD_UPDATE] = work->updated,
                                     [SCAN_WOULD_DELETE] = work->deleted}};
    Buf text = buf_in(arena);
    if (work->is_incomplete)
        buf_add_cstr(&text, "incomplete, with ");
    report_write_counts(&text, &counts,
                        work->is_incomplete ? "nothing found"
                        : work->errors      ? "nothing that it can do"
                                            : "nothing to do");
    if (work->errors)
        buf_printf(&text, "; it has an error for %zu object%s", work->errors,
                   work->errors == 1 ? "" : "s");
    if (work->next_run.len)
        buf_printf(&text, "; next due at %.*s", STR_ARG(work->next_run));
    for (size_t i = 0; i < work->notes.len; i++) {
        buf_add_cstr(&text, "; ");
        utf8_add_printable(&text, work->notes.items[i]);
    }
    return buf_str(&text);
}

void report_write_work(Buf *out, Arena *scratch, const ScanWorkVec *work) {
    for (size_t i = 0; i < work->len; i++) {
        buf_add_cstr(out, "  ");
        utf8_add_printable(out, work->items[i].policy);
        buf_printf(out, ": %.*s\n", STR_ARG(report_work_text(scratch, &work->items[i])));
    }
}

Str report_row_namespace(const ScanTallyRow *row) {
    return row->namespace_name.len ? row->namespace_name : STR("(cluster)");
}

void report_write_table(Buf *out, Value rows, size_t names, size_t numbers) {
    size_t widths[MAX_COLUMNS] = {0};
    for (size_t i = 0; i < value_item_count(rows); i++)
        for (size_t j = 0; j < size_min(value_item_count(rows.items[i]), MAX_COLUMNS); j++)
            widths[j] = size_max(widths[j], rows.items[i].items[j].len);
    for (size_t i = 0; i < value_item_count(rows); i++) {
        for (size_t j = 0; j < size_min(value_item_count(rows.items[i]), MAX_COLUMNS); j++) {
            Str cell = value_str(rows.items[i].items[j]);
            bool is_name = j < names, is_number = !is_name && j < names + numbers;
            buf_add_repeat(out, ' ', (j ? 2 : 0) + (is_number ? widths[j] - cell.len : 0));
            utf8_add_printable(out, cell);
            buf_add_repeat(out, ' ', is_name ? widths[j] - cell.len : 0);
        }
        buf_add_char(out, '\n');
    }
}
