// ValidatingPolicy and NamespacedValidatingPolicy.
#include "policy/dialect/kyverno/internal.h"

// ---- Reading ----

// clang-format off
const DocSchema kyverno_validating_evaluation = {VALUE_MAP, DOC_FIELDS(
    {"admission", &kyverno_switch}, {"background", &kyverno_switch}, {"mode", &doc_string})};

static const DocSchema autogen_schema = {VALUE_MAP, DOC_FIELDS(
    {"podControllers", &kyverno_pod_controllers_schema},
    {"validatingAdmissionPolicy", &kyverno_switch})};

static const DocSchema spec_schema = {VALUE_MAP, DOC_FIELDS(
    KYVERNO_VALIDATING_FIELDS,
    {"autogen", &autogen_schema})};
// clang-format on

// Kyverno does not trim a message, and has a default of its own.
bool kyverno_read_validations(PolicyDraft *draft) {
    Node spec = node_field(draft->policy.document, "spec");
    Node validations = node_field(spec, "validations");
    if (!policy_draft_read_validations(draft, validations))
        return false;
    for (size_t i = 0; i < draft->policy.validations.len; i++) {
        PolicyValidation *validation = &draft->policy.validations.items[i];
        validation->has_default_message = false;
        validation->message = expression_rewrite(&draft->compiler, ROLE_MESSAGE,
                                                 value_text(validations.value.items[i], "message"));
    }
    return policy_draft_read_audit_annotations(draft, node_field(spec, "auditAnnotations"));
}

static bool compile(PolicyDraft *draft) {
    Node spec = node_field(draft->policy.document, "spec");
    return policy_draft_read_conditions(draft, node_field(spec, "matchConditions")) &&
           policy_draft_read_variables(draft, node_field(spec, "variables")) &&
           kyverno_read_validations(draft);
}

bool kyverno_read_validating(PolicyReader *reader, Node document) {
    Value actions = value_path(document.value, "spec.validationActions");
    PolicyDraft draft;
    return kyverno_check_document(reader, document, &spec_schema) &&
           kyverno_start_policy(reader, document, &draft) &&
           kyverno_add_with_copies(&draft, (PolicyBinding){.actions = policy_read_actions(actions)},
                                   compile);
}

// ---- Evaluating ----

static void add_error(Evaluation *evaluation, const char *lead, PolicyResult error) {
    error.message = str_concat(evaluation->context->arena, str_from(lead), error.message);
    evaluation_add(evaluation, error);
}

Str kyverno_default_message(Arena *arena, size_t index) {
    return str_format(arena, "CEL expression validation failed at index %zu", index);
}

PolicyResult kyverno_failure_of(const Evaluation *evaluation, Activation *activation,
                                size_t index) {
    Arena *arena = evaluation->context->arena;
    const PolicyValidation *validation = &activation->policy->validations.items[index];
    PolicyResult failure = {.outcome = POLICY_OUTCOME_FAIL,
                            .rule_type = POLICY_RULE_VALIDATION,
                            .rule = index,
                            .message = validation->message};
    if (validation->message_expression.program) {
        Value value = activation_run(activation, &validation->message_expression);
        failure.message = value_str(value);
        evaluation_notify(evaluation, POLICY_EVENT_MESSAGE, index, value, failure.message.len > 0);
        failure.quotes_error = cel_is_error(value);
        if (failure.quotes_error)
            failure.message = str_concat(arena, STR("failed to evaluate message expression: "),
                                         cel_error_text(value));
    }
    if (failure.message.len == 0)
        failure.message = kyverno_default_message(arena, index);
    return failure;
}

// Stops at the first validation that is false or has an error, and gives what came of that one.
static PolicyOutcome run_validations(Evaluation *evaluation, Activation *activation) {
    const Policy *policy = activation->policy;
    for (size_t i = 0; i < policy->validations.len; i++) {
        Value value = activation_run(activation, &policy->validations.items[i].expression);
        evaluation_notify(evaluation, POLICY_EVENT_VALIDATION, i, value, value_is_true(value));
        if (cel_is_error(value)) {
            add_error(evaluation, "error: ",
                      policy_error(activation_error_cause(activation), POLICY_RULE_VALIDATION, i,
                                   cel_error_text(value)));
            return POLICY_OUTCOME_ERROR;
        }
        if (value_is_true(value))
            continue;
        evaluation_add(evaluation, kyverno_failure_of(evaluation, activation, i));
        return POLICY_OUTCOME_FAIL;
    }
    return POLICY_OUTCOME_PASS;
}

bool kyverno_check_conditions(Evaluation *evaluation) {
    const Policy *policy = evaluation->matched->policy;
    ConditionsResult conditions =
        matched_binding_conditions(evaluation->context, evaluation->matched, &evaluation->inputs);
    // An error that is ignored is still recorded, except where every result would be audited.
    if (conditions.cause && (policy->fails_closed || !policy->skips_admission))
        add_error(evaluation, "failed to load context: ",
                  policy_error(conditions.cause, POLICY_RULE_CONDITION, conditions.deciding,
                               conditions.error));
    return conditions.hold;
}

void kyverno_finish_validations(Evaluation *evaluation, Activation *activation,
                                PolicyOutcome outcome) {
    if (outcome == POLICY_OUTCOME_ERROR || kyverno_add_annotations(evaluation, activation))
        return;
    // A policy gives one result, and the error of an annotation must not hide a failure.
    PolicyResult error = evaluation->results.items[--evaluation->results.len];
    if (outcome == POLICY_OUTCOME_PASS)
        add_error(evaluation, "failed to load context: ", error);
}

bool kyverno_validate(Evaluation *evaluation) {
    if (!kyverno_check_conditions(evaluation))
        return evaluation->results.len > 0;
    Activation activation;
    activation_init(&activation, evaluation->context, evaluation->matched->policy,
                    &evaluation->inputs, ROLE_VALIDATION);
    kyverno_finish_validations(evaluation, &activation, run_validations(evaluation, &activation));
    return true;
}
