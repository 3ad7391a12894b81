#include "policy/result.h"

#include "data/build.h"

Span policy_result_span(const PolicyResult *result) {
    const Policy *policy = result->source.policy;
    switch (result->rule_type) {
    case POLICY_RULE_CONDITION:
        return policy->conditions.items[result->rule].expression.span;
    case POLICY_RULE_VALIDATION:
        return policy->validations.items[result->rule].expression.span;
    case POLICY_RULE_AUDIT_ANNOTATION:
        return policy->audit_annotations.items[result->rule].expression.span;
    case POLICY_RULE_MUTATION:
        return policy->mutations.items[result->rule].expression.span;
    case POLICY_RULE_GENERATION:
        return policy->generations.items[result->rule].span;
    case POLICY_RULE_EXCEPTION:
        return result->source.binding->exceptions.items[result->rule]->own.document.span;
    default:
        return policy->document.span;
    }
}

PolicyEffect policy_result_effect(const PolicyResult *result) {
    if (result->actions)
        return result->actions & ACTION_DENY ? POLICY_EFFECT_DENIED : POLICY_EFFECT_WARNED;
    if (result->outcome != POLICY_OUTCOME_MUTATED)
        return POLICY_EFFECT_PASSED;
    return result->warn_only ? POLICY_EFFECT_WARNED : POLICY_EFFECT_MUTATED;
}

const char *policy_effect_name(PolicyEffect effect) {
    static const char *const names[POLICY_EFFECT_COUNT] = {"passed", "mutated", "warned", "denied"};
    return names[effect];
}

bool policy_next_summary(const PolicyResultVec *results, size_t *at, PolicySummary *out) {
    while (*at < results->len && results->items[*at].continues)
        (*at)++;
    if (*at == results->len)
        return false;
    const PolicyResult *first = &results->items[(*at)++];
    *out = (PolicySummary){.policy = first->policy, .binding = first->binding, .first = first};
    for (const PolicyResult *result = first; result; result = policy_result_next(result)) {
        PolicyEffect effect = policy_result_effect(result);
        if (effect > out->effect)
            out->effect = effect;
        if (result->outcome == POLICY_OUTCOME_ERROR && out->error.len == 0)
            out->error = result->message;
        if (result->outcome == POLICY_OUTCOME_EXCEPTED)
            out->excuse = result->message;
    }
    return true;
}

// The summaries of one policy's bindings are adjacent.
Str policy_results_mutators(Arena *arena, const PolicyResultVec *results) {
    Buf names = buf_in(arena);
    Str last = {0};
    PolicySummary summary;
    for (size_t at = 0; policy_next_summary(results, &at, &summary);) {
        if (summary.effect != POLICY_EFFECT_MUTATED || str_eq(summary.policy, last))
            continue;
        buf_add_cstr(&names, names.len ? ", " : "");
        buf_add(&names, summary.policy);
        last = summary.policy;
    }
    return buf_str(&names);
}

Value policy_results_generated(Arena *arena, const PolicyResultVec *results) {
    ListBuilder objects = {.arena = arena};
    for (size_t i = 0; i < results->len; i++)
        if (results->items[i].outcome == POLICY_OUTCOME_GENERATED && !results->items[i].warn_only)
            list_add(&objects, results->items[i].after);
    return list_finish(&objects);
}

bool policy_results_would_delete(const PolicyResultVec *results) {
    for (size_t i = 0; i < results->len; i++)
        if (results->items[i].outcome == POLICY_OUTCOME_DELETED && !results->items[i].warn_only)
            return true;
    return false;
}
