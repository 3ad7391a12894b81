// Which changes count as enforcing less.
#include "data/build.h"
#include "rollout/changes.h"
#include "support/catalog.h"
#include "support/kyverno.h"

// clang-format off
#define POLICY(metadata, spec) KYVERNO("ValidatingPolicy", "name: p" metadata, ON_PODS spec VALIDATES("true"))
#define PLAIN POLICY("", "")
#define WARNS POLICY(", annotations: {usher.internal/mode: warn}", "")
#define EXCEPTION KYVERNO("PolicyException", "name: e, namespace: ns", "policyRefs: [{kind: ValidatingPolicy, name: p}]")
#define NATIVE(kind, spec) "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy" kind ", metadata: {name: a}, spec: {" spec "}}\n---\n"
#define BOUND(action) NATIVE("", ON_PODS REFUSES) NATIVE("Binding", "policyName: a, validationActions: [" action "]")

static const struct {
    const char *before, *after;               // the policies; no ConfigMap if NULL
    const char *config_before, *config_after; // the members of NAME-config's data
    const char *losses;
} rows[] = {
    {PLAIN, PLAIN, .losses = ""},
    {NULL, PLAIN, .losses = ""},
    {WARNS, PLAIN, .losses = ""},
    {PLAIN EXCEPTION, PLAIN, .losses = ""},
    {WARNS, WARNS EXCEPTION, .losses = ""},
    {"kind: [", PLAIN, .losses = ""},
    {"kind: [", NULL, .losses = "the ConfigMap 'c' is removed"},
    {WARNS, NULL, .losses = "the ValidatingPolicy 'p' is removed"},
    {PLAIN, WARNS, .losses = "the ValidatingPolicy 'p' is no longer enforced"},
    {PLAIN, POLICY("", "validationActions: [Audit], "), .losses = "the ValidatingPolicy 'p' is no longer enforced"},
    {BOUND("Deny"), BOUND("Warn"), .losses = "the ValidatingAdmissionPolicyBinding 'a' is no longer enforced"},
    {PLAIN, POLICY("", "failurePolicy: Ignore, "), .losses = "the ValidatingPolicy 'p' fails open"},
    {PLAIN, PLAIN EXCEPTION, .losses = "the PolicyException 'ns/e' is added"},
    {PLAIN, PLAIN, "mode: warn", "mode: warn, objectSelector: a", ""},
    {PLAIN, PLAIN, "objectSelector: a", "", ""},
    {PLAIN, PLAIN, "", "mode: warn", "no policy is enforced: the mode goes from enforce to warn"},
    {PLAIN, PLAIN, "adopt: 'gatekeeper,kyverno'", "adopt: kyverno, exceptionNamespaces: team",
     "usher no longer adopts the policies of gatekeeper; exceptions count from the namespace team"},
    {PLAIN, PLAIN, "includeLeases: 'true', workloads: deny", "namespaceSelector: a=b, workloads: warn",
     "policies apply only in namespaces that match 'a=b'; nothing is enforced on Leases; "
     "workloads are no longer denied for their pod templates"},
    {PLAIN, PLAIN, "registrySecrets: 'a,b', podPullSecrets: 'true', "
                   "trustedRoot: '{\"mediaType\": \"application/vnd.dev.sigstore.trustedroot.v0.1+json\"}'",
     "registrySecrets: b, registryPlainHttp: r.test",
     "usher no longer uses the pull Secret a; usher no longer uses the pods' own pull Secrets; "
     "the public Sigstore instance is trusted, in place of your root"},
};
// clang-format on

static Inventory inventory_of(const char *policies, const char *config) {
    Arena *arena = test_arena();
    Value config_maps = LIST_OF(arena, policies ? test_config_map("c", policies) : NO_VALUE);
    Str data = str_format(arena, "{%s}", config ? config : "");
    return inventory_make(arena, test_catalog(data.ptr, config_maps, NULL), NULL);
}

static void each_loss_is_named(void **state) {
    (void)state;
    Arena *arena = test_arena();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Inventory before = inventory_of(rows[i].before, rows[i].config_before);
        Inventory after = inventory_of(rows[i].after, rows[i].config_after);
        PolicyChangeVec changes = policy_changes_find(arena, &before, &after);
        StrVec losses = policy_changes_losses(arena, &before, &after, &changes);
        assert_string_equal(str_chars(str_join(arena, &losses, "; ")), rows[i].losses);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_loss_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
