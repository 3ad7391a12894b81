// report/format/junit.c: `-o junit`.
//
// For a check, a file is a suite, and an object or a pod template is a case.
// For an audit, a policy is a suite and a namespace is a case. Cases must be kept until their suite
// is counted, so a case for each object would make memory grow with the cluster.
#include "report/junit.h"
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
    MapBuilder list_index; // from a scan_tally_key to its place in `lists`
    VEC(JunitFindingList) lists;
} JunitFormatState;

// Here a suite is a run of cases with one class name.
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
    } else if (report_preview_has_findings(result) || value_item_count(result->patch) > 0) {
        test.output = buf_str(&text);
    }
    add_case(report, &test);
    if (result->template && report_preview_is_matched(result->template))
        write_preview(report, scratch, result->template, out);
}

// ---- audit ----

// Returns NULL if the arena is full.
static JunitFindingList *list_for(const Report *report, Str key) {
    JunitFormatState *state = report->format_state;
    state->list_index.arena = report->arena;
    Value place = map_find(&state->list_index, value_string(key));
    if (!value_exists(place)) {
        place = value_int((int64_t)state->lists.len);
        if (!VEC_PUSH(report->arena, &state->lists, (JunitFindingList){buf_in(report->arena)}))
            return NULL;
        map_put(&state->list_index, value_string(str_copy(report->arena, key)), place);
    }
    return &state->lists.items[place.integer];
}

static void keep_scan(Report *report, Arena *scratch, const ScanResult *result, Buf *out) {
    (void)out;
    for (size_t i = 0; i < result->outcomes.len; i++) {
        const ScanOutcome *outcome = &result->outcomes.items[i];
        if (outcome->effect == SCAN_PASSED)
            continue;
        JunitFindingList *list =
            list_for(report, scan_tally_key(scratch, outcome->policy, result->namespace_name,
                                            result->excluded));
        if (!list || list->counts[report_fails_on(report, outcome->effect)]++ >= MAX_LISTED)
            continue;
        report_write_scan_subject(&list->text, result);
        buf_add_cstr(&list->text, ": ");
        report_write_scan_outcome(&list->text, outcome);
        buf_add_char(&list->text, '\n');
    }
}

static Str findings_of(const Report *report, const ScanTallyRow *row) {
    JunitFindingList *list = list_for(
        report, scan_tally_key(report->arena, row->name, row->namespace_name, row->excluded));
    if (!list)
        return STR("");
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
    else if (counts[SCAN_DENIED] || (counts[SCAN_REFUSED] && report_fails_on(report, SCAN_REFUSED)))
        test.outcome = JUNIT_FAILURE;
    *(test.outcome == JUNIT_PASSED ? &test.output : &test.details) = findings_of(report, row);
    add_case(report, &test);
}

static void end_audit(Report *report, Buf *out) {
    for (size_t i = 0; i < report->audit.by_policy.rows.len; i++)
        add_row(report, &report->audit.by_policy.rows.items[i]);
    for (size_t i = 0; i < report->audit.skips.len; i++)
        add_case(report, &(JunitCase){.name = report->audit.skips.items[i].policy,
                                      .classname = STR("not checked"),
                                      .outcome = JUNIT_SKIPPED,
                                      .message = report->audit.skips.items[i].reason});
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
