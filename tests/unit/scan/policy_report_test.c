#include "data/build.h"
#include "data/json.h"
#include "scan/policy_report.h"
#include "support/test.h"

#define OBJECT(version, kind, name, more)                                                          \
    "{apiVersion: " version ", kind: " kind ", metadata: {name: " name ", uid: u-" name more "}}"
#define OWNER(version, kind, name)                                                                 \
    ", ownerReferences: [{apiVersion: " version ", kind: " kind ", name: " name ", uid: u-" name   \
    ", controller: true}]"
#define DEPLOYMENT OBJECT("apps/v1", "Deployment", "web", "")
#define REPLICA_SET(owner) OBJECT("apps/v1", "ReplicaSet", "web-1", owner)
#define POD(name) OBJECT("v1", "Pod", name, OWNER("apps/v1", "ReplicaSet", "web-1"))
#define BARE_POD OBJECT("v1", "Pod", "bare", "")

#define PASS(policy) "{source: s, policy: " policy ", result: pass}"
#define LISTED(result, policy, message, properties)                                                \
    "{source: s, policy: " policy ", result: " result ", message: " message                        \
    ", properties: {" properties "}}"
#define IN_POD(policy, message) LISTED("fail", policy, message, "foundIn: Pod")
#define NOT_CHECKED(policy) LISTED("error", policy, "unread", "checked: 'false'")

static Value id_of(const char *policy) {
    return finding_policy_id(MAP_OF(test_arena(), FIELD("source", value_cstr("s")),
                                    FIELD("policy", value_cstr(policy))));
}

// The policies p and q are loaded.
static PolicyReportInput start(void) {
    return (PolicyReportInput){.namespace_name = STR("shop"),
                               .policies =
                                   MAP_OF(test_arena(), (Member){id_of("p"), value_bool(true)},
                                          (Member){id_of("q"), value_bool(true)}),
                               .now = 100};
}

static void add(PolicyReportInput *input, const char *object, const char *findings) {
    PolicyReportObject added = {policy_report_subject(test_arena(), test_yaml(object)),
                                policy_report_split_messages(test_arena(), test_yaml(findings))};
    assert_true(VEC_PUSH(test_arena(), &input->objects, added));
}

static PolicyReport build(const PolicyReportInput *input) {
    PolicyReport report;
    assert_true(policy_report_build(test_arena(), input, &report));
    return report;
}

static void expect_results(const char *what, const PolicyReportInput *input, const char *want) {
    Value results = build(input).results;
    Buf got = buf_in(test_arena());
    for (size_t i = 0; i < value_item_count(results); i++) {
        Value result = results.items[i], subject = value_at(value_field(result, "resources"), 0);
        buf_printf(&got, "%.*s %.*s %.*s at %d\n", STR_ARG(value_text(subject, "uid")),
                   STR_ARG(value_text(result, "policy")), STR_ARG(value_text(result, "message")),
                   (int)value_path(result, "timestamp.seconds").integer);
    }
    expect_text(what, buf_str(&got), want);
}

static void a_workload_counts_once_in_any_order(void **state) {
    (void)state;
    static const char *const objects[][2] = {
        {POD("a"), "[" IN_POD("p", "pod-a") ", " IN_POD("q", "pod-a") "]"},
        {POD("b"), "[" IN_POD("p", "pod-b") ", " IN_POD("q", "pod-b") "]"},
        {REPLICA_SET(OWNER("apps/v1", "Deployment", "web")), "[]"},
        {DEPLOYMENT, "[" LISTED("fail", "p", "template", "") ", " PASS("q") "]"},
        {BARE_POD, "[" PASS("p") ", " PASS("p") ", " PASS("gone") "]"}};
    for (size_t first = 0; first < COUNT_OF(objects); first++) {
        PolicyReportInput input = start();
        for (size_t i = first; i < first + COUNT_OF(objects); i++)
            add(&input, objects[i % COUNT_OF(objects)][0], objects[i % COUNT_OF(objects)][1]);
        expect_results("the results", &input, "u-web p template at 100\nu-web q pod-a at 100\n");
        expect_value("the summary", build(&input).summary,
                     test_yaml("{pass: 1, fail: 2, warn: 0, error: 0, skip: 0}"));
    }
}

static void an_owner_of_any_kind_is_a_workload(void **state) {
    (void)state;
    PolicyReportInput input = start();
    add(&input, POD("a"), "[" IN_POD("p", "m") "]");
    expect_results("with no ReplicaSet", &input, "u-web-1 p m at 100\n");
    add(&input, REPLICA_SET(OWNER("example.com/v1", "Rollout", "canary")), "[]");
    expect_results("with one", &input, "u-canary p m at 100\n");
}

