#include "k8s/minimal_crd.h"

#include "data/build.h"

#define MINIMAL_ANNOTATION "usher.internal/minimal"

static Value column(Arena *arena, const CrdColumn *row) {
    return MAP_OF(arena, FIELD("name", value_cstr(row->name)), FIELD("type", value_cstr(row->type)),
                  FIELD("jsonPath", value_cstr(row->path)));
}

static Value versions_of(Arena *arena, const MinimalCrd *crd) {
    ListBuilder columns = {.arena = arena}, versions = {.arena = arena};
    for (const CrdColumn *row = crd->columns; row && row->name; row++)
        list_add(&columns, column(arena, row));
    list_add(&columns, column(arena, &(CrdColumn){"Age", "date", ".metadata.creationTimestamp"}));
    Value schema = MAP_OF(arena, FIELD("type", value_cstr("object")),
                          FIELD("x-kubernetes-preserve-unknown-fields", value_bool(true)));
    Value status = crd->has_status ? MAP_OF(arena, FIELD("status", value_empty_map())) : NO_VALUE;
    Value shared = MAP_OF(arena, FIELD("schema", MAP_OF(arena, FIELD("openAPIV3Schema", schema))),
                          FIELD("subresources", status), FIELD("served", value_bool(true)),
                          FIELD("additionalPrinterColumns", list_finish(&columns)));
    for (Str rest = str_from(crd->versions), name; str_next_part(&rest, ' ', &name);) {
        MapBuilder version = map_builder_from(arena, shared);
        map_set(&version, "name", value_string(name));
        map_set(&version, "storage", value_bool(versions.len == 0));
        list_add(&versions, map_finish(&version));
    }
    return list_finish(&versions);
}

Value minimal_crd_make(Arena *arena, const MinimalCrd *crd) {
    Str name = str_format(arena, "%.*s.%.*s", STR_ARG(crd->resource), STR_ARG(crd->group));
    Value metadata =
        MAP_OF(arena, FIELD("name", value_string(name)),
               FIELD("annotations", MAP_OF(arena, FIELD(MINIMAL_ANNOTATION, value_cstr("true")))));
    Value names = MAP_OF(
        arena, FIELD("kind", value_string(crd->kind)), FIELD("plural", value_string(crd->resource)),
        FIELD("shortNames", value_unless_empty(value_word_list(arena, crd->short_name))),
        FIELD("categories", value_unless_empty(value_word_list(arena, crd->category))));
    Value spec = MAP_OF(arena, FIELD("group", value_string(crd->group)), FIELD("names", names),
                        FIELD("scope", value_cstr(crd->is_namespaced ? "Namespaced" : "Cluster")),
                        FIELD("versions", versions_of(arena, crd)));
    return MAP_OF(arena, FIELD("apiVersion", value_cstr(CRD_GROUP "/v1")),
                  FIELD("kind", value_cstr(CRD_KIND)), FIELD("metadata", metadata),
                  FIELD("spec", spec));
}
