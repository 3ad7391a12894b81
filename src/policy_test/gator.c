// Runs the Suites of `gator verify`, which is Gatekeeper's test tool. Each case is one test.
#include "policy_test/format.h"

#include "cel/lib/regex/pattern.h"
#include "k8s/object.h"
#include "policy/dialect/common_schemas.h"
#include "policy/dialect/gatekeeper/gatekeeper.h"
#include "policy/review.h"
#include "policy_test/request.h"
#include "source/preview.h"

// ---- The form ----

// clang-format off
static const DocSchema assertion_form = {VALUE_MAP, DOC_FIELDS(
    {"violations"}, {"message", &doc_string})};

// A case or a test that is skipped may be incomplete, so what they need is checked as they run.
static const DocSchema case_form = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string}, {"object", &doc_string}, {"inventory", &doc_string_list},
    {"assertions", DOC_LIST(&assertion_form)}, {"skip", &doc_boolean})};

static const DocSchema test_form = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string}, {"template", &doc_string}, {"constraint", &doc_string},
    {"expansion", &doc_string}, {"cases", DOC_LIST(&case_form)}, {"invalid", &doc_boolean},
    {"skip", &doc_boolean})};

static const DocSchema suite_form = {VALUE_MAP, DOC_FIELDS(
    {"apiVersion", DOC_ENUM(GATEKEEPER_TEST_GROUP "/v1alpha1"), DOC_REQUIRED},
    {"kind", DOC_ENUM("Suite"), DOC_REQUIRED}, {"metadata"},
    {"tests", DOC_LIST(&test_form), DOC_REQUIRED}, {"skip", &doc_boolean})};
// clang-format on

// One item of a Suite's `tests`: a template and a constraint, which are loaded once for its cases.
typedef struct {
    TestRun *run;
    const TestSuite *suite;
    Node written;
    Str name;
    bool has_tried_loading, is_loaded;
    LoadedPolicies policies;
    Diag error; // why they did not load
} GatorTest;

static bool read_named_file(const GatorTest *self, Arena *arena, Node holder, const char *key,
                            Node *out, Diag *diag) {
    Node path = node_field(holder, key);
    if (value_str(path.value).len == 0)
        return diag_fail(diag, holder.span, "`%s` is required", key);
    return test_request_read_object(arena, self->suite, path, out, diag);
}

// ---- Loading ----

static bool add_document(GatorTest *self, const char *key, const char *group, Diag *diag) {
    Arena *arena = &self->run->file;
    Node document;
    if (!read_named_file(self, arena, self->written, key, &document, diag))
        return false;
    Node api_version = node_field(document, "apiVersion");
    if (!str_is(gvk_of(document.value).group, group))
        return diag_fail(diag, api_version.span, "a test's %s must be in the API group %s", key,
                         group);
    return VEC_PUSH(arena, &self->policies.documents, document) || diag_no_memory(diag);
}

// The template comes first, and then the constraint.
static bool read_documents(GatorTest *self, Diag *diag) {
    return add_document(self, "template", GATEKEEPER_TEMPLATES_GROUP, diag) &&
           add_document(self, "constraint", GATEKEEPER_CONSTRAINTS_GROUP, diag) &&
           (value_text(self->written.value, "expansion").len == 0 ||
            add_document(self, "expansion", "expansion.gatekeeper.sh", diag));
}

// Nothing is left out of the set, since a test proves nothing without any one of its documents.
static bool load_set(GatorTest *self, Diag *diag) {
    PolicyFiles files = {.options.release = self->run->options->policy.release};
    return policy_files_load_set(&self->run->file, &files, &self->policies, diag);
}

// gator has no webhook whose rules could rule a request out, and its requests name no resource. So
// the criteria are dropped, and the dialect's own `match` decides alone.
static bool drop_criteria(Arena *arena, const PolicySet **set) {
    Policy policy = *policy_set_at(*set, 0);
    PolicyBinding binding = policy.bindings[0];
    policy.match.any_resource = true;
    binding.match = (MatchCriteria){.any_resource = true};
    BoundPolicy only = {&policy, &binding};
    return policy_set_subset(arena, *set, &(BoundPolicyVec){&only, 1}, set);
}

