#include "policy_test/expect.h"

#include "base/utf8.h"
#include "data/build.h"
#include "policy_test/field_path.h"
#include "policy_test/request.h"

// A failed allocation marks the arena as exhausted, which test_run_end looks for.
typedef struct {
    Arena *arena;
    Node expect;
    const PreviewResult *result;
    TestFailures *failures;
} TestComparison;

static void add_value_failure(const TestComparison *c, const char *key, Value expected,
                              Value actual) {
    Str details = test_difference(c->arena, MAP_OF(c->arena, FIELD(key, expected)),
                                  MAP_OF(c->arena, FIELD(key, actual)));
    test_failure_add(c->failures, node_field(c->expect, key), details, "unexpected %s" TEST_LEGEND,
                     key);
}

// ---- The verdict ----

// An error in a policy either denies the request or is ignored. Unless errors are checked, a test
// could pass for the wrong reason.
static bool check_errors(const TestComparison *c) {
    const Verdict *verdict = &c->result->verdict;
    Node wanted = node_field(c->expect, "error");
    Str part = value_str(wanted.value);
    size_t before = c->failures->list.len, errors = 0;
    PolicySummary summary;
    for (size_t at = 0; policy_next_summary(&verdict->results, &at, &summary);) {
        errors += summary.error.len > 0;
        if (summary.error.len && !(part.len && str_contains(summary.error, part)))
            test_failure_add(c->failures, wanted, test_indented(c->arena, summary.error),
                             "the policy '%.*s' had %s", STR_ARG(summary.policy),
                             part.len ? "another error than expected" : "an error");
    }
    if (part.len && errors == 0)
        test_failure_add(c->failures, wanted, STR(""), "expected an error, but no policy had one");
    return c->failures->list.len == before;
}

static bool check_match(const TestComparison *c) {
    const Verdict *verdict = &c->result->verdict;
    Node matched = node_field(c->expect, "matched");
    bool is_wanted = !value_exists(matched.value) || value_is_true(matched.value);
    if (is_wanted == (verdict->results.len > 0))
        return true;
    if (!is_wanted)
        test_failure_add(c->failures, matched, STR(""),
                         "expected no policy to match, but '%.*s' did",
                         STR_ARG(verdict->results.items[0].policy));
    else if (!verdict->allowed)
        test_failure_add(c->failures, matched, test_indented(c->arena, verdict->message),
                         "the request was refused before any policy saw it");
    else
        test_failure_add(c->failures, matched,
                         STR("  --trace says why; if that is right, expect `matched: false`\n"),
                         "no policy matched the request");
    return false;
}

static bool check_allowed(const TestComparison *c) {
    const Verdict *verdict = &c->result->verdict;
    if (verdict->allowed != suite_expects_denial(c->expect))
        return true;
    Buf said = buf_in(c->arena);
    buf_add(&said, test_indented(c->arena, verdict->message));
    for (size_t i = 0; i < verdict->warnings.len; i++)
        buf_add(&said, test_indented(c->arena, str_concat(c->arena, STR("warning: "),
                                                          verdict->warnings.items[i])));
    test_failure_add(c->failures, node_field(c->expect, "allowed"), buf_str(&said),
                     "expected the request to be %s",
                     verdict->allowed ? "denied, but it was allowed"
                                      : "allowed, but it was denied");
    return false;
}

// ---- A denial ----

// The message of the policy that denied the request. The verdict's own message also names the
// object and the policy, where an expected word could be found by accident. A server error (5xx)
// is no policy's message, so it is given whole.
static Str policy_message(const Verdict *verdict) {
    for (size_t i = 0; verdict->denied_by.len && verdict->code < 500 && i < verdict->results.len;
         i++)
        if (verdict->results.items[i].actions & ACTION_DENY)
            return verdict->results.items[i].message;
    return verdict->message;
}

static void check_parts(const TestComparison *c, const char *key, bool wanted) {
    Node parts = node_field(c->expect, key);
    Str message = policy_message(&c->result->verdict);
    for (size_t i = 0; i < suite_count(parts); i++) {
        Node part = suite_item(parts, i);
        if (str_contains(message, value_str(part.value)) != wanted)
            test_failure_add(c->failures, part, test_indented(c->arena, message),
                             "expected the message %sto contain '%.*s'", wanted ? "" : "not ",
                             STR_ARG(value_str(part.value)));
    }
}

