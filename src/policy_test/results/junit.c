#include "policy_test/results/results.h"

#include "report/junit.h"

static void add_test(Junit *junit, Arena *arena, const TestResult *test) {
    JunitCase entry = {.name = test->name.len ? test->name : test->file,
                       .classname = test->file,
                       .file = test->file,
                       .line = test->line};
    if (test->status == TEST_FAILED) {
        Buf details = buf_in(arena);
        results_write_failure(&details, test);
        entry.outcome = JUNIT_FAILURE;
        entry.message = test->failures.items[0].summary;
        entry.details = buf_str(&details);
    } else if (test->status == TEST_BROKEN) {
        entry.outcome = JUNIT_ERROR;
        entry.message = entry.details = test->reason;
    } else if (test->status == TEST_SKIPPED) {
        entry.outcome = JUNIT_SKIPPED;
        entry.message = test->reason;
    } else if (results_is_unchecked(test)) {
        entry.outcome = JUNIT_SKIPPED;
        entry.message = str_concat(arena, STR("passed unchecked: "), test->reason);
    }
    junit_add(junit, &entry);
}

// An uncovered rule is a skipped test case, or a failed one with --require-coverage.
static void add_gaps(Junit *junit, Arena *arena, const TestResults *results) {
    const Coverage *coverage = &results->coverage;
    if (coverage_count(coverage, COVERAGE_TRIGGERED) < coverage->rules.len)
        junit_begin_suite(junit, STR("coverage"));
    for (size_t i = 0; i < coverage->rules.len; i++) {
        const CoverageRule *rule = &coverage->rules.items[i];
        if (rule->state == COVERAGE_TRIGGERED)
            continue;
        Buf gap = buf_in(arena);
        results_write_gap(&gap, rule);
        Str name = str_format(arena, "%.*s: %s[%zu]", STR_ARG(rule->policy),
                              rule->is_mutation ? "mutations" : "validations", rule->index);
        junit_add(junit, &(JunitCase){.name = name,
                                      .classname = rule->file,
                                      .file = rule->file,
                                      .line = rule->line,
                                      .outcome = results->requires_coverage ? JUNIT_FAILURE
                                                                            : JUNIT_SKIPPED,
                                      .message = buf_str(&gap)});
    }
}

void results_write_junit(Buf *out, const TestResults *results) {
    Arena *arena = results->coverage.arena;
    Junit junit = {0};
    for (size_t i = 0; i < results->tests.len; i++) {
        const TestResult *test = &results->tests.items[i];
        if (i == 0 || !str_eq(test->file, test[-1].file))
            junit_begin_suite(&junit, test->file);
        add_test(&junit, arena, test);
    }
    if (results_have_coverage(results))
        add_gaps(&junit, arena, results);
    junit_finish(&junit, STR("usher test"), out);
}
