// What a policy is found to read and write in the background, and what is refused in a cluster.
#include "policy/background.h"
#include "support/kyverno.h"

#define RULE(operations, resource)                                                                 \
    "matchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], "                     \
    "operations: [" operations "], resources: [" resource "]}]}, "
// NOLINTNEXTLINE(bugprone-macro-parentheses): the strings are joined
#define GENERATING(members) KYVERNO("GeneratingPolicy", "name: p", RULE("CREATE", "pods") members)
#define GENERATE(expression) "generate: [{expression: \"" expression "\"}]"
#define APPLY_TO(where, objects) GENERATE("generator.Apply(" where ", " objects ")")
#define MAKES(objects) APPLY_TO("object.metadata.name", objects)
#define TEMPLATE(text) "generate: [{template: {interpolate: cel, value: \"" text "\"}}]"
#define VARIABLE(expression) "variables: [{name: v, expression: \"" expression "\"}], "
#define OBJECT(kind) "{'apiVersion': 'v1', 'kind': " kind ", 'metadata': {'name': 'n'}}"
#define SECRET OBJECT("'Secret'")
#define SOURCE "resource.Get('v1', 'secrets', 'vault', 'key')"
#define MUTATING(members)                                                                          \
    KYVERNO("MutatingPolicy", "name: p",                                                           \
            RULE("CREATE", "secrets") members "evaluation: {mutateExisting: {enabled: true}}")

typedef struct {
    const char *document, *want;
} Row;

static bool load(const char *document, bool is_for_cluster, const PolicySet **set, Diag *diag) {
    NodeVec documents = test_documents(document);
    return policy_set_load(test_arena(), &documents,
                           &(PolicyOptions){.is_for_cluster = is_for_cluster}, set, &(DiagVec){0},
                           diag);
}

// Each access of these roles as KIND[/SUBRESOURCE][@NAMESPACE][:VERBS].
static Str accesses_of(const char *document, unsigned roles, bool shows_verbs) {
    Arena *arena = test_arena();
    const PolicySet *set;
    Diag diag = {0};
    if (!load(document, true, &set, &diag))
        return str_copy(arena, str_from(diag.message));
    PolicyAccessVec accesses = {0};
    assert_true(policy_add_accesses(arena, set, policy_set_at(set, 0), &accesses));
    Buf out = buf_in(arena);
    for (size_t i = 0; i < accesses.len; i++) {
        PolicyAccess access = accesses.items[i];
        if (!(roles & 1u << access.role))
            continue;
        buf_printf(&out, "%s%.*s%s%.*s%s%.*s", out.len ? " " : "", STR_ARG(access.gvk.kind),
                   access.subresource.len ? "/" : "", STR_ARG(access.subresource),
                   access.namespace_name.len ? "@" : "", STR_ARG(access.namespace_name));
        Value verbs = policy_verb_list(arena, access.verbs);
        for (size_t j = 0; shows_verbs && j < verbs.len; j++)
            buf_printf(&out, "%c%.*s", j ? ',' : ':', STR_ARG(value_str(verbs.items[j])));
    }
    return buf_str(&out);
}

static void expect_rows(const Row *rows, size_t count, unsigned roles, bool shows_verbs) {
    for (size_t i = 0; i < count; i++) {
        Str got = accesses_of(rows[i].document, roles, shows_verbs);
        if (!str_is(got, rows[i].want))
            fail_msg("%s\nwant: %s\ngot:  %.*s", rows[i].document, rows[i].want, STR_ARG(got));
    }
}