static void check_equal(const TestComparison *c, const char *key, Value actual) {
    Value expected = value_field(c->expect.value, key);
    if (value_exists(expected) && !value_equal(expected, actual))
        add_value_failure(c, key, expected, actual);
}

static void check_denial(const TestComparison *c) {
    const Verdict *verdict = &c->result->verdict;
    check_equal(c, "code", value_int(verdict->code));
    check_equal(c, "deniedBy",
                verdict->denied_by.len ? value_string(verdict->denied_by) : NO_VALUE);
    // A block scalar ends in a newline, which no message does.
    Str message = utf8_trim(value_text(c->expect.value, "message"));
    Str own = policy_message(verdict);
    if (value_exists(value_field(c->expect.value, "message")) && !str_eq(message, own) &&
        !str_eq(message, verdict->message))
        add_value_failure(c, "message", value_string(message), value_string(own));
    check_parts(c, "messageContains", true);
    check_parts(c, "messageLacks", false);
}

// ---- Warnings, violations and annotations ----

// A text that contains the expected text is shown as that text, so that the diff has only the texts
// that differ.
static void check_texts(const TestComparison *c, const char *key, const StrVec *texts) {
    Value expected = value_field(c->expect.value, key);
    ListBuilder actual = {.arena = c->arena};
    for (size_t i = 0; i < texts->len; i++) {
        Value part = value_at(expected, i);
        bool fits = value_exists(part) && str_contains(texts->items[i], value_str(part));
        list_add(&actual, fits ? part : value_string(texts->items[i]));
    }
    check_equal(c, key, list_finish(&actual));
}

static void check_rules(const TestComparison *c) {
    const PolicyResultVec *results = &c->result->verdict.results;
    StrVec violations = {0};
    bool is_excepted = false;
    for (size_t i = 0; i < results->len; i++) {
        is_excepted |= results->items[i].outcome == POLICY_OUTCOME_EXCEPTED;
        if (results->items[i].actions)
            (void)VEC_PUSH(c->arena, &violations, results->items[i].message);
    }
    check_texts(c, "violations", &violations);
    check_equal(c, "excepted", value_bool(is_excepted));
}

static void check_annotations(const TestComparison *c) {
    Value expected = value_field(c->expect.value, "auditAnnotations");
    MapBuilder actual = {.arena = c->arena};
    for (size_t i = 0; i < value_member_count(expected); i++) {
        Member wanted = expected.members[i];
        Value found = value_find(c->result->verdict.audit_annotations, wanted.key);
        map_put(&actual, wanted.key,
                value_exists(found) || value_is_set(wanted.value) ? found : value_null());
    }
    check_equal(c, "auditAnnotations", map_finish(&actual));
}

// ---- Generating and deleting ----

// Keeps of each map in `actual` the fields that `wanted` has. A field that is wanted as null and is
// missing counts as null. The recursion is no deeper than the test file.
static Value cut_to(Arena *arena, Value actual, Value wanted) {
    if (actual.kind != wanted.kind || !value_is_collection(actual))
        return value_exists(actual) || value_is_set(wanted) ? actual : wanted;
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < value_item_count(actual); i++)
        list_add(&list, cut_to(arena, actual.items[i], value_at(wanted, i)));
    MapBuilder map = {.arena = arena};
    for (size_t i = 0; i < value_member_count(wanted); i++) {
        Member member = wanted.members[i];
        map_put(&map, member.key, cut_to(arena, value_find(actual, member.key), member.value));
    }
    return actual.kind == VALUE_LIST ? list_finish(&list) : map_finish(&map);
}

static void check_background(const TestComparison *c) {
    const PolicyResultVec *results = &c->result->verdict.results;
    check_equal(c, "generated",
                cut_to(c->arena, policy_results_generated(c->arena, results),
                       value_field(c->expect.value, "generated")));
    check_equal(c, "deleted", value_bool(policy_results_would_delete(results)));
}

