#include "policy/dialect/native/internal.h"

#include "policy/eval/validate.h"

// clang-format off
static const PolicyDocumentType types[] = {
    {&native_dialect, "ValidatingAdmissionPolicy", "validatingadmissionpolicies",
     POLICY_VALIDATING},
    {&native_dialect, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings",
     POLICY_VALIDATING, .is_binding = true},
    {&native_dialect, "MutatingAdmissionPolicy", "mutatingadmissionpolicies",
     POLICY_MUTATING},
    {&native_dialect, "MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings",
     POLICY_MUTATING, .is_binding = true},
};
// clang-format on

// Either the kind or the group is enough, so that a mistake in the other one is reported.
static bool claims(Gvk kind) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (str_is(kind.kind, types[i].name))
            return true;
    return str_is(kind.group, NATIVE_GROUP) &&
           !str_contains(kind.kind, STR("WebhookConfiguration"));
}

// The table under "Errors" in docs/policies.md says the same for users.
static unsigned actions_for(EvalContext *context, const PolicyResult *result) {
    (void)context;
    PolicyErrorCause cause = result->cause;
    if (cause == POLICY_ERROR_RESULT_TYPE || cause == POLICY_ERROR_DECODING ||
        cause == POLICY_ERROR_NO_SCHEMA)
        return ACTION_DENY;
    if (result->outcome == POLICY_OUTCOME_ERROR && !result->source.policy->fails_closed)
        return 0;
    if (result->kind == POLICY_MUTATING || cause == POLICY_ERROR_CONFIGURATION ||
        result->rule_type == POLICY_RULE_AUDIT_ANNOTATION)
        return ACTION_DENY;
    return result->source.binding->actions;
}

static const ExpressionEnvironment *environment_of(const PolicyDocumentType *type) {
    (void)type;
    return &native_environment;
}

const PolicyDialect native_dialect = {
    .engine = "Kubernetes",
    .is_in_tree = true,
    .name = "native",
    .environment = environment_of,
    .types = types,
    .type_count = COUNT_OF(types),
    .claims = claims,
    .read = native_read,
    .bind = native_bind,
    .check_bound = native_check_bound,
    .evaluate = validate_as_api_server,
    .actions_for = actions_for,
    .apply_mutation = native_apply_mutation,
    .word_configuration_error = native_word_configuration_error,
    .word_denial = native_word_denial,
    .word_warning = native_word_warning,
    .word_audit_annotations = native_word_audit_annotations,
};
