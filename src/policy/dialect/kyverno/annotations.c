// The auditAnnotations of all kinds. In Kyverno they are properties of a result in a report, so
// they do not go to the API server's audit log.
#include "policy/dialect/kyverno/internal.h"

bool kyverno_add_annotations(Evaluation *evaluation, Activation *activation) {
    const NamedExpressionVec *annotations = &activation->policy->audit_annotations;
    Arena *arena = evaluation->context->arena;
    size_t count_before = evaluation->results.len;
    for (size_t i = 0; i < annotations->len; i++) {
        Value value = activation_run(activation, &annotations->items[i].expression);
        evaluation_notify(evaluation, POLICY_EVENT_AUDIT_ANNOTATION, i, value, true);
        if (cel_is_error(value)) {
            Str error =
                str_format(arena, "failed to evaluate auditAnnotation '%.*s': %.*s",
                           STR_ARG(annotations->items[i].name), STR_ARG(cel_error_text(value)));
            evaluation->results.len = count_before;
            evaluation_add(evaluation, policy_error(activation_error_cause(activation),
                                                    POLICY_RULE_AUDIT_ANNOTATION, i, error));
            // If the arena is full no error was added, and the evaluation has no verdict anyway.
            return evaluation->results.len == count_before;
        }
        if (value_str(value).len > 0)
            evaluation_add(evaluation, (PolicyResult){.outcome = POLICY_OUTCOME_ANNOTATION,
                                                      .rule_type = POLICY_RULE_AUDIT_ANNOTATION,
                                                      .rule = i,
                                                      .message = value_str(value)});
    }
    return true;
}
