#include "offline/old_objects.h"

#include "k8s/object.h"

static Str name_of(Value object) {
    Str name = object_name(object);
    return name.len ? name : value_text(object, "metadata.generateName");
}

static KindInfo kind_of(Arena *arena, const OldObjects *old, Value object) {
    FileView state = {.cluster = old->cluster};
    ClusterView view = file_view(&state);
    KindInfo kind = {.namespaced = true};
    view.kind(view.self, arena, gvk_of(object), &kind);
    return kind;
}

static Value identity_of(Arena *arena, const OldObjects *old, Value object) {
    Gvk gvk = gvk_of(object);
    Str namespace_name = object_namespace(object);
    if (!kind_of(arena, old, object).namespaced)
        namespace_name = STR("");
    else if (namespace_name.len == 0)
        namespace_name = old->default_namespace;
    return value_string(str_format(arena, "%.*s\n%.*s\n%.*s\n%.*s", STR_ARG(gvk.group),
                                   STR_ARG(gvk.kind), STR_ARG(namespace_name),
                                   STR_ARG(name_of(object))));
}

bool old_objects_index(Arena *arena, OldObjects *old, Diag *diag) {
    old->index.arena = arena;
    for (size_t i = 0; i < old->objects.len; i++) {
        Node object = old->objects.items[i];
        Value identity = identity_of(arena, old, object.value);
        if (value_exists(map_find(&old->index, identity)))
            return diag_fail(
                diag, node_path(object, "metadata.name").span, "--old has a second %.*s '%.*s'",
                STR_ARG(value_text(object.value, "kind")), STR_ARG(name_of(object.value)));
        map_put(&old->index, identity, value_int((int64_t)i));
    }
    return !arena->exhausted || diag_no_memory(diag);
}

bool old_objects_take(Arena *scratch, OldObjects *old, Node manifest, Value *out, Diag *diag) {
    *out = NO_VALUE;
    if (old->objects.len == 0)
        return true;
    Value place = map_find(&old->index, identity_of(scratch, old, manifest.value));
    if (!value_exists(place))
        return true;
    old->any_taken = true;
    *out = old->objects.items[place.integer].value;
    Node version = node_field(manifest, "apiVersion");
    if (value_equal(version.value, value_field(*out, "apiVersion")))
        return true;
    if (kind_of(scratch, old, manifest.value).conversion == CONVERSION_API_VERSION_ONLY) {
        *out = value_with(scratch, *out, STR("apiVersion"), version.value);
        return true;
    }
    diag_set_fix(diag, "get the old object from the cluster in this version");
    return diag_fail(diag, version.span,
                     "--old has this object as %.*s, and only a cluster can convert it",
                     STR_ARG(value_text(*out, "apiVersion")));
}

bool old_objects_are_unused(const OldObjects *old, Diag *diag) {
    if (old->any_taken || old->objects.len == 0)
        return false;
    diag_set(diag, node_path(old->objects.items[0], "metadata.name").span,
             "no manifest has the kind, namespace and name of an object in --old, so none was "
             "checked as an update");
    return true;
}
