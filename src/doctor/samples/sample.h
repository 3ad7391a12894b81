// doctor/samples/sample.h: builds synthetic objects and requests that a webhook's or policy's rules
// and selectors match. It does no I/O. collect/cluster/samples.c also tries existing objects.
#pragma once

#include "doctor/evidence/evidence.h"

#define SAMPLE_NAME "usher-doctor-probe"
#define SAMPLE_CONTAINER "probe"

// A kind, operation and subresource that a rule covers and the cluster serves.
typedef struct {
    KindInfo kind;
    AdmissionOperation operation;
    Str subresource;
} SampleTarget;

typedef VEC(SampleTarget) SampleTargetVec;

// Up to `most` targets, starting with those that are easiest to dry-run.
SampleTargetVec sample_targets(Arena *arena, const DoctorEvidence *evidence,
                               const MatchCriteria *criteria, size_t most);

// A namespace that the namespaceSelector matches, or empty. Prefers the namespace given with -n,
// then the kubeconfig's, then any that is not a system namespace.
Str sample_namespace(Arena *arena, const DoctorEvidence *evidence, const MatchCriteria *criteria);

// The fewest labels that meet a selector; absent if none are needed.
Value sample_labels(Arena *arena, Value selector);

// Whether sample_object knows how to make a valid object of this built-in kind.
bool sample_is_known(Gvk gvk);

// An object called SAMPLE_NAME. `schema` is a CRD's openAPIV3Schema, whose required fields are
// filled in, or absent. `labels` may be absent.
Value sample_object(Arena *arena, const KindInfo *kind, Value schema, Str namespace_name,
                    Value labels);

// The request that performs the target's operation on `object`, made by the user who runs doctor.
// For a subresource such as /scale, `object` is the parent.
AdmissionRequest sample_request(Arena *arena, const DoctorEvidence *evidence,
                                const SampleTarget *target, Value object);

// The object with the defaults that the API server would give it, if its kind is built in.
Value sample_with_defaults(Arena *arena, Value object);

// A new object with what the built-in admission plugins add, such as a pod's token volume.
Value sample_with_plugins(Arena *arena, const DoctorEvidence *evidence, Value object);

// The sample's request as a webhook sees it. The API server fills in defaults and runs its plugins
// first, and many webhooks would fail on an object without their changes.
AdmissionRequest sample_as_admitted(Arena *arena, const DoctorEvidence *evidence,
                                    const DoctorSample *sample);

// A request for a synthetic object, with the defaults that the API server would fill in.
AdmissionRequest sample_default_request(Arena *arena, const DoctorEvidence *evidence,
                                        const SampleTarget *target, Str namespace_name,
                                        Value labels);

// The same request, made by a different user. `group` may be NULL.
AdmissionRequest sample_with_user(Arena *arena, AdmissionRequest request, const char *user,
                                  const char *group);

// Describes a request, as in "CREATE of pods in default".
Str sample_describe(Arena *arena, const AdmissionRequest *request);
