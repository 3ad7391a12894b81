// Runs a Test of Kyverno's CLI. Each of its `results` is one test for each object that it names.
#include "policy_test/kyverno/internal.h"

#include "base/suggest.h"
#include "data/build.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "policy_test/format.h"
#include "source/objects.h"

// One item of `results`, with what all of its tests share.
typedef struct {
    const KyvernoSuite *suite;
    Node result;
    Str policy;
    Str label;                // the start of its tests' names
    Value patched, generated; // as from kyverno_index_expected; absent if it names no such file
    bool has_targets;         // the policy mutates stored objects
    const AdmissionRequest *trigger;
} ResultRun;

// ---- What usher cannot run ----

// The cause is an error, or with --skip-unsupported the reason for a skipped test.
static void report_unsupported(const KyvernoSuite *suite, Node written, Str name, Diag *cause) {
    TestRun *run = suite->run;
    if (!test_run_selects(run, name))
        return;
    TestCase test = test_run_begin(run, &suite->file, written, name);
    bool skips = run->options->policy.skipping != POLICY_SKIP_NOTHING;
    test.skipped = skips ? str_from(cause->message) : STR("");
    cause->span = written.key_span;
    diag_set_fix(cause, "keep running this part with `kyverno test`; --skip-unsupported skips it");
    test_run_end(run, &test, skips ? NULL : cause);
}

