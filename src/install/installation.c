#include "install/installation.h"

#include "data/build.h"
#include "k8s/object.h"

#define CONTROLLER_APP "usher" USHER_CONTROLLER_SUFFIX

Str install_name(Arena *arena, InstallId id, const char *suffix) {
    return str_format(arena, "%.*s%s", STR_ARG(id.name), suffix);
}

Value install_pod_labels(Arena *arena, InstallId id) {
    return MAP_OF(arena, FIELD(LABEL_NAME, value_cstr("usher")),
                  FIELD(LABEL_INSTANCE, value_string(id.name)));
}

Value install_controller_labels(Arena *arena, InstallId id) {
    return MAP_OF(arena, FIELD(LABEL_NAME, value_cstr(CONTROLLER_APP)),
                  FIELD(LABEL_INSTANCE, value_string(id.name)));
}

Value install_labels(Arena *arena, InstallId id) {
    MapBuilder labels = map_builder_from(arena, install_pod_labels(arena, id));
    map_set(&labels, LABEL_MANAGED_BY, value_cstr("usher"));
    map_set(&labels, USHER_NAMESPACE_LABEL, value_string(id.namespace_name));
    return map_finish(&labels);
}

Value install_object(Arena *arena, InstallId id, const char *api_version, const char *kind,
                     Str namespace_name, Str name) {
    Value metadata = MAP_OF(arena, FIELD("name", value_string(name)),
                            FIELD("namespace", value_string_or_absent(namespace_name)),
                            FIELD("labels", install_labels(arena, id)));
    return MAP_OF(arena, FIELD("apiVersion", value_cstr(api_version)),
                  FIELD("kind", value_cstr(kind)), FIELD("metadata", metadata));
}

static bool has_label(Value object, const char *key, Str wanted) {
    return str_eq(install_label(object, key), wanted);
}

bool install_is_part(InstallId id, Value object) {
    return has_label(object, LABEL_NAME, STR("usher")) &&
           has_label(object, LABEL_INSTANCE, id.name);
}

bool install_is_controller_part(InstallId id, Value object) {
    return has_label(object, LABEL_NAME, STR(CONTROLLER_APP)) &&
           has_label(object, LABEL_INSTANCE, id.name);
}

bool install_owns(InstallId id, Value object) {
    return install_is_part(id, object) && has_label(object, LABEL_MANAGED_BY, STR("usher")) &&
           has_label(object, USHER_NAMESPACE_LABEL, id.namespace_name);
}

bool install_may_prune(InstallId id, Value object) {
    Str name = object_name(object);
    bool has_own_name = str_take_prefix(&name, id.name) && (name.len == 0 || name.ptr[0] == '-');
    return install_owns(id, object) &&
           (has_own_name || has_label(object, LABEL_PARAM, STR("true"))) &&
           value_item_count(value_path(object, "metadata.ownerReferences")) == 0;
}

Str install_describe(Arena *arena, InstallId id, Value object) {
    Str namespace_name = object_namespace(object);
    if (str_eq(namespace_name, id.namespace_name))
        namespace_name = STR("");
    return str_format(arena, "%.*s %.*s%s%.*s", STR_ARG(value_text(object, "kind")),
                      STR_ARG(namespace_name), namespace_name.len ? "/" : "",
                      STR_ARG(object_name(object)));
}
