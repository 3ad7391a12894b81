// policy/observer.h: lets the caller of admit watch it work, to explain a verdict or to count what
// a test has reached. An observer cannot change the verdict, and without one nothing is done for
// it.
#pragma once

#include "policy/policy.h"

typedef enum {
    // admit has been called. After a run whose view was pending, it is called again, and all is
    // told again.
    POLICY_EVENT_BEGIN,
    // The mutating policies are gone through once more, since one of them changed the object.
    POLICY_EVENT_SECOND_PASS,

    // Matching. Policies with no binding, or with no rule for the resource, are never visited.
    POLICY_EVENT_POLICY_MATCH,    // `criteria` are the policy's matchConstraints
    POLICY_EVENT_SELECTORS_MATCH, // `criteria` are the selectors of the set's options
    POLICY_EVENT_BINDING_MATCH,   // `criteria` are the binding's matchResources
    POLICY_EVENT_NO_PARAMS,       // none were found, and parameterNotFoundAction is Allow
    POLICY_EVENT_MISCONFIGURED,   // `error` says how; the failurePolicy decides

    // Running, once for each param. `index` is the place in the policy's list of that sort.
    POLICY_EVENT_CONDITIONS, // all of them, even if there are none; `index` is the one that did not
                             // hold
    POLICY_EVENT_VALIDATION,
    POLICY_EVENT_MESSAGE, // the messageExpression of a failed validation; it fails if it is of no
                          // use
    POLICY_EVENT_AUDIT_ANNOTATION,
    POLICY_EVENT_MUTATION,
} PolicyEventType;

typedef enum {
    POLICY_OUTCOME_PASS,    // it matched or held; of a mutation: it changed nothing
    POLICY_OUTCOME_FAIL,    // it did not match, or was false
    POLICY_OUTCOME_ERROR,   // also one that the failurePolicy ignores
    POLICY_OUTCOME_MUTATED, // only of a mutation
} PolicyOutcome;

// What an event points to lasts only for the call, but for the policy, its parts, and the contents
// of Values and Strs.
typedef struct {
    PolicyEventType step;
    PolicyOutcome result;
    const Policy *policy;         // NULL for the first two steps
    const PolicyBinding *binding; // NULL until the policy itself has matched
    size_t index;
    Str error;
    const Matcher *matcher; // has the request and the view

    // Of a match; match_explain words it.
    const MatchCriteria *criteria;
    const Match *match;

    // Of running.
    const struct EvalInputs *subject; // see policy/eval/activation.h
    // Of a mutation that changed the object: that as it was, as the patch left it, and defaulted.
    Value before, patched, changed;
} PolicyEvent;

typedef struct PolicyObserver {
    void *self;
    void (*observe)(void *self, const PolicyEvent *event);
} PolicyObserver;