static void a_stored_result_stays_only_while_nobody_can_tell(void **state) {
    (void)state;
    PolicyReportInput earlier = start();
    add(&earlier, BARE_POD, "[" LISTED("fail", "p", "m", "") "]");
    PolicyReportInput none = start();
    none.stored = build(&earlier).results;
    none.now = 200;
    assert_false(value_exists(build(&none).summary));

    PolicyReportInput input = none;
    add(&input, BARE_POD, "[" LISTED("fail", "p", "m", "") ", " LISTED("fail", "q", "m", "") "]");
    expect_results("unchanged", &input, "u-bare p m at 100\nu-bare q m at 200\n");
    input = none;
    add(&input, BARE_POD, "[" NOT_CHECKED("p") "]");
    expect_results("not checked", &input, "u-bare p m at 100\nu-bare p unread at 200\n");
    input = none;
    add(&input, BARE_POD, "[" PASS("p") ", " NOT_CHECKED("q") "]");
    expect_results("another is not checked", &input, "u-bare q unread at 200\n");
    input = none;
    input.unlisted = test_yaml("{Secret: null}");
    expect_results("another kind is not listed", &input, "");
    input.unlisted = test_yaml("{Pod: null}");
    expect_results("not listed", &input, "u-bare p m at 100\n");
    input.policies = NO_VALUE;
    expect_results("not listed, and the policy is deleted", &input, "");
    input.unlisted = NO_VALUE;
    input.unloaded =
        MAP_OF(test_arena(), (Member){finding_binding_id(none.stored.items[0]), value_null()});
    expect_results("the policy does not load", &input, "u-bare p m at 100\n");
}

// Adds failures of p with a message of this size, and then one failure of q and a note.
static PolicyReport build_many(size_t count, size_t message_size) {
    PolicyReportInput input = start();
    Buf findings = buf_in(test_arena());
    buf_add_cstr(&findings, "[{source: s, policy: p, result: fail, properties: {}, message: ");
    buf_add_repeat(&findings, 'x', message_size);
    buf_add_cstr(&findings, "}]");
    for (size_t i = 0; i < count; i++)
        add(&input, str_format(test_arena(), "{kind: Pod, metadata: {name: n%zu}}", i).ptr,
            buf_cstr(&findings));
    add(&input, OBJECT("v1", "Pod", "z", ""), "[" LISTED("fail", "q", "last", "") "]");
    input.notes = test_yaml("[" LISTED("error", "r", "note", "") "]");
    PolicyReport report = build(&input);
    assert_int_equal(report.counts.results[FINDING_FAIL], count + 1);
    assert_int_equal(report.counts.omitted + report.results.len, count + 2);
    expect_text("the first", value_text(report.results.items[0], "message"), "note");
    expect_text("the last", value_text(report.results.items[report.results.len - 1], "message"),
                "last");
    return report;
}

static void a_report_is_bounded_and_policies_take_turns(void **state) {
    (void)state;
    assert_int_equal(build_many(POLICY_REPORT_MAX_RESULTS - 2, 1).counts.omitted, 0);
    assert_int_equal(build_many(POLICY_REPORT_MAX_RESULTS - 1, 1).counts.omitted, 1);
    size_t bytes = json_text(test_arena(), build_many(900, FINDING_MAX_TEXT).results).len;
    assert_in_range(bytes, POLICY_REPORT_MAX_BYTES - 2 * KIB, POLICY_REPORT_MAX_BYTES + 1);
}

static void a_long_message_is_cut_between_characters(void **state) {
    (void)state;
    Buf text = buf_in(test_arena());
    buf_add_repeat(&text, 'x', FINDING_MAX_TEXT - 2);
    buf_add_cstr(&text, "\xff€ and more");
    Value finding = finding_make(test_arena(), &(FindingInput){.policy_name = STR("p"),
                                                               .result = FINDING_FAIL,
                                                               .message = buf_str(&text)});
    expect_text("its end", str_skip(value_text(finding, "message"), FINDING_MAX_TEXT - 3),
                "x\uFFFD€...");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_workload_counts_once_in_any_order),
        cmocka_unit_test(an_owner_of_any_kind_is_a_workload),
        cmocka_unit_test(a_stored_result_stays_only_while_nobody_can_tell),
        cmocka_unit_test(a_report_is_bounded_and_policies_take_turns),
        cmocka_unit_test(a_long_message_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
