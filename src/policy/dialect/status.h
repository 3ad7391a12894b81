// policy/dialect/status.h: the `status` of other engines' policy objects, in the form that each
// engine's CRDs accept and `kubectl get` prints. Pure; the caller checks the arena.
#pragma once

#include "k8s/minimal_crd.h"
#include "policy/dialect/engines.h"

// What usher has to say about one object.
typedef struct {
    const char *reason; // in CamelCase, why it does not run as written; NULL if it does
    Str message;        // goes with `reason`
    bool is_in_force;   // at least in its last good version
    bool warn_only;
    bool serves_kind;    // it is a template, and the cluster serves the kind that it names
    int64_t last_run_at; // of a schedule, in seconds since 1970; 0 if none is known
} PolicyStatus;

// Whether usher writes the status of objects of this kind.
bool policy_status_is_written(Gvk kind);

// The `status` that the object should have. It equals the object's own if that says the same
// already. `now` is in seconds since 1970.
Value policy_status_make(Arena *arena, Value object, const PolicyStatus *status, int64_t now);

// Whether the object's own status has a Ready condition that is false.
bool policy_status_is_unready(Value object);

// The columns that show such a status, for a CRD that usher makes. May be NULL.
const CrdColumn *policy_status_columns(Gvk kind);

// The kind that a template names, in its preferred version. It is all empty for any other object.
Gvk policy_template_kind(Value object);

// A CRD for that kind.
Value policy_template_crd(Arena *arena, Value template);