static bool load_policies(GatorTest *self, Diag *diag) {
    Arena *arena = &self->run->file;
    LoadedPolicies *policies = &self->policies;
    return read_documents(self, diag) && load_set(self, diag) &&
           (drop_criteria(arena, &policies->set) || diag_no_memory(diag)) &&
           file_cluster_build(arena, &policies->objects, &policies->cluster, diag) &&
           test_run_add_policies(self->run, policies, diag);
}

// `invalid: true` is met only by a mistake in the constraint itself.
static bool expect_invalid(GatorTest *self, TestCase *test, Diag *diag) {
    if (!read_documents(self, diag))
        return false;
    if (load_set(self, diag)) {
        test_failure_add(&test->failures, node_field(self->written, "invalid"), STR(""),
                         "expected the constraint to be refused, but it is valid");
        return true;
    }
    Node constraint = self->policies.documents.items[1];
    return diag->code == DIAG_OTHER && diag->span.source == constraint.span.source &&
           diag->span.start != node_field(constraint, "kind").span.start;
}

// ---- The request of a case, and its inventory ----

// gator sends an object as it is written: with no defaults, namespace, operation or user.
static AdmissionRequest request_for_bare_object(Value object) {
    return (AdmissionRequest){.lacks_operation = true,
                              .kind = gvk_of(object),
                              .request_kind = gvk_of(object),
                              .name = object_name(object),
                              .namespace_name = object_namespace(object),
                              .object = object,
                              .old_object = value_null(),
                              .user_info = value_empty_map(),
                              .options = value_null()};
}

// This undoes what usher fills into a review and gator does not.
static bool request_for_review(Arena *arena, Node review, const ClusterView *view,
                               AdmissionRequest *out, Diag *diag) {
    if (!preview_request(arena, review, &(DryRunOptions){0}, view, out, diag))
        return false;
    Node given = node_field(review, "request");
    bool needs_old = out->operation == OPERATION_DELETE || !value_is_set(out->object);
    if (needs_old && !value_is_set(out->old_object))
        return diag_fail(diag, given.key_span, "the request needs %s",
                         value_is_set(out->object) ? "an oldObject, as it is a DELETE"
                                                   : "an object or an oldObject");
    out->lacks_operation = value_text(given.value, "operation").len == 0;
    if (value_text(given.value, "namespace").len == 0)
        out->namespace_name = object_namespace(needs_old ? out->old_object : out->object);
    if (!value_is_set(value_field(given.value, "userInfo")))
        out->user_info = value_empty_map();
    return true;
}

static Fact find_no_kind(void *self, Arena *arena, Gvk gvk, KindInfo *out) {
    (void)self, (void)arena, (void)gvk, (void)out;
    return (Fact){FACT_MISSING};
}

// CEL can read nothing else of an inventory, and gator assumes no Namespace that it does not have.
static Fact get_namespace(void *namespaces, Arena *arena, Gvk gvk, Str namespace_name, Str name,
                          Value *out) {
    (void)arena, (void)gvk, (void)namespace_name;
    *out = map_find(namespaces, value_string(name));
    return (Fact){value_exists(*out) ? FACT_KNOWN : FACT_MISSING};
}

static bool read_inventory(const GatorTest *self, Node paths, MapBuilder *namespaces, Diag *diag) {
    NodeVec objects = {0};
    DiagVec warnings = {0};
    if (!test_request_add_cluster(namespaces->arena, self->suite, paths, &objects, &warnings, diag))
        return false;
    test_run_warn(self->run, &warnings);
    for (size_t i = 0; i < objects.len; i++) {
        Value object = objects.items[i].value;
        if (gvk_eq(gvk_of(object), NAMESPACE_KIND))
            map_put(namespaces, value_string(object_name(object)), object);
    }
    return true;
}

// ---- Assertions ----

#define AT_LEAST_ONE (-1)

