#include "cel/lib/authorizer.h"

#include "base/utf8.h"
#include "cel/lib/opaque.h"
#include "cel/libraries.h"
#include "data/build.h"
#include "data/scalar/names.h"
#include "data/selector.h"

// The API server's cost for one check, which lets an expression make at most two checks.
#define CHECK_COST 350000

// The value of `authorizer`, and of each builder call up to check(). `type` says which members are
// in use.
typedef struct {
    const CelType *type;
    Value user_info;
    Str path, group, resource, subresource, namespace_name, name, field_selector, label_selector;
} AccessCheck;

typedef struct {
    const CelType *type;
    Value status; // the status of the SubjectAccessReview
} AccessDecision;

static Value never_equal(CelEval *eval, Value self, Value other) {
    (void)eval, (void)self, (void)other;
    return cel_no_overload();
}

#define AUTHORIZATION_TYPE(name, go)                                                               \
    { CEL_KIND_STRUCT, "kubernetes.authorization." name, .equal = never_equal, .go_name = (go) }

const CelType cel_type_authorizer = AUTHORIZATION_TYPE("Authorizer", "library.authorizerVal");
const CelType cel_type_resource_check =
    AUTHORIZATION_TYPE("ResourceCheck", "library.resourceCheckVal");
static const CelType path_check_type = AUTHORIZATION_TYPE("PathCheck", "library.pathCheckVal");
static const CelType group_check_type = AUTHORIZATION_TYPE("GroupCheck", "library.groupCheckVal");
static const CelType decision_type = AUTHORIZATION_TYPE("Decision", "library.decisionVal");

Value cel_authorizer(Arena *arena, Value user_info) {
    return cel_opaque_copy(arena, &(AccessCheck){&cel_type_authorizer, user_info},
                           sizeof(AccessCheck));
}

Value cel_resource_check(Arena *arena, Value user_info, Str group, Str resource, Str subresource,
                         Str namespace_name, Str name) {
    AccessCheck access = {.type = &cel_type_resource_check,
                          .user_info = user_info,
                          .group = group,
                          .resource = resource,
                          .subresource = subresource,
                          .namespace_name = namespace_name,
                          .name = name};
    return cel_opaque_copy(arena, &access, sizeof access);
}

// Defines a method that copies its receiver as a `result_type`, with `member` set.
#define SETTER(function, result_type, member)                                                      \
    static Value function(CelEval *eval, const Value *args) {                                      \
        AccessCheck access = *(const AccessCheck *)args[0].ptr;                                    \
        access.type = &(result_type);                                                              \
        access.member = value_str(args[1]);                                                        \
        return cel_opaque_copy(eval->arena, &access, sizeof access);                               \
    }

SETTER(set_path, path_check_type, path)
SETTER(set_group, group_check_type, group)
SETTER(set_resource, cel_type_resource_check, resource)
SETTER(set_subresource, cel_type_resource_check, subresource)
SETTER(set_namespace, cel_type_resource_check, namespace_name)
SETTER(set_name, cel_type_resource_check, name)
SETTER(set_field_selector, cel_type_resource_check, field_selector)
SETTER(set_label_selector, cel_type_resource_check, label_selector)

static Value require_path(CelEval *eval, const Value *args) {
    bool blank = utf8_trim(value_str(args[1])).len == 0;
    return blank ? cel_error(eval, "path must not be empty") : set_path(eval, args);
}

static Value require_resource(CelEval *eval, const Value *args) {
    bool blank = utf8_trim(value_str(args[1])).len == 0;
    return blank ? cel_error(eval, "resource must not be empty") : set_resource(eval, args);
}

static Value service_account(CelEval *eval, const Value *args) {
    Arena *arena = eval->arena;
    Str namespace_name = value_str(args[1]), name = value_str(args[2]);
    if (names_problem(NAME_DNS_SUBDOMAIN, name))
        return cel_error(eval, "Invalid service account name");
    if (names_problem(NAME_DNS_LABEL, namespace_name))
        return cel_error(eval, "Invalid service account namespace");
    Str user = str_format(arena, "system:serviceaccount:%.*s:%.*s", STR_ARG(namespace_name),
                          STR_ARG(name));
    Str group = str_concat(arena, STR("system:serviceaccounts:"), namespace_name);
    Value groups = LIST_OF(arena, value_cstr("system:serviceaccounts"), value_string(group));
    return cel_authorizer(
        arena, MAP_OF(arena, FIELD("username", value_string(user)), FIELD("groups", groups)));
}

