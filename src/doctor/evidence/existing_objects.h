// doctor/evidence/existing_objects.h: objects that already exist in the cluster, on which checks
// test a webhook's selectors and patches. They come from the namespace given with -n, or else from
// all namespaces. collect/cluster/existing_objects.c lists them, and never lists Secrets.
#pragma once

#include "doctor/evidence/admitter.h"
#include "doctor/samples/sample.h"

struct DoctorExistingKind {
    KindInfo kind;
    KubeFetched objects; // a list, which is truncated if it is long
};

// The samples of a policy, or those of a webhook besides its first: for its other resources,
// operations and subresources.
struct DoctorSampleSet {
    const DoctorAdmitter *admitter;
    VEC(DoctorSample *) samples;
};

// A workload whose Event or ReplicaFailure condition says that its pods are refused.
struct DoctorFailingWorkload {
    Str title; // "ReplicaSet shop/web-5d"
    Str namespace_name, message;
    KubeFetched object;
};

// The objects of that kind, or NULL if they were not listed.
const KubeFetched *existing_objects_find(const DoctorEvidence *evidence, Gvk gvk);

// Finds the first namespaced resource that the rules cover, ignoring their `scope`. Returns false
// if there is none.
bool existing_objects_target(Arena *arena, const DoctorEvidence *evidence,
                             const MatchCriteria *criteria, SampleTarget *out);
