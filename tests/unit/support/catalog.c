#include "support/catalog.h"

#include "data/build.h"
#include "source/config_map.h"
#include "source/well_known.h"
#include "support/test.h"

const char *test_policy(const char *name, const char *match, const char *spec,
                        const char *binding) {
    bool mutating = strstr(spec, "mutations");
    const char *kind = mutating ? "Mutating" : "Validating", *version = mutating ? "v1beta1" : "v1";
    const char *body = mutating ? "" : "validations: [{expression: 'false'}], ";
    const char *actions =
        mutating || strstr(binding, "validationActions") ? "" : "validationActions: [Deny], ";
    return str_format(test_arena(),
                      "---\napiVersion: admissionregistration.k8s.io/%s\n"
                      "kind: %sAdmissionPolicy\nmetadata: {name: %s}\n"
                      "spec: {%smatchConstraints: %s, %s}\n"
                      "---\napiVersion: admissionregistration.k8s.io/%s\n"
                      "kind: %sAdmissionPolicyBinding\nmetadata: {name: %s}\n"
                      "spec: {policyName: %s, %s%s}\n",
                      version, kind, name, body, match, spec, version, kind, name, name, actions,
                      binding)
        .ptr;
}

Value test_config_map(const char *name, const char *text) {
    Arena *arena = test_arena();
    Value labels = MAP_OF(arena, FIELD(USHER_POLICY_LABEL, value_cstr("")));
    return MAP_OF(
        arena,
        FIELD("metadata", MAP_OF(arena, FIELD("name", value_cstr(name)), FIELD("labels", labels))),
        FIELD("data", MAP_OF(arena, FIELD("p.yaml", value_cstr(text)))));
}

const Catalog *test_catalog(const char *config, Value config_maps, const Catalog *previous) {
    CatalogInput input = {.sources = config_map_sources(test_arena(), STR("usher"), config_maps),
                          .previous = previous};
    Catalog *catalog = ARENA_NEW(test_arena(), Catalog, 1);
    Diag diag = {0};
    if (!catalog ||
        !usher_config_read(test_arena(), STR("usher"), STR("usher-system"), test_yaml(config),
                           &input.config, &diag) ||
        !catalog_load(test_arena(), &input, catalog, &diag))
        fail_msg("cannot load the catalog: %s", diag.message);
    return catalog;
}