static Node first_payloads(Node document) {
    static const char *const keys[] = {"jsonPayload", "jsonPayloads", "httpPayloads",
                                       "envoyPayloads"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (suite_count(node_field(document, keys[i])) > 0)
            return node_field(document, keys[i]);
    return (Node){0};
}

// An exception that was left out may be the one that a `skip` expects.
static bool needs_skipped(const ResultRun *self, const PolicySet *set, Diag *cause) {
    const SkippedPolicyVec *skipped = policy_set_skipped(set);
    bool expects_skip = str_is(value_text(self->result.value, "result"), "skip");
    for (size_t i = 0; i < skipped->len; i++) {
        Value document = skipped->items[i].document.value;
        bool is_exception = str_is(value_text(document, "kind"), "PolicyException");
        if (is_exception ? expects_skip : kyverno_names_policy(self->policy, document)) {
            diag_set(cause, NO_SPAN, "usher cannot run the %.*s: %s",
                     STR_ARG(policy_document_title(&self->suite->run->file, document)),
                     skipped->items[i].cause.message);
            return true;
        }
    }
    return false;
}

static bool is_unsupported(const ResultRun *self, Diag *cause) {
    const KyvernoSuite *suite = self->suite;
    for (size_t i = 0; i < suite->computing_targets.len; i++) {
        if (kyverno_names_policy(self->policy, suite->computing_targets.items[i].value)) {
            diag_set(cause, NO_SPAN, "usher does not run a targetMatchConstraints.expression");
            return true;
        }
    }
    return needs_skipped(self, suite->policies.set, cause) ||
           needs_skipped(self, suite->for_targets.set, cause);
}

// ---- One test ----

static bool has_policy(const PolicySet *set, Str name) {
    for (size_t i = 0; i < policy_set_count(set); i++)
        if (kyverno_names_policy(name, policy_set_at(set, i)->document.value))
            return true;
    return false;
}

static void check_rule(const ResultRun *self, const KyvernoRuleResult *rule, TestCase *test) {
    Node expected = node_field(self->result, "result");
    Str word = value_str(expected.value);
    if (str_is(word, rule->result) || (rule->is_also_skip && str_is(word, "skip")))
        return;
    // Kyverno has no result at all in this case.
    if (rule->source.policy->kind == POLICY_GENERATING && strcmp(rule->result, "skip") == 0) {
        test->unchecked = str_concat(test->failures.arena, STR("Excluded: "), rule->message);
        return;
    }
    Str binding = rule->source.binding ? rule->source.binding->name : STR("");
    test_failure_add(&test->failures, expected, test_indented(test->failures.arena, rule->message),
                     "expected %.*s, but the result%s%.*s is %s", STR_ARG(word),
                     binding.len ? " of " : "", STR_ARG(binding), rule->result);
}

static bool judge(const ResultRun *self, const KyvernoQuestion *question, TestCase *test,
                  KyvernoOutcome *outcome, Diag *diag) {
    if (!kyverno_ask(self->suite, question, test, outcome, diag))
        return false;
    if (outcome->rules.len == 0) {
        test->unchecked = value_text(self->result.value, "rule").len
                              ? STR("Excluded: the policy has no such rule that matches the object")
                              : STR("Excluded: the policy does not match the object");
        return true;
    }
    for (size_t i = 0; i < outcome->rules.len; i++)
        check_rule(self, &outcome->rules.items[i], test);
    kyverno_compare_patched(question, outcome, self->patched, test);
    if (str_is(value_text(self->result.value, "result"), "pass") && test->failures.list.len == 0)
        kyverno_compare_generated(question, outcome, self->generated, test);
    return true;
}

// A test may hold only because of how the CLI lists the objects of a Context. It then passes, as it
// does there, but the user is told.
static bool retry_as_context(const ResultRun *self, KyvernoQuestion question, TestCase *test,
                             Diag *diag) {
    if (test->failures.list.len == 0 || !self->suite->context_cluster)
        return true;
    LoadedPolicies policies = *question.policies;
    policies.cluster = self->suite->context_cluster;
    question.policies = &policies;
    TestCase again = *test;
    again.failures = (TestFailures){test->failures.arena};
    if (!judge(self, &question, &again, &(KyvernoOutcome){0}, diag))
        return false;
    again.unchecked = STR("a cluster would give another result: in Kyverno's CLI, a list from a "
                          "Context ignores labels, and '' does not mean all namespaces");
    if (again.failures.list.len == 0)
        *test = again;
    return true;
}

static bool run_test(const ResultRun *self, const KyvernoObject *object, TestCase *test,
                     Diag *diag) {
    const KyvernoSuite *suite = self->suite;
    KyvernoQuestion question = {.result = self->result,
                                .object = object,
                                .policies =
                                    object->is_target ? &suite->for_targets : &suite->policies,
                                .trigger = object->is_target ? self->trigger : NULL};
    KyvernoOutcome outcome;
    return judge(self, &question, test, &outcome, diag) &&
           retry_as_context(self, question, test, diag) &&
           test_run_trace(suite->run, test, question.policies, outcome.review, outcome.options,
                          str_is(value_text(self->result.value, "result"), "fail"), diag);
}

static void run_object(const ResultRun *self, const KyvernoObject *object, Node written) {
    TestRun *run = self->suite->run;
    Value value = object->node.value;
    Str namespace_name = object_namespace(value);
    bool shows_namespace = !str_is(namespace_name, "default");
    Str name = str_format(&run->file, "%.*s: %s%.*s %.*s%s%.*s", STR_ARG(self->label),
                          object->is_target ? "target " : "", STR_ARG(value_text(value, "kind")),
                          STR_ARG(shows_namespace ? namespace_name : STR("")),
                          shows_namespace ? "/" : "", STR_ARG(object_name(value)));
    if (!test_run_selects(run, name))
        return;
    Diag diag = {0};
    TestCase test = test_run_begin(run, &self->suite->file, written, name);
    test_run_end(run, &test, run_test(self, object, &test, &diag) ? NULL : &diag);
}

// ---- One item of `results` ----

// `written` is NAME, NAMESPACE/NAME or a map. Neither form's kind is compared.
static bool is_named(Value written, Value object) {
    Str namespace_name, name;
    if (written.kind != VALUE_MAP)
        return !str_cut(value_str(written), '/', &namespace_name, &name) ||
               str_eq(namespace_name, object_namespace(object));
    Gvk kind = gvk_of(object);
    return str_eq(kind.group, value_text(written, "group")) &&
           str_eq(kind.version, value_text(written, "version")) &&
           str_eq(object_namespace(object), value_text(written, "namespace"));
}

static size_t run_named(const ResultRun *self, Node written) {
    const KyvernoSuite *suite = self->suite;
    Str name = written.value.kind == VALUE_MAP ? value_text(written.value, "name")
                                               : value_str(written.value);
    size_t slash = str_find_char(name, '/'), count = 0;
    Value first = value_get(suite->by_name, slash == STR_NPOS ? name : str_skip(name, slash + 1));
    for (const KyvernoObject *object = value_exists(first) ? &suite->objects.items[first.integer]
                                                           : NULL;
         object; object = object->next_of_same_name) {
        if (!is_named(written.value, object->node.value))
            continue;
        run_object(self, object, written);
        count++;
    }
    if (count == 0) {
        Diag warning = {0};
        diag_set(&warning, written.span, "none of the test's objects is '%.*s'", STR_ARG(name));
        test_run_warn(suite->run, &(DiagVec){&warning, 1});
    }
    return count;
}

static void run_objects(const ResultRun *self) {
    const KyvernoSuite *suite = self->suite;
    const Node lists[] = {node_field(self->result, "resources"),
                          node_field(self->result, "resourceSpecs")};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (size_t j = 0; j < value_item_count(lists[i].value); j++)
            count += run_named(self, node_at(lists[i], j));
    for (size_t i = 0; count == 0 && i < suite->objects.len; i++)
        if (self->has_targets || !suite->objects.items[i].is_target)
            run_object(self, &suite->objects.items[i], self->result);
}

// The trigger is the first of the resources for which the policy would run. With none, the targets
// are mutated as in Kyverno's periodic scan.
static bool find_trigger(ResultRun *self, Diag *diag) {
    const KyvernoSuite *suite = self->suite;
    TestRun *run = suite->run;
    for (size_t i = 0; self->has_targets && !self->trigger && i < suite->objects.len; i++) {
        KyvernoQuestion question = {self->result, &suite->objects.items[i], &suite->policies};
        KyvernoOutcome outcome;
        if (question.object->is_target)
            break;
        if (!kyverno_ask(suite, &question, &(TestCase){0}, &outcome, diag))
            return false;
        bool triggers = outcome.rules.len > 0 && strcmp(outcome.rules.items[0].result, "pass") == 0;
        arena_reset(&run->test);
        if (!triggers)
            continue;
        AdmissionRequest *trigger = ARENA_NEW(&run->file, AdmissionRequest, 1);
        if (!trigger)
            return diag_no_memory(diag);
        self->trigger = trigger;
        return kyverno_make_request(&run->file, suite, &question, trigger, diag);
    }
    return true;
}

// Many results may name one file, so `cache` maps the paths that have been read to their index.
static bool read_expected(const KyvernoSuite *suite, Node paths, MapBuilder *cache, Value *index,
                          Diag *diag) {
    if (suite_count(paths) == 0 || (paths.value.kind == VALUE_STRING && paths.value.len == 0))
        return true;
    Value key = paths.value.kind == VALUE_STRING ? paths.value : NO_VALUE;
    Value found = value_exists(key) ? map_find(cache, key) : NO_VALUE;
    NodeVec objects = {0};
    if (!value_exists(found)) {
        if (!kyverno_suite_read_objects(suite, paths, &objects, diag))
            return false;
        found = kyverno_index_expected(cache->arena, &objects);
        if (value_exists(key))
            map_put(cache, key, found);
    }
    MapBuilder all = map_builder_from(cache->arena, *index);
    for (size_t i = 0; all.len > 0 && i < value_member_count(found); i++)
        map_put(&all, found.members[i].key, found.members[i].value);
    *index = all.len > 0 ? map_finish(&all) : found;
    return true;
}

static bool check_policy_exists(const ResultRun *self, Diag *diag) {
    const PolicySet *set = self->suite->policies.set;
    if (has_policy(set, self->policy))
        return true;
    Suggestion nearest = {.wrong = self->policy};
    for (size_t i = 0; i < policy_set_count(set); i++)
        suggest_offer(&nearest, policy_set_at(set, i)->name);
    suggest_as_fix(&nearest, diag);
    return diag_fail(diag, node_field(self->result, "policy").span,
                     "none of the test's policies is '%.*s'", STR_ARG(self->policy));
}

static bool prepare(ResultRun *self, MapBuilder *cache, Diag *diag) {
    const KyvernoSuite *suite = self->suite;
    Node result = self->result;
    self->has_targets = has_policy(suite->for_targets.set, self->policy);
    bool has_objects =
        suite->objects.len > 0 && (self->has_targets || !suite->objects.items[0].is_target);
    return check_policy_exists(self, diag) &&
           (has_objects || diag_fail(diag, result.span, "the test has no resources to judge")) &&
           read_expected(suite, node_field(result, "patchedResources"), cache, &self->patched,
                         diag) &&
           read_expected(suite, node_field(result, "generatedResource"), cache, &self->generated,
                         diag) &&
           read_expected(suite, node_field(result, "generatedResources"), cache, &self->generated,
                         diag) &&
           find_trigger(self, diag);
}

static void run_result(const KyvernoSuite *suite, Node result, MapBuilder *cache) {
    TestRun *run = suite->run;
    Str rule = value_text(result.value, "rule"), operation = value_text(result.value, "operation");
    ResultRun self = {suite, result, value_text(result.value, "policy")};
    self.label =
        str_format(&run->file, "%.*s%s%.*s%s%.*s", STR_ARG(self.policy), rule.len ? "/" : "",
                   STR_ARG(rule), operation.len ? " on " : "", STR_ARG(operation));
    Diag diag = {0};
    if (is_unsupported(&self, &diag)) {
        report_unsupported(suite, node_field(result, "policy"), self.label, &diag);
    } else if (prepare(&self, cache, &diag)) {
        run_objects(&self);
    } else if (test_run_selects(run, self.label)) {
        TestCase test = test_run_begin(run, &suite->file, result, self.label);
        test_run_end(run, &test, &diag);
    }
}

// ---- The file ----

static void run_suite(TestRun *run, const TestSuite *file) {
    KyvernoSuite suite = {run, *file};
    Node *document = &suite.file.document;
    Diag diag = {0};
    if (!kyverno_suite_check(&suite, KYVERNO_FORM_TEST, document, &diag) ||
        !kyverno_suite_read(&suite, &diag)) {
        test_report_error(run->results, file->file, &diag);
        return;
    }
    Node results = node_field(*document, "results"), checks = node_field(*document, "checks");
    Node payloads = first_payloads(*document);
    MapBuilder cache = {.arena = &run->file};
    for (size_t i = 0; i < value_item_count(results.value); i++)
        run_result(&suite, node_at(results, i), &cache);
    if (value_exists(payloads.value)) {
        diag_set(&diag, NO_SPAN, "usher judges only Kubernetes objects, and no payloads");
        report_unsupported(&suite, payloads, STR("payloads"), &diag);
    }
    if (value_item_count(checks.value) > 0) {
        diag_set(&diag, NO_SPAN, "usher does not run `checks`, which are written in JMESPath");
        report_unsupported(&suite, checks, STR("checks"), &diag);
    } else if (value_item_count(results.value) == 0) {
        diag_set(&diag, node_field(*document, "policies").key_span, "this test has no results");
        test_run_warn(run, &(DiagVec){&diag, 1});
    }
}

// Kyverno can be told to read files of another name.
static bool claims(Node written) {
    if (document_is_kyverno_test(written))
        return true;
    Value document = written.value;
    Gvk kind = gvk_of(document);
    bool has_results = value_exists(value_field(document, "results"));
    if (str_is(kind.group, KYVERNO_CLI_GROUP))
        return has_results || str_eq_nocase(kind.kind, STR("Test"));
    return kind.version.len == 0 && value_item_count(value_field(document, "policies")) > 0 &&
           value_exists(value_field(value_at(value_field(document, "results"), 0), "policy"));
}

static bool claims_broken(const Source *file) {
    return str_has_suffix(file->name, STR(KYVERNO_TEST_FILE));
}

const TestFormat kyverno_test_format = {claims, claims_broken, run_suite};