static void generated_kinds_are_found(void **state) {
    (void)state;
    static const Row rows[] = {
        {GENERATING(MAKES("[" SECRET "]")), "Secret"},
        {GENERATING(APPLY_TO("'a'", "[" SECRET ", " SECRET "]")), "Secret@a"},
        {GENERATING(APPLY_TO("'a'", "[" OBJECT("'Namespace'") "]")), "Namespace"},
        {GENERATING(MAKES("[" OBJECT("dyn(true ? 'Secret' : 'Pod')") "]")), "Secret Pod"},
        {GENERATING(VARIABLE("[" SECRET "]") MAKES("variables.v + [object]")), "Secret Pod"},
        {GENERATING(VARIABLE("{'a': " SECRET "}") MAKES("[variables.v['a']]")), "Secret"},
        {GENERATING(VARIABLE("{'a': " SECRET "}") MAKES("[variables.v[object.kind]]")), "Secret"},
        {GENERATING(VARIABLE(SOURCE) MAKES("variables.v == null ? [] : [variables.v]")), "Secret"},
        {GENERATING(VARIABLE(SOURCE) MAKES("[" OBJECT("variables.v.kind") "]")), "Secret"},
        {GENERATING(MAKES("resource.List('x.io/v1', 'widgets', 'a').items.filter(w, true)")),
         "widgets"},
        {GENERATING(MAKES("['Secret', 'Pod'].map(k, " OBJECT("k") ")")), "Secret Pod"},
        {GENERATING(MAKES("[{'kind': 'List', 'items': [" SECRET "]}]")), "Secret"},
        {GENERATING(GENERATE("['a', 'b'].all(n, generator.Apply(n, [" SECRET "]))")),
         "Secret@a Secret@b"},
        {GENERATING(VARIABLE("generator.Apply('a', [" SECRET "])") GENERATE("variables.v")),
         "Secret@a"},
        {GENERATING(TEMPLATE("{apiVersion: v1, kind: Secret, metadata: {namespace: a}}")),
         "Secret@a"},
        {GENERATING(VARIABLE("'Pod'") TEMPLATE("apiVersion: v1\\nkind: (( variables.v ))")), "Pod"},
        {GENERATING(VARIABLE(SOURCE) TEMPLATE("(( variables.v ))")), "Secret"},
        {KYVERNO("NamespacedGeneratingPolicy", "name: p, namespace: team",
                 RULE("CREATE", "pods") APPLY_TO("'a'", "[" SECRET ", " OBJECT("'Node'") "]")),
         "Secret@team"},
    };
    expect_rows(rows, COUNT_OF(rows), 1u << ACCESS_GENERATED, false);
}

static void verbs_follow_from_the_policy(void **state) {
    (void)state;
#define READ ":get,list,watch"
    static const Row rows[] = {
        {GENERATING(MAKES("[" SECRET "]")), "Namespace" READ " Pod" READ " Secret" READ ",create"},
        {GENERATING("evaluation: {synchronize: {enabled: true}}, " MAKES("[" SOURCE "]")),
         "Namespace" READ " Secret@vault:list,watch Pod" READ " Secret" READ
         ",create,update,delete"},
        {KYVERNO("DeletingPolicy", "name: p", RULE("", "pods") "schedule: '@daily'"),
         "Namespace" READ " Pod:get,list,delete"},
        {MUTATING(""), "Namespace" READ " Secret" READ ",patch"},
        {MUTATING("targetMatchConstraints: {resourceRules: [{apiGroups: [''], apiVersions: [v1], "
                  "operations: [UPDATE], resources: [pods/resize]}]}, "),
         "Namespace" READ " Secret" READ " Pod" READ " Pod/resize:patch"},
        {MUTATING("targetMatchConstraints: {expression: \"resource.List('v1', 'pods', 'a')\"}, "),
         "Namespace" READ " Pod@a:list,watch Secret" READ " Pod@a" READ ",patch"},
        {KYVERNO("ValidatingPolicy", "name: p", RULE("CREATE", "pods") VALIDATES("true")), ""},
    };
    expect_rows(rows, COUNT_OF(rows), ~0u, true);
}

