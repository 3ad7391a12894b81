// What the readers of all of Kyverno's kinds share.
#include "policy/dialect/kyverno/internal.h"

#include "data/build.h"
#include "k8s/name_list.h"
#include "k8s/object.h"

#define MAX_TIMEOUT_SECONDS 30

static bool check_timeout(Node node, Diag *diag) {
    return (node.value.integer >= 1 && node.value.integer <= MAX_TIMEOUT_SECONDS) ||
           diag_fail(diag, node.span, "it must be from 1 to %d", MAX_TIMEOUT_SECONDS);
}

// clang-format off
const DocSchema kyverno_switch = {VALUE_MAP, DOC_FIELDS({"enabled", &doc_boolean})};

const DocSchema kyverno_timeout = {VALUE_INT, .check = check_timeout};

const DocSchema kyverno_webhook_configuration = {VALUE_MAP, DOC_FIELDS(
    {"timeoutSeconds", &kyverno_timeout})};

const DocSchema kyverno_variable = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string, DOC_REQUIRED}, {"expression", &doc_string, DOC_REQUIRED})};

// Kyverno's CRDs check only the types of a rule's fields.
static const DocSchema rule_schema = {VALUE_MAP, DOC_FIELDS(
    {"apiGroups", &doc_string_list}, {"apiVersions", &doc_string_list}, {"resources", &doc_string_list},
    {"operations", &doc_string_list}, {"resourceNames", &doc_string_list}, {"scope", &doc_string})};

#define MATCH_FIELDS                                                                               \
    {"excludeResourceRules", DOC_LIST(&rule_schema)},                                                     \
    {"namespaceSelector", &doc_selector},                                                          \
    {"objectSelector", &doc_selector},                                                             \
    {"matchPolicy", &doc_string}

const DocSchema kyverno_match_constraints = {VALUE_MAP, DOC_FIELDS(
    {"resourceRules", DOC_LIST(&rule_schema), DOC_REQUIRED}, MATCH_FIELDS)};

const DocSchema kyverno_target_constraints = {VALUE_MAP, DOC_FIELDS(
    {"resourceRules", DOC_LIST(&rule_schema)}, MATCH_FIELDS, {"expression", &doc_string})};
// clang-format on

// ---- Documents ----

static bool check_version(Node document, const PolicyDocumentType *type, Diag *diag) {
    Node node = node_field(document, "apiVersion");
    Gvk gvk = gvk_of(document.value);
    bool has_alpha = !type->is_namespaced || type->is_exception;
    if (str_is(gvk.group, KYVERNO_GROUP) &&
        str_is_one_of(gvk.version, has_alpha ? "v1 v1beta1 v1alpha1" : "v1 v1beta1"))
        return true;
    diag_set_fix(diag, "use " KYVERNO_GROUP "/v1");
    return diag_fail(diag, node.span, "Kyverno has no %s in the apiVersion '%.*s'", type->name,
                     STR_ARG(value_str(node.value)));
}

// This comes before the other checks, since a policy for another mode needs no matchConstraints.
static bool check_mode(Node document, Diag *diag) {
    Node mode = node_path(document, "spec.evaluation.mode");
    Str name = value_str(mode.value);
    if (str_is(name, "JSON"))
        return policy_unsupported(diag, mode.span,
                                  "keep running it with Kyverno's CLI or SDK; if it is for "
                                  "Kubernetes objects, remove `mode` and give it matchConstraints",
                                  "it is in JSON mode, and usher judges only Kubernetes objects");
    if (str_is_one_of(name, "HTTP Envoy"))
        return policy_unsupported(diag, mode.span, "keep it with Kyverno's authorization server",
                                  "it is in %.*s mode, and usher judges only Kubernetes objects",
                                  STR_ARG(name));
    return name.len == 0 ||
           doc_check_choice(mode, STR("spec.evaluation.mode"),
                            DOC_CHOICES("Kubernetes", "JSON", "HTTP", "Envoy"), diag);
}

// Where kubectl would put the policy depends on its context, which usher does not know.
static bool check_namespace(PolicyReader *reader, Node document, const PolicyDocumentType *type) {
    Node written = node_path(document, "metadata.namespace");
    if (value_str(written.value).len > 0)
        return doc_check_name(NAME_DNS_LABEL, value_str(written.value), written.span, reader->diag);
    if (!type->is_namespaced || type->is_exception)
        return true;
    return policy_warn_at(reader, node_path(document, "metadata.name").span,
                          "set metadata.namespace",
                          "the %s '%.*s' names no namespace, so it acts only in 'default'",
                          type->name, STR_ARG(object_name(document.value)));
}

bool kyverno_check_fields(PolicyReader *reader, Node document, const DocSchema *spec) {
    const PolicyDocumentType *type = policy_document_type_of(document.value);
    DocSchema schema = {VALUE_MAP, DOC_FIELDS({"apiVersion"}, {"kind"},
                                              {"metadata", &doc_metadata, DOC_REQUIRED},
                                              {"spec", spec, DOC_REQUIRED}, {"status"})};
    return doc_schema_check(reader->arena, &schema, document, 0, reader->warnings, reader->diag) &&
           check_namespace(reader, document, type);
}

bool kyverno_check_document(PolicyReader *reader, Node document, const DocSchema *spec) {
    return check_version(document, policy_document_type_of(document.value), reader->diag) &&
           check_mode(document, reader->diag) && kyverno_check_fields(reader, document, spec);
}

