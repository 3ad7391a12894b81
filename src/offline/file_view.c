#include "offline/file_view.h"

#include "base/printable.h"
#include "data/build.h"
#include "k8s/lookup.h"
#include "k8s/object.h"
#include "k8s/request.h"
#include "offline/context_document.h"
#include "offline/context_image.h"
#include "offline/rbac_authorizer.h"

#include <stdlib.h>

typedef struct {
    KindInfo info;
    const Schema *schema;
} CustomKind;

typedef struct {
    Gvk gvk;
    Str namespace_name, name;
    Node node;
    size_t given_at; // keeps equal entries in the user's order
} FileObject;

struct FileCluster {
    FileClusterMode mode;
    VEC(CustomKind) kinds; // the versions of one CRD stand together
    // Both arrays are sorted by group, kind, namespace and name, so that a list is a slice of
    // `objects`.
    FileObject *entries;
    Value *objects;
    size_t count;
    const RbacAuthorizer *rbac;
    Value images; // maps a reference to what a registry would say
};

#define KNOWN ((Fact){FACT_KNOWN})

// ---- Looking up ----

// How many parts of the sort key to compare.
typedef enum {
    BY_KIND = 2,
    BY_NAMESPACE,
    BY_NAME,
} KeyPart;

static int compare_to_depth(const FileObject *a, const FileObject *b, KeyPart depth) {
    const Str left[] = {a->gvk.group, a->gvk.kind, a->namespace_name, a->name};
    const Str right[] = {b->gvk.group, b->gvk.kind, b->namespace_name, b->name};
    int order = 0;
    for (size_t i = 0; i < (size_t)depth && order == 0; i++)
        order = str_compare(left[i], right[i]);
    return order;
}

// The index of the first entry whose comparison with `key` gives `least` or more.
static size_t find_bound(const FileCluster *cluster, const FileObject *key, KeyPart depth,
                         int least) {
    size_t low = 0, high = cluster->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_to_depth(&cluster->entries[middle], key, depth) < least)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Gives the objects that match `key`, in the API versions in which the files have them.
static Value find_objects(const FileCluster *cluster, FileObject key, KeyPart depth) {
    size_t first = find_bound(cluster, &key, depth, 0);
    return value_list(cluster->objects + first, find_bound(cluster, &key, depth, 1) - first);
}

static const CustomKind *find_custom_kind(const FileCluster *cluster, Gvk gvk) {
    for (size_t i = 0; i < cluster->kinds.len; i++)
        if (gvk_eq(cluster->kinds.items[i].info.gvk, gvk))
            return &cluster->kinds.items[i];
    return NULL;
}

static bool find_kind(const FileCluster *cluster, Gvk gvk, KindInfo *out) {
    if (kinds_builtin(gvk, out))
        return true;
    const CustomKind *custom = find_custom_kind(cluster, gvk);
    if (custom)
        *out = custom->info;
    return custom != NULL;
}

static const Schema *find_schema(const FileCluster *cluster, Gvk gvk) {
    const CustomKind *custom = find_custom_kind(cluster, gvk);
    return custom ? custom->schema : schema_builtin(gvk);
}

// ---- Building ----

static bool is_crd(Gvk gvk) {
    return str_is(gvk.group, "apiextensions.k8s.io") &&
           str_is(gvk.kind, "CustomResourceDefinition");
}

// `matchPolicy: Equivalent` also considers the versions that a CRD does not serve.
static Value with_all_versions_served(Arena *arena, Value crd) {
    Value versions = value_path(crd, "spec.versions");
    ListBuilder served = {.arena = arena};
    for (size_t i = 0; i < value_item_count(versions); i++)
        list_add(&served, value_with(arena, versions.items[i], STR("served"), value_bool(true)));
    return value_with_path(arena, crd, "spec.versions", list_finish(&served));
}

static bool add_crd(Arena *arena, FileCluster *cluster, Node crd, Diag *diag) {
    KindInfoVec versions = {0};
    if (!kinds_of_crd(arena, with_all_versions_served(arena, crd.value), &versions))
        return diag_no_memory(diag);
    for (size_t i = 0; i < versions.len; i++) {
        CustomKind kind = {versions.items[i]};
        if (find_custom_kind(cluster, kind.info.gvk))
            continue;
        if (!schema_from_crd(arena, crd.value, kind.info.gvk.version, &kind.schema, diag)) {
            diag->span = node_path(crd, "metadata.name").span;
            return false;
        }
        if (!VEC_PUSH(arena, &cluster->kinds, kind))
            return diag_no_memory(diag);
    }
    return true;
}

