#include "source/catalog.h"

#include "controller/registration/requirement.h"
#include "data/build.h"
#include "source/config_map.h"
#include "support/catalog.h"
#include "support/test.h"

#define PODS                                                                                       \
    "{resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: "        \
    "[CREATE]}]}"
#define BROKEN "kind: ["
#define ALL(...) LIST_OF(test_arena(), __VA_ARGS__)

static Value holding(const char *config_map, const char *policy) {
    return test_config_map(config_map, test_policy(policy, PODS, "", ""));
}

static Value made_at(Value config_map, const char *date) {
    return value_with_path(test_arena(), config_map, "metadata.creationTimestamp",
                           value_cstr(date));
}

static Str source_of(const Catalog *catalog, const char *policy) {
    Node document = test_documents(test_policy(policy, PODS, "", "")).items[0];
    return catalog_source_key(test_arena(), catalog, document);
}

static void last_good_version_replaces_an_invalid_source(void **state) {
    (void)state;
    Value broken = ALL(test_config_map("a", BROKEN), holding("b", "q"));
    const Catalog *catalog = test_catalog("{}", ALL(holding("a", "p")), NULL);
    for (int again = 0; again < 2; again++) {
        catalog = test_catalog("{}", broken, catalog);
        assert_int_equal(catalog->bound.len, 2);
        assert_non_null(catalog_invalid_source(catalog, STR("a")));
        assert_int_equal(catalog->problems.len, 1);
    }
    assert_int_equal(test_catalog("{}", broken, NULL)->bound.len, 1);
    catalog = test_catalog("{}", ALL(holding("b", "q")), catalog);
    assert_int_equal(test_catalog("{}", broken, catalog)->bound.len, 1);
}

static void only_a_controller_takes_its_names_from_policies(void **state) {
    (void)state;
    for (const char *const *name = (const char *[]){"usher-status", "usher-state-3", NULL}; *name;
         name++) {
        Value stored = ALL(holding(*name, "p"));
        assert_int_equal(test_catalog("{}", stored, NULL)->bound.len, 1);
        const Catalog *beside = test_catalog("{controller: 'true'}", stored, NULL);
        assert_int_equal(beside->bound.len, 0);
        assert_non_null(catalog_invalid_source(beside, str_from(*name)));
    }
}

static void older_config_map_keeps_a_name(void **state) {
    (void)state;
    Value young = made_at(holding("a", "p"), "2025-02"),
          old = made_at(holding("b", "p"), "2025-01");
    const Catalog *catalog = test_catalog("{}", ALL(young, old), NULL);
    expect_text("source", source_of(catalog, "p"), "b");
    expect_text("blamed", catalog->problems.items[0].source.name, "a");
    assert_true(catalog->problems.items[0].is_error);

    Value broken = made_at(test_config_map("b", BROKEN), "2025-01");
    expect_text("over a last good one",
                source_of(test_catalog("{}", ALL(young, broken), catalog), "p"), "a");
}

static void a_binding_stays_registered_only_while_its_source_is_invalid(void **state) {
    (void)state;
    Arena *arena = test_arena();
    Str both = str_from(test_policy("p", PODS, "", ""));
    size_t cut = str_find(str_skip(both, 1), STR("---")) + 1;
    Value policy = test_config_map("a", str_copy(arena, str_slice(both, 0, cut)).ptr);
    Value binding = test_config_map("b", str_skip(both, cut).ptr);
    WebhookGroup group = {.members =
                              requirements_of(arena, test_catalog("{}", ALL(policy, binding), NULL),
                                              ADMISSION_VALIDATING, &(WebhookGroupVec){0})};
    const struct {
        const char *what;
        Value config_maps;
        bool is_kept;
    } cases[] = {
        {"a broken policy", ALL(test_config_map("a", BROKEN), binding), true},
        {"a broken binding", ALL(policy, test_config_map("b", BROKEN)), true},
        {"a deleted binding", ALL(test_config_map("a", BROKEN)), false},
        {"a deleted policy", ALL(binding, test_config_map("c", BROKEN)), false},
    };
    assert_int_equal(group.members.len, 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        WebhookRequirementVec kept =
            requirements_of(arena, test_catalog("{}", cases[i].config_maps, NULL),
                            ADMISSION_VALIDATING, &(WebhookGroupVec){&group, 1, 1});
        if (kept.len != cases[i].is_kept)
            fail_msg("%zu requirements with %s", kept.len, cases[i].what);
        if (cases[i].is_kept)
            assert_memory_equal(kept.items, group.members.items, sizeof *kept.items);
    }
}

static void config_is_checked(void **state) {
    (void)state;
    static const struct {
        const char *data, *excluded, *error;
    } cases[] = {
        {"{}", .excluded = "kube-system own "},
        {"{excludeNamespaces: ''}", .excluded = "own "},
        {"{excludeNamespaces: 'z, own,a', later: x}", .excluded = "a own z "},
        {"{excludeNamespaces: 'a b'}", .error = "excludeNamespaces: 'a b' is not"},
        {"{mode: audit}", .error = "mode: must be enforce or warn"},
        {"{warnMutations: 'yes'}", .error = "must be false or true"},
        {"{objectSelector: 'a in ('}", .error = "objectSelector: "},
        {"{kubernetesVersion: '2'}", .error = "kubernetesVersion: must be 1.22"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        UsherConfig config;
        Diag diag = {0};
        bool read = usher_config_read(test_arena(), STR("usher"), STR("own"),
                                      test_yaml(cases[i].data), &config, &diag);
        assert_int_equal(read, !cases[i].error);
        Buf excluded = buf_in(test_arena());
        for (size_t j = 0; read && j < config.options.excluded_namespaces.len; j++)
            buf_printf(&excluded, "%.*s ", STR_ARG(config.options.excluded_namespaces.items[j]));
        if (read)
            expect_text(cases[i].data, buf_str(&excluded), cases[i].excluded);
        else
            expect_contains(cases[i].data, str_from(diag.message), cases[i].error);
    }
}

static void sources_count_only_names_and_data(void **state) {
    (void)state;
    Arena *arena = test_arena();
    Value a = test_config_map("a", "1"), b = test_config_map("b", "2");
    Value other = test_yaml("{metadata: {name: kube-root-ca.crt}, data: {a: b}}");
    Value config = test_yaml("{metadata: {name: usher-config}, data: {mode: warn}}");
    Str plain = config_map_digest(arena, STR("usher"), ALL(a, b));
    // An installer of one release must recognise what a server of another has registered.
    expect_text("pinned", plain, "62087e35e406b31b1738d2e35108ae2b");
    assert_true(
        str_eq(plain, config_map_digest(arena, STR("usher"), ALL(made_at(b, "x"), other, a))));
    assert_false(str_eq(plain, config_map_digest(arena, STR("usher"), ALL(a, b, config))));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(last_good_version_replaces_an_invalid_source),
        cmocka_unit_test(only_a_controller_takes_its_names_from_policies),
        cmocka_unit_test(older_config_map_keeps_a_name),
        cmocka_unit_test(a_binding_stays_registered_only_while_its_source_is_invalid),
        cmocka_unit_test(config_is_checked),
        cmocka_unit_test(sources_count_only_names_and_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
