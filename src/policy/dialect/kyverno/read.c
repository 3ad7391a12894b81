// What the readers of all of Kyverno's kinds share.
#include "policy/dialect/kyverno/internal.h"

#include "k8s/object.h"

// clang-format off
const DocSchema kyverno_switch = {VALUE_MAP, DOC_FIELDS({"enabled", &doc_boolean})};

const DocSchema kyverno_webhook_configuration = {VALUE_MAP, DOC_FIELDS(
    {"timeoutSeconds", &doc_integer})};

// Kyverno's CRDs check only the types of a rule's fields.
static const DocSchema strings = {VALUE_LIST, .item = &doc_string};

static const DocSchema rule = {VALUE_MAP, DOC_FIELDS(
    {"apiGroups", &strings}, {"apiVersions", &strings}, {"resources", &strings, DOC_REQUIRED},
    {"operations", DOC_LIST(DOC_ENUM("CREATE", "UPDATE", "DELETE", "CONNECT", "*"))},
    {"resourceNames", &strings}, {"scope", DOC_ENUM("Namespaced", "Cluster", "*")})};

const DocSchema kyverno_match_constraints = {VALUE_MAP, DOC_FIELDS(
    {"resourceRules", DOC_LIST(&rule), DOC_REQUIRED},
    {"excludeResourceRules", DOC_LIST(&rule)},
    {"namespaceSelector", &doc_selector},
    {"objectSelector", &doc_selector},
    {"matchPolicy", DOC_ENUM("Equivalent", "Exact")})};
// clang-format on

bool kyverno_check_document(PolicyReader *reader, Node document, const DocSchema *spec) {
    const DocSchema *version =
        DOC_ENUM(KYVERNO_GROUP "/v1", KYVERNO_GROUP "/v1beta1", KYVERNO_GROUP "/v1alpha1");
    DocSchema schema = {VALUE_MAP, DOC_FIELDS({"apiVersion", version}, {"kind"},
                                              {"metadata", &doc_metadata, DOC_REQUIRED},
                                              {"spec", spec, DOC_REQUIRED}, {"status"})};
    Node written = node_path(document, "metadata.namespace");
    return doc_schema_check(reader->arena, &schema, document, 0, reader->warnings, reader->diag) &&
           (object_namespace(document.value).len == 0 ||
            doc_check_name(NAME_DNS_LABEL, value_str(written.value), written.span, reader->diag));
}

bool kyverno_is_enabled(Node document, const char *name, bool by_default) {
    Value given = value_field(value_path(document.value, "spec.evaluation"), name);
    Value enabled = value_field(given, "enabled");
    return value_is_set(enabled) ? value_is_true(enabled) : by_default;
}

bool kyverno_start_policy(PolicyReader *reader, Node document, PolicyDraft *out) {
    Value spec = value_field(document.value, "spec");
    *out = policy_draft_start(reader, document,
                              kyverno_environment(policy_document_type_of(document.value)));
    Policy *policy = &out->policy;
    policy->fails_closed = !str_is(value_text(spec, "failurePolicy"), "Ignore");
    policy->skips_admission = !kyverno_is_enabled(document, "admission", true);
    policy->skips_background = !kyverno_is_enabled(document, "background", true);
    return match_read_resources(reader->arena, value_field(spec, "matchConstraints"),
                                &policy->match) ||
           diag_no_memory(reader->diag);
}