static Value with_name_label(Arena *arena, Value namespace_object, Str name) {
    Value labels = value_with(arena, object_labels(namespace_object), STR(NAMESPACE_NAME_LABEL),
                              value_string(name));
    return value_with_path(arena, namespace_object, "metadata.labels", labels);
}

// Gives the object the defaults that `kubectl apply` would, and a namespace that fits its scope.
static bool store(Arena *arena, const FileCluster *cluster, FileObject *entry, Diag *diag) {
    Value *object = &entry->node.value;
    KindInfo info;
    if (!find_kind(cluster, entry->gvk, &info) || is_crd(entry->gvk))
        return true;
    if (info.namespaced != (entry->namespace_name.len > 0) &&
        !(info.namespaced && cluster->mode == FILE_CLUSTER_AS_CONTEXT)) {
        entry->namespace_name = str_from(info.namespaced ? "default" : "");
        *object = value_with_path(arena, *object, "metadata.namespace",
                                  info.namespaced ? value_string(entry->namespace_name) : NO_VALUE);
    }
    if (gvk_eq(entry->gvk, NAMESPACE_KIND))
        *object = with_name_label(arena, *object, entry->name);
    const Schema *schema =
        cluster->mode == FILE_CLUSTER_AS_APPLIED ? find_schema(cluster, entry->gvk) : NULL;
    if (schema && !schema_decode(arena, schema, NO_VALUE, *object, false, object, diag))
        return diag_fail(diag, node_path(entry->node, "metadata.name").span,
                         "a cluster would refuse this %.*s: %s", STR_ARG(entry->gvk.kind),
                         diag->message);
    return true;
}

static bool read_entry(Node node, FileObject *out, Diag *diag) {
    *out = (FileObject){.gvk = gvk_of(node.value),
                        .namespace_name = object_namespace(node.value),
                        .name = object_name(node.value),
                        .node = node};
    const char *missing = out->gvk.version.len == 0 ? "apiVersion"
                          : out->gvk.kind.len == 0  ? "kind"
                          : out->name.len == 0      ? "metadata.name"
                                                    : NULL;
    return !missing ||
           diag_fail(diag, node.span, "this is not a Kubernetes object: it has no %s", missing);
}

static int compare_entries(const void *left, const void *right) {
    const FileObject *a = left, *b = right;
    int order = compare_to_depth(a, b, BY_NAME);
    return order ? order : ORDER(a->given_at, b->given_at);
}

// The same object may be given twice, as when a folder holds both policies and their params.
static bool drop_repeats(FileCluster *cluster, size_t given, Diag *diag) {
    for (size_t i = 0; i < given; i++) {
        const FileObject *entry = &cluster->entries[i];
        const FileObject *last = cluster->count ? &cluster->entries[cluster->count - 1] : NULL;
        if (!last || compare_to_depth(last, entry, BY_NAME) != 0) {
            cluster->objects[cluster->count] = entry->node.value;
            cluster->entries[cluster->count++] = *entry;
        } else if (cluster->mode == FILE_CLUSTER_AS_APPLIED &&
                   !value_equal(last->node.value, entry->node.value)) {
            Span first = last->node.span;
            if (first.source)
                diag_set_fix(diag, "keep one; the first is at %.*s:%zu",
                             STR_ARG(first.source->name), span_position(first).line);
            return diag_fail(diag, node_path(entry->node, "metadata.name").span,
                             "there is a second, different %.*s '%.*s'", STR_ARG(entry->gvk.kind),
                             STR_ARG(entry->name));
        }
    }
    return true;
}

static Value rbac_objects(const FileCluster *cluster, const char *kind) {
    FileObject key = {{STR("rbac.authorization.k8s.io"), STR(""), str_from(kind)}};
    return find_objects(cluster, key, BY_KIND);
}

