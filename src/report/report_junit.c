// report/report_junit.c: `-o junit`. A file is a suite, and an object or a pod template is a case.
#include "report/junit.h"
#include "report/report.h"

typedef struct {
    Junit junit;
    Str suite; // the open one
} Cases;

static void add_case(Report *report, const JunitCase *test) {
    Cases *cases = report->state;
    if (!str_eq(cases->suite, test->classname)) {
        cases->suite = str_copy(report->arena, test->classname);
        junit_begin_suite(&cases->junit, cases->suite);
    }
    junit_add(&cases->junit, test);
}

static void write_result(Report *report, Arena *scratch, const PreviewResult *result, Buf *out) {
    PreviewResult alone = *result;
    alone.template = NULL;
    Buf story = buf_in(scratch);
    report_text.result(report, scratch, &alone, &story);
    const Verdict *verdict = &result->verdict;
    JunitCase test = {
        .name = result_subject(scratch, result),
        .classname = result->file,
        .file = result->file,
        .line = result->line,
    };
    if (!verdict->allowed) {
        test.outcome = JUNIT_FAILURE;
        test.message = verdict->message;
        test.details = buf_str(&story);
    } else if (!result_is_matched(result)) {
        test.outcome = JUNIT_SKIPPED;
        test.message = STR("no policy matched");
    } else if (result_has_remarks(result) || value_item_count(result->patch) > 0) {
        test.output = buf_str(&story);
    }
    add_case(report, &test);
    if (result->template && result_is_matched(result->template))
        write_result(report, scratch, result->template, out);
}

static void write_end(Report *report, Buf *out) {
    for (size_t i = 0; i < report->errors.len; i++) {
        const ReportNote *error = &report->errors.items[i];
        Str file = error->file.len ? error->file : STR("usher");
        add_case(report,
                 &(JunitCase){report_source(report->arena, file, error->line), file, error->file,
                              error->line, JUNIT_ERROR, error->message, error->fix});
    }
    junit_finish(&((Cases *)report->state)->junit, STR("usher"), out);
}

const ReportFormat report_junit = {"junit",          "", write_result, write_end, sizeof(Cases),
                                   .is_for_ci = true};
