// policy/observer.h: lets the caller of admit watch it work, to explain a verdict or to count what
// a test has reached. An observer cannot change the verdict, and without one nothing is done for
// it.
#pragma once

#include "policy/result.h"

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

// An event is valid only during the call of `observe`. The policy, its parts and the contents of
// Values and Strs last longer.
typedef struct {
    union {
        PolicyEventType type, step; // `step` is deprecated
    };
    // A match or a condition passes if it holds, and a mutation passes if it changes nothing.
    union {
        PolicyOutcome outcome, result; // `result` is deprecated
    };
    const Policy *policy;         // NULL for the first two types
    const PolicyBinding *binding; // NULL until the policy itself has matched
    size_t index;
    Str error;
    const Matcher *matcher; // has the request and the view

    // For an event of matching. match_explain puts them into words.
    const MatchCriteria *criteria;
    const Match *match;

    // For an event of running.
    const struct EvalInputs *inputs; // see policy/eval/activation.h
    // For a mutation that changed the object: the object before it, and after it but not yet
    // defaulted.
    Value before, patched;
} PolicyEvent;

typedef struct PolicyObserver {
    void *self;
    void (*observe)(void *self, const PolicyEvent *event);
} PolicyObserver;
