// The schemas of the four kinds of native document: what the API server accepts, expressions aside.
#include "policy/dialect/native/internal.h"

#include "base/utf8.h"
#include "cel/lexer.h"
#include "k8s/name_list.h"
#include "policy/dialect/common_schemas.h"

#define MAX_CONDITIONS 64
#define MAX_AUDIT_ANNOTATIONS 20
#define MAX_VALUE_EXPRESSION_BYTES (5 * KIB)

// ---- Parts of both kinds of policy ----

static bool check_api_version(Node node, Diag *diag) {
    Gvk gvk = gvk_make(value_str(node.value), STR(""));
    return (gvk.group.len == 0 || doc_check_name(NAME_DNS_SUBDOMAIN, gvk.group, node.span, diag)) &&
           doc_check_name(NAME_DNS_1035_LABEL, gvk.version, node.span, diag);
}

static bool check_kind(Node node, Diag *diag) {
    return doc_check_name_nocase(NAME_DNS_1035_LABEL, value_str(node.value), node.span, diag);
}

static bool check_identifier(Node node, Diag *diag) {
    Str name = value_str(node.value);
    if (str_is_one_of(name, "true false null in " CEL_RESERVED_WORDS))
        return diag_fail(diag, node.span, "'%.*s' is a reserved word in CEL", STR_ARG(name));
    for (size_t i = 0; i < name.len; i++) {
        char c = name.ptr[i];
        if (!char_is_alpha(c) && c != '_' && !(i > 0 && char_is_digit(c))) {
            diag_set_fix(diag, "use letters, digits and '_', and start with no digit");
            return diag_fail(diag, node.span, "'%.*s' is not a CEL identifier", STR_ARG(name));
        }
    }
    return true;
}

static bool check_has_rules(Node spec, Diag *diag) {
    Node constraints = node_field(spec, "matchConstraints");
    if (value_item_count(value_field(constraints.value, "resourceRules")) > 0)
        return true;
    return diag_fail(diag, constraints.key_span, "matchConstraints needs resourceRules");
}

// clang-format off
static const DocSchema param_kind = {VALUE_MAP, DOC_FIELDS(
    {"apiVersion", &(const DocSchema){VALUE_STRING, .check = check_api_version}, DOC_REQUIRED},
    {"kind", &(const DocSchema){VALUE_STRING, .check = check_kind}, DOC_REQUIRED})};

static const DocSchema condition = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_qualified_name, DOC_REQUIRED},
    {"expression", &doc_string, DOC_REQUIRED})};

static const DocSchema variable = {VALUE_MAP, DOC_FIELDS(
    {"name", &(const DocSchema){VALUE_STRING, .check = check_identifier}, DOC_REQUIRED},
    {"expression", &doc_string, DOC_REQUIRED})};

#define POLICY_FIELDS                                                                              \
    {"matchConstraints", &doc_match_resources, DOC_REQUIRED},                                         \
    {"matchConditions", DOC_LIST(&condition, .unique = "name", .max_items = MAX_CONDITIONS),      \
     .since = 27},                                                                                 \
    {"paramKind", &param_kind},                                                                    \
    {"variables", DOC_LIST(&variable), .since = 28},                                              \
    {"failurePolicy", DOC_ENUM("Fail", "Ignore")}

#define DOCUMENT_FIELDS(spec)                                                                      \
    {"apiVersion"}, {"kind"}, {"metadata", &doc_metadata, DOC_REQUIRED}, {"spec", (spec), DOC_REQUIRED}
// clang-format on

// ---- ValidatingAdmissionPolicy ----

static bool check_not_blank(Node node, Diag *diag) {
    Str text = value_str(node.value);
    return text.len == 0 || utf8_trim(text).len > 0 ||
           diag_fail(diag, node.span, "it must not be blank");
}

static bool check_message(Node node, Diag *diag) {
    Str text = utf8_trim(value_str(node.value));
    if (str_contains(text, STR("\n")) || str_contains(text, STR("\r"))) {
        diag_set_fix(diag, "to spread it over several lines of YAML, start it with '>-'");
        return diag_fail(diag, node.span, "it must not contain line breaks");
    }
    return check_not_blank(node, diag);
}

