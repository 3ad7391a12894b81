#include "k8s/lookup.h"

#include "data/build.h"
#include "data/selector.h"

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
// cluster holds. So it is an error, and not an empty answer.
static Fact check_scope(Arena *arena, const ClusterView *view, const CelLookup *lookup) {
    bool has_namespace = lookup->namespace_name.len > 0;
    if (!has_namespace && !lookup->by_name)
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

Value lookup_answer(Arena *arena, const ClusterView *view, const CelLookup *lookup) {
    Value found = NO_VALUE;
    Fact fact = lookup_find(arena, view, lookup, &found);
    if (fact.state == FACT_KNOWN && value_item_count(found) == 0)
        fact = check_scope(arena, view, lookup);
    if (fact.state == FACT_KNOWN)
        return found;
    return cel_error_from(
        str_format(arena, "usher.%s: %.*s", lookup->by_name ? "get" : "list", STR_ARG(fact.error)));
}
