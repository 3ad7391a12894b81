#include "kube/request.h"

#include "data/build.h"
#include "data/json.h"
#include "net/url.h"

#define NO_MEMORY "the memory limit was reached"

KubeTarget kube_target(const char *api_version, const char *resource, Str namespace_name,
                       Str name) {
    Gvk gvk = gvk_make(str_from(api_version), STR(""));
    return (KubeTarget){.group = gvk.group,
                        .version = gvk.version,
                        .resource = str_from(resource),
                        .namespace_name = namespace_name,
                        .name = name};
}

KubeTarget kube_target_of_kind(const KindInfo *kind, Str namespace_name, Str name) {
    return (KubeTarget){.group = kind->gvk.group,
                        .version = kind->gvk.version,
                        .resource = kind->resource,
                        .namespace_name = kind->namespaced ? namespace_name : STR(""),
                        .name = name};
}

static void add_segment(Buf *path, Str segment) {
    if (segment.len == 0)
        return;
    buf_add_char(path, '/');
    url_add_escaped(path, segment);
}

Str kube_path(Arena *arena, KubeTarget target) {
    Buf path = buf_in(arena);
    buf_add_cstr(&path, target.group.len ? "/apis" : "/api");
    add_segment(&path, target.group);
    add_segment(&path, target.version);
    add_segment(&path, target.namespace_name.len ? STR("namespaces") : STR(""));
    add_segment(&path, target.namespace_name);
    add_segment(&path, target.resource);
    add_segment(&path, target.name);
    add_segment(&path, target.subresource);
    return buf_str(&path);
}

// The API server unescapes a path before it splits it, so these names are unsafe even when escaped.
static bool is_segment(Str name) {
    return !str_is(name, ".") && !str_is(name, "..") && !str_contains(name, STR("/")) &&
           !str_contains(name, STR("%"));
}

static KubeRequest make(Arena *arena, const char *method, KubeTarget target, Value body) {
    KubeRequest request = {.method = method, .path = kube_path(arena, target)};
    if (value_exists(body))
        request.body = json_text(arena, body);
    if (!is_segment(target.name) || !is_segment(target.namespace_name))
        request.invalid = "a name may not be '.' or '..', nor hold '/' or '%'";
    if (arena->exhausted)
        request.invalid = NO_MEMORY;
    return request;
}

static KubeRequest make_named(Arena *arena, const char *method, KubeTarget target, Value body) {
    KubeRequest request = make(arena, method, target, body);
    if (target.name.len == 0)
        request.invalid = "the object has no name";
    return request;
}

KubeRequest kube_get(Arena *arena, KubeTarget target) {
    KubeRequest request = make_named(arena, "GET", target, NO_VALUE);
    request.expects_quick_reply = true;
    return request;
}

KubeRequest kube_list(Arena *arena, KubeTarget target) {
    target.name = STR("");
    return make(arena, "GET", target, NO_VALUE);
}

KubeRequest kube_create(Arena *arena, KubeTarget target, Value object) {
    if (target.subresource.len == 0)
        target.name = STR("");
    return make(arena, "POST", target, object);
}

KubeRequest kube_update(Arena *arena, KubeTarget target, Value object) {
    return make_named(arena, "PUT", target, object);
}

static KubeRequest make_patch(Arena *arena, KubeTarget target, Value body, const char *type) {
    KubeRequest request = make_named(arena, "PATCH", target, body);
    request.content_type = type;
    return request;
}

KubeRequest kube_merge_patch(Arena *arena, KubeTarget target, Value patch) {
    return make_patch(arena, target, patch, "application/merge-patch+json");
}

KubeRequest kube_json_patch(Arena *arena, KubeTarget target, Value operations) {
    return make_patch(arena, target, operations, "application/json-patch+json");
}

// A `test` operation would give a 422, which looks like an invalid object.
KubeRequest kube_patch_version(Arena *arena, KubeTarget target, Value operations, Str version,
                               const char *manager) {
    ListBuilder all = {.arena = arena};
    list_add_all(&all, operations);
    list_add(&all, MAP_OF(arena, FIELD("op", value_cstr("replace")),
                          FIELD("path", value_cstr("/metadata/resourceVersion")),
                          FIELD("value", value_string(version))));
    KubeRequest request = kube_json_patch(arena, target, list_finish(&all));
    kube_query(arena, &request, "fieldManager", str_from(manager));
    if (version.len == 0)
        request.invalid = "the object has no resourceVersion, so a patch could undo another write";
    if (arena->exhausted)
        request.invalid = "memory has run out, so the patch may lack some of its operations";
    return request;
}

KubeRequest kube_apply(Arena *arena, KubeTarget target, Value object, const char *manager,
                       bool force) {
    KubeRequest request = make_patch(arena, target, object, "application/apply-patch+yaml");
    kube_query(arena, &request, "fieldManager", str_from(manager));
    kube_query(arena, &request, "force", force ? STR("true") : STR(""));
    return request;
}

KubeRequest kube_delete(Arena *arena, KubeTarget target, Value options) {
    return make_named(arena, "DELETE", target, options);
}

void kube_query(Arena *arena, KubeRequest *request, const char *name, Str value) {
    if (value.len == 0)
        return;
    Buf path = buf_in(arena);
    buf_add(&path, request->path);
    buf_printf(&path, "%c%s=", str_contains(request->path, STR("?")) ? '&' : '?', name);
    url_add_escaped(&path, value);
    request->path = buf_str(&path);
    if (path.failed)
        request->invalid = NO_MEMORY;
}

void kube_dry_run(Arena *arena, KubeRequest *request) {
    kube_query(arena, request, "dryRun", STR("All"));
    request->repeatable = true;
    if (!str_is(str_from(request->method), "DELETE") || request->body.len == 0)
        return;
    Value options;
    Diag unused = {0};
    if (!json_parse_text(arena, request->body, &options, &unused)) {
        request->invalid = "the options of a dry-run DELETE must be JSON";
        return;
    }
    options = value_with(arena, options, STR("dryRun"), LIST_OF(arena, value_cstr("All")));
    request->body = json_text(arena, options);
    if (arena->exhausted)
        request->invalid = NO_MEMORY;
}

// The names of some kinds, such as ClusterRole, may hold the characters that a selector reserves.
Str kube_name_selector(Arena *arena, Str name) {
    Buf selector = buf_in(arena);
    buf_add_cstr(&selector, name.len ? "metadata.name=" : "");
    for (size_t i = 0; i < name.len; i++) {
        if (name.ptr[i] == '\\' || name.ptr[i] == ',' || name.ptr[i] == '=')
            buf_add_char(&selector, '\\');
        buf_add_char(&selector, name.ptr[i]);
    }
    return buf_str(&selector);
}
