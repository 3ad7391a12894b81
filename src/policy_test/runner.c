#include "policy_test/runner.h"

#include "host/files.h"
#include "offline/manifest_lint.h"
#include "policy/review.h"
#include "policy/trace/tracer.h"
#include "policy_test/policies.h"
#include "policy_test/request.h"
#include "report/trace_text.h"
#include "source/preview.h"

// The limit of the arena for a test file with its policies, and of the arena for one test.
#define MEMORY_LIMIT (1024 * MIB)

typedef struct {
    const TestOptions *options;
    TestResults *results;
    Arena *results_arena;
    Arena file, test;  // reset after each file, and after each test
    MapBuilder warned; // the warnings given: many suites may load the same policy
    MapBuilder seen;   // the files that have been run
} TestRunner;

// The policies of a suite under one choice of settings, with the suite's own cluster.
typedef struct {
    StrVec settings;
    LoadedPolicies policies;
} TestPolicySet;

typedef struct {
    TestRunner *runner;
    TestSuite suite;
    PolicyFiles choice;
    VEC(TestPolicySet) sets;
    bool is_broken; // an error that would break every test of the suite
} SuiteRun;

// ---- Recording ----

// Adds a copy of `text` to the set. Returns false if it was there already.
static bool remember(MapBuilder *set, Str text) {
    if (value_exists(map_find(set, value_string(text))))
        return false;
    map_put(set, value_string(str_copy(set->arena, text)), value_null());
    return true;
}

static void warn_once(TestRunner *runner, const DiagVec *warnings) {
    for (size_t i = 0; i < warnings->len; i++) {
        Buf text = buf_in(&runner->test);
        diag_render_brief(&text, &warnings->items[i]);
        if (remember(&runner->warned, buf_str(&text)))
            runner->results->on_warning(&warnings->items[i]);
    }
}

// If the result cannot be stored, the arena is marked as exhausted, and that fails the command.
static void record(TestResults *results, TestResult test) {
    Arena *arena = results->coverage.arena;
    test.file = str_copy(arena, test.file);
    test.name = str_copy(arena, test.name);
    results->counts[test.status]++;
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
    record(results, (TestResult){.file = test.file,
                                 .line = test.line,
                                 .name = test.name,
                                 .status = TEST_BROKEN,
                                 .error = buf_str(&text)});
}

void runner_report_error(TestResults *results, Str file, const Diag *diag) {
    bool is_there = diag->span.source && str_eq(diag->span.source->name, file);
    record_error(results, (TestResult){file, is_there ? span_position(diag->span).line : 0}, diag);
}

static void keep_failure(Arena *arena, const TestFailureVec *failures, const PreviewResult *result,
                         TestResult *out) {
    out->status = TEST_FAILED;
    for (size_t i = 0; i < failures->len; i++) {
        const TestFailure *failure = &failures->items[i];
        (void)VEC_PUSH(arena, &out->failures,
                       (TestFailure){failure->line, str_copy(arena, failure->summary),
                                     str_copy(arena, failure->details)});
    }
    for (size_t i = 0; i < result->assumptions.len; i++)
        (void)VEC_PUSH(arena, &out->assumptions, str_copy(arena, result->assumptions.items[i]));
}

// ---- The policies and the cluster of a test ----

static bool same_settings(const StrVec *a, const StrVec *b) {
    for (size_t i = 0; a->len == b->len && i < a->len; i++)
        if (!str_eq(a->items[i], b->items[i]))
            return false;
    return a->len == b->len;
}

static bool add_cluster(SuiteRun *run, Arena *arena, Node cluster, LoadedPolicies *policies,
                        Diag *diag) {
    if (suite_count(cluster) == 0)
        return true;
    DiagVec warnings = {0};
    if (!test_request_add_cluster(arena, &run->suite, cluster, &policies->objects, &warnings, diag))
        return false;
    warn_once(run->runner, &warnings);
    return file_cluster_build(arena, &policies->objects, &policies->cluster, diag);
}

