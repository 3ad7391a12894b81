#include "policy_test/run.h"

#include "cel/lib/regex/pattern.h"
#include "policy/trace/tracer.h"
#include "report/trace_text.h"
#include "source/preview.h"

bool test_run_selects(TestRun *run, Str name) {
    const Regex *names = run->options->names;
    bool is_selected = !names || regex_pattern_finds(names, name);
    run->results->left_out += !is_selected;
    return is_selected;
}

TestCase test_run_begin(TestRun *run, const TestSuite *suite, Node written, Str name) {
    return (TestCase){.file = suite->file,
                      .name = name,
                      .line = span_position(written.span).line,
                      .failures.arena = &run->test};
}

// ---- Recording ----

// If the result cannot be stored, the arena is marked as exhausted, and that fails the command.
static void record(TestResults *results, TestResult test) {
    Arena *arena = results->coverage.arena;
    test.file = str_copy(arena, test.file);
    test.name = str_copy(arena, test.name);
    results->counts[test.status]++;
    results->unchecked += results_is_unchecked(&test);
    (void)VEC_PUSH(arena, &results->tests, test);
}

static void record_error(TestResults *results, TestResult test, const Diag *diag) {
    // Name the test, because the error may point into the defaults or into a file that many tests
    // share.
    Diag shown = *diag;
    if (test.name.len)
        diag_set(&shown, diag->span, "test '%.*s': %s", STR_ARG(test.name), diag->message);
    results->on_error(&shown);
    Buf text = buf_in(results->coverage.arena);
    diag_render_brief(&text, diag);
    test.status = TEST_BROKEN;
    test.reason = buf_str(&text);
    record(results, test);
}

void test_report_error(TestResults *results, Str file, const Diag *diag) {
    bool is_there = diag->span.source && str_eq(diag->span.source->name, file);
    record_error(results, (TestResult){file, is_there ? span_position(diag->span).line : 0}, diag);
}

static void keep_failure(Arena *arena, const TestCase *test, TestResult *out) {
    out->status = TEST_FAILED;
    for (size_t i = 0; i < test->failures.list.len; i++) {
        const TestFailure *failure = &test->failures.list.items[i];
        (void)VEC_PUSH(arena, &out->failures,
                       (TestFailure){failure->line, str_copy(arena, failure->summary),
                                     str_copy(arena, failure->details)});
    }
    for (size_t i = 0; i < test->assumptions.len; i++)
        (void)VEC_PUSH(arena, &out->assumptions, str_copy(arena, test->assumptions.items[i]));
    out->trace = str_copy(arena, test->trace);
}

void test_run_end(TestRun *run, const TestCase *test, const Diag *error) {
    Arena *arena = run->results->coverage.arena;
    const TestResult bare = {test->file, test->line, test->name};
    TestResult result = bare;
    if (test->failures.list.len) {
        keep_failure(arena, test, &result);
    } else if (test->skipped.len) {
        result.status = TEST_SKIPPED;
        result.reason = str_copy(arena, test->skipped);
    } else {
        result.reason = str_copy(arena, test->unchecked);
    }
    // A full arena may have dropped a failure.
    Diag full = {0};
    if (!error && (run->test.exhausted || run->file.exhausted || arena->exhausted)) {
        (void)diag_no_memory(&full);
        error = &full;
    }
    if (error)
        record_error(run->results, bare, error);
    else
        record(run->results, result);
    arena_reset(&run->test);
}

// ---- Policies ----

void test_run_warn(TestRun *run, const DiagVec *warnings) {
    for (size_t i = 0; i < warnings->len; i++) {
        Buf text = buf_in(&run->test);
        diag_render_brief(&text, &warnings->items[i]);
        if (value_exists(map_find(&run->warned, value_string(buf_str(&text)))))
            continue;
        map_put(&run->warned, value_string(str_copy(run->warned.arena, buf_str(&text))),
                value_null());
        run->results->on_warning(&warnings->items[i]);
    }
}

