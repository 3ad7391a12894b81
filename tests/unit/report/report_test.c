// The life cycle of a report, which is the same in every format. The end-to-end tests of check and
// audit cover what each format says.
#include "report/report.h"
#include "support/test.h"

static struct {
    Buf text;
    size_t errors, writes;
    bool is_full;
} printed;

static bool print(const Buf *text, Diag *diag) {
    printed.writes++;
    buf_add(&printed.text, buf_str(text));
    return !printed.is_full || diag_fail(diag, NO_SPAN, "the disk is full");
}

static void count_error(const Diag *diag) {
    (void)diag;
    printed.errors++;
}

static Report start(ReportKind kind, const char *format) {
    printed.text = buf_in(test_arena());
    printed.errors = printed.writes = 0;
    printed.is_full = false;
    size_t index = 0;
    while (strcmp(report_format_name(kind, index), format) != 0)
        index++;
    Report report;
    assert_true(report_start(test_arena(), kind, index, (ReportOutput){print, count_error}, &report,
                             &(Diag){0}));
    return report;
}

static bool add_scan(Report *report, ScanEffect effect) {
    ScanOutcome outcome = {.policy = STR("p"), .effect = effect};
    ScanResult result = {
        .kind = gvk_make(STR("v1"), STR("Node")), .name = STR("n"), .outcomes = {&outcome, 1}};
    return report_add_scan(report, test_arena(), &result);
}

static void only_the_formats_for_ci_print_a_report_after_an_abort(void **state) {
    (void)state;
    for (ReportKind kind = REPORT_CHECK; kind <= REPORT_AUDIT; kind++) {
        for (size_t i = 0; i < REPORT_FORMAT_COUNT && report_format_name(kind, i); i++) {
            Str name = str_from(report_format_name(kind, i));
            Report report = start(kind, name.ptr);
            report_abort(&report, &(Diag){.message = "no policies"});
            assert_int_equal(printed.errors, 1);
            if (str_is_one_of(name, "sarif junit html"))
                expect_contains(name.ptr, buf_str(&printed.text), "no policies");
            else
                assert_int_equal(printed.writes, 0);
        }
    }
}

static void an_audit_prints_findings_at_once_and_only_counts_passes(void **state) {
    (void)state;
    Report report = start(REPORT_AUDIT, "json");
    assert_true(add_scan(&report, SCAN_PASSED));
    assert_int_equal(printed.writes, 0);
    assert_true(add_scan(&report, SCAN_DENIED) && add_scan(&report, SCAN_WARNED));
    assert_int_equal(printed.writes, 2);
    assert_true(report_finish(&report));
    Value document = test_json(buf_cstr(&printed.text));
    assert_int_equal(value_item_count(value_field(document, "results")), 2);
    expect_json("objects", value_path(document, "totals.objects"), "3");
}

static void a_refusal_fails_an_audit_only_with_fix(void **state) {
    (void)state;
    for (int fixes = 0; fixes <= 1; fixes++) {
        Report report = start(REPORT_AUDIT, "text");
        report.audit.fixes = fixes;
        assert_true(add_scan(&report, SCAN_REFUSED));
        assert_int_equal(report.has_failures, fixes);
    }
}

static void only_an_audit_drops_a_repeated_error(void **state) {
    (void)state;
    for (ReportKind kind = REPORT_CHECK; kind <= REPORT_AUDIT; kind++) {
        Report report = start(kind, "json");
        Diag diag = {.message = "forbidden"};
        report_add_error(&report, STR("pods"), &diag);
        report_add_error(&report, STR("pods"), &diag);
        report_add_error(&report, STR("jobs"), &diag);
        assert_int_equal(printed.errors, kind == REPORT_AUDIT ? 2 : 3);
        assert_false(report_finish(&report));
    }
}

static void a_failed_write_is_reported_once_and_ends_the_output(void **state) {
    (void)state;
    Report report = start(REPORT_AUDIT, "text");
    printed.is_full = true;
    assert_false(add_scan(&report, SCAN_DENIED));
    assert_false(report_finish(&report));
    assert_int_equal(printed.writes, 1);
    assert_int_equal(printed.errors, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_formats_for_ci_print_a_report_after_an_abort),
        cmocka_unit_test(an_audit_prints_findings_at_once_and_only_counts_passes),
        cmocka_unit_test(a_refusal_fails_an_audit_only_with_fix),
        cmocka_unit_test(only_an_audit_drops_a_repeated_error),
        cmocka_unit_test(a_failed_write_is_reported_once_and_ends_the_output)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
