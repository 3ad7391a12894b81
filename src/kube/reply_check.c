#include "kube/reply_check.h"

#include "kube/request.h"
#include "net/url.h"

typedef struct {
    bool is_get;
    Str path;
    KubeTarget target; // its names are still escaped; all of it is empty outside /api and /apis
} RequestLine;

static Str take_segment(Str *rest) {
    Str segment;
    str_cut(*rest, '/', &segment, rest);
    return segment;
}

// The reverse of kube_path.
static KubeTarget target_of(Str path) {
    KubeTarget target = {0};
    if (str_take_prefix(&path, STR("/apis/")))
        target.group = take_segment(&path);
    else if (!str_take_prefix(&path, STR("/api/")))
        return target;
    target.version = take_segment(&path);
    target.resource = take_segment(&path);
    target.name = take_segment(&path);
    if (str_is(target.resource, "namespaces") && path.len &&
        !str_is_one_of(path, "status finalize")) {
        target.namespace_name = target.name;
        target.resource = take_segment(&path);
        target.name = take_segment(&path);
    }
    target.subresource = path;
    return target;
}

static RequestLine read_request_line(Str what) {
    Str method, path;
    str_cut(what, ' ', &method, &path);
    return (RequestLine){str_is(method, "GET"), path, target_of(path)};
}

static bool is_escaped_as(Arena *arena, Str name, Str segment) {
    Buf escaped = buf_in(arena);
    url_add_escaped(&escaped, name);
    return str_eq(buf_str(&escaped), segment);
}

// Empty for any other resource, whose kind is not known without discovery.
static Str builtin_kind_of(Arena *arena, KubeTarget target) {
    KindInfoVec versions = {0};
    return kinds_builtin_versions(arena, target.group, target.resource, &versions) && versions.len
               ? versions.items[0].gvk.kind
               : STR("");
}

static bool is_kind_of(Arena *arena, Str kind, KubeTarget target) {
    Str expected = builtin_kind_of(arena, target);
    return kind.len == 0 || expected.len == 0 || str_eq(kind, expected);
}

static bool is_object(Arena *arena, Value body, KubeTarget target) {
    return is_escaped_as(arena, value_text(body, "metadata.name"), target.name) &&
           is_kind_of(arena, value_text(body, "kind"), target);
}

// Go writes an empty list as null.
static bool has_list(Value body, const char *field) {
    Value list = value_field(body, field);
    return list.kind == VALUE_LIST || list.kind == VALUE_NULL;
}

static bool has_map(Value body, const char *field) {
    return value_field(body, field).kind == VALUE_MAP;
}

static bool is_list(Arena *arena, Value body, KubeTarget target) {
    Str kind = value_text(body, "kind");
    Value items = value_field(body, "items");
    // Some types leave out an empty list of items, as the admission policies did up to 1.30.
    if (!value_exists(items))
        return str_take_suffix(&kind, STR("List")) && kind.len && has_map(body, "metadata") &&
               is_kind_of(arena, kind, target);
    bool has_content = kind.len || has_map(body, "metadata") || value_item_count(items) > 0;
    if (!has_list(body, "items") || !has_content)
        return false;
    for (size_t i = 0; i < value_item_count(items); i++)
        if (value_text(items.items[i], "metadata.name").len == 0)
            return false;
    str_take_suffix(&kind, STR("List"));
    return is_kind_of(arena, kind, target);
}

static bool is_resource_list(Arena *arena, Value body, KubeTarget target) {
    Gvk listed = gvk_make(value_text(body, "groupVersion"), STR(""));
    return has_list(body, "resources") && is_escaped_as(arena, listed.group, target.group) &&
           is_escaped_as(arena, listed.version, target.version);
}

// Returns what the body should have been, or NULL if it is that.
static const char *unmet_expectation(Arena *arena, RequestLine request, Value body) {
    KubeTarget target = request.target;
    Str kind = value_text(body, "kind");
    if (str_is(request.path, "/openapi/v3"))
        return has_map(body, "paths") ? NULL : "an index of OpenAPI schemas";
    if (str_has_prefix(request.path, STR("/openapi/v3/")))
        return value_text(body, "openapi").len || has_map(body, "components")
                   ? NULL
                   : "an OpenAPI document";
    if (target.version.len == 0)
        return NULL;
    if (!request.is_get || target.subresource.len) {
        bool is_failure = str_is(kind, "Status") && str_is(value_text(body, "status"), "Failure");
        bool has_content = kind.len || has_map(body, "metadata") || has_map(body, "status");
        return has_content && !is_failure ? NULL : "a Kubernetes object";
    }
    if (target.resource.len == 0)
        return is_resource_list(arena, body, target) ? NULL : "the resources of that API version";
    if (target.name.len == 0)
        return is_list(arena, body, target) ? NULL : "a list of those objects";
    return is_object(arena, body, target) ? NULL : "the object that was requested";
}

bool kube_check_success(Arena *arena, Str what, Value body, Diag *diag) {
    const char *expected = unmet_expectation(arena, read_request_line(what), body);
    return !expected ||
           diag_fail(diag, NO_SPAN, "%.*s: the reply is not %s", STR_ARG(what), expected);
}

bool kube_not_found_applies(Arena *arena, Str what, Value status) {
    RequestLine request = read_request_line(what);
    KubeTarget target = request.target;
    // A webhook that denies a write may choose any code and reason.
    if (str_has_prefix(value_text(status, "message"), STR("admission webhook \"")))
        return false;
    if (target.name.len == 0)
        return !request.is_get || target.resource.len == 0;
    Str name = value_text(status, "details.name");
    return name.len == 0 || is_escaped_as(arena, name, target.name) ||
           (str_is(value_text(status, "details.kind"), "namespaces") &&
            is_escaped_as(arena, name, target.namespace_name));
}