// The annotation's full key is POLICY/KEY, which may have only one '/'.
static bool check_audit_key(Node node, Diag *diag) {
    if (str_contains(value_str(node.value), STR("/")))
        return diag_fail(diag, node.span, "it must not contain '/'");
    return doc_check_name(NAME_QUALIFIED, value_str(node.value), node.span, diag);
}

static bool check_value_expression(Node node, Diag *diag) {
    if (utf8_trim(value_str(node.value)).len <= MAX_VALUE_EXPRESSION_BYTES)
        return true;
    diag_set_fix(diag, "move part of it into a variable");
    return diag_fail(diag, node.span, "it may have at most %zu bytes", MAX_VALUE_EXPRESSION_BYTES);
}

static bool check_validating_spec(Node spec, Diag *diag) {
    if (value_item_count(value_field(spec.value, "validations")) == 0 &&
        value_item_count(value_field(spec.value, "auditAnnotations")) == 0)
        return diag_fail(diag, spec.key_span, "it needs validations or auditAnnotations");
    return check_has_rules(spec, diag);
}

// clang-format off
static const DocSchema validation = {VALUE_MAP, DOC_FIELDS(
    {"expression", &doc_string, DOC_REQUIRED},
    {"message", &(const DocSchema){VALUE_STRING, .check = check_message}},
    {"messageExpression", &(const DocSchema){VALUE_STRING, .check = check_not_blank}, .since = 27},
    {"reason", DOC_ENUM("Invalid", "Forbidden", "RequestEntityTooLarge")})};

static const DocSchema audit_annotation = {VALUE_MAP, DOC_FIELDS(
    {"key", &(const DocSchema){VALUE_STRING, .check = check_audit_key}, DOC_REQUIRED},
    {"valueExpression", &(const DocSchema){VALUE_STRING, .check = check_value_expression}, DOC_REQUIRED})};

static const DocSchema validating_spec = {VALUE_MAP, DOC_FIELDS(
    POLICY_FIELDS,
    {"validations", DOC_LIST(&validation)},
    {"auditAnnotations",
     DOC_LIST(&audit_annotation, .unique = "key", .max_items = MAX_AUDIT_ANNOTATIONS),
     .since = 27}), .check = check_validating_spec};

// A policy that was read from a cluster has a status. The API server decodes it and then ignores
// it.
static const DocSchema status_condition = {VALUE_MAP, DOC_FIELDS(
    {"type", &doc_string}, {"status", &doc_string}, {"reason", &doc_string},
    {"message", &doc_string}, {"observedGeneration", &doc_integer},
    {"lastTransitionTime", &doc_time})};

static const DocSchema type_warning = {VALUE_MAP, DOC_FIELDS(
    {"fieldRef", &doc_string}, {"warning", &doc_string})};

static const DocSchema type_checking = {VALUE_MAP, DOC_FIELDS(
    {"expressionWarnings", DOC_LIST(&type_warning)})};

static const DocSchema status = {VALUE_MAP, DOC_FIELDS(
    {"observedGeneration", &doc_integer},
    {"typeChecking", &type_checking},
    {"conditions", DOC_LIST(&status_condition)})};

const DocSchema native_validating_policy = {VALUE_MAP, DOC_FIELDS(
    DOCUMENT_FIELDS(&validating_spec), {"status", &status})};
// clang-format on

// ---- MutatingAdmissionPolicy ----

static bool check_no_delete(Node resources, Diag *diag) {
    Node rules = node_field(resources, "resourceRules");
    for (size_t i = 0; i < value_item_count(rules.value); i++) {
        Node operations = node_field(node_at(rules, i), "operations");
        for (size_t j = 0; j < value_item_count(operations.value); j++)
            if (str_is(value_str(operations.value.items[j]), "DELETE")) {
                diag_set_fix(diag, "remove it");
                return diag_fail(diag, node_at(operations, j).span, "a DELETE cannot be mutated");
            }
    }
    return true;
}

