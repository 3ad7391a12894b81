// Params, variables, conditions, validations and mutations: the parts of a spec that other dialects
// have taken from Kubernetes' policies.
#include "policy/dialect/common_schemas.h"

#include "cel/lexer.h"
#include "k8s/kinds.h"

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

static bool check_param_ref(Node ref, Diag *diag) {
    bool has_name = value_text(ref.value, "name").len > 0;
    if (has_name != value_is_set(value_field(ref.value, "selector")))
        return true;
    if (!has_name)
        diag_set_fix(diag, "`selector: {}` picks every object of the kind");
    return diag_fail(diag, ref.key_span, "it needs a name or a selector%s",
                     has_name ? ", not both" : "");
}

// clang-format off
const DocSchema doc_param_kind = {VALUE_MAP, DOC_FIELDS(
    {"apiVersion", &(const DocSchema){VALUE_STRING, .check = check_api_version}, DOC_REQUIRED},
    {"kind", &(const DocSchema){VALUE_STRING, .check = check_kind}, DOC_REQUIRED})};

const DocSchema doc_variable = {VALUE_MAP, DOC_FIELDS(
    {"name", &(const DocSchema){VALUE_STRING, .check = check_identifier}, DOC_REQUIRED},
    {"expression", &doc_string, DOC_REQUIRED})};

static const DocSchema patch = {VALUE_MAP, DOC_FIELDS({"expression", &doc_string, DOC_REQUIRED})};

const DocSchema doc_mutation = {VALUE_MAP, DOC_FIELDS(
    {"patchType", DOC_ENUM("ApplyConfiguration", "JSONPatch"), DOC_REQUIRED},
    {"applyConfiguration", &patch},
    {"jsonPatch", &patch}), .check = check_mutation};

const DocSchema doc_param_ref = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_path_segment},
    {"namespace", &doc_string},
    {"selector", &doc_selector, .since = 28},
    // A reader checks whether this field is required, since that depends on the version.
    {"parameterNotFoundAction", DOC_ENUM("Deny", "Allow"), .since = 28}),
    .check = check_param_ref};

const DocSchema doc_lax_condition = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string}, {"expression", &doc_string, DOC_REQUIRED})};

const DocSchema doc_lax_validation = {VALUE_MAP, DOC_FIELDS(
    {"expression", &doc_string, DOC_REQUIRED}, {"message", &doc_string},
    {"messageExpression", &doc_string}, {"reason", &doc_string})};

const DocSchema doc_lax_audit_annotation = {VALUE_MAP, DOC_FIELDS(
    {"key", &doc_string, DOC_REQUIRED}, {"valueExpression", &doc_string, DOC_REQUIRED})};
// clang-format on