// An error with no position is attributed to the settings or, if there are none, to the list of
// policies or packs.
static bool load_set(SuiteRun *run, Node test, TestPolicySet *set, Diag *diag) {
    TestRunner *runner = run->runner;
    Node document = run->suite.document;
    run->choice.settings = set->settings;
    if (!policy_files_load(&runner->file, &run->choice, &set->policies, diag)) {
        run->is_broken = diag->span.source || !value_is_set(value_field(test.value, "settings"));
        Node settings = suite_field(&run->suite, test, "settings");
        Node choice = node_field(document, run->choice.packs.len ? "packs" : "policies");
        return suite_locate_error(value_is_set(settings.value) ? settings : choice, diag);
    }
    run->is_broken = !add_cluster(run, &runner->file, node_path(document, "defaults.cluster"),
                                  &set->policies, diag);
    if (run->is_broken || !policy_files_lint(&runner->file, &set->policies, NULL, diag))
        return false;
    warn_once(runner, &set->policies.warnings);
    return (coverage_add(&runner->results->coverage, set->policies.set) &&
            VEC_PUSH(&runner->file, &run->sets, *set)) ||
           diag_no_memory(diag);
}

static bool find_policies(SuiteRun *run, Node test, LoadedPolicies *out, Diag *diag) {
    TestRunner *runner = run->runner;
    TestPolicySet set = {0};
    if (!test_policies_settings(&runner->file, &run->suite, test, &run->choice, &set.settings,
                                diag))
        return false;
    size_t at = 0;
    while (at < run->sets.len && !same_settings(&run->sets.items[at].settings, &set.settings))
        at++;
    if (at == run->sets.len && !load_set(run, test, &set, diag))
        return false;
    *out = run->sets.items[at].policies;
    return add_cluster(run, &runner->test, node_field(test, "cluster"), out, diag);
}

// ---- One test ----

static bool run_admission(Arena *arena, const LoadedPolicies *policies, Node object,
                          const DryRunOptions *options, PreviewResult *out, Diag *diag) {
    PreviewSetup setup = policy_files_preview_setup(policies);
    return preview_document(arena, &setup, object, options, out, diag);
}

static bool check_idempotence(const SuiteRun *run, const LoadedPolicies *policies,
                              TestRequest request, const PreviewResult *first,
                              TestFailureVec *failures, Diag *diag) {
    Arena *arena = &run->runner->test;
    if (!value_is_true(value_field(run->suite.document.value, "idempotent")) || failures->len ||
        !first->verdict.allowed || value_item_count(first->patch) == 0)
        return true;
    Value sent = request.object.value;
    request.object.value = review_is_document(sent)
                               ? value_with_path(arena, sent, "request.object", first->object)
                               : first->object;
    PreviewResult again = {0};
    if (!run_admission(arena, policies, request.object, &request.shape, &again, diag))
        return false;
    expect_idempotent(arena, &run->suite, &again, failures);
    return !arena->exhausted || diag_no_memory(diag);
}

// A misspelt kind or field is an error, because no policy would see it and the test would prove
// nothing.
static bool check_spelling(Arena *arena, Node object, const PreviewResult *result, Diag *diag) {
    Diag mistake = {0};
    if (result->unknown_fields.len)
        mistake = result->unknown_fields.items[0];
    else if (result->is_review ||
             manifest_lint_kind(arena, object, &mistake) != MANIFEST_LINT_ERROR)
        return true;
    *diag = mistake;
    return false;
}

static bool add_trace(TestRunner *runner, const LoadedPolicies *policies, TestRequest request,
                      bool in_depth, TestResult *out, Diag *diag) {
    Arena *arena = &runner->test;
    TracerOptions options = {0};
    for (size_t i = 0; in_depth && i < policy_set_count(policies->set); i++)
        if (!VEC_PUSH(arena, &options.policies, policy_set_at(policies->set, i)->name))
            return diag_no_memory(diag);
    request.shape.trace = &options;
    PreviewResult result = {0};
    if (!run_admission(arena, policies, request.object, &request.shape, &result, diag))
        return false;
    Buf text = buf_in(runner->results_arena);
    trace_text_write(&text, arena, result.trace, 2);
    out->trace = buf_str(&text);
    return !arena->exhausted || diag_no_memory(diag);
}

