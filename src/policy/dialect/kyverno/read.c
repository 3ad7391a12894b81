// What the readers of all of Kyverno's kinds share.
#include "policy/dialect/kyverno/internal.h"

#include "k8s/object.h"

#define MAX_TIMEOUT_SECONDS 30

static bool check_timeout(Node node, Diag *diag) {
    return (node.value.integer >= 1 && node.value.integer <= MAX_TIMEOUT_SECONDS) ||
           diag_fail(diag, node.span, "it must be from 1 to %d", MAX_TIMEOUT_SECONDS);
}

// clang-format off
const DocSchema kyverno_switch = {VALUE_MAP, DOC_FIELDS({"enabled", &doc_boolean})};

const DocSchema kyverno_webhook_configuration = {VALUE_MAP, DOC_FIELDS(
    {"timeoutSeconds", &(const DocSchema){VALUE_INT, .check = check_timeout}})};

const DocSchema kyverno_variable = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string, DOC_REQUIRED}, {"expression", &doc_string, DOC_REQUIRED})};

// Kyverno's CRDs check only the types of a rule's fields.
static const DocSchema strings = {VALUE_LIST, .item = &doc_string};

static const DocSchema rule = {VALUE_MAP, DOC_FIELDS(
    {"apiGroups", &strings}, {"apiVersions", &strings}, {"resources", &strings, DOC_REQUIRED},
    {"operations", DOC_LIST(DOC_ENUM("CREATE", "UPDATE", "DELETE", "CONNECT", "*"))},
    {"resourceNames", &strings}, {"scope", DOC_ENUM("Namespaced", "Cluster", "*")})};

#define MATCH_FIELDS                                                                               \
    {"excludeResourceRules", DOC_LIST(&rule)},                                                     \
    {"namespaceSelector", &doc_selector},                                                          \
    {"objectSelector", &doc_selector},                                                             \
    {"matchPolicy", DOC_ENUM("Equivalent", "Exact")}

const DocSchema kyverno_match_constraints = {VALUE_MAP, DOC_FIELDS(
    {"resourceRules", DOC_LIST(&rule), DOC_REQUIRED}, MATCH_FIELDS)};

const DocSchema kyverno_target_constraints = {VALUE_MAP, DOC_FIELDS(
    {"resourceRules", DOC_LIST(&rule)}, MATCH_FIELDS, {"expression", &doc_string})};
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
        return policy_unsupported(diag, mode.span,
                                  "keep it with Kyverno's authorization server",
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
    Diag warning = {0};
    diag_set(&warning, node_path(document, "metadata.name").span,
             "the %s '%.*s' names no namespace, so it acts only in 'default'", type->name,
             STR_ARG(object_name(document.value)));
    diag_set_fix(&warning, "set metadata.namespace");
    return policy_warn(reader, &warning);
}

bool kyverno_check_document(PolicyReader *reader, Node document, const DocSchema *spec) {
    const PolicyDocumentType *type = policy_document_type_of(document.value);
    DocSchema schema = {VALUE_MAP, DOC_FIELDS({"apiVersion"}, {"kind"},
                                              {"metadata", &doc_metadata, DOC_REQUIRED},
                                              {"spec", spec, DOC_REQUIRED}, {"status"})};
    return check_version(document, type, reader->diag) && check_mode(document, reader->diag) &&
           doc_schema_check(reader->arena, &schema, document, 0, reader->warnings, reader->diag) &&
           check_namespace(reader, document, type);
}

// ---- Policies ----

bool kyverno_is_enabled(Node document, const char *name, bool by_default) {
    Value given = value_field(value_path(document.value, "spec.evaluation"), name);
    Value enabled = value_field(given, "enabled");
    return value_is_set(enabled) ? value_is_true(enabled) : by_default;
}

// Kyverno accepts a rule that lacks one of its lists, and the rule then never matches.
static bool warn_of_idle_rule(PolicyReader *reader, Node written, PolicyKind kind) {
    const char *const keys[] = {"apiGroups", "apiVersions",
                                kind == POLICY_DELETING ? NULL : "operations", NULL};
    for (const char *const *key = keys; *key; key++) {
        if (value_item_count(value_field(written.value, *key)) > 0)
            continue;
        Diag warning = {0};
        diag_set(&warning, node_field(written, "resources").key_span,
                 "this rule lists no %s, so it matches nothing", *key);
        diag_set_fix(&warning, "list them, or write `%s: ['*']` for all", *key);
        return policy_warn(reader, &warning);
    }
    return true;
}

// A DeletingPolicy answers no request, so the operations of its rules mean nothing.
static bool take_every_operation(Arena *arena, MatchRules *rules) {
    MatchRule *items = ARENA_NEW(arena, MatchRule, rules->len);
    if (!items)
        return false;
    for (size_t i = 0; i < rules->len; i++) {
        items[i] = rules->items[i];
        items[i].operations = (1u << (OPERATION_CONNECT + 1)) - 1;
    }
    rules->items = items;
    return true;
}

static bool read_criteria(Arena *arena, Value constraints, PolicyKind kind, MatchCriteria *out) {
    if (!match_read_resources(arena, constraints, out))
        return false;
    out->is_literal = out->matches_generate_name = out->allows_missing_namespace = true;
    return kind != POLICY_DELETING || (take_every_operation(arena, &out->rules) &&
                                       take_every_operation(arena, &out->excluded));
}

bool kyverno_start_policy(PolicyReader *reader, Node document, PolicyDraft *out) {
    Node spec = node_field(document, "spec");
    *out = policy_draft_start(reader, document,
                              kyverno_environment(policy_document_type_of(document.value)));
    Policy *policy = &out->policy;
    policy->fails_closed = !str_is(value_text(spec.value, "failurePolicy"), "Ignore");
    policy->skips_admission = !kyverno_is_enabled(document, "admission", true);
    policy->skips_background = !kyverno_is_enabled(document, "background", true);
    Node rules = node_path(spec, "matchConstraints.resourceRules");
    for (size_t i = 0; i < value_item_count(rules.value); i++)
        if (!warn_of_idle_rule(reader, node_at(rules, i), policy->kind))
            return false;
    return read_criteria(reader->arena, value_field(spec.value, "matchConstraints"), policy->kind, &policy->match) || diag_no_memory(reader->diag);
}
