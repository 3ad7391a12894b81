// ValidatingPolicy and NamespacedValidatingPolicy.
#include "policy/dialect/kyverno/internal.h"

#include "policy/eval/validate.h"

// clang-format off
static const DocSchema spec_schema = {VALUE_MAP, DOC_FIELDS(
    {"matchConstraints", &kyverno_match_constraints, DOC_REQUIRED},
    {"matchConditions", DOC_LIST(&doc_lax_condition)},
    {"variables", DOC_LIST(&doc_variable)},
    {"validations", DOC_LIST(&doc_lax_validation)},
    {"auditAnnotations", DOC_LIST(&doc_lax_audit_annotation)},
    {"validationActions", DOC_LIST(DOC_ENUM("Deny", "Warn", "Audit"))},
    {"failurePolicy", DOC_ENUM("Fail", "Ignore")},
    {"webhookConfiguration", &kyverno_webhook_configuration},
    {"evaluation"}, {"autogen"})};
// clang-format on

bool kyverno_read_validating(PolicyReader *reader, Node document) {
    Node spec = node_field(document, "spec");
    PolicyBinding binding = {.actions =
                                 policy_read_actions(value_field(spec.value, "validationActions"))};
    PolicyDraft draft;
    return kyverno_check_document(reader, document, &spec_schema) &&
           kyverno_start_policy(reader, document, &draft) &&
           policy_draft_read_conditions(&draft, node_field(spec, "matchConditions")) &&
           policy_draft_read_variables(&draft, node_field(spec, "variables")) &&
           policy_draft_read_validations(&draft, node_field(spec, "validations")) &&
           policy_draft_read_audit_annotations(&draft, node_field(spec, "auditAnnotations")) &&
           policy_draft_add_bound(&draft, binding);
}

bool kyverno_validate(Evaluation *evaluation) {
    return validate_as_api_server(evaluation);
}
