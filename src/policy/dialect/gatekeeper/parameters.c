// A constraint's parameters. Gatekeeper makes a CustomResourceDefinition of each template, so the
// API server prunes, defaults and validates them by the template's schema.
#include "policy/dialect/gatekeeper/internal.h"

#include "k8s/schema/validate.h"

#define PRESERVES "x-kubernetes-preserve-unknown-fields"

// A legacy schema prunes nothing at any level. schema_check_openapi has limited the depth.
static Value without_pruning(Arena *arena, Value schema) {
    if (schema.kind != VALUE_MAP)
        return schema;
    Value written = value_field(schema, "properties");
    MapBuilder properties = {.arena = arena}, out = map_builder_from(arena, schema);
    for (size_t i = 0; i < value_member_count(written); i++)
        map_put(&properties, written.members[i].key,
                without_pruning(arena, written.members[i].value));
    map_set(&out, "properties", map_finish(&properties));
    map_set(&out, "items", without_pruning(arena, value_field(schema, "items")));
    map_set(&out, "additionalProperties",
            without_pruning(arena, value_field(schema, "additionalProperties")));
    map_set(&out, PRESERVES, value_bool(true));
    return map_finish(&out);
}

// The schema of an object that has this field, and any others.
static Value holder_of(Arena *arena, const char *name, Value schema) {
    return MAP_OF(arena, FIELD("type", value_cstr("object")), FIELD(PRESERVES, value_bool(true)),
                  FIELD("properties", MAP_OF(arena, FIELD(name, schema))));
}

static bool is_legacy(Node template, Value validation) {
    Value written = value_field(validation, "legacySchema");
    return value_is_set(written) ? written.boolean : !str_is(gvk_of(template.value).version, "v1");
}

bool gatekeeper_read_parameters(PolicyReader *reader, Node template, GatekeeperParameters *out) {
    Arena *arena = reader->arena;
    Node validation = node_path(template, "spec.crd.spec.validation");
    Node schema = node_field(validation, "openAPIV3Schema");
    bool is_loose = is_legacy(template, validation.value);
    if (!value_is_set(schema.value))
        return true;
    if (!schema_check_openapi(arena, schema, !is_loose, reader->diag))
        return false;
    out->openapi = schema.value;
    Value parameters = is_loose ? without_pruning(arena, schema.value) : schema.value;
    Value root = holder_of(arena, "spec", holder_of(arena, "parameters", parameters));
    Value version = MAP_OF(arena, FIELD("name", value_cstr("v1")),
                           FIELD("schema", MAP_OF(arena, FIELD("openAPIV3Schema", root))));
    Value crd = value_with_path(arena, template.value, "spec.versions", LIST_OF(arena, version));
    if (schema_from_crd(arena, crd, STR("v1"), &out->decoder, reader->diag))
        return true;
    reader->diag->span = schema.key_span;
    return false;
}

bool gatekeeper_fill_parameters(PolicyReader *reader, const GatekeeperParameters *schema,
                                Node constraint, Value *out) {
    if (!value_is_set(value_path(constraint.value, "spec.enforcementAction")))
        constraint.value = value_with_path(reader->arena, constraint.value,
                                           "spec.enforcementAction", value_cstr("deny"));
    *out = constraint.value;
    if (!schema->decoder)
        return true;
    size_t first = reader->warnings->len;
    if (!schema_read_manifest(reader->arena, schema->decoder, constraint, out, reader->warnings,
                              reader->diag))
        return false;
    for (Diag *warning = reader->warnings->items; first < reader->warnings->len; first++)
        diag_set(&warning[first], warning[first].span, "%s, so its template does not see it",
                 warning[first].message);
    // A default has no place in the file, and is then reported at the map that it was added to.
    constraint.value = *out;
    Node parameters = node_path(constraint, "spec.parameters");
    return !value_exists(parameters.value) ||
           schema_validate(reader->arena, schema->openapi, parameters, "spec.parameters",
                           reader->diag);
}
