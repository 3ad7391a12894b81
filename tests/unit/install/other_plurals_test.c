#include "install/other_plurals.h"
#include "support/policy.h"

#define POLICY(name, kinds)                                                                        \
    "---\n{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: " name "}, spec: {"    \
    "rules: [{name: r, match: {resources: {kinds: [" kinds "]}}, "                                 \
    "validate: {cel: {expressions: [{expression: 'false'}]}}}]}}\n"
#define SERVED(group, version, kind, resource)                                                     \
    { {STR_INIT(group), STR_INIT(version), STR_INIT(kind)}, STR_INIT(resource) }

static void a_kind_that_the_webhook_misses_gets_one_warning(void **state) {
    (void)state;
    KindInfo served[] = {
        SERVED("", "v1", "Service", "services"),
        SERVED("same.example", "v1", "Service", "services"),
        SERVED("other.example", "v1", "Service", "svcs"),
        SERVED("other.example", "v2", "Service", "svcs"),
    };
    // clang-format off
    AdmitCase row = {"plurals", .documents = POLICY("bare", "Service") POLICY("other", "Secret")
                                             POLICY("named", "Service, 'other.example/*/Service'")};
    // clang-format on
    Fixture fixture;
    fixture_load(&row, &fixture);
    DiagVec warnings = {0};
    assert_true(other_plurals_warn(test_arena(), fixture.set,
                                   &(KindInfoVec){served, COUNT_OF(served)}, &warnings,
                                   &(Diag){0}));
    assert_int_equal(warnings.len, 1);
    expect_contains("message", str_from(warnings.items[0].message),
                    "'bare' is not enforced on svcs.other.example");
    expect_contains("fix", str_from(warnings.items[0].fix), "other.example/*/Service");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kind_that_the_webhook_misses_gets_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
