// What is recorded of a review: its decisions, what they hide of Secrets, and their Events.
#include "support/kyverno.h"
#include "webhook/decisions/events.h"

// clang-format off
#define SECRET "object: {apiVersion: v1, kind: Secret, metadata: {name: db, namespace: team}, data: {pin: aHVudGVyMg==}}"
#define COPIED "object: {apiVersion: v1, kind: Secret, metadata: {name: db, namespace: team, labels: {pin: hunter2}}, data: {pin: aHVudGVyMg==}}"
#define STORED_SECRET "{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: team}, data: {pin: aHVudGVyMg==}}\n---\n"
#define SAYS(expression) "validations: [{expression: 'false', messageExpression: \"" expression "\"}]"
#define ADDS(path) "mutations: [" JSON_PATCH("JSONPatch{op: 'add', path: " path ", value: 'eA=='}") "]"
#define LOOKUP "usher.get('v1', 'Secret', 'team', 'db').value()"
#define EXCEPTION(kind, more) KYVERNO("PolicyException", "name: e, namespace: team", "policyRefs: [{kind: " kind ", name: p}], " more)
#define HIDDEN_ERROR "denied p: an error that may quote a Secret: (hidden)\n"
#define OWNED_POD(more) "object: {apiVersion: v1, kind: Pod, metadata: {name: web-abc-x1, generateName: web-abc-, namespace: team, uid: new, " more "}}"
#define BY_REPLICA_SET "labels: {pod-template-hash: abc}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: rs, controller: true}]"

typedef struct {
    AdmitCase input;
    const char *want;
} DecisionCase;

static const DecisionCase decisions[] = {
    {{"a pass", VALIDATES("true")}, ""},
    {{"a denial", REFUSES}, "denied p: refused\n"},
    {{"Warn and Audit", REFUSES, "validationActions: [Warn, Audit]"}, "warned p: refused\n"},
    {{"Audit", REFUSES, "validationActions: [Audit]"}, "audited p: refused\n"},
    {{"warn mode", REFUSES, .options.warn_only = true}, "would-deny p: refused\n"},
    {{"one policy in warn mode", .documents = KYVERNO("ValidatingPolicy", "name: p, annotations: {usher.internal/mode: warn}", ON_CONFIG_MAPS REFUSES)},
     "would-deny p: refused\n"},
    {{"an ignored error", "failurePolicy: Ignore, " VALIDATES("1 / 0 == 1")}, ""},
    {{"a mutation", ADDS("'/data/b'")}, "mutated p: /data/b\n"},
    {{"a mutation that is announced", ADDS("'/data/b'"), .options.warn_mutations = true}, "mutated p: /data/b\n"},
    {{"a mutation in warn mode", ADDS("'/data/b'"), .options.warn_only = true}, "would-mutate p: /data/b\n"},
    {{"which the validating phase does not repeat", ADDS("'/data/b'"), .options = {ADMIT_VALIDATE, .warn_only = true}}, ""},
    {{"an exception", REFUSES, .documents = EXCEPTION("ValidatingAdmissionPolicy", "")},
     "excepted p: rule is skipped due to policy exception: team/e\n"},
    {{"an exception with values", .documents = KYVERNO("ValidatingPolicy", "name: p", ON_CONFIG_MAPS VALIDATES("'a' in exceptions.allowedValues"))
                                              EXCEPTION("ValidatingPolicy", "allowedValues: [a]")},
     "excepted p: images or values are allowed by the policy exception: team/e\n"},
};

static const DecisionCase secrets[] = {
    {{"another kind is quoted", SAYS("'a is ' + object.data.a")}, "denied p: a is 1\n"},
    {{"so is a Secret's name", SAYS("'not ' + object.metadata.name"), .request = SECRET}, "denied p: not db\n"},
    {{"a constant message", REFUSES, .request = SECRET}, "denied p: refused\n"},
    {{"a value", SAYS("'pin ' + object.data.pin + ' is weak'"), .request = SECRET}, "denied p: pin (hidden) is weak\n"},
    {{"a part of a value", SAYS("'starts with ' + object.data.pin.substring(0, 2)"), .request = SECRET}, "denied p: starts with (hidden)\n"},
    {{"a format", SAYS("'pin %s'.format([object.data.pin])"), .request = SECRET}, "denied p: pin %s (hidden)\n"},
    {{"a lookup, through a variable", "variables: [{name: s, expression: \"" LOOKUP ".data.pin\"}], " SAYS("'want ' + variables.s"),
      .documents = STORED_SECRET}, "denied p: want (hidden)\n"},
    {{"params", "paramKind: {apiVersion: v1, kind: Secret}, " SAYS("'want ' + params.data.pin"),
      "paramRef: {name: db, parameterNotFoundAction: Deny}", STORED_SECRET}, "denied p: want (hidden)\n"},
    {{"an error", VALIDATES("{'a': true}[object.data.pin]"), .request = SECRET}, HIDDEN_ERROR},
    {{"an error after a lookup", VALIDATES("{'a': true}[" LOOKUP ".data.pin]"), .documents = STORED_SECRET}, HIDDEN_ERROR},
    {{"the error of a message", .request = SECRET,
      .documents = KYVERNO("ValidatingPolicy", "name: p", ON_RULE("", "secrets", "") SAYS("'is ' + string({'a': 1}[object.data.pin] > 0)"))},
     "denied p: is (hidden)\n"},
    {{"a value that was copied into a label", SAYS("'not ' + object.metadata.labels.pin"), .request = COPIED}, "denied p: not (hidden)\n"},
    {{"or is now a key", ADDS("'/data/' + object.metadata.labels.pin"), .request = COPIED}, "mutated p: /data/(hidden)\n"},
    {{"a written key", ADDS("'/data/b'"), .request = SECRET}, "mutated p: /data/b\n"},
    {{"a computed key", ADDS("'/data/' + " LOOKUP ".data.pin"), .documents = STORED_SECRET}, "mutated p: /data/(hidden)\n"},
};

