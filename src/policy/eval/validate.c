// The validating phase. A failure stops nothing: every validation of every policy gives its result.
#include "policy/eval/run.h"

#include "base/utf8.h"

// The API server's limits.
#define MAX_MESSAGE_BYTES (5 * KIB)
#define MAX_ANNOTATION_BYTES (10 * KIB)

// One run of a policy, under one binding and with one param. Its results are held back until it
// has ended, because running out of budget replaces them.
typedef struct {
    EvalContext *context;
    const MatchedBinding *matched;
    EvalInputs inputs;
    PolicyResultVec results;
} Evaluation;

// `value` is what an expression gave, and `passed` says whether that value is acceptable.
static void notify(const Evaluation *evaluation, PolicyEventType type, size_t index, Value value,
                   bool passed) {
    NOTIFY(evaluation->context, .type = type,
           .outcome = cel_is_error(value) ? POLICY_OUTCOME_ERROR
                      : passed            ? POLICY_OUTCOME_PASS
                                          : POLICY_OUTCOME_FAIL,
           .policy = evaluation->matched->policy, .binding = evaluation->matched->binding,
           .index = index, .error = cel_is_error(value) ? cel_error_text(value) : STR(""),
           .inputs = &evaluation->inputs);
}

static void add(Evaluation *evaluation, PolicyResult result) {
    (void)VEC_PUSH(evaluation->context->arena, &evaluation->results, result);
}

static void fail_over_budget(Evaluation *evaluation) {
    evaluation->results.len = 0;
    add(evaluation,
        run_error(POLICY_ERROR_BUDGET, POLICY_RULE_NONE, 0, STR(ACTIVATION_OVER_BUDGET_TEXT)));
}

// ---- Validations and their messages ----

static void run_expressions(Evaluation *evaluation, Activation *activation) {
    const Policy *policy = evaluation->matched->policy;
    for (size_t i = 0; i < policy->validations.len && !activation->over_budget; i++) {
        const PolicyValidation *validation = &policy->validations.items[i];
        Value value = activation_run(activation, &validation->expression);
        notify(evaluation, POLICY_EVENT_VALIDATION, i, value, value_is_true(value));
        if (cel_is_error(value))
            add(evaluation, run_error(POLICY_ERROR_EXPRESSION, POLICY_RULE_VALIDATION, i,
                                      cel_error_text(value)));
        else if (!value_is_true(value))
            add(evaluation, (PolicyResult){.outcome = POLICY_OUTCOME_FAIL,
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
        add(evaluation,
            own && own->cause
                ? *own
                : run_error(POLICY_ERROR_BUDGET, POLICY_RULE_VALIDATION, i,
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
        notify(evaluation, POLICY_EVENT_MESSAGE, i, value, is_usable_message(message));
        if (is_usable_message(message))
            failure->message = message;
    }
    if (activation.over_budget)
        fail_over_message_budget(evaluation);
}

// ---- Audit annotations ----

static PolicyResult wrong_type_error(Arena *arena, const Policy *policy, size_t rule, Value value) {
    return run_error(POLICY_ERROR_RESULT_TYPE, POLICY_RULE_AUDIT_ANNOTATION, rule,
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
        notify(evaluation, POLICY_EVENT_AUDIT_ANNOTATION, i, value, has_type);
        if (cel_is_error(value))
            add(evaluation, run_error(POLICY_ERROR_EXPRESSION, POLICY_RULE_AUDIT_ANNOTATION, i,
                                      cel_error_text(value)));
        else if (!has_type)
            (void)VEC_PUSH(arena, &wrong_types, wrong_type_error(arena, policy, i, value));
        else if (text.len > 0)
            add(evaluation, (PolicyResult){.outcome = POLICY_OUTCOME_ANNOTATION,
                                           .rule_type = POLICY_RULE_AUDIT_ANNOTATION,
                                           .rule = i,
                                           .message = text});
    }
    for (size_t i = 0; i < wrong_types.len; i++)
        add(evaluation, wrong_types.items[i]);
    if (activation.over_budget)
        fail_over_budget(evaluation);
}

// ---- The phase ----

// False if a matchCondition rules the policy out.
static bool evaluate(Evaluation *evaluation) {
    ConditionsResult conditions =
        matched_binding_conditions(evaluation->context, evaluation->matched, &evaluation->inputs);
    if (conditions.cause)
        add(evaluation, run_error(conditions.cause, POLICY_RULE_CONDITION, conditions.deciding,
                                  conditions.error));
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

static void run_binding(EvalRun *run, MatchedBinding *matched) {
    if (matched->error.len > 0) {
        run_record(run, matched,
                   run_error(POLICY_ERROR_CONFIGURATION, POLICY_RULE_NONE, 0, matched->error));
        return;
    }
    for (size_t i = 0; i < value_item_count(matched->params); i++) {
        Evaluation evaluation = {&run->context, matched,
                                 matched_binding_inputs(&run->context, matched, i)};
        if (!evaluate(&evaluation))
            continue;
        if (context_is_halted(&run->context))
            return;
        bool passed = true;
        for (size_t j = 0; j < evaluation.results.len; j++) {
            run_record(run, matched, evaluation.results.items[j]);
            passed = passed && evaluation.results.items[j].outcome == POLICY_OUTCOME_ANNOTATION;
        }
        if (passed)
            run_record(run, matched, (PolicyResult){.outcome = POLICY_OUTCOME_PASS});
    }
}

void run_validations(EvalRun *run) {
    MatchedBindingVec all = {0};
    select_bindings(&run->context, run->set, POLICY_VALIDATING, &all);
    for (size_t i = 0; i < all.len && !context_is_halted(&run->context); i++)
        run_binding(run, &all.items[i]);
}
