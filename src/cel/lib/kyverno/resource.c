// Kyverno's resource.Get, List and ToGVR. Kyverno sends a request for each call, and usher answers
// from its caches, so it has to know at load which resource a call reads.
#include "cel/lib/kyverno/resource.h"

#include "cel/lib/opaque.h"
#include "cel/libraries.h"
#include "data/build.h"
#include "data/scalar/names.h"
#include "data/selector.h"

#define GET_FAILED "failed to get resource"
#define LIST_FAILED "failed to list resource"
// Many calls can name one variable, and each has a selector of its own.
#define MAX_WATCH_LABELS 32

// ---- resource.ToGVR ----

// The value is only ever printed or compared, because a lookup reads the call of ToGVR at load.
typedef struct {
    const CelType *type;
    Str api_version, kind;
} ResourceName;

static const CelType gvr_type;

static Value gvr_equal(CelEval *eval, Value self, Value other) {
    (void)eval;
    const ResourceName *a = self.ptr, *b = cel_opaque_as(other, &gvr_type);
    return value_bool(b && str_eq(a->api_version, b->api_version) && str_eq(a->kind, b->kind));
}

static void gvr_write(Buf *out, Value self) {
    const ResourceName *name = self.ptr;
    buf_printf(out, "%.*s %.*s", STR_ARG(name->api_version), STR_ARG(name->kind));
}

static const CelType gvr_type = {CEL_KIND_OPAQUE, "schema.GroupVersionResource", .equal = gvr_equal,
                                 .write = gvr_write};

static Value to_gvr(CelEval *eval, const Value *args) {
    ResourceName name = {&gvr_type, value_str(args[0]), value_str(args[1])};
    return cel_opaque_copy(eval->arena, &name, sizeof name);
}

// ---- At load ----

static bool refuse_computed(const CelExpr *call, const CelExpr *argument, const char *noun,
                            Diag *diag) {
    diag_set_fix(diag, "write it as a string literal; to read one of several resources, choose "
                       "between whole calls with `? :`");
    return diag_fail_code(diag, DIAG_UNSUPPORTED, argument->span,
                          "the %s of %.*s is computed, and usher must know it at load, to derive "
                          "its watches and permissions",
                          noun, STR_ARG(call->name));
}

bool cel_resource_read_constant(const CelExpr *call, size_t place, const char *noun, Str *out,
                                Diag *diag) {
    const CelExpr *definition = cel_definition_of(call->args[place]);
    *out = value_str(definition->value);
    return definition->kind == CEL_EXPR_LITERAL ||
           refuse_computed(call, call->args[place], noun, diag);
}

static bool fail_at(const CelExpr *argument, Diag *diag) {
    diag->span = argument->span;
    return false;
}

static bool read_api_version(const CelExpr *call, CelLookup *out, Diag *diag) {
    Str text;
    return cel_resource_read_constant(call, 0, "apiVersion", &text, diag) &&
           (cel_lookup_read_api_version(text, out, diag) || fail_at(call->args[0], diag));
}

// `call` is one of ToGVR.
static bool read_kind(Arena *arena, const CelExpr *call, CelLookup *out, Diag *diag) {
    Str text;
    return read_api_version(call, out, diag) &&
           cel_resource_read_constant(call, 1, "kind", &text, diag) &&
           (cel_lookup_read_kind(arena, text, out, diag) || fail_at(call->args[1], diag));
}

static bool check_to_gvr(Arena *arena, const CelExpr *call, Diag *diag) {
    return read_kind(arena, call, &(CelLookup){0}, diag);
}

static bool read_gvr(Arena *arena, const CelExpr *call, CelLookup *out, Diag *diag) {
    const CelExpr *definition = cel_definition_of(call->args[0]);
    if (definition->kind == CEL_EXPR_CALL && definition->overload &&
        definition->overload->check == check_to_gvr)
        return read_kind(arena, definition, out, diag);
    return refuse_computed(call, call->args[0], "resource", diag);
}

// A GET of some subresources gives the whole object, so the cache can answer it.
static bool read_resource(const CelExpr *call, CelLookup *out, Diag *diag) {
    Str text, subresource;
    if (!read_api_version(call, out, diag) ||
        !cel_resource_read_constant(call, 1, "resource", &text, diag))
        return false;
    bool has_subresource = str_cut(text, '/', &out->resource, &subresource);
    if (names_problem(NAME_DNS_1035_LABEL, out->resource)) {
        diag_set_fix(diag, "write the plural in lower case: 'configmaps', not 'ConfigMap'");
        return diag_fail(diag, call->args[1]->span, "'%.*s' is not a resource", STR_ARG(text));
    }
    if (!has_subresource ||
        (out->by_name && str_is_one_of(subresource, "status ephemeralcontainers resize")))
        return true;
    diag_set_fix(diag, "read '%.*s', and take the fields from the whole object",
                 STR_ARG(out->resource));
    return diag_fail_code(diag, DIAG_UNSUPPORTED, call->args[1]->span,
                          "usher answers lookups from watches, and '%.*s' cannot be watched",
                          STR_ARG(text));
}

