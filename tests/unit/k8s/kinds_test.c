#include "k8s/kinds.h"
#include "support/test.h"

static Gvk gvk(const char *api_version, const char *kind) {
    return gvk_make(str_from(api_version), str_from(kind));
}

static Str describe(const KindInfoVec *kinds) {
    Buf text = buf_in(test_arena());
    for (size_t i = 0; i < kinds->len; i++) {
        const KindInfo *kind = &kinds->items[i];
        buf_printf(&text, "%.*s %.*s %s;", STR_ARG(gvk_api_version(test_arena(), kind->gvk)),
                   STR_ARG(kind->resource), kind->namespaced ? "namespaced" : "cluster");
    }
    return buf_str(&text);
}

static void builtin_kinds(void **state) {
    (void)state;
    KindInfo info;
    assert_true(kinds_builtin(gvk("networking.k8s.io/v1", "IngressClass"), &info));
    expect_text("plural", info.resource, "ingressclasses");
    assert_false(info.namespaced || info.guessed);
    assert_true(kinds_builtin(gvk("v1", "Binding"), &info));
    assert_true(info.namespaced);
    assert_false(kinds_builtin(gvk("apps/v1", "Pod"), &info));
    assert_false(kinds_builtin(gvk("autoscaling/v1", "Scale"), &info));
    expect_text("subresource", kinds_builtin_type(gvk("policy/v1", "Eviction")),
                "policy.v1.Eviction");
}

static void equivalent_versions(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"", "pods", "v1 pods namespaced;"},
        {"", "events", "v1 events namespaced;events.k8s.io/v1 events namespaced;"},
        {"events.k8s.io", "events", "v1 events namespaced;events.k8s.io/v1 events namespaced;"},
        {"autoscaling", "horizontalpodautoscalers",
         "autoscaling/v1 horizontalpodautoscalers namespaced;"
         "autoscaling/v2 horizontalpodautoscalers namespaced;"},
        {"", "pods/exec", ""},
        {"example.com", "events", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        KindInfoVec kinds = {0};
        assert_true(kinds_builtin_versions(test_arena(), str_from(cases[i][0]),
                                           str_from(cases[i][1]), &kinds));
        expect_text(cases[i][1], describe(&kinds), cases[i][2]);
    }
}

static void served_versions_of_a_crd(void **state) {
    (void)state;
    Value crd = test_yaml("spec: {group: a.io, scope: Cluster, names: {kind: Ox, plural: oxen}, "
                          "versions: [{name: v1, served: true}, {name: v2, served: false}]}");
    KindInfoVec kinds = {0};
    assert_true(kinds_of_crd(test_arena(), crd, &kinds));
    expect_text("versions", describe(&kinds), "a.io/v1 oxen cluster;");
    assert_int_equal(kinds.items[0].conversion, CONVERSION_API_VERSION_ONLY);
}

static void guessed_plurals(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"Workflow", "workflows"}, {"Policy", "policies"}, {"Gateway", "gateways"},
        {"Class", "classes"},      {"Mesh", "meshes"},     {"MyEndpoints", "myendpoints"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        KindInfo info = kinds_guess(test_arena(), gvk("a.io/v1", cases[i][0]));
        expect_text(cases[i][0], info.resource, cases[i][1]);
        assert_true(info.guessed);
    }
}

static void a_kind_is_guessed_only_if_it_is_not_known(void **state) {
    (void)state;
    KindInfo mouse = {gvk("a.io/v1", "Mouse"), STR("mice")};
    KindInfoVec known = {&mouse, 1};
    assert_false(kinds_resolve(test_arena(), gvk("v1", "Node"), NULL).namespaced);
    expect_text("known", kinds_resolve(test_arena(), mouse.gvk, &known).resource, "mice");
    assert_true(kinds_resolve(test_arena(), gvk("a.io/v2", "Mouse"), &known).guessed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(builtin_kinds),
        cmocka_unit_test(equivalent_versions),
        cmocka_unit_test(served_versions_of_a_crd),
        cmocka_unit_test(guessed_plurals),
        cmocka_unit_test(a_kind_is_guessed_only_if_it_is_not_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
