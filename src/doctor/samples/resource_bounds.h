// doctor/samples/resource_bounds.h: the limits on a pod's resources that the refusal of a quota or
// a LimitRange states, as tests that can be made on other pods. It does no I/O.
#pragma once

#include "data/value.h"
#include "doctor/evidence/refusal.h"

typedef enum {
    BOUND_SET,  // every container must state the amount
    BOUND_MOST, // of the amount
    BOUND_LEAST,
    BOUND_RATIO, // the most that a limit may be, as a multiple of the request
} ResourceBoundKind;

typedef struct {
    ResourceBoundKind kind;
    Str resource;     // "cpu"
    const char *side; // "limits" or "requests"
    bool per_container;
    double number;
} ResourceBound;

typedef VEC(ResourceBound) ResourceBoundVec;

// A quota that is merely used up gives no bound, since the same pod fits once others have gone.
ResourceBoundVec resource_bounds_of(Arena *arena, const DoctorRefusal *refusal);

bool resource_bound_is_broken(Arena *arena, const ResourceBound *bound, Value pod);

// Whether all the pod's containers state the amount, so that no LimitRange fills in a default.
bool resource_bound_is_stated(Arena *arena, const ResourceBound *bound, Value pod);
