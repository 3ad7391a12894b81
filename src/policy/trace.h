// policy/trace.h: lets the caller of admit watch it work, to explain a verdict or to count what a
// test has reached. An observer cannot change the verdict, and without one nothing is done for it.
#pragma once

#include "policy/policy.h"

typedef enum {
    // admit has been called. After a run whose view was pending, it is called again, and all is
    // told again.
    TRACE_BEGIN,
    // The mutating policies are gone through once more, since one of them changed the object.
    TRACE_SECOND_PASS,

    // Matching. Policies with no binding, or with no rule for the resource, are never visited.
    TRACE_POLICY_MATCH,    // `criteria` are the policy's matchConstraints
    TRACE_NARROWING_MATCH, // `criteria` are the selectors of the set's options
    TRACE_BINDING_MATCH,   // `criteria` are the binding's matchResources
    TRACE_NO_PARAMS,       // none were found, and parameterNotFoundAction is Allow
    TRACE_MISCONFIGURED,   // `error` says how; the failurePolicy decides

    // Running, once for each param. `index` is the place in the policy's list of that sort.
    TRACE_CONDITIONS, // all of them, even if there are none; `index` is the one that did not hold
    TRACE_VALIDATION,
    TRACE_MESSAGE, // the messageExpression of a failed validation; it fails if it is of no use
    TRACE_AUDIT_ANNOTATION,
    TRACE_MUTATION,
} TraceStep;

typedef enum {
    TRACE_PASSED,  // it matched or held; of a mutation: it changed nothing
    TRACE_FAILED,  // it did not match, or was false
    TRACE_ERROR,   // also one that the failurePolicy ignores
    TRACE_CHANGED, // only of a mutation
} TraceResult;

// What an event points to lasts only for the call, but for the policy, its parts, and the contents
// of Values and Strs.
typedef struct {
    TraceStep step;
    TraceResult result;
    const Policy *policy;   // NULL for the first two steps
    const Binding *binding; // NULL until the policy itself has matched
    size_t index;
    Str error;
    const Matcher *matcher; // has the request and the view

    // Of a match; match_explain words it.
    const MatchCriteria *criteria;
    const Match *match;

    // Of running.
    const struct Subject *subject; // see policy/run/scope.h
    // Of a mutation that changed the object: that as it was, as the patch left it, and defaulted.
    Value before, patched, changed;
} TraceEvent;

typedef struct TraceObserver {
    void *self;
    void (*observe)(void *self, const TraceEvent *event);
} TraceObserver;
