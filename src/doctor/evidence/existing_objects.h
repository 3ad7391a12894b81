// doctor/evidence/existing_objects.h: stored objects that show what webhooks do to real work: those
// of the namespace that was asked about, or else of any. steps/residents.c fetches them; never a
// Secret.
#pragma once

#include "doctor/samples/sample.h"

typedef struct {
    KindInfo kind;
    KubeFetched objects; // a list; of a long one, the first part
} DoctorExistingKind;

struct DoctorExistingObjects {
    VEC(DoctorExistingKind *) kinds;
};

// NULL if they were not asked for.
const KubeFetched *existing_objects_find(const DoctorEvidence *evidence, Gvk gvk);

// The first namespaced thing that the rules cover, in any scope. False if there is none.
bool existing_objects_target(Arena *arena, const DoctorEvidence *evidence,
                             const MatchCriteria *criteria, SampleTarget *out);