static bool read_entries(Arena *arena, FileCluster *cluster, const NodeVec *objects, Diag *diag) {
    for (size_t i = 0; i < objects->len; i++) {
        FileObject *entry = &cluster->entries[i];
        if (!read_entry(objects->items[i], entry, diag) ||
            (is_crd(entry->gvk) && !add_crd(arena, cluster, entry->node, diag)))
            return false;
        entry->given_at = i;
    }
    for (size_t i = 0; i < objects->len; i++)
        if (!store(arena, cluster, &cluster->entries[i], diag))
            return false;
    qsort(cluster->entries, objects->len, sizeof(FileObject), compare_entries);
    return drop_repeats(cluster, objects->len, diag);
}

static bool unpack_contexts(const NodeVec *documents, NodeVec *objects, MapBuilder *images,
                            Diag *diag) {
    for (size_t i = 0; i < documents->len; i++) {
        Node document = documents->items[i];
        if (context_document_is(document.value)) {
            if (!context_document_read(document, objects, images, diag))
                return false;
        } else if (!VEC_PUSH(images->arena, objects, document)) {
            return diag_no_memory(diag);
        }
    }
    return true;
}

bool file_cluster_build(Arena *arena, const NodeVec *documents, const FileCluster **out,
                        Diag *diag) {
    return file_cluster_build_as(arena, documents, FILE_CLUSTER_AS_APPLIED, out, diag);
}

bool file_cluster_build_as(Arena *arena, const NodeVec *documents, FileClusterMode mode,
                           const FileCluster **out, Diag *diag) {
    NodeVec unpacked = {0};
    MapBuilder images = {.arena = arena};
    // A server keeps this arena, so the list is copied only if that is needed.
    const NodeVec *objects = documents;
    for (size_t i = 0; i < documents->len; i++)
        if (context_document_is(documents->items[i].value))
            objects = &unpacked;
    if (objects == &unpacked && !unpack_contexts(documents, &unpacked, &images, diag))
        return false;
    FileCluster *cluster = ARENA_NEW(arena, FileCluster, 1);
    FileObject *entries = ARENA_NEW(arena, FileObject, objects->len);
    Value *values = ARENA_NEW(arena, Value, objects->len);
    if (!cluster || !entries || !values)
        return diag_no_memory(diag);
    *cluster = (FileCluster){
        .mode = mode, .entries = entries, .objects = values, .images = map_finish(&images)};
    if (!read_entries(arena, cluster, objects, diag))
        return false;
    RbacObjects rbac = {.roles = rbac_objects(cluster, "Role"),
                        .role_bindings = rbac_objects(cluster, "RoleBinding"),
                        .cluster_roles = rbac_objects(cluster, "ClusterRole"),
                        .cluster_role_bindings = rbac_objects(cluster, "ClusterRoleBinding")};
    cluster->rbac = rbac_build(arena, &rbac);
    *out = cluster;
    return cluster->rbac || diag_no_memory(diag);
}

// ---- The view ----

static void assume(FileView *state, Arena *arena, Str sentence) {
    str_vec_add_unique(arena, &state->assumptions, sentence);
}

// The start that all assumptions about one unknown kind share, so that only the first is reported.
static Str unknown_kind_lead(Arena *arena, Gvk gvk) {
    const Str parts[] = {STR("no CustomResourceDefinition was given for "), gvk.kind, STR(" ("),
                         gvk_api_version(arena, gvk), STR("), so it is taken ")};
    Buf lead = buf_in(arena);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buf_add(&lead, parts[i]);
    return buf_str(&lead);
}

static Fact view_kind(void *self, Arena *arena, Gvk gvk, KindInfo *out) {
    FileView *state = self;
    if (find_kind(state->cluster, gvk, out))
        return KNOWN;
    *out = kinds_guess(arena, gvk);
    // Objects with no namespace sort first, so the kind is namespaced if the last object has one.
    Value given = find_objects(state->cluster, (FileObject){gvk}, BY_KIND);
    if (given.len > 0)
        out->namespaced = value_text(given.items[given.len - 1], "metadata.namespace").len > 0;
    Str lead = unknown_kind_lead(arena, gvk);
    assume(state, arena,
           str_format(arena, "%.*sto be the %s resource '%.*s', with no schema", STR_ARG(lead),
                      out->namespaced ? "namespaced" : "cluster-scoped", STR_ARG(out->resource)));
    return KNOWN;
}

