#include "k8s/request.h"

#include "base/suggest.h"
#include "data/build.h"
#include "data/scalar/time_text.h"
#include "k8s/object.h"

static const Str operation_names[] = {
    [OPERATION_CREATE] = STR_INIT("CREATE"),
    [OPERATION_UPDATE] = STR_INIT("UPDATE"),
    [OPERATION_DELETE] = STR_INIT("DELETE"),
    [OPERATION_CONNECT] = STR_INIT("CONNECT"),
};

Str operation_name(AdmissionOperation operation) {
    return operation_names[operation];
}

Value operation_name_list(Arena *arena, unsigned operations) {
    ListBuilder names = {.arena = arena};
    for (AdmissionOperation each = OPERATION_CREATE; each <= OPERATION_CONNECT; each++)
        if (operations & 1u << each)
            list_add(&names, value_string(operation_name(each)));
    return list_finish(&names);
}

Value request_time(int64_t unix_nanos) {
    int64_t part = unix_nanos % NANOS_PER_SECOND;
    return cel_timestamp(unix_nanos / NANOS_PER_SECOND - (part < 0),
                         (uint32_t)(part < 0 ? part + NANOS_PER_SECOND : part), 0);
}

Value request_parse_time(Str text) {
    int64_t seconds;
    uint32_t nanoseconds;
    int offset;
    bool is_time = time_text_parse_rfc3339(text, &seconds, &nanoseconds, &offset);
    return is_time ? cel_timestamp(seconds, nanoseconds, 0) : NO_VALUE;
}

bool request_is_for_namespace(const AdmissionRequest *request) {
    return request->resource.group.len == 0 && str_is(request->resource.resource, "namespaces");
}

bool request_is_namespaced(const AdmissionRequest *request) {
    return request->namespace_name.len > 0 && !request_is_for_namespace(request);
}

// ---- As a value ----

static Value kind_value(Arena *arena, Gvk kind) {
    return MAP_OF(arena, FIELD("group", value_string(kind.group)),
                  FIELD("version", value_string(kind.version)),
                  FIELD("kind", value_string(kind.kind)));
}

static Value resource_value(Arena *arena, Gvr resource) {
    return MAP_OF(arena, FIELD("group", value_string(resource.group)),
                  FIELD("version", value_string(resource.version)),
                  FIELD("resource", value_string(resource.resource)));
}

Value request_to_value(Arena *arena, const AdmissionRequest *request, Gvr resource, Gvk kind) {
    Str operation = request->lacks_operation ? STR("") : operation_name(request->operation);
    return MAP_OF(arena, FIELD("uid", value_cstr("")), FIELD("kind", kind_value(arena, kind)),
                  FIELD("resource", resource_value(arena, resource)),
                  FIELD("subResource", value_string_or_absent(request->subresource)),
                  FIELD("requestKind", kind_value(arena, request->request_kind)),
                  FIELD("requestResource", resource_value(arena, request->request_resource)),
                  FIELD("requestSubResource", value_string_or_absent(request->request_subresource)),
                  FIELD("name", value_string_or_absent(request->name)),
                  FIELD("namespace", value_string_or_absent(request->namespace_name)),
                  FIELD("operation", value_string(operation)),
                  FIELD("userInfo", request->user_info), FIELD("object", value_null()),
                  FIELD("oldObject", value_null()), FIELD("dryRun", value_bool(request->dry_run)),
                  FIELD("options", request->options));
}

// ---- Defaults for what a request leaves out ----

static Value or_null(Value value) {
    return value_exists(value) ? value : value_null();
}

// Every real request has a user with a name and a group, and policies count on that.
static Value user_or_default(Arena *arena, Value user_info) {
    if (value_is_set(user_info))
        return user_info;
    return MAP_OF(arena, FIELD("username", value_cstr("usher")),
                  FIELD("groups", LIST_OF(arena, value_cstr("system:authenticated"))));
}

static bool is_whole_kind(Gvk kind) {
    return kind.version.len > 0 && kind.kind.len > 0;
}

static bool is_whole_resource(Gvr resource) {
    return resource.version.len > 0 && resource.resource.len > 0;
}

static bool find_kind(Arena *arena, const ClusterView *view, Gvk kind, KindInfo *out, Diag *diag) {
    Fact fact = view->kind(view->self, arena, kind, out);
    if (view_is_pending(view))
        return diag_fail(diag, NO_SPAN, "the resource of the kind %.*s is not known yet",
                         STR_ARG(kind.kind));
    if (fact.state != FACT_KNOWN && !kinds_builtin(kind, out))
        *out = kinds_guess(arena, kind);
    return true;
}