// Why the labels cannot be selected by, or empty if they can.
static Str labels_problem(Arena *arena, Value labels) {
    for (size_t i = 0; i < value_member_count(labels); i++) {
        Member label = labels.members[i];
        const char *problem = label.key.kind != VALUE_STRING || label.value.kind != VALUE_STRING
                                  ? "its key and its value must be strings"
                                  : names_problem(NAME_QUALIFIED, value_str(label.key));
        problem = problem ? problem : names_problem(NAME_LABEL_VALUE, value_str(label.value));
        if (problem)
            return str_format(arena, "the label '%.*s' is not valid: %s",
                              STR_ARG(value_str(label.key)), problem);
    }
    return STR("");
}

// Constant labels narrow the watch. Any others are applied to what the whole cache holds.
static bool read_labels(Arena *arena, const CelExpr *argument, CelLookup *out, Diag *diag) {
    const CelExpr *map = cel_definition_of(argument);
    if (map->kind != CEL_EXPR_MAP || map->arg_count / 2 > MAX_WATCH_LABELS)
        return true;
    MapBuilder builder = {.arena = arena};
    for (size_t i = 0; i + 1 < map->arg_count; i += 2) {
        if (map->args[i]->kind != CEL_EXPR_LITERAL || map->args[i + 1]->kind != CEL_EXPR_LITERAL)
            return true;
        map_put(&builder, map->args[i]->value, map->args[i + 1]->value);
    }
    Value labels = map_finish(&builder);
    Str problem = labels_problem(arena, labels);
    if (problem.len > 0)
        return diag_fail(diag, argument->span, "%.*s", STR_ARG(problem));
    cel_lookup_set_selector(arena, MAP_OF(arena, FIELD("matchLabels", labels)), out);
    return true;
}

static bool read_namespace(const CelExpr *argument, CelLookup *out, Diag *diag) {
    const CelExpr *definition = cel_definition_of(argument);
    out->namespace_argument = argument;
    return definition->kind != CEL_EXPR_LITERAL ||
           cel_lookup_read_namespace(value_str(definition->value), out, diag) ||
           fail_at(argument, diag);
}

static Value get(CelEval *eval, const Value *args);

// The arguments are the resource, then the namespace unless the policy is namespaced, and then a
// name or labels.
static bool read_call(Arena *arena, const CelExpr *call, bool is_in_own_namespace,
                      const CelLookup **result, Diag *diag) {
    CelLookup *out = ARENA_NEW(arena, CelLookup, 1);
    if (!out)
        return diag_no_memory(diag);
    *result = out;
    out->by_name = call->overload->run == get;
    out->is_in_own_namespace = is_in_own_namespace;
    out->acts_as_request = true;
    bool has_gvr = call->overload->params[0] == &gvr_type;
    size_t next = has_gvr ? 1 : 2;
    if (!(has_gvr ? read_gvr(arena, call, out, diag) : read_resource(call, out, diag)) ||
        (!is_in_own_namespace && !read_namespace(call->args[next++], out, diag)))
        return false;
    if (out->by_name)
        out->name_argument = call->args[next];
    return out->by_name || next == call->arg_count ||
           read_labels(arena, call->args[next], out, diag);
}

static bool read_cluster_call(Arena *arena, const CelExpr *call, const CelLookup **out,
                              Diag *diag) {
    return read_call(arena, call, false, out, diag);
}

static bool read_namespaced_call(Arena *arena, const CelExpr *call, const CelLookup **out,
                                 Diag *diag) {
    return read_call(arena, call, true, out, diag);
}

// ---- For a request ----

// The call's lookup with its namespace. *last is the name or the labels, and may be absent.
static CelLookup lookup_of(const CelEval *eval, const Value *args, Value *last) {
    CelLookup lookup = *(const CelLookup *)eval->prepared;
    size_t next = args[0].kind == VALUE_STRING ? 2 : 1;
    if (!lookup.is_in_own_namespace)
        lookup.namespace_name = value_str(args[next++]);
    *last = args[next];
    return lookup;
}

