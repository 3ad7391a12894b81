// What a namespaced policy may write in a cluster.
#include "base/printable.h"
#include "policy/tenancy.h"
#include "support/kyverno.h"

#define RULE(group, resource)                                                                      \
    "matchConstraints: {resourceRules: [{apiGroups: ['" group "'], apiVersions: ['*'], "           \
    "operations: [CREATE], resources: [" resource "]}]}, "
#define OWN "name: p, namespace: shop"
#define DELETING(group, resource)                                                                  \
    KYVERNO("NamespacedDeletingPolicy", OWN, RULE(group, resource) "schedule: '0 * * * *'")
#define MUTATING(group, resource, value)                                                           \
    KYVERNO("NamespacedMutatingPolicy", OWN,                                                       \
            RULE(group, resource) "mutations: [{patchType: JSONPatch, jsonPatch: {expression: "    \
                                  "\"[JSONPatch{op: 'add', path: '/a', value: " value "}]\"}}]")
#define GENERATING(trigger, kind)                                                                  \
    KYVERNO("NamespacedGeneratingPolicy", OWN,                                                     \
            RULE("", trigger) "generate: [{expression: \"generator.Apply([{'apiVersion': "         \
                              "dyn('v1'), 'kind': dyn('" kind "'), 'metadata': dyn({'name': "      \
                              "'n'})}])\"}]")
#define SECRET_DATA "resource.Get('v1', 'secrets', 'key').data.a"
#define MUTATING_STORED(targets)                                                                   \
    KYVERNO("NamespacedMutatingPolicy", OWN,                                                       \
            RULE("", "configmaps") "evaluation: {mutateExisting: {enabled: true}}, " targets)
#define FINDER(expression) "targetMatchConstraints: {expression: \"" expression "\"}"
#define TARGET_CONDITION(expression)                                                               \
    "targetMatchConditions: [{name: c, expression: \"" expression "\"}]"
#define VALIDATING(resource, more)                                                                 \
    KYVERNO("NamespacedValidatingPolicy", OWN,                                                     \
            RULE("", resource) "validations: [{expression: 'true'}]" more)

static void only_what_tenants_usually_write_loads(void **state) {
    (void)state;
    static const struct {
        const char *document, *refusal;
    } rows[] = {
        {DELETING("", "pods, secrets, configmaps")},
        {DELETING("batch", "'*'")},
        {DELETING("argoproj.io", "workflows")},
        {DELETING("gateway.networking.k8s.io", "httproutes")},
        {DELETING("", "limitranges"), "may not write limitranges"},
        {DELETING("", "'*'"), "may not write *"},
        {DELETING("*", "pods"), "may not write pods.*"},
        {DELETING("networking.k8s.io", "networkpolicies"), "may not write networkpolicies"},
        {DELETING("policies.kyverno.io", "policyexceptions"), "may not write policyexceptions"},
        {DELETING("future.k8s.io", "things"), "may not write things"},
        {GENERATING("configmaps", "Secret")},
        {GENERATING("secrets", "Secret")},
        {GENERATING("configmaps", "ResourceQuota"), "may not write resourcequotas"},
        {GENERATING("secrets", "ConfigMap"), "may write only Secrets"},
        {MUTATING("", "secrets, pods, pods/ephemeralcontainers", "'b'")},
        {MUTATING("", "secrets", SECRET_DATA)},
        {MUTATING("", "pods", SECRET_DATA), "may write only Secrets"},
        {MUTATING("", "resourcequotas/status", "'b'"), "may not write resourcequotas"},
        {MUTATING("rbac.authorization.k8s.io", "roles", "'b'"), "may not write roles"},
        {MUTATING_STORED(FINDER("resource.Get('v1', 'configmaps', 'a')"))},
        {MUTATING_STORED(TARGET_CONDITION(SECRET_DATA " < 'm'")), "may write only Secrets"},
        {MUTATING_STORED(FINDER("resource.Get('v1', 'configmaps', string(" SECRET_DATA "))")),
         "may write only Secrets"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        NodeVec documents = test_documents(rows[i].document);
        const PolicySet *set;
        Diag diag = {0};
        bool runs =
            policy_set_load(test_arena(), &documents, &(PolicyOptions){.is_for_cluster = true},
                            &set, &(DiagVec){0}, &diag);
        for (size_t j = 0; runs && j < policy_set_count(set); j++)
            runs = tenancy_check_adopted(test_arena(), policy_set_at(set, j), &diag);
        if (rows[i].refusal ? !strstr(diag.message, rows[i].refusal) : !runs)
            fail_msg("%s\ngave: %s", rows[i].document, runs ? "no refusal" : diag.message);
    }
}

// The kinds that the author of the document must be allowed to list.
static Str kinds_to_list(const char *document) {
    Arena *arena = test_arena();
    NodeVec documents = test_documents(document);
    const PolicySet *set;
    PolicyAccessVec accesses = {0};
    StrVec kinds = {0};
    assert_true(policy_set_load(arena, &documents, &(PolicyOptions){.is_for_cluster = true}, &set,
                                &(DiagVec){0}, &(Diag){0}));
    assert_true(tenancy_add_author_accesses(arena, policy_set_at(set, 0), &accesses));
    for (size_t i = 0; i < accesses.len; i++)
        if (accesses.items[i].verbs & VERB_LIST)
            str_vec_add_unique(arena, &kinds, accesses.items[i].gvk.kind);
    return str_join(arena, &kinds, " ");
}

static void the_author_must_be_able_to_read_what_the_policy_does(void **state) {
    (void)state;
    static const struct {
        const char *document, *kinds;
    } rows[] = {
        {VALIDATING("pods", ""), ""},
        {VALIDATING("secrets", ""), "Secret"},
        {VALIDATING("secrets", ", evaluation: {admission: {enabled: false}}"), "Secret"},
        {MUTATING_STORED(TARGET_CONDITION("resource.Get('v1', 'services', 'a') != null")),
         "configmaps Service"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_text(rows[i].document, kinds_to_list(rows[i].document), rows[i].kinds);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_tenants_usually_write_loads),
        cmocka_unit_test(the_author_must_be_able_to_read_what_the_policy_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
