#include "policy_test/results/results.h"

#include "data/json.h"
#include "report/wording.h"

static Value source_of(Arena *arena, Str file, size_t line) {
    return value_string(report_source(arena, file, line));
}

static Value count_value(size_t count) {
    return value_int((int64_t)count);
}

static Value test_value(Arena *arena, const TestResult *test) {
    ListBuilder failures = {.arena = arena};
    for (size_t i = 0; i < test->failures.len; i++) {
        const TestFailure *failure = &test->failures.items[i];
        list_add(&failures,
                 MAP_OF(arena, FIELD("source", source_of(arena, test->file, failure->line)),
                        FIELD("message", value_string(failure->summary)),
                        FIELD("details", value_string_or_absent(failure->details))));
    }
    Value assumptions = value_string_list(arena, &test->assumptions);
    return MAP_OF(arena, FIELD("source", source_of(arena, test->file, test->line)),
                  FIELD("name", value_string(test->name)),
                  FIELD("passed", value_bool(test->status == TEST_PASSED)),
                  FIELD("unchecked", value_string_or_absent(test->reason)),
                  FIELD("failures", list_finish(&failures)),
                  FIELD("assumptions", value_unless_empty(assumptions)),
                  FIELD("trace", value_string_or_absent(test->trace)));
}

static Value reason_value(Arena *arena, const TestResult *test) {
    return MAP_OF(arena, FIELD("source", source_of(arena, test->file, test->line)),
                  FIELD("name", value_string_or_absent(test->name)),
                  FIELD("message", value_string(test->reason)));
}

static Value coverage_value(Arena *arena, const Coverage *coverage) {
    ListBuilder rules = {.arena = arena};
    for (size_t i = 0; i < coverage->rules.len; i++) {
        const CoverageRule *rule = &coverage->rules.items[i];
        list_add(&rules,
                 MAP_OF(arena, FIELD("source", source_of(arena, rule->file, rule->line)),
                        FIELD("policy", value_string(rule->policy)),
                        FIELD("type", value_cstr(rule->is_mutation ? "mutation" : "validation")),
                        FIELD("index", count_value(rule->index)),
                        FIELD("reached", value_bool(rule->state >= COVERAGE_REACHED)),
                        FIELD("triggered", value_bool(rule->state == COVERAGE_TRIGGERED))));
    }
    return list_finish(&rules);
}

void results_write_json(Buf *out, const TestResults *results) {
    Arena *arena = results->coverage.arena;
    ListBuilder tests = {.arena = arena}, errors = {.arena = arena}, skipped = {.arena = arena};
    for (size_t i = 0; i < results->tests.len; i++) {
        const TestResult *test = &results->tests.items[i];
        if (test->status == TEST_BROKEN)
            list_add(&errors, reason_value(arena, test));
        else if (test->status == TEST_SKIPPED)
            list_add(&skipped, reason_value(arena, test));
        else
            list_add(&tests, test_value(arena, test));
    }
    Value summary =
        MAP_OF(arena, FIELD("passed", count_value(results->counts[TEST_PASSED])),
               FIELD("failed", count_value(results->counts[TEST_FAILED])),
               FIELD("errors", count_value(results->counts[TEST_BROKEN])),
               FIELD("skipped", skipped.len ? count_value(skipped.len) : NO_VALUE),
               FIELD("unchecked", results->unchecked ? count_value(results->unchecked) : NO_VALUE),
               FIELD("leftOut", count_value(results->left_out)));
    Value coverage = results->left_out ? NO_VALUE : coverage_value(arena, &results->coverage);
    json_write(out,
               MAP_OF(arena, FIELD("tests", list_finish(&tests)),
                      FIELD("errors", list_finish(&errors)),
                      FIELD("skipped", value_unless_empty(list_finish(&skipped))),
                      FIELD("coverage", coverage), FIELD("summary", summary)),
               JSON_PRETTY);
    buf_add_char(out, '\n');
}
