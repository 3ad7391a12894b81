// The four kinds of document.
#include "policy/load/forms.h"

#include "base/utf8.h"

#define MAX_CONDITIONS 64
#define MAX_AUDIT_ANNOTATIONS 20
#define MAX_VALUE_EXPRESSION_BYTES (5 * KIB)

// ---- Both sorts of policy ----

static bool check_api_version(Node node, Diag *diag) {
    Str group, version;
    if (!str_cut(value_str(node.value), '/', &group, &version)) {
        version = group;
        group = STR("");
    }
    return (group.len == 0 || form_check_name(NAME_DNS_SUBDOMAIN, group, node.span, diag)) &&
           form_check_name(NAME_DNS_1035_LABEL, version, node.span, diag);
}

static bool check_kind(Node node, Diag *diag) {
    return form_check_name_nocase(NAME_DNS_1035_LABEL, value_str(node.value), node.span, diag);
}

static bool check_identifier(Node node, Diag *diag) {
    static const char *const reserved[] = {
        "true",     "false",   "null",      "in",       "as",  "break",  "const",
        "continue", "else",    "for",       "function", "if",  "import", "let",
        "loop",     "package", "namespace", "return",   "var", "void",   "while"};
    Str name = value_str(node.value);
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (str_is(name, reserved[i]))
            return diag_fail(diag, node.span, "'%s' is a reserved word in CEL", reserved[i]);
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
static const Form param_kind = {VALUE_MAP, FORM_FIELDS(
    {"apiVersion", &(const Form){VALUE_STRING, .check = check_api_version}, REQUIRED},
    {"kind", &(const Form){VALUE_STRING, .check = check_kind}, REQUIRED})};

static const Form condition = {VALUE_MAP, FORM_FIELDS(
    {"name", &form_qualified_name, REQUIRED},
    {"expression", &form_string, REQUIRED})};

static const Form variable = {VALUE_MAP, FORM_FIELDS(
    {"name", &(const Form){VALUE_STRING, .check = check_identifier}, REQUIRED},
    {"expression", &form_string, REQUIRED})};

#define POLICY_FIELDS                                                                              \
    {"matchConstraints", &form_match_resources, REQUIRED},                                         \
    {"matchConditions", FORM_LIST(&condition, .unique = "name", .max_items = MAX_CONDITIONS),      \
     .since = 27},                                                                                 \
    {"paramKind", &param_kind},                                                                    \
    {"variables", FORM_LIST(&variable), .since = 28},                                              \
    {"failurePolicy", FORM_ENUM("Fail", "Ignore")}

#define DOCUMENT_FIELDS(spec)                                                                      \
    {"apiVersion"}, {"kind"}, {"metadata", &form_metadata, REQUIRED}, {"spec", (spec), REQUIRED}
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

// The key is to stand after the policy's name and a '/'.
static bool check_audit_key(Node node, Diag *diag) {
    if (str_contains(value_str(node.value), STR("/")))
        return diag_fail(diag, node.span, "it must not contain '/'");
    return form_check_name(NAME_QUALIFIED, value_str(node.value), node.span, diag);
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
static const Form validation = {VALUE_MAP, FORM_FIELDS(
    {"expression", &form_string, REQUIRED},
    {"message", &(const Form){VALUE_STRING, .check = check_message}},
    {"messageExpression", &(const Form){VALUE_STRING, .check = check_not_blank}, .since = 27},
    {"reason", FORM_ENUM("Invalid", "Forbidden", "RequestEntityTooLarge")})};

static const Form audit_annotation = {VALUE_MAP, FORM_FIELDS(
    {"key", &(const Form){VALUE_STRING, .check = check_audit_key}, REQUIRED},
    {"valueExpression", &(const Form){VALUE_STRING, .check = check_value_expression}, REQUIRED})};

static const Form validating_spec = {VALUE_MAP, FORM_FIELDS(
    POLICY_FIELDS,
    {"validations", FORM_LIST(&validation)},
    {"auditAnnotations",
     FORM_LIST(&audit_annotation, .unique = "key", .max_items = MAX_AUDIT_ANNOTATIONS),
     .since = 27}), .check = check_validating_spec};

// The API server decodes it, and then drops it.
static const Form status_condition = {VALUE_MAP, FORM_FIELDS(
    {"type", &form_string}, {"status", &form_string}, {"reason", &form_string},
    {"message", &form_string}, {"observedGeneration", &form_integer},
    {"lastTransitionTime", &form_time})};

static const Form type_warning = {VALUE_MAP, FORM_FIELDS(
    {"fieldRef", &form_string}, {"warning", &form_string})};

static const Form type_checking = {VALUE_MAP, FORM_FIELDS(
    {"expressionWarnings", FORM_LIST(&type_warning)})};

static const Form status = {VALUE_MAP, FORM_FIELDS(
    {"observedGeneration", &form_integer},
    {"typeChecking", &type_checking},
    {"conditions", FORM_LIST(&status_condition)})};

const Form form_validating_policy = {VALUE_MAP, FORM_FIELDS(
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
static const Form patch = {VALUE_MAP, FORM_FIELDS({"expression", &form_string, REQUIRED})};

static const Form mutation = {VALUE_MAP, FORM_FIELDS(
    {"patchType", FORM_ENUM("ApplyConfiguration", "JSONPatch"), REQUIRED},
    {"applyConfiguration", &patch},
    {"jsonPatch", &patch}), .check = check_mutation};

static const Form mutating_spec = {VALUE_MAP, FORM_FIELDS(
    POLICY_FIELDS,
    {"mutations", FORM_LIST(&mutation), REQUIRED},
    {"reinvocationPolicy", FORM_ENUM("Never", "IfNeeded"), REQUIRED}),
    .check = check_mutating_spec};

const Form form_mutating_policy = {VALUE_MAP, FORM_FIELDS(DOCUMENT_FIELDS(&mutating_spec))};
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
    size_t loud = 0;
    for (size_t i = 0; i < value_item_count(actions.value); i++)
        loud += !str_is(value_str(actions.value.items[i]), "Audit");
    if (loud < 2)
        return true;
    diag_set_fix(diag, "keep one: a denial already tells the user");
    return diag_fail(diag, actions.span, "Deny and Warn cannot go together");
}

static bool check_mutating_binding(Node spec, Diag *diag) {
    return check_no_delete(node_field(spec, "matchResources"), diag);
}

// clang-format off
static const Form param_ref = {VALUE_MAP, FORM_FIELDS(
    {"name", &form_path_segment},
    {"namespace", &form_string},
    {"selector", &form_selector, .since = 28},
    // Required, except that v1alpha1 has a default.
    {"parameterNotFoundAction", FORM_ENUM("Deny", "Allow"), .since = 28}),
    .check = check_param_ref};

#define BINDING_FIELDS                                                                             \
    {"policyName", &form_subdomain, REQUIRED},                                                     \
    {"matchResources", &form_match_resources},                                                     \
    {"paramRef", &param_ref}

static const Form validating_binding_spec = {VALUE_MAP, FORM_FIELDS(
    BINDING_FIELDS,
    {"validationActions",
     FORM_LIST(FORM_ENUM("Deny", "Warn", "Audit"), .unique = "", .check = check_actions),
     REQUIRED, .since = 27})};

static const Form mutating_binding_spec = {VALUE_MAP, FORM_FIELDS(BINDING_FIELDS),
    .check = check_mutating_binding};

const Form form_validating_binding = {VALUE_MAP, FORM_FIELDS(
    DOCUMENT_FIELDS(&validating_binding_spec))};

const Form form_mutating_binding = {VALUE_MAP, FORM_FIELDS(
    DOCUMENT_FIELDS(&mutating_binding_spec))};
// clang-format on