// ---- The object ----

static bool is_only_assumed(const TestComparison *c, const FieldPath *path, Value wanted) {
    Value seen;
    return value_exists(wanted) &&
           field_path_get(path, c->result->verdict.object, &seen, &(Diag){0}) &&
           value_equal(seen, wanted);
}

static void check_field(const TestComparison *c, Str text, const FieldPath *path, Node at) {
    Value wanted = value_is_set(at.value) ? at.value : NO_VALUE;
    Value object = c->result->object, found, corrected = object;
    Diag why = {0};
    bool is_followed = field_path_get(path, object, &found, &why);
    if (is_followed && (value_exists(wanted) ? value_equal(wanted, found) : !value_is_set(found)))
        return;
    if (!is_followed || !field_path_set(c->arena, path, wanted, &corrected, &why)) {
        test_failure_add(c->failures, at, test_indented(c->arena, str_from(why.fix)),
                         "there is no %.*s: %s", STR_ARG(text), why.message);
        return;
    }
    Str details = test_difference(c->arena, corrected, object);
    if (is_only_assumed(c, path, wanted))
        details = str_concat(c->arena, details,
                             STR("  a cluster would fill that in, but `fields` sees only what was "
                                 "sent or mutated\n"));
    test_failure_add(c->failures, at, details, "unexpected %.*s" TEST_LEGEND, STR_ARG(text));
}

static bool check_fields(const TestComparison *c, Diag *diag) {
    Node fields = node_field(c->expect, "fields");
    for (size_t i = 0; i < value_member_count(fields.value); i++) {
        Str text = value_str(fields.value.members[i].key);
        Node wanted = node_get(fields, text);
        FieldPath path;
        if (!field_path_parse(c->arena, text, &path, diag)) {
            diag->span = wanted.key_span;
            return false;
        }
        check_field(c, text, &path, wanted);
    }
    return true;
}

static bool check_whole(const TestComparison *c, const TestSuite *suite, Diag *diag) {
    Node written = node_field(c->expect, "object"), wanted;
    if (!value_exists(written.value))
        return true;
    if (!test_request_read_object(c->arena, suite, written, &wanted, diag))
        return false;
    if (!value_equal(wanted.value, c->result->object))
        test_failure_add(c->failures, written,
                         test_difference(c->arena, wanted.value, c->result->object),
                         "unexpected object" TEST_LEGEND);
    return true;
}

static void check_unchanged(const TestComparison *c) {
    Node unchanged = node_field(c->expect, "unchanged");
    bool is_changed = value_item_count(c->result->patch) > 0;
    if (value_exists(unchanged.value) && value_is_true(unchanged.value) == is_changed)
        test_failure_add(c->failures, unchanged,
                         test_difference(c->arena, c->result->given, c->result->object),
                         "expected the object to be %s",
                         is_changed ? "unchanged (- sent, + admitted)" : "changed, but it was not");
}

// After a wrong verdict the other expectations would fail too and bury the cause, so they are
// skipped.
bool expect_check(const TestSuite *suite, Node test, const PreviewResult *result, TestFailures *out,
                  Diag *diag) {
    const TestComparison c = {.arena = out->arena,
                              .expect = node_field(test, "expect"),
                              .result = result,
                              .failures = out};
    if (check_match(&c) && check_errors(&c) && check_allowed(&c)) {
        check_denial(&c);
        check_texts(&c, "warnings", &result->verdict.warnings);
        check_rules(&c);
        check_background(&c);
        check_annotations(&c);
        check_unchanged(&c);
        if (!check_fields(&c, diag) || !check_whole(&c, suite, diag))
            return false;
    }
    return true;
}

void expect_idempotent(const TestSuite *suite, const PreviewResult *again, TestFailures *out) {
    Arena *arena = out->arena;
    Node at = node_field(suite->document, "idempotent");
    if (!again->verdict.allowed)
        test_failure_add(out, at, test_indented(arena, again->verdict.message),
                         "the policies deny their own output");
    else if (value_item_count(again->patch))
        test_failure_add(out, at, test_difference(arena, again->given, again->object),
                         "the policies change their own output (- once, + twice)");
}
