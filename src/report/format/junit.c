// report/format/junit.c: `-o junit`.
//
// For a check, a file is a suite, and an object or a pod template is a case.
// For an audit, a policy is a suite and a namespace is a case. Cases must be kept until their suite
// is counted, so a case for each object would make memory grow with the cluster.
#include "report/junit.h"
#include "report/adopted.h"
#include "report/format/format.h"
#include "report/wording.h"

// How many failures a case of an audit lists, and how many other findings.
#define MAX_LISTED 50

// The text of one case of an audit.
typedef struct {
    Buf text;
    size_t counts[2]; // of the findings that do not fail the audit, and of those that do
} JunitFindingList;

typedef struct {
    Junit junit;
    VEC(JunitFindingList) lists; // by the `id` of a row in the tally
} JunitFormatState;

// Consecutive cases with the same class name form one suite.
static void add_case(Report *report, const JunitCase *test) {
    Junit *junit = &((JunitFormatState *)report->format_state)->junit;
    if (!str_eq(buf_str(&junit->suite_name), test->classname))
        junit_begin_suite(junit, test->classname);
    junit_add(junit, test);
}

static void add_errors_and_finish(Report *report, Buf *out) {
    JunitFormatState *state = report->format_state;
    bool is_audit = report->kind == REPORT_AUDIT;
    if (is_audit && report->errors.len)
        junit_begin_suite(&state->junit, STR("errors"));
    for (size_t i = 0; i < report->errors.len; i++) {
        const ReportNote *error = &report->errors.items[i];
        Str unnamed = is_audit ? STR("audit") : STR("usher");
        Str suite = is_audit ? STR("errors") : error->file;
        add_case(report, &(JunitCase){.name = error->source.len ? error->source : unnamed,
                                      .classname = suite.len ? suite : unnamed,
                                      .file = error->file,
                                      .line = error->line,
                                      .outcome = JUNIT_ERROR,
                                      .message = error->message,
                                      .details = error->fix});
    }
    junit_finish(&state->junit, is_audit ? STR("usher audit") : STR("usher"), out);
}

// ---- check ----

static void write_preview(Report *report, Arena *scratch, const PreviewResult *result, Buf *out) {
    PreviewResult without_template = *result;
    without_template.template = NULL;
    Buf text = buf_in(scratch);
    report_text.write_preview(report, scratch, &without_template, &text);
    JunitCase test = {
        .name = report_preview_subject(scratch, result),
        .classname = result->file,
        .file = result->file,
        .line = result->line,
    };
    if (!result->verdict.allowed) {
        test.outcome = JUNIT_FAILURE;
        test.message = result->verdict.message;
        test.details = buf_str(&text);
    } else if (!report_preview_is_matched(result)) {
        test.outcome = JUNIT_SKIPPED;
        test.message = STR("no policy matched");
    } else if (report_preview_has_findings(scratch, result) ||
               value_item_count(result->patch) > 0) {
        test.output = buf_str(&text);
    }
    add_case(report, &test);
    if (result->template && report_preview_is_matched(result->template))
        write_preview(report, scratch, result->template, out);
}

// ---- audit ----

static void keep_scan(Report *report, Arena *scratch, const ScanResult *result, Buf *out) {
    JunitFormatState *state = report->format_state;
    const ScanTally *tally = &report->audit.by_policy;
    while (!out->failed && state->lists.len < tally->rows.len)
        out->failed =
            !VEC_PUSH(report->arena, &state->lists, (JunitFindingList){buf_in(report->arena)});
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        const ScanTallyRow *row = scan_tally_find(tally, scratch, outcome->policy, result);
        if (outcome->effect == SCAN_PASSED || !row || row->id >= state->lists.len)
            continue;
        JunitFindingList *list = &state->lists.items[row->id];
        if (list->counts[report_fails_on(report, outcome->effect)]++ >= MAX_LISTED)
            continue;
        report_write_scan_subject(&list->text, result);
        buf_add_cstr(&list->text, ": ");
        report_write_scan_outcome(&list->text, outcome);
        buf_add_char(&list->text, '\n');
    }
}

static Str findings_of(const Report *report, const ScanTallyRow *row) {
    const JunitFormatState *state = report->format_state;
    if (row->id >= state->lists.len)
        return STR("");
    JunitFindingList *list = &state->lists.items[row->id];
    size_t unlisted = 0;
    for (size_t i = 0; i < COUNT_OF(list->counts); i++)
        unlisted += list->counts[i] - size_min(list->counts[i], MAX_LISTED);
    if (unlisted)
        buf_printf(&list->text, "and %zu more, which the other formats list\n", unlisted);
    return buf_str(&list->text);
}

static void add_row(Report *report, const ScanTallyRow *row) {
    const size_t *counts = row->counts.effects;
    Buf message = buf_in(report->arena);
    buf_printf(&message, "of %zu objects: ", row->counts.objects);
    report_write_counts(&message, &row->counts, "all passed");
    Str suffix = report_is_enforced(report, row->excluded) ? STR("") : STR(" (not enforced)");
    JunitCase test = {.name = str_concat(report->arena, report_row_namespace(row), suffix),
                      .classname = row->name,
                      .message = buf_str(&message)};
    if (counts[SCAN_NOT_CHECKED])
        test.outcome = JUNIT_ERROR;
    else if ((counts[SCAN_DENIED] && report_fails_on(report, SCAN_DENIED)) ||
             (counts[SCAN_REFUSED] && report_fails_on(report, SCAN_REFUSED)))
        test.outcome = JUNIT_FAILURE;
    *(test.outcome == JUNIT_PASSED ? &test.output : &test.details) = findings_of(report, row);
    add_case(report, &test);
}

static void add_comparison(Report *report) {
    const Str suite = STR("comparison");
    add_case(report, &(JunitCase){.name = STR("totals"),
                                  .classname = suite,
                                  .output = report_comparison_totals(report)});
    ReportDifferenceVec all = report_differences(report);
    for (size_t i = 0; i < all.len; i++) {
        const ReportDifference *one = &all.items[i];
        add_case(report,
                 &(JunitCase){.name = str_format(report->arena, "%.*s: %.*s", STR_ARG(one->subject),
                                                 STR_ARG(one->policy)),
                              .classname = suite,
                              .outcome = JUNIT_FAILURE,
                              .message = report_difference_text(report->arena, one)});
    }
}

static void end_audit(Report *report, Buf *out) {
    for (size_t i = 0; i < report->audit.by_policy.rows.len; i++)
        add_row(report, &report->audit.by_policy.rows.items[i]);
    for (size_t i = 0; i < report->audit.work.len; i++)
        add_case(report, &(JunitCase){.name = report->audit.work.items[i].policy,
                                      .classname = STR("in the background"),
                                      .output = report_work_text(report->arena,
                                                                 &report->audit.work.items[i])});
    for (size_t i = 0; i < report->audit.skips.len; i++)
        add_case(report, &(JunitCase){.name = report->audit.skips.items[i].policy,
                                      .classname = STR("not checked"),
                                      .outcome = JUNIT_SKIPPED,
                                      .message = report->audit.skips.items[i].reason});
    if (value_exists(report->audit.comparison))
        add_comparison(report);
    add_errors_and_finish(report, out);
}

const ReportFormat report_junit = {
    .name = "junit",
    .write_preview = write_preview,
    .write_scan = keep_scan,
    .check.write_end = add_errors_and_finish,
    .audit.write_end = end_audit,
    .state_size = sizeof(JunitFormatState),
    .is_for_ci = true,
};