// YAML reads `yes` and `no` as booleans unless they are quoted.
static bool read_wanted_count(Node written, int64_t *out, Diag *diag) {
    Value value = written.value;
    if (!value_is_set(value) || value_is_true(value) || str_is(value_str(value), "yes"))
        *out = AT_LEAST_ONE;
    else if (value.kind == VALUE_BOOL || str_is(value_str(value), "no"))
        *out = 0;
    else if (value_int_or(value, -1) >= 0)
        *out = value.integer;
    else
        return diag_fail(diag, written.span, "violations must be yes, no or a count");
    return true;
}

static Str describe_count(Arena *arena, int64_t count) {
    if (count <= 0)
        return count == 0 ? STR("no violation") : STR("a violation");
    return str_format(arena, "%jd violation%s", (intmax_t)count, count == 1 ? "" : "s");
}

static bool check_assertion(Node assertion, const StrVec *messages, TestFailures *failures,
                            Diag *diag) {
    Arena *arena = failures->arena;
    Node pattern = node_field(assertion, "message");
    Str text = value_str(pattern.value);
    const Regex *regex = NULL;
    int64_t wanted, found = 0;
    if (!read_wanted_count(node_field(assertion, "violations"), &wanted, diag))
        return false;
    if (text.len > 0 && !regex_pattern_compile(arena, text, &regex, diag))
        return suite_locate_error(pattern, diag);
    for (size_t i = 0; i < messages->len; i++)
        found += !regex || regex_pattern_finds(regex, messages->items[i]);
    if (wanted == AT_LEAST_ONE ? found > 0 : found == wanted)
        return true;
    Str expected = describe_count(arena, wanted);
    if (regex)
        expected = str_format(arena, "%.*s matching '%.*s'", STR_ARG(expected), STR_ARG(text));
    test_failure_add(failures, assertion, test_indented(arena, str_join(arena, messages, "\n")),
                     "expected %.*s, but found %jd", STR_ARG(expected), (intmax_t)found);
    return true;
}

static bool check_assertions(Node assertions, const Verdict *verdict, TestCase *test, Diag *diag) {
    Arena *arena = test->failures.arena;
    StrVec messages = {0};
    for (size_t i = 0; i < verdict->results.len; i++)
        if (verdict->results.items[i].actions)
            (void)VEC_PUSH(arena, &messages, verdict->results.items[i].message);
    if (verdict->results.len == 0)
        (void)VEC_PUSH(arena, &test->assumptions,
                       STR("the constraint does not apply to the object: --trace says why"));
    for (size_t i = 0; i < value_item_count(assertions.value); i++)
        if (!check_assertion(node_at(assertions, i), &messages, &test->failures, diag))
            return false;
    return true;
}

// ---- Running ----

static bool run_case(GatorTest *self, Node written, TestCase *test, Diag *diag) {
    TestRun *run = self->run;
    Node assertions = node_field(written, "assertions"), object;
    if (value_item_count(assertions.value) == 0)
        return diag_fail(diag, written.span, "a case needs at least one assertion");
    MapBuilder namespaces = {.arena = &run->test};
    ClusterView view = {.self = &namespaces,
                        .kind = find_no_kind,
                        .get = get_namespace,
                        .time_zone = policy_files_preview_setup(&self->policies).time_zone};
    if (!read_named_file(self, &run->test, written, "object", &object, diag) ||
        !read_inventory(self, node_field(written, "inventory"), &namespaces, diag))
        return false;
    AdmissionRequest request = request_for_bare_object(object.value);
    if (review_is_document(object.value) &&
        !request_for_review(&run->test, object, &view, &request, diag))
        return false;
    request.purpose = REQUEST_FOR_TEST;
    TestReview review = {self->policies.set, &request, &view};
    Verdict verdict;
    return test_run_validate(run, review, &verdict, diag) &&
           check_assertions(assertions, &verdict, test, diag) &&
           test_run_trace_validation(run, test, review, diag);
}

static bool is_skipped(const GatorTest *self, Node written) {
    return value_is_true(value_field(self->suite->document.value, "skip")) ||
           value_is_true(value_field(self->written.value, "skip")) ||
           value_is_true(value_field(written.value, "skip"));
}

