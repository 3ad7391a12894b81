// The schemas of the four kinds of native document: what the API server accepts, expressions aside.
#include "policy/dialect/native/internal.h"

#include "base/utf8.h"
#include "k8s/name_list.h"
#include "policy/dialect/common_schemas.h"

#define MAX_AUDIT_ANNOTATIONS 20
#define MAX_VALUE_EXPRESSION_BYTES (5 * KIB)

// ---- Parts of both kinds of policy ----

static bool check_has_rules(Node spec, Diag *diag) {
    Node constraints = node_field(spec, "matchConstraints");
    if (value_item_count(value_field(constraints.value, "resourceRules")) > 0)
        return true;
    return diag_fail(diag, constraints.key_span, "matchConstraints needs resourceRules");
}

// clang-format off
static const DocSchema condition = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_qualified_name, DOC_REQUIRED},
    {"expression", &doc_string, DOC_REQUIRED})};

#define POLICY_FIELDS                                                                              \
    {"matchConstraints", &doc_match_resources, DOC_REQUIRED},                                         \
    {"matchConditions", DOC_LIST(&condition, .unique = "name", .max_items = NATIVE_MAX_CONDITIONS),      \
     .since = 27},                                                                                 \
    {"paramKind", &doc_param_kind},                                                                    \
    {"variables", DOC_LIST(&doc_variable), .since = 28},                                              \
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

static bool check_mutating_spec(Node spec, Diag *diag) {
    return check_has_rules(spec, diag) &&
           check_no_delete(node_field(spec, "matchConstraints"), diag);
}

// clang-format off
static const DocSchema mutating_spec = {VALUE_MAP, DOC_FIELDS(
    POLICY_FIELDS,
    {"mutations", DOC_LIST(&doc_mutation), DOC_REQUIRED},
    {"reinvocationPolicy", DOC_ENUM("Never", "IfNeeded"), DOC_REQUIRED}),
    .check = check_mutating_spec};

const DocSchema native_mutating_policy = {VALUE_MAP, DOC_FIELDS(DOCUMENT_FIELDS(&mutating_spec))};
// clang-format on

// ---- Bindings ----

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
#define BINDING_FIELDS                                                                             \
    {"policyName", &doc_subdomain, DOC_REQUIRED},                                                     \
    {"matchResources", &doc_match_resources},                                                     \
    {"paramRef", &doc_param_ref}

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