// ---- From a review ----

static const struct {
    const char *name;
    ValueKind kind;
} review_fields[] = {
    {"uid", VALUE_STRING},   {"kind", VALUE_MAP},           {"resource", VALUE_MAP},
    {"name", VALUE_STRING},  {"namespace", VALUE_STRING},   {"operation", VALUE_STRING},
    {"userInfo", VALUE_MAP}, {"object", VALUE_MAP},         {"oldObject", VALUE_MAP},
    {"dryRun", VALUE_BOOL},  {"subResource", VALUE_STRING},
};

static bool check_types(Value request, Diag *diag) {
    if (!value_is_set(request))
        return diag_fail(diag, NO_SPAN, "the AdmissionReview has no `request`");
    if (request.kind != VALUE_MAP)
        return diag_fail(diag, NO_SPAN, "`request` must be a map, not %s",
                         value_kind_name(request));
    for (size_t i = 0; i < COUNT_OF(review_fields); i++) {
        Value got = value_field(request, review_fields[i].name);
        Value wanted = {.kind = (uint8_t)review_fields[i].kind};
        if (value_is_set(got) && got.kind != wanted.kind)
            return diag_fail(diag, NO_SPAN, "request.%s must be %s, not %s", review_fields[i].name,
                             value_kind_name(wanted), value_kind_name(got));
    }
    return true;
}

static bool read_operation(Str name, AdmissionRequest *request, Diag *diag) {
    if (name.len == 0) {
        request->operation = !value_is_set(request->old_object) ? OPERATION_CREATE
                             : value_is_set(request->object)    ? OPERATION_UPDATE
                                                                : OPERATION_DELETE;
        return true;
    }
    Suggestion nearest = {.wrong = name};
    for (AdmissionOperation operation = OPERATION_CREATE; operation <= OPERATION_CONNECT;
         operation++) {
        request->operation = operation;
        if (str_eq(name, operation_name(operation)))
            return true;
        suggest_offer(&nearest, operation_name(operation));
    }
    suggest_as_fix(&nearest, diag);
    return diag_fail(diag, NO_SPAN, "request.operation must be CREATE, UPDATE, DELETE or CONNECT");
}

static Gvk read_kind(Value kind) {
    return (Gvk){value_text(kind, "group"), value_text(kind, "version"), value_text(kind, "kind")};
}

static Gvr read_resource(Value resource) {
    return (Gvr){value_text(resource, "group"), value_text(resource, "version"),
                 value_text(resource, "resource")};
}

// Whether an API server could have turned a request for `asked` into one for `sent`.
static bool is_same_resource(Arena *arena, Gvr asked, Gvr sent) {
    if (!is_whole_resource(asked) || !str_eq(asked.resource, sent.resource))
        return false;
    if (str_eq(asked.group, sent.group))
        return true;
    KindInfoVec versions = {0};
    if (!kinds_builtin_versions(arena, sent.group, sent.resource, &versions))
        return false;
    for (size_t i = 0; i < versions.len; i++)
        if (str_eq(versions.items[i].gvk.group, asked.group))
            return true;
    return false;
}

static void read_client_version(Arena *arena, Value given, AdmissionRequest *request) {
    Gvr asked = read_resource(value_field(given, "requestResource"));
    Gvr sent = request->resource;
    bool is_converted = !str_eq(asked.version, sent.version) || !str_eq(asked.group, sent.group);
    if (!is_converted || !is_same_resource(arena, asked, sent))
        return;
    request->request_resource = asked;
    Gvk kind = read_kind(value_field(given, "requestKind"));
    if (is_whole_kind(kind) && str_eq(kind.kind, request->kind.kind))
        request->request_kind = kind;
    else if (str_eq(request->kind.group, sent.group))
        request->request_kind = (Gvk){asked.group, asked.version, request->kind.kind};
}

static Value object_or_old(const AdmissionRequest *request) {
    return value_is_set(request->object) ? request->object : request->old_object;
}

// Sets *namespaced only if the resource had to be looked up.
static bool read_types(Arena *arena, Value given, const ClusterView *view,
                       AdmissionRequest *request, bool *namespaced, Diag *diag) {
    request->kind = read_kind(value_field(given, "kind"));
    if (!is_whole_kind(request->kind))
        request->kind = gvk_of(object_or_old(request));
    if (!is_whole_kind(request->kind))
        return diag_fail(diag, NO_SPAN,
                         "the request has neither a `kind` nor an object with apiVersion and kind");
    request->resource = read_resource(value_field(given, "resource"));
    bool has_resource = is_whole_resource(request->resource);
    if (!has_resource) {
        KindInfo info;
        if (!find_kind(arena, view, request->kind, &info, diag))
            return false;
        request->resource = (Gvr){request->kind.group, request->kind.version, info.resource};
        *namespaced = info.namespaced;
    }
    request->request_kind = request->kind;
    request->request_resource = request->resource;
    request->request_subresource = request->subresource;
    if (has_resource)
        read_client_version(arena, given, request);
    return true;
}