static bool is_left_out(const GatorTest *self) {
    return self->error.code == DIAG_UNSUPPORTED &&
           self->run->options->policy.skipping != POLICY_SKIP_NOTHING;
}

// An error in loading is reported with the first case that needs the policies, and only there.
static void run_with_policies(GatorTest *self, Node written, TestCase *test, bool is_case) {
    bool is_first = !self->has_tried_loading;
    self->has_tried_loading = true;
    if (is_first)
        self->is_loaded = value_is_true(value_field(self->written.value, "invalid"))
                              ? expect_invalid(self, test, &self->error)
                              : load_policies(self, &self->error);
    Diag diag = {0};
    if (self->is_loaded) {
        test_run_end(self->run, test,
                     !is_case || run_case(self, written, test, &diag) ? NULL : &diag);
    } else if (is_left_out(self)) {
        test->skipped = str_from(self->error.message);
        test_run_end(self->run, test, NULL);
    } else if (is_first) {
        TestCase whole = test_run_begin(self->run, self->suite, self->written, self->name);
        test_run_end(self->run, &whole, &self->error);
    }
}

// For a test of which no case is run. Empty if it has checked all that it says.
static Str why_unchecked(Value test) {
    bool has_cases = value_item_count(value_field(test, "cases")) > 0;
    if (value_is_true(value_field(test, "invalid")))
        return has_cases ? STR("with `invalid: true`, its cases are not run") : STR("");
    return STR("it has no cases, so the constraint is only loaded");
}

static void run_one(GatorTest *self, Node written, Str name, bool is_case) {
    if (!test_run_selects(self->run, name))
        return;
    TestCase test = test_run_begin(self->run, self->suite, written, name);
    if (!is_case)
        test.unchecked = why_unchecked(written.value);
    if (!is_skipped(self, written)) {
        run_with_policies(self, written, &test, is_case);
        return;
    }
    test.skipped = STR("the suite has `skip: true`");
    test_run_end(self->run, &test, NULL);
}

static Str name_or_number(Arena *arena, Node item, size_t index) {
    Str name = value_text(item.value, "name");
    return name.len > 0 ? name : str_format(arena, "%zu", index + 1);
}

// A test with no cases only checks that its constraint loads, or that it does not.
static void run_test(GatorTest *self) {
    Arena *arena = &self->run->file;
    Node cases = node_field(self->written, "cases");
    bool is_invalid = value_is_true(value_field(self->written.value, "invalid"));
    size_t count = is_invalid ? 0 : value_item_count(cases.value);
    if (count == 0)
        run_one(self, self->written, self->name, false);
    for (size_t i = 0; i < count; i++) {
        Str name = name_or_number(arena, node_at(cases, i), i);
        run_one(self, node_at(cases, i),
                str_format(arena, "%.*s/%.*s", STR_ARG(self->name), STR_ARG(name)), true);
    }
}

static void run_suite(TestRun *run, const TestSuite *suite) {
    Diag diag = {0};
    if (!suite_check_form(&run->file, &suite_form, suite->document, &diag)) {
        test_report_error(run->results, suite->file, &diag);
        return;
    }
    Node tests = node_field(suite->document, "tests");
    for (size_t i = 0; i < value_item_count(tests.value); i++) {
        Node written = node_at(tests, i);
        run_test(&(GatorTest){.run = run,
                              .suite = suite,
                              .written = written,
                              .name = name_or_number(&run->file, written, i)});
    }
}

static bool claims(Node written) {
    Value document = written.value, first = value_at(value_field(document, "tests"), 0);
    Gvk kind = gvk_of(document);
    return str_is(kind.group, GATEKEEPER_TEST_GROUP) ||
           (str_is(kind.kind, "Suite") &&
            str_contains(value_text(document, "apiVersion"), STR("gatekeeper"))) ||
           (value_exists(value_field(first, "template")) &&
            value_exists(value_field(first, "constraint")));
}

static bool claims_broken(const Source *file) {
    return str_contains(file->text, STR(GATEKEEPER_TEST_GROUP));
}

const TestFormat gator_test_format = {claims, claims_broken, run_suite};
