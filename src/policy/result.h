// policy/result.h: what evaluation found, as data. The evaluator records only results. The denial,
// warnings and audit annotations that a client sees are derived from them: see policy/verdict.h.
//
// A policy runs once for each binding and param. A run gives one result for every failure, error
// and audit annotation, and one if it changed the object. A run with no failure, error or change
// gives one POLICY_OUTCOME_PASS. A policy that does not match the request gives no result.
#pragma once

#include "policy/policy.h"

typedef enum {
    POLICY_OUTCOME_PASS,
    POLICY_OUTCOME_FAIL,       // a validation is false
    POLICY_OUTCOME_ERROR,      // also if the failurePolicy ignores the error
    POLICY_OUTCOME_MUTATED,    // the policy's mutations changed the object
    POLICY_OUTCOME_ANNOTATION, // `message` is the value of one of the policy's auditAnnotations
    POLICY_OUTCOME_EXCEPTED,   // the policy did not run; `message` names the exceptions
    // `after` is one object that the policy would generate, with the request's object as its
    // trigger. For a clone, `before` is the stored object that it copies; for data it is absent.
    POLICY_OUTCOME_GENERATED,
    // The policy would delete the object. `message` is its schedule, and `after` is the timestamp
    // of its next run, if there is one.
    POLICY_OUTCOME_DELETED,
    POLICY_OUTCOME_TARGETS, // `after` is what the policy's `target_finder` gave
} PolicyOutcome;

// Which of the policy's lists a result's `rule` is an index into.
typedef enum {
    POLICY_RULE_NONE, // the result is about the policy as a whole
    POLICY_RULE_CONDITION,
    POLICY_RULE_VALIDATION,
    POLICY_RULE_AUDIT_ANNOTATION,
    POLICY_RULE_MUTATION,
    POLICY_RULE_GENERATION,
    POLICY_RULE_EXCEPTION, // the list is the binding's `exceptions`
} PolicyRuleType;

typedef enum {
    POLICY_ERROR_NONE,
    POLICY_ERROR_CONFIGURATION, // the policy could not be matched, or its params not be found
    POLICY_ERROR_EXPRESSION,    // an expression had a run-time error
    POLICY_ERROR_BUDGET,        // the expressions used up their cost budget
    POLICY_ERROR_RESULT_TYPE,   // an audit annotation gave neither a string nor null
    POLICY_ERROR_PATCH,         // a mutation's patch could not be built or applied
    POLICY_ERROR_DECODING,      // the patched object is no longer an object of its kind
    POLICY_ERROR_NO_SCHEMA,     // the mutation needs the kind's schema, and there is none
    POLICY_ERROR_NO_SOURCE,     // the object to clone does not exist
    POLICY_ERROR_REGISTRY,      // a registry could not tell
    POLICY_ERROR_EXCEPTION,     // an exception's condition failed, so the policy ran; has no action
} PolicyErrorCause;

typedef struct {
    // These are names. `binding` is empty for an error in the policy's own matching, and for a
    // binding that has no name.
    Str policy, binding;
    PolicyKind kind;
    PolicyOutcome outcome;
    PolicyErrorCause cause;
    // What is done about a failure or an error: ValidationAction, or-ed. None for an error that
    // the failurePolicy ignores. AdmitOptions.warn_only does not change them.
    unsigned actions;
    // The binding is in warn mode, so the change, generation or deletion is not carried out.
    bool warn_only;
    bool would_deny; // but for `warn_only`, which has replaced ACTION_DENY with ACTION_WARN
    // The `message` of this failure has the error of the validation's messageExpression.
    bool quotes_error;
    PolicyRuleType rule_type;
    size_t rule;         // from 0; of POLICY_OUTCOME_MUTATED, the first mutation with an effect
    Str message;         // names neither the policy nor the binding; may quote the object
    Value before, after; // the object, for POLICY_OUTCOME_MUTATED; diff_patch gives the patch
    BoundPolicy source;  // NULLs in a result that the evaluator did not record
    Str warning;         // the whole text of the warning that the verdict derived from this result
    // If the result is about the pod that the request's workload would create: "spec.template".
    const char *template_path;

    // The results of one binding are linked, because reinvocation can put others between them.
    uint32_t next;  // the distance to the binding's next result, or 0
    bool continues; // an earlier result is linked to this one
} PolicyResult;

// In the order of evaluation.
typedef VEC(PolicyResult) PolicyResultVec;

// The next result of the same policy and binding, or NULL.
static inline const PolicyResult *policy_result_next(const PolicyResult *result) {
    return result->next ? result + result->next : NULL;
}

// Where the policy's author wrote the rule that a result is about, or else where the policy starts.
Span policy_result_span(const PolicyResult *result);

// In ascending order of severity.
typedef enum {
    POLICY_EFFECT_PASSED, // or had only errors that the failurePolicy ignores
    POLICY_EFFECT_MUTATED,
    POLICY_EFFECT_WARNED, // a failure under a Warn or Audit binding, or a change in warn mode
    POLICY_EFFECT_DENIED,
    POLICY_EFFECT_COUNT,
} PolicyEffect;

PolicyEffect policy_result_effect(const PolicyResult *result);

// "passed", "mutated", "warned" or "denied", as metrics and reports spell them.
const char *policy_effect_name(PolicyEffect effect);

// All the results of one policy under one binding, in brief. Metrics and reports count these.
typedef struct {
    Str policy, binding;
    PolicyEffect effect;       // the most severe
    Str error;                 // the first, even if it was ignored; may quote the object
    Str excuse;                // if an exception kept the policy from running, says which
    const PolicyResult *first; // policy_result_next leads to the others
} PolicySummary;

// Iterates over the bindings that have results:
//
//     PolicySummary summary;
//     for (size_t at = 0; policy_next_summary(&verdict->results, &at, &summary);)
bool policy_next_summary(const PolicyResultVec *results, size_t *at, PolicySummary *out);

// The names of the policies that changed the object, each once, joined by ", ".
Str policy_results_mutators(Arena *arena, const PolicyResultVec *results);

// The list of the objects that would be generated, and whether some policy would delete the object.
// Policies in warn mode do not count.
Value policy_results_generated(Arena *arena, const PolicyResultVec *results);
bool policy_results_would_delete(const PolicyResultVec *results);