static bool run_test(SuiteRun *run, Node test, TestResult *out, Diag *diag) {
    TestRunner *runner = run->runner;
    Arena *arena = &runner->test;
    LoadedPolicies policies;
    TestRequest request;
    if (!find_policies(run, test, &policies, diag) ||
        !test_request_read(arena, &run->suite, test, &runner->options->request, &request, diag))
        return false;
    DryRunOptions observed = request.shape;
    observed.observer = &(PolicyObserver){&runner->results->coverage, coverage_observe};
    PreviewResult result = {0};
    TestFailureVec failures = {0};
    if (!run_admission(arena, &policies, request.object, &observed, &result, diag) ||
        !check_spelling(arena, request.object, &result, diag) ||
        !expect_check(arena, &run->suite, test, &result, &failures, diag) ||
        !check_idempotence(run, &policies, request, &result, &failures, diag))
        return false;
    if (failures.len == 0)
        return true;
    keep_failure(runner->results_arena, &failures, &result, out);
    if (runner->results_arena->exhausted)
        return diag_no_memory(diag);
    // If an expected denial did not happen, the user needs the details of the expressions that were
    // true.
    bool in_depth = result.verdict.allowed && suite_expects_denial(node_field(test, "expect"));
    return !runner->options->traces || add_trace(runner, &policies, request, in_depth, out, diag);
}

// ---- Suites and files ----

static bool is_selected(const TestRunner *runner, Node test) {
    Str name = value_text(test.value, "name");
    const Regex *names = runner->options->names;
    return !names || regex_matches(names, str_chars(name), name.len);
}

static void run_and_record(SuiteRun *run, Node test) {
    TestRunner *runner = run->runner;
    TestResult result = {run->suite.file, span_position(test.span).line,
                         value_text(test.value, "name")};
    Diag diag = {0};
    if (run_test(run, test, &result, &diag))
        record(runner->results, result);
    else if (run->is_broken)
        runner_report_error(runner->results, run->suite.file, &diag);
    else
        record_error(runner->results, result, &diag);
    arena_reset(&runner->test);
}

static void run_suite(TestRunner *runner, Str path, Node document) {
    SuiteRun run = {runner, .choice.options = runner->options->policy};
    Diag diag = {0};
    if (!suite_open(&runner->file, path, document, &run.suite, &diag) ||
        !test_policies_choose(&runner->file, &run.suite, &run.choice, &diag)) {
        runner_report_error(runner->results, run.suite.file, &diag);
        return;
    }
    Node tests = node_field(document, "tests");
    for (size_t i = 0; i < value_item_count(tests.value) && !run.is_broken; i++) {
        if (is_selected(runner, node_at(tests, i)))
            run_and_record(&run, node_at(tests, i));
        else
            runner->results->left_out++;
    }
}

// A folder may hold any YAML, and templates that do not parse. A file named on the command line
// must hold tests.
static void run_file(TestRunner *runner, Str path, bool is_named) {
    NodeVec documents = {0};
    Diag diag = {0};
    Str file = file_display_name(path);
    bool is_whole = file_read_documents(&runner->file, path, &documents, &diag);
    size_t suites = 0;
    for (size_t i = 0; i < documents.len; i++) {
        if (suite_is_test_document(documents.items[i].value)) {
            run_suite(runner, path, documents.items[i]);
            suites++;
        }
    }
    if (is_whole && is_named && suites == 0) {
        diag_set(&diag, NO_SPAN, "%.*s holds no test", STR_ARG(file));
        diag_set_fix(&diag, "name a folder, or a file with `kind: PolicyTest`");
        runner_report_error(runner->results, file, &diag);
    } else if (!is_whole && (is_named || !diag.span.source || suite_is_broken_test_file(&diag))) {
        runner_report_error(runner->results, file, &diag);
    }
}

static void run_path(TestRunner *runner, Str path) {
    StrVec files = {0};
    DiagVec warnings = {0};
    Diag diag = {0};
    if (!file_list_manifests(runner->results_arena, path, &files, &warnings, &diag))
        runner_report_error(runner->results, path, &diag);
    warn_once(runner, &warnings);
    for (size_t i = 0; i < files.len; i++) {
        Str file = files.items[i];
        bool is_named = str_eq(file, path);
        if (str_is(path, "."))
            str_take_prefix(&file, STR("./"));
        if (remember(&runner->seen, file))
            run_file(runner, file, is_named);
        arena_reset(&runner->file);
    }
}

void runner_run(const StrVec *paths, const TestOptions *options, TestResults *out) {
    Arena *results_arena = out->coverage.arena;
    TestRunner runner = {.options = options,
                         .results = out,
                         .results_arena = results_arena,
                         .file = arena_make(MEMORY_LIMIT),
                         .test = arena_make(MEMORY_LIMIT),
                         .warned.arena = results_arena,
                         .seen.arena = results_arena};
    for (size_t i = 0; i < paths->len; i++)
        run_path(&runner, paths->items[i]);
    arena_free(&runner.file);
    arena_free(&runner.test);
}
