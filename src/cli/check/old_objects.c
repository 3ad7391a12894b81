#include "cli/check/old_objects.h"

#include "source/objects.h"

static Str name_of(Value object) {
    Str name = value_text(object, "metadata.name");
    return name.len ? name : value_text(object, "metadata.generateName");
}

static Value identity_of(Arena *arena, const OldObjects *all, Value object,
                         const ClusterView *view) {
    Gvk gvk = gvk_of(object);
    KindInfo kind = {.namespaced = true};
    view->kind(view->self, arena, gvk, &kind);
    Str home = value_text(object, "metadata.namespace");
    home = !kind.namespaced ? STR("") : home.len ? home : all->default_namespace;
    return value_string(str_format(arena, "%.*s\n%.*s\n%.*s\n%.*s", STR_ARG(gvk.group),
                                   STR_ARG(gvk.kind), STR_ARG(home), STR_ARG(name_of(object))));
}

bool old_objects_read(Arena *arena, const StrVec *paths, Str default_namespace,
                      const ClusterView *view, OldObjects *out, DiagVec *warnings, Diag *diag) {
    *out = (OldObjects){.places.arena = arena, .default_namespace = default_namespace};
    for (size_t i = 0; i < paths->len; i++)
        if (!objects_read(arena, paths->items[i], &out->objects, warnings, diag))
            return false;
    for (size_t i = 0; i < out->objects.len; i++) {
        Node object = out->objects.items[i];
        Value identity = identity_of(arena, out, object.value, view);
        if (value_exists(map_find(&out->places, identity)))
            return diag_fail(
                diag, node_path(object, "metadata.name").span, "--old has a second %.*s '%.*s'",
                STR_ARG(value_text(object.value, "kind")), STR_ARG(name_of(object.value)));
        map_put(&out->places, identity, value_int((int64_t)i));
    }
    return !arena->exhausted || diag_no_memory(diag);
}

bool old_objects_take(Arena *scratch, OldObjects *all, Node manifest, const ClusterView *view,
                      Value *out, Diag *diag) {
    *out = NO_VALUE;
    if (all->objects.len == 0)
        return true;
    Value place = map_find(&all->places, identity_of(scratch, all, manifest.value, view));
    if (!value_exists(place))
        return true;
    all->any_taken = true;
    *out = all->objects.items[place.integer].value;
    Node version = node_field(manifest, "apiVersion");
    if (value_equal(version.value, value_field(*out, "apiVersion")))
        return true;
    KindInfo kind = {0};
    view->kind(view->self, scratch, gvk_of(manifest.value), &kind);
    if (kind.conversion == CONVERSION_API_VERSION_ONLY) {
        *out = value_with(scratch, *out, STR("apiVersion"), version.value);
        return true;
    }
    diag_set_fix(diag, "get the old object from the cluster in this version");
    return diag_fail(diag, version.span,
                     "--old has this object as %.*s, and only a cluster can convert it",
                     STR_ARG(value_text(*out, "apiVersion")));
}

bool old_objects_are_unused(const OldObjects *all, Diag *diag) {
    if (all->any_taken || all->objects.len == 0)
        return false;
    diag_set(diag, node_path(all->objects.items[0], "metadata.name").span,
             "no manifest has the kind, namespace and name of an object in --old, so none was "
             "checked as an update");
    return true;
}
