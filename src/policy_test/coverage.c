#include "policy_test/coverage.h"

#include <stdlib.h>

Coverage coverage_make(Arena *arena) {
    return (Coverage){arena, .by_identity.arena = arena, .by_address.arena = arena};
}

static size_t rule_count(const Policy *policy) {
    return policy->kind == POLICY_MUTATING ? policy->mutations.len : policy->validations.len;
}

static Span rule_span(const Policy *policy, size_t index) {
    return policy->kind == POLICY_MUTATING ? policy->mutations.items[index].span
                                           : policy->validations.items[index].span;
}

static Str file_of(const Policy *policy) {
    const Source *source = policy->document.span.source;
    return source ? source->name : STR("");
}

// The source name of a built-in pack is not a path, so it cannot always be resolved to a file.
// The place of the first rule tells the parts of a document apart, and a copy for workloads has
// that of its original. It is not an offset, because those change with a pack's settings.
static Value identity_of(Arena *arena, const Policy *policy) {
    const char *name = str_chars(str_copy(arena, file_of(policy)));
    char *real = realpath(name, NULL);
    SourcePosition first = span_position(rule_span(policy, 0));
    Str identity =
        str_format(arena, "%d %zu %zu:%zu %.*s %s", (int)policy->kind, rule_count(policy),
                   first.line, first.column, STR_ARG(policy->key), real ? real : name);
    free(real);
    return value_string(identity);
}

static bool add_rules(Coverage *coverage, const Policy *policy) {
    Arena *arena = coverage->arena;
    CoverageRule rule = {str_copy(arena, policy->name), str_copy(arena, file_of(policy)),
                         .is_mutation = policy->kind == POLICY_MUTATING};
    for (; rule.index < rule_count(policy); rule.index++) {
        rule.line = span_position(rule_span(policy, rule.index)).line;
        if (!VEC_PUSH(arena, &coverage->rules, rule))
            return false;
    }
    return true;
}

bool coverage_add(Coverage *coverage, const PolicySet *set) {
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (rule_count(policy) == 0)
            continue;
        Value identity = identity_of(coverage->arena, policy);
        Value first = map_find(&coverage->by_identity, identity);
        if (!value_exists(first)) {
            first = value_int((int64_t)coverage->rules.len);
            if (!add_rules(coverage, policy))
                return false;
            map_put(&coverage->by_identity, identity, first);
        }
        map_put(&coverage->by_address, value_address(policy), first);
    }
    return !coverage->arena->exhausted;
}

void coverage_observe(void *coverage, const PolicyEvent *event) {
    const Coverage *self = coverage;
    if ((event->type != POLICY_EVENT_VALIDATION && event->type != POLICY_EVENT_MUTATION) ||
        event->index >= rule_count(event->policy))
        return;
    Value first = map_find(&self->by_address, value_address(event->policy));
    CoverageRule *rule = &self->rules.items[(size_t)first.integer + event->index];
    if (event->outcome == (rule->is_mutation ? POLICY_OUTCOME_MUTATED : POLICY_OUTCOME_FAIL))
        rule->state = COVERAGE_TRIGGERED;
    else if (rule->state == COVERAGE_UNREACHED)
        rule->state = COVERAGE_REACHED;
}

size_t coverage_count(const Coverage *coverage, CoverageState least) {
    size_t count = 0;
    for (size_t i = 0; i < coverage->rules.len; i++)
        count += coverage->rules.items[i].state >= least;
    return count;
}