static bool check_mutation(Node mutation, Diag *diag) {
    Node type = node_field(mutation, "patchType");
    bool is_json_patch = str_is(value_str(type.value), "JSONPatch");
    const char *wanted = is_json_patch ? "jsonPatch" : "applyConfiguration";
    const char *other = is_json_patch ? "applyConfiguration" : "jsonPatch";
    if (value_is_set(value_field(mutation.value, other)))
        return diag_fail(diag, node_field(mutation, other).key_span,
                         "the patchType %.*s takes `%s`, not `%s`", STR_ARG(value_str(type.value)),
                         wanted, other);
    return value_is_set(value_field(mutation.value, wanted)) ||
           diag_fail(diag, type.span, "this patchType needs `%s`", wanted);
}

static bool check_mutating_spec(Node spec, Diag *diag) {
    return check_has_rules(spec, diag) &&
           check_no_delete(node_field(spec, "matchConstraints"), diag);
}

// clang-format off
static const DocSchema patch = {VALUE_MAP, DOC_FIELDS({"expression", &doc_string, DOC_REQUIRED})};

static const DocSchema mutation = {VALUE_MAP, DOC_FIELDS(
    {"patchType", DOC_ENUM("ApplyConfiguration", "JSONPatch"), DOC_REQUIRED},
    {"applyConfiguration", &patch},
    {"jsonPatch", &patch}), .check = check_mutation};

static const DocSchema mutating_spec = {VALUE_MAP, DOC_FIELDS(
    POLICY_FIELDS,
    {"mutations", DOC_LIST(&mutation), DOC_REQUIRED},
    {"reinvocationPolicy", DOC_ENUM("Never", "IfNeeded"), DOC_REQUIRED}),
    .check = check_mutating_spec};

const DocSchema native_mutating_policy = {VALUE_MAP, DOC_FIELDS(DOCUMENT_FIELDS(&mutating_spec))};
// clang-format on

// ---- Bindings ----

static bool check_param_ref(Node ref, Diag *diag) {
    bool has_name = value_text(ref.value, "name").len > 0;
    if (has_name != value_is_set(value_field(ref.value, "selector")))
        return true;
    if (!has_name)
        diag_set_fix(diag, "`selector: {}` picks every object of the kind");
    return diag_fail(diag, ref.key_span, "it needs a name or a selector%s",
                     has_name ? ", not both" : "");
}

static bool check_actions(Node actions, Diag *diag) {
    if (!name_list_has(actions.value, STR("Deny")) || !name_list_has(actions.value, STR("Warn")))
        return true;
    diag_set_fix(diag, "keep one: a denial already tells the user");
    return diag_fail(diag, actions.span, "Deny and Warn cannot go together");
}

static bool check_mutating_binding(Node spec, Diag *diag) {
    return check_no_delete(node_field(spec, "matchResources"), diag);
}

// clang-format off
static const DocSchema param_ref = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_path_segment},
    {"namespace", &doc_string},
    {"selector", &doc_selector, .since = 28},
    // This field is required, except in v1alpha1. read.c checks that.
    {"parameterNotFoundAction", DOC_ENUM("Deny", "Allow"), .since = 28}),
    .check = check_param_ref};

#define BINDING_FIELDS                                                                             \
    {"policyName", &doc_subdomain, DOC_REQUIRED},                                                     \
    {"matchResources", &doc_match_resources},                                                     \
    {"paramRef", &param_ref}

static const DocSchema validating_binding_spec = {VALUE_MAP, DOC_FIELDS(
    BINDING_FIELDS,
    {"validationActions",
     DOC_LIST(DOC_ENUM("Deny", "Warn", "Audit"), .unique = "", .check = check_actions),
     DOC_REQUIRED, .since = 27})};

static const DocSchema mutating_binding_spec = {VALUE_MAP, DOC_FIELDS(BINDING_FIELDS),
    .check = check_mutating_binding};

const DocSchema native_validating_binding = {VALUE_MAP, DOC_FIELDS(
    DOCUMENT_FIELDS(&validating_binding_spec))};

const DocSchema native_mutating_binding = {VALUE_MAP, DOC_FIELDS(
    DOCUMENT_FIELDS(&mutating_binding_spec))};
// clang-format on