static Value get(CelEval *eval, const Value *args) {
    Value name;
    CelLookup lookup = lookup_of(eval, args, &name);
    lookup.name = value_str(name);
    if (lookup.name.len == 0)
        return cel_error_from(STR(GET_FAILED ": name is required"));
    Value found = cel_lookup_run(eval, &lookup, GET_FAILED);
    return cel_is_error(found) ? found : found.len ? found.items[0] : value_null();
}

static Value with_labels(CelEval *eval, Value objects, Value labels) {
    uint64_t cost = 0; // of reading the labels once
    for (size_t i = 0; i < value_member_count(labels); i++) {
        Member label = labels.members[i];
        cost += 1 + cel_cost_scale(value_str(label.key).len + value_str(label.value).len,
                                   CEL_SCAN_FACTOR);
    }
    if (!cel_charge(eval, cost))
        return cel_stop(eval, CEL_OVER_BUDGET);
    if (!cel_count_steps(eval, cel_cost_product(objects.len, cost)))
        return cel_stop(eval, eval->stop);
    Str problem = labels_problem(eval->arena, labels);
    if (problem.len > 0)
        return cel_error(eval, LIST_FAILED ": %.*s", STR_ARG(problem));
    Value selector = MAP_OF(eval->arena, FIELD("matchLabels", labels));
    ListBuilder kept = {.arena = eval->arena};
    for (size_t i = 0; i < objects.len; i++)
        if (selector_matches(selector, value_path(objects.items[i], "metadata.labels")))
            list_add(&kept, objects.items[i]);
    return list_finish(&kept);
}

static Value list(CelEval *eval, const Value *args) {
    Arena *arena = eval->arena;
    Value labels;
    CelLookup lookup = lookup_of(eval, args, &labels);
    Value items = cel_lookup_run(eval, &lookup, LIST_FAILED);
    if (!cel_is_error(items) && value_exists(labels) && !value_exists(lookup.selector))
        items = with_labels(eval, items, labels);
    if (cel_is_error(items))
        return items;
    Str api_version = str_format(arena, "%.*s%s%.*s", STR_ARG(lookup.group),
                                 lookup.group.len ? "/" : "", STR_ARG(lookup.version));
    Str kind = str_concat(arena, value_text(value_at(items, 0), "kind"), STR("List"));
    Value result = MAP_OF(arena, FIELD("apiVersion", value_string(api_version)),
                          FIELD("kind", value_string(kind)), FIELD("metadata", value_empty_map()),
                          FIELD("items", items));
    return arena->exhausted ? cel_no_memory(eval) : result;
}

// ---- The tables ----

// clang-format off
#define TEXT CEL_STRING
#define LABELS CEL_MAP(CEL_STRING, CEL_STRING)
#define BODY CEL_MAP(CEL_STRING, CEL_DYN)

// The results are dyn, since a Get may give null.
#define LOOKUP(name, run, read, ...) \
    name, CEL_GLOBAL, {__VA_ARGS__}, CEL_DYN, run, cel_lookup_cost, .read_lookup = read
#define POST(name, run, extra_flags, ...) \
    name, CEL_GLOBAL, {__VA_ARGS__}, CEL_DYN, run, cel_resource_post_cost, \
    CEL_REVIEWS_ACCESS | (extra_flags), .check = cel_resource_check_post
#define TO_GVR(name) name, CEL_GLOBAL, {TEXT, TEXT}, &gvr_type, to_gvr, .check = check_to_gvr