static bool is_builtin_group(Str group) {
    const KindInfo *info;
    size_t i = 0;
    while ((info = kinds_builtin_at(i)) && !str_eq(info->gvk.group, group))
        i++;
    return info != NULL;
}

// With no CRD, the kind is that of some given objects whose plural would be the resource. Failing
// that, no lookup can find anything, and the resource stands in for the kind. In a group of
// Kubernetes' own it must be a mistake.
static Fact view_custom_resource(void *self, Arena *arena, Gvk name, KindInfo *out) {
    const FileCluster *cluster = ((FileView *)self)->cluster;
    for (size_t i = 0; i < cluster->kinds.len; i++) {
        *out = cluster->kinds.items[i].info;
        if (kind_has_name(out, name, true))
            return KNOWN;
    }
    for (size_t at = find_bound(cluster, &(FileObject){{name.group}}, BY_KIND, 0);
         at < cluster->count && str_eq(cluster->entries[at].gvk.group, name.group);
         at = find_bound(cluster, &cluster->entries[at], BY_KIND, 1)) {
        Gvk gvk = {name.group, name.version, cluster->entries[at].gvk.kind};
        if (str_eq(kinds_guess(arena, gvk).resource, name.kind))
            return view_kind(self, arena, gvk, out);
    }
    *out = (KindInfo){.gvk = name, .resource = name.kind, .namespaced = true, .guessed = true};
    return is_builtin_group(name.group) ? (Fact){FACT_MISSING} : KNOWN;
}

static Fact view_schema(void *self, Arena *arena, Gvk gvk, const Schema **out) {
    FileView *state = self;
    *out = find_schema(state->cluster, gvk);
    if (*out)
        return KNOWN;
    *out = schema_schemaless();
    Str lead = unknown_kind_lead(arena, gvk);
    for (size_t i = 0; i < state->assumptions.len; i++)
        if (str_has_prefix(state->assumptions.items[i], lead))
            return KNOWN;
    assume(state, arena, str_concat(arena, lead, STR("to have no schema")));
    return KNOWN;
}

static Fact view_versions(void *self, Arena *arena, Str group, Str resource, KindInfoVec *out) {
    FileView *state = self;
    size_t before = out->len;
    bool has_room = kinds_builtin_versions(arena, group, resource, out);
    for (size_t i = 0; has_room && i < state->cluster->kinds.len; i++) {
        KindInfo info = state->cluster->kinds.items[i].info;
        if (str_eq(info.gvk.group, group) && str_eq(info.resource, resource))
            has_room = VEC_PUSH(arena, out, info);
    }
    if (out->len > before)
        return KNOWN;
    assume(state, arena,
           str_format(arena,
                      "no CustomResourceDefinition was given for %.*s.%.*s, so a rule for another "
                      "of its versions is taken not to match",
                      STR_ARG(resource), STR_ARG(group)));
    return (Fact){FACT_MISSING};
}

static Fact convert(const FileCluster *cluster, Arena *arena, Gvk gvk, Value *object) {
    if (gvk_eq(gvk_of(*object), gvk))
        return KNOWN;
    Str wanted = gvk_api_version(arena, gvk);
    KindInfo info;
    if (find_kind(cluster, gvk, &info) && info.conversion == CONVERSION_API_VERSION_ONLY) {
        *object = value_with(arena, *object, STR("apiVersion"), value_string(wanted));
        return KNOWN;
    }
    return (Fact){FACT_FAILED,
                  str_format(arena, "the %.*s '%.*s' was given as %.*s, and is needed as %.*s",
                             STR_ARG(gvk.kind), STR_ARG(object_name(*object)),
                             STR_ARG(value_text(*object, "apiVersion")), STR_ARG(wanted))};
}

static Fact convert_all(const FileCluster *cluster, Arena *arena, Gvk gvk, Value objects,
                        Value *out) {
    ListBuilder converted = {.arena = arena};
    for (size_t i = 0; i < value_item_count(objects); i++) {
        Value object = objects.items[i];
        Fact fact = convert(cluster, arena, gvk, &object);
        if (fact.state != FACT_KNOWN)
            return fact;
        list_add(&converted, object);
    }
    *out = list_finish(&converted);
    return KNOWN;
}