// Terms are key=value, key==value or key!=value. In a value, a backslash escapes \ , and =.
static bool is_field_selector(Str text) {
    size_t term_start = 0;
    bool in_value = false;
    for (size_t i = 0; i < text.len; i++) {
        Str next = str_slice(text, i + 1, i + 2);
        if (text.ptr[i] == ',') {
            if (!in_value && i > term_start)
                return false;
            term_start = i + 1;
            in_value = false;
        } else if (text.ptr[i] == '=') {
            if (in_value)
                return false;
            in_value = true;
            i += str_is(next, "=") && (i == 0 || text.ptr[i - 1] != '!');
        } else if (text.ptr[i] == '\\') {
            bool escapes = next.len > 0 && str_contains(in_value ? STR("\\,=") : STR("\\,"), next);
            if (in_value && !escapes)
                return false;
            i += escapes;
        }
    }
    return in_value || term_start == text.len;
}

static bool is_label_selector(Arena *arena, Str text) {
    Value selector;
    Diag diag;
    return selector_parse(arena, text, &selector, &diag);
}

// As in the API server, a selector that does not parse is left out, so the check asks for broader
// access.
static Value selector_attribute(Arena *arena, Str text, bool parses) {
    return text.len && parses ? MAP_OF(arena, FIELD("rawSelector", value_string(text))) : NO_VALUE;
}

static Value resource_attributes(Arena *arena, const AccessCheck *access, Value verb) {
    Str fields = access->field_selector, labels = access->label_selector;
    return MAP_OF(
        arena, FIELD("verb", verb), FIELD("group", value_string_or_absent(access->group)),
        FIELD("version", value_cstr("*")),
        FIELD("resource", value_string_or_absent(access->resource)),
        FIELD("subresource", value_string_or_absent(access->subresource)),
        FIELD("namespace", value_string_or_absent(access->namespace_name)),
        FIELD("name", value_string_or_absent(access->name)),
        FIELD("fieldSelector", selector_attribute(arena, fields, is_field_selector(fields))),
        FIELD("labelSelector",
              selector_attribute(arena, labels, is_label_selector(arena, labels))));
}

static Value review_spec(Arena *arena, const AccessCheck *access, Value verb) {
    Member attributes =
        access->type == &path_check_type
            ? FIELD("nonResourceAttributes",
                    MAP_OF(arena, FIELD("verb", verb), FIELD("path", value_string(access->path))))
            : FIELD("resourceAttributes", resource_attributes(arena, access, verb));
    Value user = access->user_info;
    return MAP_OF(arena, FIELD("user", value_field(user, "username")),
                  FIELD("uid", value_field(user, "uid")),
                  FIELD("groups", value_field(user, "groups")),
                  FIELD("extra", value_field(user, "extra")), attributes);
}

static Value check(CelEval *eval, const Value *args) {
    const CelHost *host = eval->host;
    if (!host || !host->review_access)
        return cel_error(eval, "there is no authorizer to ask");
    Value spec = review_spec(eval->arena, args[0].ptr, args[1]);
    // If the arena filled up, the spec may lack fields, and must not be sent.
    if (eval->arena->exhausted)
        return cel_no_memory(eval);
    AccessDecision decision = {&decision_type, host->review_access(host->self, eval->arena, spec)};
    if (!value_exists(decision.status))
        return cel_no_memory(eval);
    if (cel_is_error(decision.status))
        return decision.status;
    return cel_opaque_copy(eval->arena, &decision, sizeof decision);
}

static Value status_field(Value decision, const char *name) {
    return value_field(((const AccessDecision *)decision.ptr)->status, name);
}

static Value allowed(CelEval *eval, const Value *args) {
    Value is_allowed = status_field(args[0], "allowed");
    if (is_allowed.kind != VALUE_NULL)
        return value_bool(value_is_true(is_allowed));
    return cel_error(eval, "the access review failed: %.*s",
                     STR_ARG(value_str(status_field(args[0], "evaluationError"))));
}

static Value reason(CelEval *eval, const Value *args) {
    (void)eval;
    return value_string(value_str(status_field(args[0], "reason")));
}

static Value error_text(CelEval *eval, const Value *args) {
    (void)eval;
    return value_string(value_str(status_field(args[0], "evaluationError")));
}

static Value errored(CelEval *eval, const Value *args) {
    return value_bool(error_text(eval, args).len > 0);
}

static uint64_t check_cost(const Value *args, size_t count) {
    (void)args, (void)count;
    return CHECK_COST;
}

// The cost of creating a list, scanning the text, and parsing at worst one term for every two
// characters.
static uint64_t selector_cost(const Value *args, size_t count) {
    (void)count;
    uint64_t size = cel_cost_size(args[1]);
    return 10 + cel_cost_scale(size, CEL_SCAN_FACTOR) + 50 * cel_cost_scale(size, 0.5);
}

