#include "policy/eval/validate.h"

#include "base/utf8.h"

// The API server's limits.
#define MAX_MESSAGE_BYTES (5 * KIB)
#define MAX_ANNOTATION_BYTES (10 * KIB)

static void fail_over_budget(Evaluation *evaluation) {
    evaluation->results.len = 0;
    evaluation_add(evaluation, policy_error(POLICY_ERROR_BUDGET, POLICY_RULE_NONE, 0,
                                            STR(ACTIVATION_OVER_BUDGET_TEXT)));
}

// ---- Validations and their messages ----

static void run_expressions(Evaluation *evaluation, Activation *activation) {
    const Policy *policy = evaluation->matched->policy;
    for (size_t i = 0; i < policy->validations.len && !activation->over_budget; i++) {
        const PolicyValidation *validation = &policy->validations.items[i];
        Value value = activation_run(activation, &validation->expression);
        evaluation_notify(evaluation, POLICY_EVENT_VALIDATION, i, value, value_is_true(value));
        if (cel_is_error(value))
            evaluation_add(evaluation, policy_error(POLICY_ERROR_EXPRESSION, POLICY_RULE_VALIDATION,
                                                    i, cel_error_text(value)));
        else if (!value_is_true(value))
            evaluation_add(evaluation, (PolicyResult){.outcome = POLICY_OUTCOME_FAIL,
                                                      .rule_type = POLICY_RULE_VALIDATION,
                                                      .rule = i,
                                                      .message = validation->message});
    }
}

// The result of validation number `rule`, or NULL if it passed. Ask in ascending order.
static PolicyResult *result_of(const PolicyResultVec *results, size_t *next, size_t rule) {
    bool has_result = *next < results->len && results->items[*next].rule == rule;
    return has_result ? &results->items[(*next)++] : NULL;
}

// Every validation gets this error, unless it has an error of its own.
static void fail_over_message_budget(Evaluation *evaluation) {
    PolicyResultVec found = evaluation->results;
    evaluation->results = (PolicyResultVec){0};
    for (size_t i = 0, next = 0; i < evaluation->matched->policy->validations.len; i++) {
        const PolicyResult *own = result_of(&found, &next, i);
        evaluation_add(
            evaluation,
            own && own->cause
                ? *own
                : policy_error(POLICY_ERROR_BUDGET, POLICY_RULE_VALIDATION, i,
                               STR("failed messageExpression: " ACTIVATION_OVER_BUDGET_TEXT)));
    }
}

static bool is_usable_message(Str message) {
    return message.len > 0 && message.len <= MAX_MESSAGE_BYTES && !str_contains(message, STR("\n"));
}

// The messageExpressions of passing validations run too, because they can use up the budget.
static void run_message_expressions(Evaluation *evaluation, uint64_t budget) {
    const Policy *policy = evaluation->matched->policy;
    if (!policy->has_message_expressions || (evaluation->results.len == 0 && !policy->fails_closed))
        return;
    Activation activation;
    activation_init(&activation, evaluation->context, policy, &evaluation->inputs, ROLE_MESSAGE);
    activation.budget = budget;
    for (size_t i = 0, next = 0; i < policy->validations.len && !activation.over_budget; i++) {
        PolicyResult *failure = result_of(&evaluation->results, &next, i);
        const Expression *expression = &policy->validations.items[i].message_expression;
        if (!expression->program)
            continue;
        Value value = activation_run_bare(&activation, expression);
        if (!failure || failure->outcome != POLICY_OUTCOME_FAIL)
            continue;
        Str message = value.kind == VALUE_STRING ? utf8_trim(value_str(value)) : STR("");
        evaluation_notify(evaluation, POLICY_EVENT_MESSAGE, i, value, is_usable_message(message));
        if (is_usable_message(message))
            failure->message = message;
    }
    if (activation.over_budget)
        fail_over_message_budget(evaluation);
}

// ---- Audit annotations ----

static PolicyResult wrong_type_error(Arena *arena, const Policy *policy, size_t rule, Value value) {
    return policy_error(
        POLICY_ERROR_RESULT_TYPE, POLICY_RULE_AUDIT_ANNOTATION, rule,
        str_format(arena,
                   "valueExpression '%.*s' resulted in unsupported return type: %s. "
                   "Return type must be either string or null.",
                   STR_ARG(policy->audit_annotations.items[rule].expression.text),
                   cel_type_of(value)->name));
}

static void run_annotations(Evaluation *evaluation) {
    Arena *arena = evaluation->context->arena;
    const Policy *policy = evaluation->matched->policy;
    if (policy->audit_annotations.len == 0)
        return;
    Activation activation;
    activation_init(&activation, evaluation->context, policy, &evaluation->inputs,
                    ROLE_AUDIT_VALUE);
    // These are added last, so that a run-time error is the one that words a denial.
    PolicyResultVec wrong_types = {0};
    for (size_t i = 0; i < policy->audit_annotations.len && !activation.over_budget; i++) {
        Value value = activation_run(&activation, &policy->audit_annotations.items[i].expression);
        Str text = str_slice(utf8_trim(value_str(value)), 0, MAX_ANNOTATION_BYTES);
        bool has_type = value.kind == VALUE_STRING || value.kind == VALUE_NULL;
        evaluation_notify(evaluation, POLICY_EVENT_AUDIT_ANNOTATION, i, value, has_type);
        if (cel_is_error(value))
            evaluation_add(evaluation,
                           policy_error(POLICY_ERROR_EXPRESSION, POLICY_RULE_AUDIT_ANNOTATION, i,
                                        cel_error_text(value)));
        else if (!has_type)
            (void)VEC_PUSH(arena, &wrong_types, wrong_type_error(arena, policy, i, value));
        else if (text.len > 0)
            evaluation_add(evaluation, (PolicyResult){.outcome = POLICY_OUTCOME_ANNOTATION,
                                                      .rule_type = POLICY_RULE_AUDIT_ANNOTATION,
                                                      .rule = i,
                                                      .message = text});
    }
    for (size_t i = 0; i < wrong_types.len; i++)
        evaluation_add(evaluation, wrong_types.items[i]);
    if (activation.over_budget)
        fail_over_budget(evaluation);
}

bool validate_as_api_server(Evaluation *evaluation) {
    ConditionsResult conditions = evaluation_check_conditions(evaluation);
    if (!conditions.hold)
        return conditions.cause != POLICY_ERROR_NONE;
    Activation activation;
    activation_init(&activation, evaluation->context, evaluation->matched->policy,
                    &evaluation->inputs, ROLE_VALIDATION);
    run_expressions(evaluation, &activation);
    if (activation.over_budget) {
        fail_over_budget(evaluation);
        return true;
    }
    run_message_expressions(evaluation, activation.budget - activation.cost);
    run_annotations(evaluation);
    return true;
}
