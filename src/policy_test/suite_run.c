// Runs the tests of a PolicyTest, which is usher's own format.
#include "policy_test/format.h"

#include "offline/manifest_lint.h"
#include "policy/review.h"
#include "policy_test/expect.h"
#include "policy_test/policies.h"
#include "policy_test/request.h"
#include "source/objects.h"

// The policies of a suite under one choice of settings, with the suite's own cluster.
typedef struct {
    StrVec settings;
    LoadedPolicies policies;
} TestPolicySet;

typedef struct {
    TestRun *run;
    const TestSuite *suite;
    PolicyFiles choice;
    VEC(TestPolicySet) sets;
    bool is_broken; // an error that would break every test of the suite
} SuiteRun;

// ---- The policies and the cluster of a test ----

static bool same_settings(const StrVec *a, const StrVec *b) {
    for (size_t i = 0; a->len == b->len && i < a->len; i++)
        if (!str_eq(a->items[i], b->items[i]))
            return false;
    return a->len == b->len;
}

static bool add_cluster(SuiteRun *self, Arena *arena, Node cluster, LoadedPolicies *policies,
                        Diag *diag) {
    if (suite_count(cluster) == 0)
        return true;
    DiagVec warnings = {0};
    if (!test_request_add_cluster(arena, self->suite, cluster, &policies->objects, &warnings, diag))
        return false;
    test_run_warn(self->run, &warnings);
    return file_cluster_build(arena, &policies->objects, &policies->cluster, diag);
}

// An error with no position is attributed to the settings or, if there are none, to the list of
// policies or packs.
static bool load_set(SuiteRun *self, Node test, TestPolicySet *set, Diag *diag) {
    Arena *arena = &self->run->file;
    Node document = self->suite->document;
    self->choice.settings = set->settings;
    if (!policy_files_load(arena, &self->choice, &set->policies, diag)) {
        self->is_broken = diag->span.source || !value_is_set(value_field(test.value, "settings"));
        Node settings = suite_field(self->suite, test, "settings");
        Node choice = node_field(document, self->choice.packs.len ? "packs" : "policies");
        return suite_locate_error(value_is_set(settings.value) ? settings : choice, diag);
    }
    self->is_broken =
        !add_cluster(self, arena, node_path(document, "defaults.cluster"), &set->policies, diag);
    return !self->is_broken && test_run_add_policies(self->run, &set->policies, diag) &&
           (VEC_PUSH(arena, &self->sets, *set) || diag_no_memory(diag));
}

static bool find_policies(SuiteRun *self, Node test, LoadedPolicies *out, Diag *diag) {
    TestPolicySet set = {0};
    if (!test_policies_settings(&self->run->file, self->suite, test, &self->choice, &set.settings,
                                diag))
        return false;
    size_t at = 0;
    while (at < self->sets.len && !same_settings(&self->sets.items[at].settings, &set.settings))
        at++;
    if (at == self->sets.len && !load_set(self, test, &set, diag))
        return false;
    *out = self->sets.items[at].policies;
    return add_cluster(self, &self->run->test, node_field(test, "cluster"), out, diag);
}

// ---- One test ----

static bool check_idempotence(const SuiteRun *self, const LoadedPolicies *policies,
                              TestRequest request, const PreviewResult *first,
                              TestFailures *failures, Diag *diag) {
    Arena *arena = &self->run->test;
    if (!value_is_true(value_field(self->suite->document.value, "idempotent")) ||
        failures->list.len || !first->verdict.allowed || value_item_count(first->patch) == 0)
        return true;
    Value sent = request.object.value;
    request.object.value = review_is_document(sent)
                               ? value_with_path(arena, sent, "request.object", first->object)
                               : first->object;
    PreviewSetup setup = test_run_setup(self->run, policies);
    PreviewResult again = {0};
    if (!preview_document(arena, &setup, request.object, &request.shape, &again, diag))
        return false;
    expect_idempotent(self->suite, &again, failures);
    return true;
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

static bool run_test(SuiteRun *self, Node written, TestCase *test, Diag *diag) {
    TestRun *run = self->run;
    LoadedPolicies policies;
    TestRequest request;
    PreviewResult result;
    if (!find_policies(self, written, &policies, diag) ||
        !test_request_read(&run->test, self->suite, written, &run->options->request, &request,
                           diag) ||
        !test_run_admit(run, test, &policies, request.object, request.shape, &result, diag) ||
        !check_spelling(&run->test, request.object, &result, diag) ||
        !expect_check(self->suite, written, &result, &test->failures, diag) ||
        !check_idempotence(self, &policies, request, &result, &test->failures, diag))
        return false;
    bool in_depth = result.verdict.allowed && suite_expects_denial(node_field(written, "expect"));
    return test_run_trace(run, test, &policies, request.object, request.shape, in_depth, diag);
}

// ---- The suite ----

static void run_suite(TestRun *run, const TestSuite *suite) {
    SuiteRun self = {run, suite, .choice.options = run->options->policy};
    Diag diag = {0};
    self.is_broken = !suite_check(&run->file, suite, &diag) ||
                     !test_policies_choose(&run->file, suite, &self.choice, &diag);
    Node tests = node_field(suite->document, "tests");
    for (size_t i = 0; i < value_item_count(tests.value) && !self.is_broken; i++) {
        Node written = node_at(tests, i);
        Str name = value_text(written.value, "name");
        if (!test_run_selects(run, name))
            continue;
        diag = (Diag){0};
        TestCase test = test_run_begin(run, suite, written, name);
        bool has_run = run_test(&self, written, &test, &diag);
        if (!self.is_broken)
            test_run_end(run, &test, has_run ? NULL : &diag);
    }
    if (self.is_broken)
        test_report_error(run->results, suite->file, &diag);
}

// A kind called PolicyTest in another API group belongs to another tool.
static bool claims(Node written) {
    Value document = written.value;
    Str api_version = value_text(document, "apiVersion");
    if (str_has_prefix(api_version, STR(TEST_API_GROUP)))
        return true;
    // Tests with no apiVersion and kind, as after a stray `---`, must be reported and not skipped.
    if (api_version.len == 0 &&
        value_exists(value_field(value_at(value_field(document, "tests"), 0), "expect")))
        return true;
    return str_eq_nocase(value_text(document, "kind"), STR(TEST_KIND)) &&
           (str_find_char(api_version, '/') == STR_NPOS || str_contains(api_version, STR("usher")));
}

static bool claims_broken(const Source *file) {
    return str_contains(file->text, STR(TEST_KIND));
}

const TestFormat policy_test_format = {claims, claims_broken, run_suite};