#define AUTHORIZER (&cel_type_authorizer)
#define RESOURCE (&cel_type_resource_check)
#define DECISION (&decision_type)

// clang-format off
static const CelOverload overloads[] = {
    {"path", CEL_METHOD, {AUTHORIZER, CEL_STRING}, &path_check_type, require_path, .since = 27,
     .doc = "Starts a check of a non-resource URL.",
     .example = "authorizer.path('/healthz').check('get').allowed()"},
    {"group", CEL_METHOD, {AUTHORIZER, CEL_STRING}, &group_check_type, set_group, .since = 27,
     .doc = "Starts a check in an API group; `''` is the core group.",
     .example = "authorizer.group('').resource('pods').check('list').allowed()"},
    {"serviceAccount", CEL_METHOD, {AUTHORIZER, CEL_STRING, CEL_STRING}, AUTHORIZER,
     service_account, .since = 27,
     .doc = "An authorizer that asks about a service account, by namespace and name.",
     .example = "authorizer.serviceAccount('ci', 'bot').path('/metrics').check('get').allowed()"},
    {"resource", CEL_METHOD, {&group_check_type, CEL_STRING}, RESOURCE, require_resource,
     .since = 27,
     .doc = "Names the resource, in the plural.",
     .example = "authorizer.group('apps').resource('deployments').check('create').allowed()"},
    {"subresource", CEL_METHOD, {RESOURCE, CEL_STRING}, RESOURCE, set_subresource, .since = 27,
     .doc = "Narrows the check to a subresource.",
     .example = "authorizer.requestResource.subresource('status').check('update').allowed()"},
    {"namespace", CEL_METHOD, {RESOURCE, CEL_STRING}, RESOURCE, set_namespace, .since = 27,
     .doc = "Narrows the check to a namespace.",
     .example = "authorizer.requestResource.namespace('prod').check('create').allowed()"},
    {"name", CEL_METHOD, {RESOURCE, CEL_STRING}, RESOURCE, set_name, .since = 27,
     .doc = "Narrows the check to the object with that name.",
     .example = "authorizer.requestResource.name('web').check('delete').allowed()"},
    {"fieldSelector", CEL_METHOD, {RESOURCE, CEL_STRING}, RESOURCE, set_field_selector,
     selector_cost, .since = 31,
     .doc = "Narrows the check with a field selector. A selector that does not parse is ignored.",
     .example = "authorizer.requestResource.fieldSelector('spec.nodeName=a').check('list')"
                ".allowed()"},
    {"labelSelector", CEL_METHOD, {RESOURCE, CEL_STRING}, RESOURCE, set_label_selector,
     selector_cost, .since = 31,
     .doc = "Narrows the check with a label selector. A selector that does not parse is ignored.",
     .example = "authorizer.requestResource.labelSelector('app=web').check('list').allowed()"},
    {"check", CEL_METHOD, {&path_check_type, CEL_STRING}, DECISION, check, check_cost, .since = 27,
     .doc = "Asks whether a verb is allowed. The cost limit allows two checks in one expression.",
     .example = "authorizer.requestResource.check('approve').allowed()"},
    {"check", CEL_METHOD, {RESOURCE, CEL_STRING}, DECISION, check, check_cost, .since = 27},
    {"allowed", CEL_METHOD, {DECISION}, CEL_BOOL, allowed, .since = 27,
     .doc = "Whether the action is allowed.",
     .example = "authorizer.path('/version').check('get').allowed()"},
    {"reason", CEL_METHOD, {DECISION}, CEL_STRING, reason, .since = 27,
     .doc = "The authorizer's reason for its decision, or `''`.",
     .example = "authorizer.path('/version').check('get').reason().startsWith('RBAC')"},
    {"errored", CEL_METHOD, {DECISION}, CEL_BOOL, errored, .since = 27,
     .doc = "Whether the authorizer failed.",
     .example = "!authorizer.path('/version').check('get').errored()"},
    {"error", CEL_METHOD, {DECISION}, CEL_STRING, error_text, .since = 27,
     .doc = "The authorizer's error message, or `''` if it did not fail.",
     .example = "authorizer.path('/version').check('get').error() == ''"},
};
// clang-format on

const CelLibrary cel_authorizer_library = {
    .title = "Authorization",
    .intro = "`authorizer` asks what the requesting user may do. `authorizer.requestResource` is a "
             "check that already names the request's group, resource, subresource, namespace and "
             "name. The examples hold for a user whom RBAC allows everything.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};
