#include "k8s/lookup.h"

#include "data/build.h"
#include "data/selector.h"

Gvk lookup_kind(const CelLookup *lookup) {
    KindInfo builtin;
    if (lookup->kind.len == 0 &&
        kinds_builtin_resource(lookup->group, lookup->version, lookup->resource, &builtin))
        return builtin.gvk;
    return (Gvk){lookup->group, lookup->version, lookup->kind};
}

Fact lookup_resolve(Arena *arena, const ClusterView *view, const CelLookup *lookup, KindInfo *out) {
    Gvk name = lookup_kind(lookup);
    Fact fact = {FACT_MISSING};
    if (name.kind.len > 0) {
        fact = view->kind(view->self, arena, name, out);
    } else {
        name.kind = lookup->resource;
        if (view->custom_resource)
            fact = view->custom_resource(view->self, arena, name, out);
    }
    if (fact.state == FACT_MISSING)
        fact.error = str_format(arena, "the cluster does not serve %.*s %.*s",
                                STR_ARG(gvk_api_version(arena, name)), STR_ARG(name.kind));
    return fact;
}

static bool is_asked_for(const CelLookup *lookup, Value metadata) {
    if (!lookup->by_name)
        return selector_matches(lookup->selector, value_field(metadata, "labels"));
    return str_eq(value_text(metadata, "name"), lookup->name) &&
           str_eq(value_text(metadata, "namespace"), lookup->namespace_name);
}

Value lookup_filter(Arena *arena, const CelLookup *lookup, Value objects) {
    ListBuilder kept = {.arena = arena};
    for (size_t i = 0; i < value_item_count(objects); i++) {
        Value object = objects.items[i], metadata = value_field(object, "metadata");
        if (!is_asked_for(lookup, metadata))
            continue;
        if (value_exists(value_field(metadata, "managedFields")))
            object = value_with_path(arena, object, "metadata.managedFields", NO_VALUE);
        list_add(&kept, object);
    }
    return list_finish(&kept);
}

Fact lookup_find(Arena *arena, const ClusterView *view, const CelLookup *lookup, Value *out) {
    if (view->look_up)
        return view->look_up(view->self, arena, lookup, out);
    Value all = NO_VALUE;
    Fact fact = view->list(view->self, arena, lookup_kind(lookup), lookup->namespace_name, &all);
    *out = lookup_filter(arena, lookup, all);
    if (fact.state == FACT_MISSING)
        fact.error = str_format(arena, "the cluster does not serve %.*s", STR_ARG(lookup->kind));
    return fact;
}

// A lookup with a namespace for a cluster-scoped kind, or the reverse, finds nothing whatever the
// cluster holds. So it is an error, and not an empty answer. Only a request for one object is
// different: the API server answers that there is no such object.
static Fact check_scope(Arena *arena, const ClusterView *view, const CelLookup *lookup) {
    bool has_namespace = lookup->namespace_name.len > 0;
    if (lookup->by_name ? lookup->acts_as_request : !has_namespace)
        return (Fact){FACT_KNOWN};
    KindInfo info;
    Fact fact = view->kind(view->self, arena, lookup_kind(lookup), &info);
    if (fact.state != FACT_KNOWN || info.guessed || info.namespaced == has_namespace)
        return (Fact){FACT_KNOWN};
    return (Fact){FACT_FAILED,
                  str_format(arena, "%.*s is %s", STR_ARG(lookup->kind),
                             has_namespace ? "cluster-scoped, so the namespace must be ''"
                                           : "namespaced, and the namespace is ''")};
}

Fact lookup_answer(Arena *arena, const ClusterView *view, const CelLookup *lookup, Value *out) {
    CelLookup resolved = *lookup;
    resolved.kind = lookup_kind(lookup).kind;
    if (resolved.kind.len > 0) {
        resolved.resource = STR("");
    } else {
        KindInfo info;
        Fact fact = lookup_resolve(arena, view, lookup, &info);
        if (fact.state != FACT_KNOWN)
            return fact;
        resolved.kind = info.gvk.kind;
    }
    Fact fact = lookup_find(arena, view, &resolved, out);
    // For a custom resource that no file defines or holds, the file view gives the plural as the
    // kind, and only guesses the scope. That guess must not cause an error.
    if (fact.state == FACT_KNOWN && value_item_count(*out) == 0 &&
        !str_eq(resolved.kind, lookup->resource))
        fact = check_scope(arena, view, &resolved);
    return fact;
}
