// What the spec of a ClusterPolicy or a Policy may hold, in either version.
#include "policy/dialect/kyverno/legacy/internal.h"

#include "base/utf8.h"
#include "policy/dialect/kyverno/internal.h"

#define MAX_WEBHOOK_CONDITIONS 64

static bool has_text(Node map, const char *key) {
    return value_text(map.value, key).len > 0;
}

static bool check_rule_name(Node name, Diag *diag) {
    return utf8_count(value_str(name.value)) <= LEGACY_MAX_RULE_NAME ||
           diag_fail(diag, name.span, "it may have at most %d characters", LEGACY_MAX_RULE_NAME);
}

static bool check_resources(Node resources, Diag *diag) {
    if (!has_text(resources, "name") || !value_item_count(value_field(resources.value, "names")))
        return true;
    diag_set_fix(diag, "move the name into `names`");
    return diag_fail(diag, node_field(resources, "name").key_span,
                     "it cannot have both `name` and `names`");
}

static bool check_subject(Node subject, Diag *diag) {
    return !str_is(value_text(subject.value, "kind"), "ServiceAccount") ||
           has_text(subject, "namespace") ||
           diag_fail(diag, subject.span, "a ServiceAccount needs a namespace");
}

static bool check_role(Node role, Diag *diag) {
    Str namespace_name, name;
    if (str_cut(value_str(role.value), ':', &namespace_name, &name) && name.len > 0)
        return doc_check_name(NAME_DNS_LABEL, namespace_name, role.span, diag);
    return diag_fail(diag, role.span, "a role is written as NAMESPACE:NAME");
}

static bool check_params(Node cel, Diag *diag) {
    Node kind = node_field(cel, "paramKind"), ref = node_field(cel, "paramRef");
    bool has_ref = value_is_set(ref.value);
    if (value_is_set(kind.value) != has_ref)
        return diag_fail(diag, has_ref ? ref.key_span : kind.key_span,
                         "it needs both a paramKind and a paramRef, or neither");
    if (!has_ref || has_text(ref, "parameterNotFoundAction"))
        return true;
    diag_set_fix(diag, "for example `parameterNotFoundAction: Deny`");
    return diag_fail(diag, ref.key_span, "its paramRef needs a parameterNotFoundAction");
}

static bool check_spec(Node spec, Diag *diag) {
    Node admission = node_field(spec, "admission");
    Value background = value_field(spec.value, "background");
    if (!value_is_false(admission.value) || !value_is_false(background))
        return true;
    diag_set_fix(diag, "set one of them to true, or remove the policy");
    return diag_fail(diag, admission.span, "`admission` and `background` cannot both be false");
}

// clang-format off

// legacy_read_selector checks the rest, once it has set the globs aside.
static const DocSchema selector = {VALUE_MAP, DOC_FIELDS(
    {"matchLabels", &doc_string_map}, {"matchExpressions"})};

static const DocSchema resources = {VALUE_MAP, DOC_FIELDS(
    {"kinds", &doc_string_list},
    {"operations", DOC_LIST(DOC_ENUM("CREATE", "UPDATE", "DELETE", "CONNECT"))},
    {"name", &doc_string}, {"names", &doc_string_list}, {"namespaces", &doc_string_list},
    {"annotations", &doc_string_map}, {"selector", &selector}, {"namespaceSelector", &selector}),
    .check = check_resources};

static const DocSchema subject = {VALUE_MAP, DOC_FIELDS(
    {"kind", DOC_ENUM("User", "Group", "ServiceAccount"), DOC_REQUIRED},
    {"name", &doc_string, DOC_REQUIRED}, {"namespace", &doc_string}, {"apiGroup", &doc_string}),
    .check = check_subject};

static const DocSchema role = {VALUE_STRING, .check = check_role};

#define FILTER_FIELDS                                                                              \
    {"resources", &resources}, {"subjects", DOC_LIST(&subject)}, {"roles", DOC_LIST(&role)},       \
    {"clusterRoles", &doc_string_list}

static const DocSchema filter = {VALUE_MAP, DOC_FIELDS(FILTER_FIELDS)};

static const DocSchema filters = {VALUE_MAP, DOC_FIELDS(
    {"any", DOC_LIST(&filter)}, {"all", DOC_LIST(&filter)}, FILTER_FIELDS)};

static const DocSchema action = {
    VALUE_STRING, .choices = DOC_CHOICES("Enforce", "Audit", "enforce", "audit")};

static const DocSchema override = {VALUE_MAP, DOC_FIELDS(
    {"action", &action}, {"namespaces", &doc_string_list}, {"namespaceSelector", &selector})};

static const DocSchema cel = {VALUE_MAP, DOC_FIELDS(
    {"expressions", DOC_LIST(&doc_lax_validation)},
    {"variables", DOC_LIST(&kyverno_variable)},
    {"auditAnnotations", DOC_LIST(&doc_lax_audit_annotation)},
    {"paramKind", &doc_param_kind}, {"paramRef", &doc_param_ref}, {"generate", &doc_boolean}),
    .check = check_params};

// The fields with no schema get here only if they are empty, as Kyverno sometimes stores them.
static const DocSchema validate = {VALUE_MAP, DOC_FIELDS(
    {"cel", &cel, DOC_REQUIRED}, {"message", &doc_string}, {"failureAction", &action},
    {"failureActionOverrides", DOC_LIST(&override)}, {"allowExistingViolations", &doc_boolean},
    {"pattern"}, {"anyPattern"}, {"deny"}, {"foreach"}, {"podSecurity"}, {"manifests"},
    {"assert"})};

static const DocSchema rule = {VALUE_MAP, DOC_FIELDS(
    {"name", &(const DocSchema){VALUE_STRING, .check = check_rule_name}, DOC_REQUIRED},
    {"match", &filters, DOC_REQUIRED}, {"exclude", &filters},
    {"celPreconditions", DOC_LIST(&doc_lax_condition)},
    {"validate", &validate, DOC_REQUIRED},
    {"skipBackgroundRequests", &doc_boolean}, {"reportProperties", &doc_string_map},
    {"imageExtractors"}, {"context"}, {"preconditions"}, {"mutate"}, {"generate"},
    {"verifyImages"})};

static const DocSchema failure_policy = {VALUE_STRING, .choices = DOC_CHOICES("Fail", "Ignore")};

static const DocSchema webhook = {VALUE_MAP, DOC_FIELDS(
    {"failurePolicy", &failure_policy}, {"timeoutSeconds", &kyverno_timeout},
    {"matchConditions", DOC_LIST(&doc_lax_condition, .max_items = MAX_WEBHOOK_CONDITIONS)})};

const DocSchema legacy_spec_schema = {VALUE_MAP, DOC_FIELDS(
    {"rules", DOC_LIST(&rule, .unique = "name")},
    {"validationFailureAction", &action}, {"validationFailureActionOverrides", DOC_LIST(&override)},
    {"applyRules", DOC_ENUM("All", "One")}, {"emitWarning", &doc_boolean},
    {"admission", &doc_boolean}, {"background", &doc_boolean},
    {"webhookConfiguration", &webhook}, {"failurePolicy", &failure_policy},
    {"webhookTimeoutSeconds", &kyverno_timeout},
    // These mean nothing for a rule that validates.
    {"schemaValidation", &doc_boolean}, {"useServerSideApply", &doc_boolean},
    {"generateExisting", &doc_boolean}, {"generateExistingOnPolicyUpdate", &doc_boolean},
    {"mutateExistingOnPolicyUpdate", &doc_boolean}),
    .check = check_spec};
// clang-format on