bool kyverno_refuse_unknown_kind(const char *group, Node kind, const Suggestion *nearest,
                                 Diag *diag) {
    Str name = value_str(kind.value);
    if (name.len == 0 || suggest_as_fix(nearest, diag))
        return diag_fail(diag, kind.span, "%s has no kind '%.*s'", group, STR_ARG(name));
    return policy_unsupported(diag, kind.span, "keep Kyverno for it, or try a newer usher",
                              "usher does not know this kind");
}

// ---- Policies ----

bool kyverno_is_enabled(Node document, const char *name, bool by_default) {
    Value given = value_field(value_path(document.value, "spec.evaluation"), name);
    Value enabled = value_field(given, "enabled");
    return value_is_set(enabled) ? value_is_true(enabled) : by_default;
}

bool kyverno_warn_unless_choice(PolicyReader *reader, Node node, const char *what,
                                const char *const *choices, const char *outcome) {
    Diag warning = {0};
    if (value_str(node.value).len == 0 || doc_check_choice(node, str_from(what), choices, &warning))
        return true;
    diag_set(&warning, node.span, "%s, so %s", warning.message, outcome);
    return policy_warn(reader, &warning);
}

static bool warn_of_missing_list(PolicyReader *reader, Node written, bool has_operations) {
    const char *const keys[] = {"apiGroups", "apiVersions", "resources",
                                has_operations ? "operations" : NULL, NULL};
    const char *const *key = keys;
    while (*key && value_item_count(value_field(written.value, *key)) > 0)
        key++;
    if (!*key)
        return true;
    Diag warning = {0};
    diag_set(&warning, written.span, "this rule lists no %s, so it matches nothing", *key);
    diag_set_fix(&warning, "list them, or write `%s: ['*']` for all", *key);
    return policy_warn(reader, &warning);
}

// Kyverno accepts a rule that lacks a list or has an unknown word, and the rule then never matches.
static bool warn_of_rule(PolicyReader *reader, Node written, bool has_operations) {
    Node operations = node_field(written, "operations");
    for (size_t i = 0; has_operations && i < value_item_count(operations.value); i++)
        if (!kyverno_warn_unless_choice(reader, node_at(operations, i), "an operation",
                                        DOC_CHOICES("CREATE", "UPDATE", "DELETE", "CONNECT", "*"),
                                        "this entry matches nothing"))
            return false;
    return warn_of_missing_list(reader, written, has_operations) &&
           kyverno_warn_unless_choice(reader, node_field(written, "scope"), "the scope",
                                      DOC_CHOICES("Namespaced", "Cluster", "*"),
                                      "this rule matches nothing");
}

// Puts the rules into a form that can be registered. One that matches nothing gets no operations.
static bool adjust_rules(PolicyReader *reader, Node written, bool has_operations,
                         MatchRules *rules) {
    MatchRule *items = ARENA_NEW(reader->arena, MatchRule, rules->len);
    if (!items)
        return diag_no_memory(reader->diag);
    for (size_t i = 0; i < rules->len; i++) {
        MatchRule rule = rules->items[i];
        Str scope = value_text(written.value.items[i], "scope");
        bool has_scope = scope.len == 0 || str_is_one_of(scope, "Namespaced Cluster *");
        if (!has_operations)
            rule.operations = ALL_OPERATIONS;
        if (!has_scope || value_item_count(rule.versions) == 0)
            rule.operations = 0;
        rule.groups = name_list_without_covered(rule.groups);
        rule.versions = name_list_without_covered(rule.versions);
        items[i] = rule;
        if (!warn_of_rule(reader, node_at(written, i), has_operations))
            return false;
    }
    rules->items = items;
    return true;
}

bool kyverno_read_criteria(PolicyReader *reader, Node constraints, bool has_operations,
                           MatchCriteria *out) {
    if (!match_read_resources(reader->arena, constraints.value, out))
        return diag_no_memory(reader->diag);
    out->is_literal = out->matches_generate_name = out->allows_missing_namespace = true;
    return adjust_rules(reader, node_field(constraints, "resourceRules"), has_operations,
                        &out->rules) &&
           adjust_rules(reader, node_field(constraints, "excludeResourceRules"), has_operations,
                        &out->excluded) &&
           kyverno_warn_unless_choice(reader, node_field(constraints, "matchPolicy"),
                                      "the matchPolicy", DOC_CHOICES("Equivalent", "Exact"),
                                      "Equivalent is used");
}

bool kyverno_start_policy(PolicyReader *reader, Node document, PolicyDraft *out) {
    Node spec = node_field(document, "spec");
    *out = policy_draft_start(reader, document,
                              kyverno_environment(policy_document_type_of(document.value)));
    Policy *policy = &out->policy;
    Value timeout = value_path(spec.value, "webhookConfiguration.timeoutSeconds");
    policy->timeout_seconds = (int)value_int_or(timeout, 0);
    policy->fails_closed = !str_is(value_text(spec.value, "failurePolicy"), "Ignore");
    policy->skips_admission = !kyverno_is_enabled(document, "admission", true);
    policy->skips_background = !kyverno_is_enabled(document, "background", true);
    return kyverno_read_criteria(reader, node_field(spec, "matchConstraints"),
                                 policy->kind != POLICY_DELETING, &policy->match);
}
