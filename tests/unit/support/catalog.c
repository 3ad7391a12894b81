#include "support/catalog.h"

#include "data/build.h"
#include "server/cluster/contract.h"
#include "support/test.h"

const char *test_policy(const char *name, const char *match, const char *spec,
                        const char *binding) {
    const char *actions = strstr(binding, "validationActions") ? "" : "validationActions: [Deny], ";
    return str_format(test_arena(),
                      "---\napiVersion: admissionregistration.k8s.io/v1\n"
                      "kind: ValidatingAdmissionPolicy\nmetadata: {name: %s}\n"
                      "spec: {validations: [{expression: 'false'}], matchConstraints: %s, %s}\n"
                      "---\napiVersion: admissionregistration.k8s.io/v1\n"
                      "kind: ValidatingAdmissionPolicyBinding\nmetadata: {name: %s}\n"
                      "spec: {policyName: %s, %s%s}\n",
                      name, match, spec, name, name, actions, binding)
        .ptr;
}

Value test_config_map(const char *name, const char *text) {
    Arena *arena = test_arena();
    Value labels = MAP_OF(arena, FIELD(CONTRACT_POLICY_LABEL, value_cstr("")));
    return MAP_OF(
        arena,
        FIELD("metadata", MAP_OF(arena, FIELD("name", value_cstr(name)), FIELD("labels", labels))),
        FIELD("data", MAP_OF(arena, FIELD("p.yaml", value_cstr(text)))));
}

const Catalog *test_catalog(const char *config, Value config_maps, const Catalog *previous) {
    CatalogInput input = {.config_maps = config_maps, .previous = previous};
    Catalog *catalog = ARENA_NEW(test_arena(), Catalog, 1);
    Diag diag = {0};
    if (!catalog ||
        !config_read(test_arena(), STR("usher"), STR("usher-system"), test_yaml(config),
                     &input.config, &diag) ||
        !catalog_load(test_arena(), &input, catalog, &diag))
        fail_msg("cannot load the catalog: %s", diag.message);
    return catalog;
}