static const DecisionCase events[] = {
    {{"a pod of a Deployment", REFUSES, .request = OWNED_POD(BY_REPLICA_SET)},
     "Deployment team/web () through web-abc: policy 'p' with binding 'b' denied CREATE of Pod web-abc-x1: refused\n"},
    {{"a pod of a CronJob", REFUSES, .request = OWNED_POD("ownerReferences: [{apiVersion: batch/v1, kind: Job, name: web-29000001, uid: job, controller: true}]")},
     "CronJob team/web () through web-29000001: policy 'p' with binding 'b' denied CREATE of Pod web-abc-x1: refused\n"},
    {{"a denied pod of its own", REFUSES, .request = OWNED_POD("")},
     "Pod team/web-abc- () through : policy 'p' with binding 'b' denied CREATE of Pod web-abc-x1: refused\n"},
    {{"one that is stored", REFUSES, "validationActions: [Warn]", .request = OWNED_POD("")},
     "Pod team/web-abc-x1 (new) through : policy 'p' with binding 'b' warned of CREATE of Pod web-abc-x1: refused\n"},
    {{"two failures", "validations: [{expression: 'false', message: one}, {expression: 'false', message: two}]"},
     "ConfigMap team/settings () through : policy 'p' with binding 'b' denied CREATE of ConfigMap settings: one; two\n"},
    {{"a dry run", REFUSES, .request = "dryRun: true"}, ""},
    {{"an Event", REFUSES, .request = "object: {apiVersion: v1, kind: Event, metadata: {name: e, namespace: team}}"}, ""},
    {{"a newer Event", REFUSES, .request = "object: {apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: e, namespace: team}}"}, ""},
};
// clang-format on

static ReviewDecisions decide(AdmitCase row, Fixture *fixture) {
    DecisionObserver observer;
    decision_observer_start(&observer, test_arena());
    row.options.observer = &observer.observer;
    fixture_load(&row, fixture);
    Verdict verdict = admit_fixture(&row, fixture);
    AdmitPhases phase = row.options.phase ? row.options.phase : ADMIT_BOTH;
    return decisions_collect(&observer, phase, &fixture->request, &verdict);
}

static void expect_decisions(const DecisionCase *cases, size_t count) {
    for (const DecisionCase *row = cases; row < cases + count; row++) {
        Fixture fixture;
        ReviewDecisions review = decide(row->input, &fixture);
        Buf got = buf_in(test_arena());
        for (size_t i = 0; i < review.decisions.len; i++) {
            const Decision *decision = &review.decisions.items[i];
            buf_printf(&got, "%s %.*s: %.*s%.*s\n", decision_names[decision->type].name,
                       STR_ARG(decision->policy), STR_ARG(decision->message),
                       STR_ARG(decision->paths));
        }
        expect_text(row->input.name, buf_str(&got), row->want);
    }
}

static void test_decisions(void **state) {
    (void)state;
    expect_decisions(decisions, COUNT_OF(decisions));
}

static void test_secrets_are_hidden(void **state) {
    (void)state;
    expect_decisions(secrets, COUNT_OF(secrets));
}

static void test_a_large_secret_is_still_recorded(void **state) {
    (void)state;
    Arena *arena = test_arena();
    Buf value = buf_in(arena);
    buf_add_repeat(&value, 'A', MIB);
    AdmitCase row = {.spec = REFUSES, .request = SECRET};
    Fixture fixture;
    fixture_load(&row, &fixture);
    fixture.request.object =
        value_with_path(arena, fixture.request.object, "data.pin", value_string(buf_str(&value)));
    Verdict verdict = admit_fixture(&row, &fixture);
    DecisionObserver observer;
    decision_observer_start(&observer, arena);
    ReviewDecisions review = decisions_collect(&observer, ADMIT_BOTH, &fixture.request, &verdict);
    expect_text("the message", review.decisions.items[0].message, "refused");
}

static void test_many_paths_are_counted(void **state) {
    (void)state;
    Fixture fixture;
    AdmitCase row = {.spec = "mutations: [{patchType: JSONPatch, jsonPatch: {expression: "
                             "\"lists.range(40).map(i, JSONPatch{op: 'add', "
                             "path: '/data/k' + string(i), value: ''})\"}}]"};
    expect_contains("paths", decide(row, &fixture).decisions.items[0].paths, " and 8 more");
}

static void test_events(void **state) {
    (void)state;
    for (const DecisionCase *row = events; row < events + COUNT_OF(events); row++) {
        Fixture fixture;
        ReviewDecisions review = decide(row->input, &fixture);
        assert_true(review.decisions.len > 0);
        KubeOccurrenceVec found = decision_events(test_arena(), &review);
        Buf got = buf_in(test_arena());
        for (size_t i = 0; i < found.len; i++) {
            const KubeObjectRef *ref = &found.items[i].event.object;
            buf_printf(&got, "%.*s %.*s/%.*s (%.*s) through %.*s: %.*s\n", STR_ARG(ref->kind),
                       STR_ARG(ref->namespace_name), STR_ARG(ref->name), STR_ARG(ref->uid),
                       STR_ARG(found.items[i].owned.name), STR_ARG(found.items[i].event.message));
        }
        expect_text(row->input.name, buf_str(&got), row->want);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_decisions),
        cmocka_unit_test(test_secrets_are_hidden),
        cmocka_unit_test(test_a_large_secret_is_still_recorded),
        cmocka_unit_test(test_many_paths_are_counted),
        cmocka_unit_test(test_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
