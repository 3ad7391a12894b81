// doctor/samples/sample.h: made-up objects and requests that rules and selectors take in. It does
// no I/O; steps/samples.c tries stored objects too.
#pragma once

#include "doctor/evidence/evidence.h"

#define SAMPLE_NAME "usher-doctor-probe"

// One thing that a rule covers and the cluster serves.
typedef struct {
    KindInfo kind;
    AdmissionOperation operation;
    Str subresource;
} SampleTarget;

typedef VEC(SampleTarget) SampleTargetVec;

// Up to `most` targets, those that are easiest to try first.
SampleTargetVec sample_targets(Arena *arena, const DoctorEvidence *evidence,
                               const MatchCriteria *criteria, size_t most);

// A namespace that the namespaceSelector admits, or empty: that of -n if possible, then the
// kubeconfig's, then an ordinary one.
Str sample_namespace(Arena *arena, const DoctorEvidence *evidence, const MatchCriteria *criteria);

// The fewest labels that meet a selector; absent if none are needed.
Value sample_labels(Arena *arena, Value selector);

// Whether sample_object knows how to make a valid object of this built-in kind.
bool sample_is_known(Gvk gvk);

// An object called SAMPLE_NAME. `schema` is a CRD's openAPIV3Schema, whose required fields are
// filled in, or absent. `labels` may be absent.
Value sample_object(Arena *arena, const KindInfo *kind, Value schema, Str namespace_name,
                    Value labels);

// The request for doing that to `object`, by the user who runs doctor.
AdmissionRequest sample_request(Arena *arena, const DoctorEvidence *evidence,
                                const SampleTarget *target, Value object);

// "CREATE of pods in default".
Str sample_describe(Arena *arena, const AdmissionRequest *request);
