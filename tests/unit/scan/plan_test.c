#include "support/scan.h"

#define FAILS VALIDATES("false")
#define SCALERS(version) RULE("autoscaling", version, "horizontalpodautoscalers", "*")
#define SELECTING(labels) CONFIG_MAPS ", objectSelector: {matchLabels: {" labels "}}"
#define ADD_LABELS "JSONPatch{op: 'add', path: '/metadata/labels', value: {'a': 'b'}}"

static void describe_batch(Buf *out, const char *label, const ScanBatch *batch) {
    if (!batch->set)
        return;
    buf_printf(out, " %s %.*s(", label, STR_ARG(batch->version->gvk.version));
    for (size_t i = 0; i < batch->members.len; i++)
        buf_printf(out, "%s%.*s", i ? " " : "", STR_ARG(batch->members.items[i].binding->name));
    buf_add_char(out, ')');
}

static Str describe(const ScanPlan *plan) {
    Buf out = buf_in(test_arena());
    for (size_t i = 0; i < plan->targets.len; i++) {
        const ScanTarget *target = &plan->targets.items[i];
        buf_printf(&out, "list %.*s %.*s[%.*s]", STR_ARG(target->name),
                   STR_ARG(target->version->gvk.version), STR_ARG(target->label_selector));
        describe_batch(&out, "mutate", &target->mutators);
        for (size_t j = 0; j < target->validators.len; j++)
            describe_batch(&out, "validate", &target->validators.items[j]);
        buf_add_char(&out, '\n');
    }
    for (size_t i = 0; i < plan->skips.len; i++)
        buf_printf(&out, "skip %.*s: %.*s\n", STR_ARG(plan->skips.items[i].policy),
                   STR_ARG(plan->skips.items[i].reason));
    for (size_t i = 0; i < plan->unavailable.len; i++)
        buf_printf(&out, "unavailable %.*s\n", STR_ARG(plan->unavailable.items[i]));
    return buf_str(&out);
}

// clang-format off
static const struct {
    const char *name, *documents, *want;
    bool namespaced_only;
} cases[] = {
    {"the validations of one version form one batch",
     DENYING("a", CONFIG_MAPS, FAILS) DENYING("b", CONFIG_MAPS, FAILS)
     BINDING("b2", "b", "Warn", "") MUTATING("m", CONFIG_MAPS, ADD_LABELS),
     "list configmaps v1[] mutate v1(m) validate v1(a b b2)\n"},
    {"batches keep the order of the policies",
     DENYING("a", SCALERS("v2"), FAILS) DENYING("b", SCALERS("v1"), FAILS)
     DENYING("c", SCALERS("v2"), FAILS),
     "list horizontalpodautoscalers.autoscaling v2[] validate v2(a) validate v1(b) validate v2(c)\n"},
    {"a mutation decides the version",
     DENYING("a", SCALERS("v2"), FAILS) DENYING("b", SCALERS("v2"), FAILS)
     MUTATING("m", SCALERS("v1"), ADD_LABELS),
     "list horizontalpodautoscalers.autoscaling v1[] mutate v1(m) validate v2(a b)\n"},
    {"only shared selector terms go to the server",
     DENYING("a", SELECTING("tier: web, zone: a"), FAILS) DENYING("b", SELECTING("tier: web"), FAILS),
     "list configmaps v1[tier=web] validate v1(a b)\n"},
    {"a policy with no selector needs every object",
     DENYING("a", SELECTING("tier: web"), FAILS) DENYING("b", CONFIG_MAPS, FAILS),
     "list configmaps v1[] validate v1(a b)\n"},
    {"no background scan",
     KYVERNO_VALIDATING("a", CONFIG_MAPS, "evaluation: {background: {enabled: false}}, " FAILS),
     "skip a: it has background scanning turned off\n"},
    {"no binding", VALIDATING("a", CONFIG_MAPS, FAILS), "skip a: it has no binding\n"},
    {"no CREATE", DENYING("a", RULE("", "v1", "configmaps", "DELETE"), FAILS),
     "skip a: it matches no CREATE\n"},
    {"the user is read through a variable",
     DENYING("a", CONFIG_MAPS, "variables: [{name: u, expression: request.userInfo.username}], "
             VALIDATES("variables.u == ''")),
     "skip a: it needs a requesting user (request.userInfo)\n"},
    {"a cluster-scoped kind in a scan of one namespace",
     DENYING("a", RULE("", "v1", "namespaces", "*"), FAILS),
     "skip a: it matches only cluster-scoped kinds, which -n leaves out\n", .namespaced_only = true},
    {"an unavailable API counts only if a policy matches it",
     DENYING("a", RULE("down.test", "v1", "things", "*"), FAILS),
     "skip a: it matches no kind of object that this cluster stores\nunavailable down.test/v1\n"},
};
// clang-format on

static void plans_follow_the_rules_and_discovery(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Fixture fixture;
        ScanPlan plan = test_scan_plan(cases[i].documents, cases[i].namespaced_only, &fixture);
        expect_text(cases[i].name, describe(&plan), cases[i].want);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(plans_follow_the_rules_and_discovery)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
