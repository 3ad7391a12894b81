// Tests how the commands of several findings are made safe to run one after another.
#include "support/test.h"

#include "doctor/checks/fixes.h"
#include "doctor/checks/script.h"
#include "doctor/evidence/webhook.h"

#include <stdlib.h>

#define EXCLUSIONS "namespaceSelector.matchExpressions"

// A report on one configuration with the webhooks a, b and c.
static DoctorReport *new_report(const char *version) {
    Arena *arena = test_arena();
    DoctorEvidence *evidence = ARENA_NEW(arena, DoctorEvidence, 1);
    DoctorReport *report = ARENA_NEW(arena, DoctorReport, 1);
    if (!evidence || !report)
        abort();
    evidence->version = test_yaml(str_format(arena, "gitVersion: '%s'", version).ptr);
    assert_true(doctor_read_webhooks(
        arena,
        test_yaml("{kind: ValidatingWebhookConfiguration, metadata: {name: all}, "
                  "webhooks: [{name: a}, {name: b}, {name: c}]}"),
        &evidence->webhooks));
    *report = (DoctorReport){arena, evidence, .id = "some-fault"};
    return report;
}

static DoctorFinding *add(DoctorReport *report, size_t webhook, DoctorSeverity severity) {
    return doctor_finding(report, &report->evidence->webhooks.items[webhook], severity, "a fault");
}

static DoctorFinding *set_timeout(DoctorFinding *finding, int64_t seconds) {
    fix_patch_webhook(finding, finding->webhook, "timeoutSeconds", value_int(seconds));
    return finding;
}

static DoctorFinding *exclude(DoctorFinding *finding, const char *name) {
    Str text = str_from(name);
    fix_append_to_webhook(finding, finding->webhook, EXCLUSIONS,
                          fix_namespace_exclusion(test_arena(), &(StrVec){&text, 1}));
    return finding;
}

static bool is_run(const DoctorFinding *finding) {
    return finding->fix.items[0].is_command;
}

static bool never(const DoctorReport *report, const DoctorWebhook *webhook) {
    (void)report, (void)webhook;
    return false;
}

static void of_two_values_for_one_field_the_errors_wins(void **state) {
    (void)state;
    DoctorReport *report = new_report("v1.34.0");
    DoctorFinding *warning = set_timeout(add(report, 0, SEVERITY_WARNING), 9);
    DoctorFinding *error = set_timeout(add(report, 0, SEVERITY_ERROR), 5);
    DoctorFinding *same = set_timeout(add(report, 0, SEVERITY_WARNING), 5);
    DoctorFinding *elsewhere = set_timeout(add(report, 1, SEVERITY_WARNING), 9);
    doctor_reconcile_commands(report);
    assert_true(is_run(error) && is_run(same) && is_run(elsewhere) && !is_run(warning));
    assert_true(str_has_prefix(warning->fix.items[0].text, STR("# kubectl ")));
}

static void a_removal_withholds_the_patches_that_it_would_break(void **state) {
    (void)state;
    DoctorReport *report = new_report("v1.34.0");
    DoctorFinding *patches[3];
    for (size_t i = 0; i < COUNT_OF(patches); i++)
        patches[i] = set_timeout(add(report, i, SEVERITY_ERROR), 5);
    DoctorFinding *removal = add(report, 1, SEVERITY_WARNING);
    fix_remove_webhook(removal, removal->webhook, never);
    doctor_reconcile_commands(report);
    assert_true(is_run(removal) && is_run(patches[0]));
    assert_false(is_run(patches[1]) || is_run(patches[2]));
}

static void two_fixes_that_start_one_list_keep_each_others_item(void **state) {
    (void)state;
    DoctorReport *report = new_report("v1.34.0");
    DoctorFinding *first = exclude(add(report, 0, SEVERITY_WARNING), "hooks");
    DoctorFinding *second = exclude(add(report, 0, SEVERITY_ERROR), "kube-system");
    doctor_reconcile_commands(report);
    assert_true(is_run(first) && is_run(second));
    expect_text("the same command", first->fix.items[0].text, second->fix.items[0].text.ptr);
    expect_contains("its own item", first->fix.items[0].text, "\"hooks\"");
    expect_contains("the other's item", first->fix.items[0].text, "\"kube-system\"");
}

static void a_broken_webhook_is_not_sent_more_requests(void **state) {
    (void)state;
    DoctorReport *report = new_report("v1.34.0");
    DoctorFinding *wider[2];
    for (size_t i = 0; i < COUNT_OF(wider); i++) {
        wider[i] = add(report, i, SEVERITY_ERROR);
        fix_set_in_rules(wider[i], &(DoctorAdmitter){wider[i]->webhook}, STR("/-"),
                         core_v1_rule(test_arena(), "CREATE", "pods"));
    }
    add(report, 0, SEVERITY_ERROR);
    doctor_reconcile_commands(report);
    assert_true(!is_run(wider[0]) && is_run(wider[1]));
}

static void an_old_server_is_given_no_match_condition(void **state) {
    (void)state;
    static const char *const versions[] = {"v1.27.9-eks-1", "v1.28.0"};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        DoctorFinding *finding = add(new_report(versions[i]), 0, SEVERITY_ERROR);
        fix_append_to_webhook(finding, finding->webhook, "matchConditions", test_yaml("name: x"));
        assert_int_equal(is_run(finding), i);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_two_values_for_one_field_the_errors_wins),
        cmocka_unit_test(a_removal_withholds_the_patches_that_it_would_break),
        cmocka_unit_test(two_fixes_that_start_one_list_keep_each_others_item),
        cmocka_unit_test(a_broken_webhook_is_not_sent_more_requests),
        cmocka_unit_test(an_old_server_is_given_no_match_condition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
