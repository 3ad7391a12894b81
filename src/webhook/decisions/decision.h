// webhook/decisions/decision.h: what the policies decided about one review, in a form that may be
// written to a log or an Event. No text in it holds the data of a Secret. Pure.
#pragma once

#include "k8s/workload.h"
#include "policy/admit.h"
#include "policy/observer.h"

// A decision lists this many changed paths, and counts the rest.
#define DECISION_MAX_PATHS 32

typedef enum {
    DECISION_DENIED,
    DECISION_WOULD_DENY, // but for warn mode
    DECISION_WARNED,     // with or without the action Audit
    DECISION_AUDITED,    // the client was not told
    DECISION_MUTATED,
    DECISION_WOULD_MUTATE,
    DECISION_EXCEPTED,
    DECISION_TYPE_COUNT,
} DecisionType;

typedef struct {
    const char *name;   // "would-deny"
    const char *phrase; // "would have denied"
    const char *reason; // of an Event
    bool is_warning;    // the type of that Event
} DecisionNames;

extern const DecisionNames decision_names[DECISION_TYPE_COUNT];

typedef struct {
    DecisionType type;
    Str policy, policy_kind, binding; // all are empty for a denial that no policy made
    Str message;
    const char *template_path; // as in PolicyResult
    Str paths;                 // of a mutation, joined by ", "
} Decision;

typedef struct {
    const AdmissionRequest *request;
    Gvk kind;             // of the stored object: Deployment for a request to its scale
    Value object;         // the request's object, or else its old object
    Str name;             // empty if the API server has yet to make one up
    Str generate_name;    // empty unless the object is new
    WorkloadRef workload; // `kind` is empty if the object has no controller
    bool is_allowed;
    VEC(Decision) decisions;
} ReviewDecisions;

// An exception that let a policy run, but gave it images or values to allow.
typedef struct {
    BoundPolicy bound;
    const PolicyException *exception;
} PartialException;

// Notes what an evaluation does that leaves no result. It must not be moved once it is started.
typedef struct {
    PolicyObserver observer; // for AdmitOptions
    Arena *arena;
    VEC(PartialException) exceptions;
} DecisionObserver;

void decision_observer_start(DecisionObserver *observer, Arena *arena);

// The result borrows from the arguments, and lives in the observer's arena, which the caller
// checks.
ReviewDecisions decisions_collect(const DecisionObserver *observer, AdmitPhases phase,
                                  const AdmissionRequest *request, const Verdict *verdict);