bool test_run_add_policies(TestRun *run, LoadedPolicies *policies, Diag *diag) {
    if (!policy_files_lint(&run->file, policies, NULL, diag))
        return false;
    test_run_warn(run, &policies->warnings);
    return coverage_add(&run->results->coverage, policies->set) || diag_no_memory(diag);
}

// ---- Admission ----

typedef struct {
    Coverage *coverage;
    const PolicyObserver *other; // may be NULL
} TestObserver;

static void observe(void *observer, const PolicyEvent *event) {
    const TestObserver *self = observer;
    coverage_observe(self->coverage, event);
    if (self->other)
        self->other->observe(self->other->self, event);
}

PreviewSetup test_run_setup(const TestRun *run, const LoadedPolicies *policies) {
    PreviewSetup setup = policy_files_preview_setup(policies);
    setup.registries = run->options->registries;
    return setup;
}

bool test_run_admit(TestRun *run, TestCase *test, const LoadedPolicies *policies, Node object,
                    DryRunOptions options, PreviewResult *out, Diag *diag) {
    PreviewSetup setup = test_run_setup(run, policies);
    TestObserver observer = {&run->results->coverage, options.observer};
    options.observer = &(PolicyObserver){&observer, observe};
    *out = (PreviewResult){0};
    if (!preview_document(&run->test, &setup, object, &options, out, diag))
        return false;
    test->assumptions = out->assumptions;
    return true;
}

bool test_run_validate(TestRun *run, TestReview review, Verdict *out, Diag *diag) {
    AdmitOptions options = {
        ADMIT_VALIDATE, .observer = &(PolicyObserver){&run->results->coverage, coverage_observe}};
    return admit(&run->test, review.set, review.request, review.view, &options, out, diag);
}

// ---- Traces ----

static bool wants_trace(const TestRun *run, const TestCase *test) {
    return run->options->traces && test->failures.list.len > 0;
}

static bool trace_in_depth(Arena *arena, const PolicySet *set, TracerOptions *out, Diag *diag) {
    for (size_t i = 0; i < policy_set_count(set); i++)
        if (!VEC_PUSH(arena, &out->policies, policy_set_at(set, i)->name))
            return diag_no_memory(diag);
    return true;
}

static void keep_trace(Arena *arena, Value trace, TestCase *test) {
    Buf text = buf_in(arena);
    trace_text_write(&text, arena, trace, 2);
    test->trace = buf_str(&text);
}

bool test_run_trace(TestRun *run, TestCase *test, const LoadedPolicies *policies, Node object,
                    DryRunOptions options, bool in_depth, Diag *diag) {
    if (!wants_trace(run, test))
        return true;
    Arena *arena = &run->test;
    TracerOptions tracing = {0};
    options.trace = &tracing;
    PreviewSetup setup = test_run_setup(run, policies);
    PreviewResult result = {0};
    if ((in_depth && !trace_in_depth(arena, policies->set, &tracing, diag)) ||
        !preview_document(arena, &setup, object, &options, &result, diag))
        return false;
    keep_trace(arena, result.trace, test);
    return true;
}

bool test_run_trace_validation(TestRun *run, TestCase *test, TestReview review, Diag *diag) {
    if (!wants_trace(run, test))
        return true;
    Arena *arena = &run->test;
    TracerOptions tracing = {0};
    AdmitOptions options = {ADMIT_VALIDATE};
    if (!trace_in_depth(arena, review.set, &tracing, diag))
        return false;
    Tracer *tracer = tracer_start(arena, review.set, review.view, &tracing, &options);
    if (!tracer)
        return diag_no_memory(diag);
    Verdict verdict;
    Value trace;
    if (!admit(arena, review.set, review.request, review.view, &options, &verdict, diag) ||
        !tracer_finish(tracer, review.request, &trace, diag))
        return false;
    keep_trace(arena, trace, test);
    return true;
}