static Value assume_namespace(FileView *state, Arena *arena, Str name) {
    assume(state, arena,
           str_format(arena,
                      "the Namespace '%.*s' was not given, so its only label is taken to be %s",
                      STR_ARG(name), NAMESPACE_NAME_LABEL));
    Value object =
        MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")), FIELD("kind", value_cstr("Namespace")),
               FIELD("metadata", MAP_OF(arena, FIELD("name", value_string(name)))));
    return with_name_label(arena, object, name);
}

static Fact view_get(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out) {
    FileView *state = self;
    *out =
        value_at(find_objects(state->cluster, (FileObject){gvk, namespace_name, name}, BY_NAME), 0);
    if (value_exists(*out))
        return convert(state->cluster, arena, gvk, out);
    if (!gvk_eq(gvk, NAMESPACE_KIND))
        return (Fact){FACT_MISSING};
    *out = assume_namespace(state, arena, name);
    return KNOWN;
}

static Fact view_list(void *self, Arena *arena, Gvk gvk, Str namespace_name, Value *out) {
    const FileCluster *cluster = ((FileView *)self)->cluster;
    *out = find_objects(cluster, (FileObject){gvk, namespace_name},
                        namespace_name.len ? BY_NAMESPACE : BY_KIND);
    const FileObject *entries = cluster->entries + (out->items - cluster->objects);
    size_t alike = 0;
    while (alike < out->len && str_eq(entries[alike].gvk.version, gvk.version))
        alike++;
    if (alike == out->len)
        return KNOWN;
    return convert_all(cluster, arena, gvk, *out, out);
}

// Unlike `get`, it does not make up a Namespace: a policy may be asking whether one exists.
static Fact view_look_up(void *self, Arena *arena, const CelLookup *lookup, Value *out) {
    FileView *state = self;
    FileObject key = {lookup_kind(lookup), lookup->namespace_name, lookup->name};
    bool is_context = state->cluster->mode == FILE_CLUSTER_AS_CONTEXT;
    KeyPart depth = lookup->by_name                        ? BY_NAME
                    : key.namespace_name.len || is_context ? BY_NAMESPACE
                                                           : BY_KIND;
    CelLookup filter = *lookup;
    if (is_context)
        filter.selector = NO_VALUE;
    Value found = lookup_filter(arena, &filter, find_objects(state->cluster, key, depth));
    if (found.len == 0 && find_objects(state->cluster, key, BY_KIND).len == 0)
        assume(state, arena,
               str_format(arena, "no %.*s (%.*s) was given, so lookups find none",
                          STR_ARG(lookup->kind), STR_ARG(gvk_api_version(arena, key.gvk))));
    return convert_all(state->cluster, arena, key.gvk, found, out);
}

static Fact view_review_access(void *self, Arena *arena, Value spec, Value *out) {
    FileView *state = self;
    Str missing_roles;
    *out = rbac_review(arena, state->cluster->rbac, spec, &missing_roles);
    if (!value_is_true(value_field(*out, "allowed")))
        assume(state, arena,
               STR("users are taken to have only the rights that the given RBAC "
                   "objects grant"));
    if (missing_roles.len > 0)
        assume(state, arena,
               str_concat(arena, STR("a role that was not given is taken to grant nothing: "),
                          missing_roles));
    return KNOWN;
}

static Fact view_image(void *self, Arena *arena, const ImageQuestion *question, ImageAnswer *out) {
    const FileView *state = self;
    Fact fact;
    if (context_image_answer(arena, state->cluster->images, question, out, &fact))
        return fact;
    if (state->registries.ask)
        return state->registries.ask(state->registries.self, arena, question, out);
    return (Fact){FACT_FAILED,
                  str_format(arena,
                             "no registry is asked without --online: pass that, or add the image "
                             "'%.*s' to the spec.images of a Context, given with --with or as a "
                             "test's `context`",
                             STR_ARG(question->reference))};
}

ClusterView file_view(FileView *state) {
    return (ClusterView){
        .self = state,
        .kind = view_kind,
        .versions = view_versions,
        .schema = view_schema,
        .get = view_get,
        .list = view_list,
        .review_access = view_review_access,
        .look_up = view_look_up,
        .custom_resource = view_custom_resource,
        .image = view_image,
    };
}