static void what_needs_more_than_state_is_refused_only_in_a_cluster(void **state) {
    (void)state;
    static const Row rows[] = {
        {GENERATING(MAKES("[" OBJECT("object.spec.kind") "]")), "cannot tell which kinds"},
        {GENERATING(MAKES("[" OBJECT("'Sec' + 'ret'") "]")), "cannot tell which kinds"},
        {GENERATING(MAKES("[yaml.parse(object.data.a)]")), "cannot tell which kinds"},
        {GENERATING(TEMPLATE("apiVersion: v1\\nkind: A(( object.kind ))")), "cannot tell which"},
        {GENERATING(TEMPLATE("{apiVersion: '*/v1', kind: Secret}")), "cannot tell which"},
        {GENERATING(APPLY_TO("request.userInfo.username", "[]")), "the request's user"},
        {GENERATING(VARIABLE("request") MAKES("[]")), "the request's user"},
        {GENERATING("matchConditions: [" CONDITION("oldObject == null") "], " MAKES("[]")),
         "`oldObject`"},
        {GENERATING(VARIABLE("request.oldObject") MAKES("[]")), "`oldObject`"},
        {KYVERNO("GeneratingPolicy", "name: p", RULE("DELETE", "pods") MAKES("[]")), "a DELETE"},
        {KYVERNO("GeneratingPolicy", "name: p", RULE("CONNECT", "pods/exec") MAKES("[]")),
         "a subresource"},
        {MUTATING("targetMatchConstraints: {expression: object.spec}, "), "cannot tell which"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const PolicySet *set;
        Diag diag = {0};
        if (load(rows[i].document, true, &set, &diag) || diag.code != DIAG_UNSUPPORTED ||
            !strstr(diag.message, rows[i].want) || !diag.fix[0])
            fail_msg("%s\nwant: %s\ngot:  %s", rows[i].document, rows[i].want, diag.message);
        assert_true(load(rows[i].document, false, &set, &diag));
        assert_non_null(policy_set_at(set, 0)->cluster_limit);
    }
}

static void only_what_was_foreseen_may_be_written(void **state) {
    (void)state;
    const PolicySet *set;
    assert_true(load(GENERATING(APPLY_TO("'a'", "[" SECRET "]")), true, &set, &(Diag){0}));
    const Policy *policy = policy_set_at(set, 0);
    KindInfo secret, pod;
    assert_true(kinds_builtin(gvk_make(STR("v1"), STR("Secret")), &secret));
    assert_true(kinds_builtin(gvk_make(STR("v1"), STR("Pod")), &pod));
    assert_true(policy_may_write(policy, ACCESS_GENERATED, &secret, STR("a")));
    assert_false(policy_may_write(policy, ACCESS_GENERATED, &secret, STR("b")));
    assert_false(policy_may_write(policy, ACCESS_GENERATED, &pod, STR("a")));
    assert_false(policy_may_write(policy, ACCESS_TRIGGER, &pod, STR("a")));
}

static void limits_the_combinations_of_rules(void **state) {
    (void)state;
#define TEN "a, b, c, d, e, f, g, h, i, j"
#define WIDE(more)                                                                                 \
    KYVERNO("DeletingPolicy", "name: p",                                                           \
            "schedule: '@daily', matchConstraints: {resourceRules: [{apiGroups: [" TEN "], "       \
            "apiVersions: [" TEN "], resources: [" TEN ", " TEN more "]}]}")
    const PolicySet *set;
    Diag diag = {0};
    assert_true(load(WIDE(""), true, &set, &diag));
    assert_false(load(WIDE(", k"), true, &set, &diag));
    expect_contains("error", str_from(diag.message), "more than 2000 combinations");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_kinds_are_found),
        cmocka_unit_test(verbs_follow_from_the_policy),
        cmocka_unit_test(what_needs_more_than_state_is_refused_only_in_a_cluster),
        cmocka_unit_test(only_what_was_foreseen_may_be_written),
        cmocka_unit_test(limits_the_combinations_of_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
