// A Namespaced policy that needs too much work or memory fails alone.
#include "support/kyverno.h"

// clang-format off
#define TENANT(kind, name, spec) KYVERNO("Namespaced" kind, "name: " name ", namespace: team", ON_CONFIG_MAPS spec)
#define AUDITS(spec) TENANT("ValidatingPolicy", "a", "validationActions: [Audit], " spec)
#define CLUSTER_REFUSES \
    KYVERNO("ValidatingPolicy", "name: z", ON_CONFIG_MAPS "validations: [{expression: 'false', message: refused}]")
#define VARIABLE(name, expression) "{name: " name ", expression: \"" expression "\"}, "

// `mebibyte` is a string of that size.
#define TEXTS \
    VARIABLE("a", "'xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx'") \
    VARIABLE("b", "variables.a.replace('x', variables.a)") \
    VARIABLE("mebibyte", "variables.b.replace('x', variables.b)")
#define WITH_TEXTS "variables: [" TEXTS "], "
#define TOO_BIG "variables.mebibyte.replace('x', variables.b)"
#define NO_MEMORY "the policies of the namespace 'team' would take too much memory"

// This takes 15 million steps, and costs little.
#define SLOW "lists.range(15).all(i, variables.one == variables.other)"
#define TREES \
    VARIABLE("row", "lists.range(1000)") \
    VARIABLE("one", "variables.row.map(i, variables.row)") \
    VARIABLE("other", "variables.row.map(i, variables.row)")
#define NO_TIME "the policies of the namespace 'team' would take too long"

#define ADDS(key, value) JSON_PATCH("JSONPatch{op: 'add', path: '/data/" key "', value: " value "}")
#define CLUSTER_ADDS KYVERNO("MutatingPolicy", "name: z", ON_CONFIG_MAPS "mutations: [" ADDS("z", "'1'") "]")

static const AdmitCase cases[] = {
    {"the cluster's policy still denies", .denied = "Policy z failed: refused",
     .documents = AUDITS(WITH_TEXTS VALIDATES(TOO_BIG " != ''")) CLUSTER_REFUSES},
    {"a policy that only audits denies nothing", .documents = AUDITS(WITH_TEXTS VALIDATES(TOO_BIG " != ''"))},
    {"a later policy of the namespace does not pass untried", .denied = "Policy b error: " NO_MEMORY,
     .documents = AUDITS(WITH_TEXTS VALIDATES(TOO_BIG " != ''")) TENANT("ValidatingPolicy", "b", VALIDATES("true"))},
    {"an exception that failed before is kept", .denied = "Policy b error: " NO_MEMORY,
     .documents = TENANT("ValidatingPolicy", "b", WITH_TEXTS VALIDATES(TOO_BIG " != ''"))
                  KYVERNO("PolicyException", "name: e", "policyRefs: [{kind: NamespacedValidatingPolicy, name: b}], "
                          "matchConditions: [" CONDITION("1 / 0 == 1") "]")},
    {"too much work", .denied = "Policy a error: " NO_TIME "; Policy z failed: refused",
     .documents = TENANT("ValidatingPolicy", "a", "variables: [" TREES "], " VALIDATES(SLOW " && " SLOW))
                  CLUSTER_REFUSES},
    // If the last variable ran, the error would be for memory.
    {"the readers of a variable count before they end", .denied = NO_TIME,
     .documents = TENANT("ValidatingPolicy", "a", "variables: [" TEXTS TREES
                         VARIABLE("last", TOO_BIG " != ''") VARIABLE("first", SLOW " && variables.last") "], "
                         VALIDATES(SLOW " && variables.first"))},
    {"its mutations are undone, and the cluster's are made", .changes = "data: {a: '1', z: '1'}",
     .documents = TENANT("MutatingPolicy", "a", "failurePolicy: Ignore, " WITH_TEXTS
                         "mutations: [" ADDS("b", "'2'") "," ADDS("c", TOO_BIG) "]") CLUSTER_ADDS},
    {"an object that is large only when written", .denied = NO_MEMORY "]",
     .documents = TENANT("MutatingPolicy", "a", WITH_TEXTS
                         "mutations: [" ADDS("b", "lists.range(40).map(i, variables.mebibyte)") "]")},
};
// clang-format on

static void a_namespaced_policy_cannot_take_away_the_verdict(void **state) {
    (void)state;
    EXPECT_ADMIT(cases);
}

// A server then runs the request again with more memory.
static void a_request_with_less_than_the_share_runs_out_too(void **state) {
    (void)state;
    Fixture fixture;
    fixture_load(&cases[1], &fixture);
    Arena arena = arena_make(MIB);
    Verdict verdict;
    assert_false(admit(&arena, fixture.set, &fixture.request, &fixture.view,
                       &(AdmitOptions){ADMIT_BOTH}, &verdict, &(Diag){0}));
    assert_true(arena.exhausted);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_namespaced_policy_cannot_take_away_the_verdict),
        cmocka_unit_test(a_request_with_less_than_the_share_runs_out_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