// An API server leaves the name out when it deletes a collection and before it generates one.
static bool is_nameless_by_design(Value given, const AdmissionRequest *request) {
    if (request->uid.len == 0 || !value_is_set(value_field(given, "resource")) ||
        !value_is_set(value_field(given, "userInfo")))
        return false;
    return request->operation == OPERATION_DELETE ||
           value_text(request->object, "metadata.generateName").len > 0;
}

static void fill_names(Value given, bool namespaced, AdmissionRequest *request) {
    if (request->name.len == 0 && !is_nameless_by_design(given, request))
        request->name = object_name(object_or_old(request));
    if (request->namespace_name.len == 0)
        request->namespace_name = request_is_for_namespace(request)
                                      ? request->name
                                      : object_namespace(object_or_old(request));
    if (request->namespace_name.len == 0 && namespaced)
        request->namespace_name = STR("default");
}

bool request_from_review(Arena *arena, Value review, const ClusterView *view, AdmissionRequest *out,
                         Diag *diag) {
    Value given = value_field(review, "request");
    if (!check_types(given, diag))
        return false;
    *out = (AdmissionRequest){
        .uid = value_text(given, "uid"),
        .subresource = value_text(given, "subResource"),
        .name = value_text(given, "name"),
        .namespace_name = value_text(given, "namespace"),
        .object = or_null(value_field(given, "object")),
        .old_object = or_null(value_field(given, "oldObject")),
        .user_info = user_or_default(arena, value_field(given, "userInfo")),
        .options = or_null(value_field(given, "options")),
        .dry_run = value_is_true(value_field(given, "dryRun")),
    };
    bool namespaced = false;
    if (!read_operation(value_text(given, "operation"), out, diag) ||
        !read_types(arena, given, view, out, &namespaced, diag))
        return false;
    fill_names(given, namespaced, out);
    return !arena->exhausted || diag_no_memory(diag);
}

// ---- From an object ----

static Value in_namespace(Arena *arena, Value object, Str name) {
    if (!value_is_set(object))
        return value_null();
    if (str_eq(object_namespace(object), name))
        return object;
    return value_with_path(arena, object, "metadata.namespace", value_string_or_absent(name));
}

void request_set_operation(Arena *arena, AdmissionRequest *request, AdmissionOperation operation) {
    static const char *const options[] = {"CreateOptions", "UpdateOptions", "DeleteOptions"};
    request->operation = operation;
    request->options = operation == OPERATION_CONNECT
                           ? value_null()
                           : MAP_OF(arena, FIELD("kind", value_cstr(options[operation])),
                                    FIELD("apiVersion", value_cstr("meta.k8s.io/v1")));
}

bool request_for_object(Arena *arena, Value object, Value old_object, Str default_namespace,
                        Value user_info, const ClusterView *view, AdmissionRequest *out,
                        Diag *diag) {
    Gvk kind = gvk_of(object);
    if (!is_whole_kind(kind))
        return diag_fail(diag, NO_SPAN, "the object has no %s",
                         kind.kind.len ? "apiVersion" : "kind");
    KindInfo info;
    if (!find_kind(arena, view, kind, &info, diag))
        return false;
    Str written = object_namespace(object);
    Str namespace_name = !info.namespaced        ? STR("")
                         : written.len           ? written
                         : default_namespace.len ? default_namespace
                                                 : STR("default");
    Gvr resource = {kind.group, kind.version, info.resource};
    *out = (AdmissionRequest){
        .kind = kind,
        .resource = resource,
        .request_kind = kind,
        .request_resource = resource,
        .name = object_name(object),
        .namespace_name = namespace_name,
        .object = in_namespace(arena, object, namespace_name),
        .old_object = in_namespace(arena, old_object, namespace_name),
        .user_info = user_or_default(arena, user_info),
    };
    request_set_operation(arena, out,
                          value_is_set(old_object) ? OPERATION_UPDATE : OPERATION_CREATE);
    if (request_is_for_namespace(out))
        out->namespace_name = out->name;
    return !arena->exhausted || diag_no_memory(diag);
}
