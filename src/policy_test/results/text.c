#include "policy_test/results/results.h"

#include "base/utf8.h"

static void add_place(Buf *out, Str file, size_t line) {
    utf8_add_printable(out, file);
    buf_printf(out, ":%zu: ", line);
}

static void add_indented(Buf *out, Str lines) {
    for (Str line; str_next_part(&lines, '\n', &line);)
        buf_printf(out, "  %.*s\n", STR_ARG(line));
}

void results_write_failure(Buf *out, const TestResult *test) {
    for (size_t i = 0; i < test->failures.len; i++) {
        const TestFailure *failure = &test->failures.items[i];
        buf_add_cstr(out, "  ");
        add_place(out, test->file, failure->line);
        buf_printf(out, "%.*s\n", STR_ARG(failure->summary));
        add_indented(out, failure->details);
    }
    for (size_t i = 0; i < test->assumptions.len; i++) {
        buf_add_cstr(out, "  note: ");
        utf8_add_printable(out, test->assumptions.items[i]);
        buf_add_char(out, '\n');
    }
    buf_add(out, test->trace);
}

void results_write_gap(Buf *out, const CoverageRule *rule) {
    buf_add_cstr(out, rule->state == COVERAGE_UNREACHED ? "no test reaches this "
                      : rule->is_mutation               ? "no test has an object changed by this "
                                                        : "no test fails this ");
    buf_printf(out, "%s of %.*s", rule->is_mutation ? "mutation" : "validation",
               STR_ARG(rule->policy));
}

// A broken test has been reported on standard error.
static void add_test(Buf *out, const TestResult *test, bool verbose) {
    bool is_unchecked = results_is_unchecked(test);
    if (test->status == TEST_BROKEN || (test->status == TEST_PASSED && !is_unchecked && !verbose))
        return;
    add_place(out, test->file, test->line);
    buf_add_cstr(out, is_unchecked                  ? "passed unchecked: "
                      : test->status == TEST_PASSED ? "passed: "
                      : test->status == TEST_FAILED ? "FAILED: "
                                                    : "skipped: ");
    utf8_add_printable(out, test->name);
    if (test->reason.len > 0) {
        buf_add_cstr(out, ": ");
        utf8_add_printable(out, test->reason);
    }
    buf_add_char(out, '\n');
    results_write_failure(out, test);
}

static void add_gaps(Buf *out, const Coverage *coverage) {
    if (out->len && coverage_count(coverage, COVERAGE_TRIGGERED) < coverage->rules.len)
        buf_add_char(out, '\n');
    for (size_t i = 0; i < coverage->rules.len; i++) {
        const CoverageRule *rule = &coverage->rules.items[i];
        if (rule->state == COVERAGE_TRIGGERED)
            continue;
        add_place(out, rule->file, rule->line);
        results_write_gap(out, rule);
        buf_add_char(out, '\n');
    }
}

static void add_summary(Buf *out, const TestResults *results) {
    const size_t *counts = results->counts;
    size_t run = counts[TEST_PASSED] + counts[TEST_FAILED], broken = counts[TEST_BROKEN];
    buf_printf(out, "%s%zu test%s: %zu passed, %zu failed", out->len ? "\n" : "", run,
               run == 1 ? "" : "s", counts[TEST_PASSED], counts[TEST_FAILED]);
    if (results->unchecked)
        buf_printf(out, "; %zu of the passes unchecked", results->unchecked);
    if (broken)
        buf_printf(out, "; %zu error%s", broken, broken == 1 ? "" : "s");
    if (counts[TEST_SKIPPED])
        buf_printf(out, "; %zu skipped", counts[TEST_SKIPPED]);
    if (results->left_out)
        buf_printf(out, "; %zu left out by --run", results->left_out);
    buf_add_char(out, '\n');
    if (!results_have_coverage(results))
        return;
    const Coverage *coverage = &results->coverage;
    buf_printf(out, "Validations and mutations: %zu of %zu reached, %zu triggered\n",
               coverage_count(coverage, COVERAGE_REACHED), coverage->rules.len,
               coverage_count(coverage, COVERAGE_TRIGGERED));
}

void results_write_text(Buf *out, const TestResults *results, bool verbose) {
    for (size_t i = 0; i < results->tests.len; i++)
        add_test(out, &results->tests.items[i], verbose);
    if (results_have_coverage(results))
        add_gaps(out, &results->coverage);
    add_summary(out, results);
}
