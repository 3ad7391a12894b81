// policy/observer.h: lets the caller of admit follow each step of an evaluation, to trace a verdict
// or to measure a test's coverage. An observer cannot change the verdict, and evaluation without an
// observer builds no events.
#pragma once

#include "policy/result.h"

typedef enum {
    // admit has been called. If the view was pending, admit is called again and repeats its events.
    POLICY_EVENT_BEGIN,
    // The second pass over the mutating policies begins, since one of them changed the object.
    POLICY_EVENT_SECOND_PASS,

    // Matching. Policies with no binding, or with no rule for the resource, are never visited.
    POLICY_EVENT_POLICY_MATCH,    // `criteria` are the policy's matchConstraints
    POLICY_EVENT_SELECTORS_MATCH, // `criteria` are the selectors of the set's options
    POLICY_EVENT_BINDING_MATCH,   // `criteria` are the binding's matchResources
    POLICY_EVENT_NO_PARAMS,       // none were found, and parameterNotFoundAction is Allow
    POLICY_EVENT_MISCONFIGURED,   // `error` says how; the failurePolicy decides
    // The binding's exception number `index` was tried. It passes if it applies. Otherwise `error`
    // says why it does not, or what error its conditions had.
    POLICY_EVENT_EXCEPTION,
    POLICY_EVENT_EXCEPTED, // `error` names the exceptions that keep the policy from running
    POLICY_EVENT_SKIPPED,  // `error` says why the dialect does not run a binding that has matched

    // Running, once for each param. `index` is the index in the policy's list of such rules.
    // One event for all the matchConditions, even if there are none. `index` is that of the
    // condition that did not hold.
    POLICY_EVENT_CONDITIONS,
    POLICY_EVENT_VALIDATION,
    // The messageExpression of a failed validation. It fails if it gives no usable message.
    POLICY_EVENT_MESSAGE,
    POLICY_EVENT_AUDIT_ANNOTATION,
    POLICY_EVENT_MUTATION,
    POLICY_EVENT_DIALECT_MUTATION, // the dialect's `mutate` has changed the object
    // An expression of `generate` or a document of a template, or else the placeholder that failed.
    POLICY_EVENT_GENERATION,
    // A step on `image` under the binding that is running, which the event does not name. It passes
    // if the image is verified, and mutates if it is pinned. `error` says what was found.
    POLICY_EVENT_IMAGE,
} PolicyEventType;

// An event is valid only during the call of `observe`. The policy, its parts and the contents of
// Values and Strs last longer.
typedef struct {
    PolicyEventType type;
    // A match or a condition passes if it holds, and a mutation passes if it changes nothing.
    PolicyOutcome outcome;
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
    Str image;
} PolicyEvent;

typedef struct PolicyObserver {
    void *self;
    void (*observe)(void *self, const PolicyEvent *event);
} PolicyObserver;