static const CelOverload cluster_overloads[] = {
    {LOOKUP("resource.Get", get, read_cluster_call, TEXT, TEXT, TEXT, TEXT),
     .doc = "The object with an apiVersion, resource, namespace and name, or null. The resource is "
            "the plural, and the namespace is `''` for a cluster-scoped one.",
     .example = "resource.Get('v1', 'configmaps', 'team', 'freeze') == null"},
    {LOOKUP("resource.Get", get, read_cluster_call, &gvr_type, TEXT, TEXT)},
    {LOOKUP("resource.List", list, read_cluster_call, TEXT, TEXT, TEXT),
     .doc = "A List whose `items` are the objects of a resource in a namespace, or in all "
            "namespaces for `''`. With a map of labels, only those that have them all.",
     .example = "resource.List('apps/v1', 'deployments', 'team', {'tier': 'web'}).items == []"},
    {LOOKUP("resource.List", list, read_cluster_call, TEXT, TEXT, TEXT, LABELS)},
    {LOOKUP("resource.List", list, read_cluster_call, &gvr_type, TEXT)},
    {LOOKUP("resource.List", list, read_cluster_call, &gvr_type, TEXT, LABELS)},
    {TO_GVR("resource.ToGVR"),
     .doc = "Stands for the first two arguments of `Get` and `List`, given an apiVersion and a kind.",
     .example = "resource.Get(resource.ToGVR('v1', 'Pod'), 'team', 'web') == null"},
    {POST("resource.Post", cel_resource_post, 0, TEXT, TEXT, BODY),
     .doc = "Sends a SubjectAccessReview, or with a namespace a LocalSubjectAccessReview, and gives "
            "it back with its `status`. A policy that posts anything else is refused.",
     .example = "has(resource.Post('authorization.k8s.io/v1', 'subjectaccessreviews', {'spec': "
                "{'user': dyn('ann'), 'resourceAttributes': dyn({'verb': 'get', 'resource': "
                "'pods'})}}).status.allowed)"},
    {POST("resource.Post", cel_resource_post, 0, TEXT, TEXT, TEXT, BODY)},

    {LOOKUP("resource.get", get, read_cluster_call, TEXT, TEXT, TEXT, TEXT), .flags = CEL_HIDDEN},
    {LOOKUP("resource.get", get, read_cluster_call, &gvr_type, TEXT, TEXT), .flags = CEL_HIDDEN},
    {LOOKUP("resource.list", list, read_cluster_call, TEXT, TEXT, TEXT), .flags = CEL_HIDDEN},
    {LOOKUP("resource.list", list, read_cluster_call, TEXT, TEXT, TEXT, LABELS), .flags = CEL_HIDDEN},
    {LOOKUP("resource.list", list, read_cluster_call, &gvr_type, TEXT), .flags = CEL_HIDDEN},
    {LOOKUP("resource.list", list, read_cluster_call, &gvr_type, TEXT, LABELS), .flags = CEL_HIDDEN},
    {TO_GVR("resource.toGVR"), .flags = CEL_HIDDEN},
    {POST("resource.post", cel_resource_post, CEL_HIDDEN, TEXT, TEXT, BODY)},
    {POST("resource.post", cel_resource_post, CEL_HIDDEN, TEXT, TEXT, TEXT, BODY)},
};

#define NAMESPACED_ROWS(get_name, list_name, to_gvr_name, post_name) \
    {LOOKUP(get_name, get, read_namespaced_call, TEXT, TEXT, TEXT), .flags = CEL_HIDDEN}, \
    {LOOKUP(get_name, get, read_namespaced_call, &gvr_type, TEXT), .flags = CEL_HIDDEN}, \
    {LOOKUP(list_name, list, read_namespaced_call, TEXT, TEXT), .flags = CEL_HIDDEN}, \
    {LOOKUP(list_name, list, read_namespaced_call, TEXT, TEXT, LABELS), .flags = CEL_HIDDEN}, \
    {LOOKUP(list_name, list, read_namespaced_call, &gvr_type), .flags = CEL_HIDDEN}, \
    {LOOKUP(list_name, list, read_namespaced_call, &gvr_type, LABELS), .flags = CEL_HIDDEN}, \
    {TO_GVR(to_gvr_name), .flags = CEL_HIDDEN}, \
    {POST(post_name, cel_resource_post_in_own_namespace, CEL_HIDDEN, TEXT, TEXT, BODY)}

static const CelOverload namespaced_overloads[] = {
    NAMESPACED_ROWS("resource.Get", "resource.List", "resource.ToGVR", "resource.Post"),
    NAMESPACED_ROWS("resource.get", "resource.list", "resource.toGVR", "resource.post"),
};
// clang-format on

const CelLibrary cel_kyverno_resource_library = {
    .title = "Other objects",
    .intro = "Each may also be spelt `resource.get`, `resource.list`, `resource.toGVR` and "
             "`resource.post`. In a Namespaced policy they have no argument for the namespace. See "
             "[Lookups](lookups.md#in-kyvernos-policies). The examples hold in an empty cluster.",
    .overloads = cluster_overloads,
    .count = COUNT_OF(cluster_overloads),
    .not_in_kubernetes = true,
};

const CelLibrary cel_kyverno_namespaced_resource_library = {
    .title = "Other objects, in a Namespaced policy",
    .intro =
        "The functions of [Other objects](#other-objects), without the argument for the namespace. "
        "They see only the policy's own namespace.",
    .overloads = namespaced_overloads,
    .count = COUNT_OF(namespaced_overloads),
    .not_in_kubernetes = true,
};
