#include "offline/layered_view.h"

#include "data/build.h"
#include "k8s/lookup.h"
#include "k8s/object.h"

// *out is an empty list if the files hold no such object.
static Fact list_files(const LayeredView *layers, Arena *arena, Gvk gvk, Str namespace_name,
                       Value *out) {
    FileView state = {layers->files};
    ClusterView files = file_view(&state);
    return files.list(files.self, arena, gvk, namespace_name, out);
}

static bool files_hold_kind(const LayeredView *layers, Arena *arena, Gvk gvk) {
    Value objects = NO_VALUE;
    return list_files(layers, arena, gvk, STR(""), &objects).state != FACT_KNOWN ||
           value_item_count(objects) > 0;
}

static bool is_only_in_files(const LayeredView *layers, Arena *arena, Gvk gvk) {
    KindInfo info;
    return files_hold_kind(layers, arena, gvk) &&
           layers->cluster.kind(layers->cluster.self, arena, gvk, &info).state == FACT_MISSING;
}

static Fact view_kind(void *self, Arena *arena, Gvk gvk, KindInfo *out) {
    const LayeredView *layers = self;
    Fact fact = layers->cluster.kind(layers->cluster.self, arena, gvk, out);
    if (fact.state != FACT_MISSING || !files_hold_kind(layers, arena, gvk))
        return fact;
    FileView state = {layers->files};
    return file_view(&state).kind(&state, arena, gvk, out);
}

static Fact view_custom_resource(void *self, Arena *arena, Gvk name, KindInfo *out) {
    const LayeredView *layers = self;
    Fact fact = layers->cluster.custom_resource(layers->cluster.self, arena, name, out);
    if (fact.state != FACT_MISSING)
        return fact;
    FileView state = {layers->files};
    Fact given = file_view(&state).custom_resource(&state, arena, name, out);
    return files_hold_kind(layers, arena, out->gvk) ? given : fact;
}

static Fact view_image(void *self, Arena *arena, const ImageQuestion *question, ImageAnswer *out) {
    const LayeredView *layers = self;
    FileView state = {layers->files, .registries = {layers->cluster.self, layers->cluster.image}};
    return file_view(&state).image(&state, arena, question, out);
}

static Fact view_get(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out) {
    const LayeredView *layers = self;
    if (files_hold_kind(layers, arena, gvk)) {
        FileView state = {layers->files};
        Fact fact = file_view(&state).get(&state, arena, gvk, namespace_name, name, out);
        if ((fact.state != FACT_MISSING && state.assumptions.len == 0) ||
            is_only_in_files(layers, arena, gvk))
            return fact;
    }
    return layers->cluster.get(layers->cluster.self, arena, gvk, namespace_name, name, out);
}

// Both lists are ordered by namespace and name. An object in `over` replaces its namesake in
// `under`.
static Value merge(Arena *arena, Value over, Value under) {
    ListBuilder merged = {.arena = arena};
    size_t i = 0, j = 0;
    while (i < over.len || j < under.len) {
        int order = i == over.len    ? 1
                    : j == under.len ? -1
                                     : object_compare_names(&over.items[i], &under.items[j]);
        list_add(&merged, order <= 0 ? over.items[i] : under.items[j]);
        i += order <= 0;
        j += order >= 0;
    }
    return list_finish(&merged);
}

static Fact view_list(void *self, Arena *arena, Gvk gvk, Str namespace_name, Value *out) {
    const LayeredView *layers = self;
    Fact fact = list_files(layers, arena, gvk, namespace_name, out);
    if (fact.state != FACT_KNOWN || is_only_in_files(layers, arena, gvk))
        return fact;
    Value given = *out;
    fact = layers->cluster.list(layers->cluster.self, arena, gvk, namespace_name, out);
    if (fact.state == FACT_KNOWN && value_item_count(given) > 0)
        *out = merge(arena, given, *out);
    return fact;
}

// An object in the files hides the cluster's even if its own labels fail the selector, so the
// selector is applied after the merge.
static Fact view_look_up(void *self, Arena *arena, const CelLookup *lookup, Value *out) {
    const LayeredView *layers = self;
    Value given;
    Fact fact = list_files(layers, arena, lookup_kind(lookup), lookup->namespace_name, &given);
    if (fact.state != FACT_KNOWN)
        return fact;
    *out = value_list(NULL, 0);
    if (!is_only_in_files(layers, arena, lookup_kind(lookup)))
        fact = lookup_find(arena, &layers->cluster, lookup, out);
    if (fact.state == FACT_KNOWN && value_item_count(given) > 0)
        *out = lookup_filter(arena, lookup, merge(arena, given, *out));
    return fact;
}

static Fact view_versions(void *self, Arena *arena, Str group, Str resource, KindInfoVec *out) {
    const ClusterView *cluster = &((LayeredView *)self)->cluster;
    return cluster->versions(cluster->self, arena, group, resource, out);
}

static Fact view_schema(void *self, Arena *arena, Gvk gvk, const Schema **out) {
    const ClusterView *cluster = &((LayeredView *)self)->cluster;
    return cluster->schema(cluster->self, arena, gvk, out);
}

static Fact view_review_access(void *self, Arena *arena, Value spec, Value *out) {
    const ClusterView *cluster = &((LayeredView *)self)->cluster;
    return cluster->review_access(cluster->self, arena, spec, out);
}

// An object in the files hides the one in the cluster, so a fresh read of that one must not count.
static bool is_in_files(const LayeredView *layers, Arena *arena, Value object) {
    FileView state = {layers->files};
    Value given;
    return files_hold_kind(layers, arena, gvk_of(object)) &&
           file_view(&state)
                   .get(&state, arena, gvk_of(object), object_namespace(object),
                        object_name(object), &given)
                   .state == FACT_KNOWN &&
           state.assumptions.len == 0;
}

static bool view_recheck_namespace(void *self, Arena *arena, Value *object) {
    const ClusterView *cluster = &((LayeredView *)self)->cluster;
    return is_in_files(self, arena, *object) ||
           cluster->recheck_namespace(cluster->self, arena, object);
}

static Value view_recheck_params(void *self, Arena *arena, const KindInfo *kind, Str namespace_name,
                                 Str name, Value selector) {
    const ClusterView *cluster = &((LayeredView *)self)->cluster;
    Value found =
        is_only_in_files(self, arena, kind->gvk)
            ? NO_VALUE
            : cluster->recheck_params(cluster->self, arena, kind, namespace_name, name, selector);
    ListBuilder visible = {.arena = arena};
    for (size_t i = 0; i < value_item_count(found); i++)
        if (!is_in_files(self, arena, found.items[i]))
            list_add(&visible, found.items[i]);
    return value_exists(found) ? list_finish(&visible) : NO_VALUE;
}

ClusterView layered_view(LayeredView *layers) {
    return (ClusterView){
        .self = layers,
        .kind = view_kind,
        .versions = view_versions,
        .schema = view_schema,
        .get = view_get,
        .list = view_list,
        .review_access = view_review_access,
        .time_zone = layers->cluster.time_zone,
        .look_up = view_look_up,
        .custom_resource = layers->cluster.custom_resource ? view_custom_resource : NULL,
        .image = view_image,
        .recheck_namespace = layers->cluster.recheck_namespace ? view_recheck_namespace : NULL,
        .recheck_params = layers->cluster.recheck_params ? view_recheck_params : NULL,
        .pending = layers->cluster.pending};
}
