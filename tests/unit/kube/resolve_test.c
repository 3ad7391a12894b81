// The names that kubectl has for a resource.
#include "kube/discovery.h"
#include "support/test.h"

// clang-format off
static const char *const lists[] = {
    "{groupVersion: v1, resources: [{name: services, kind: Service, shortNames: [svc]}]}",
    "{groupVersion: a.test/v1, resources: [{name: cogs, kind: Cog, singularName: wheel, shortNames: [deploy, gear]}, {name: services, kind: Service}]}",
    "{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment, shortNames: [deploy]}]}",
    "{groupVersion: b.test/v1, resources: [{name: cogs, kind: Cog}, {name: gears, kind: Gear}]}",
};

static const struct {
    const char *name, *want;
} cases[] = {
    {"SVC", "services."}, {"service", "services."}, {"services.v1", "services."},
    {"services.a.test", "services.a.test"}, {"Service.v1.a.test", "services.a.test"},
    {"deploy", "deployments.apps"}, {"deploy.a.test", "cogs.a.test"}, {"wheel", "cogs.a.test"},
    {"gear", "gears.b.test"}, {"cog", "cogs.a.test or b.test"},
    {"cogs.v2.a.test", ""}, {"", ""}, {".apps", ""},
};
// clang-format on

static void test_names(void **state) {
    (void)state;
    KubeDiscovery discovery = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        assert_true(kube_discovery_add_list(test_arena(), test_yaml(lists[i]), &discovery));
    for (size_t i = 0; i < discovery.resources.len; i++)
        discovery.resources.items[i].preferred = true;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const KubeResource *rival;
        const KubeResource *found =
            kube_discovery_resolve(&discovery, str_from(cases[i].name), &rival);
        Buf got = buf_in(test_arena());
        if (found)
            buf_printf(&got, "%.*s.%.*s", STR_ARG(found->info.resource),
                       STR_ARG(found->info.gvk.group));
        if (rival)
            buf_printf(&got, " or %.*s", STR_ARG(rival->info.gvk.group));
        expect_text(cases[i].name, buf_str(&got), cases[i].want);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_names)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
