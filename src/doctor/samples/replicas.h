// doctor/samples/replicas.h: requests that differ only in the number of replicas. A webhook that
// allows one and denies another has a rule on that number, which /scale changes too.
// collect/calls/replicas.c sends them; nothing here does I/O.
#pragma once

#include "doctor/evidence/admitter.h"
#include "doctor/samples/sample.h"
#include "doctor/samples/variants.h"

#define REPLICA_COUNTS 4

struct DoctorReplicaProbe {
    const DoctorAdmitter *admitter; // a webhook
    DoctorSample sample;            // an update of a kind that has /scale
    int64_t counts[REPLICA_COUNTS];
    DoctorVariant of[REPLICA_COUNTS]; // each is sent as a review or as a dry run
    DoctorDryRun scale; // of a count that is denied, through /scale; only for a stored object
};

// The kinds whose updates the webhook or policy sees, and whose Scales neither it nor another
// webhook of its configuration sees.
SampleTargetVec replicas_targets(Arena *arena, const DoctorEvidence *evidence,
                                 const DoctorAdmitter *admitter);

// Fills in `counts` and the requests. Unless `direct`, they are for dry runs.
void replicas_prepare(Arena *arena, const DoctorEvidence *evidence, DoctorReplicaProbe *probe,
                      bool direct);

// The webhook's response to the request with counts[index].
DoctorResponse replicas_response(Arena *arena, const DoctorReplicaProbe *probe, size_t index);

// Whether the webhook allows one count and denies another, and if so, their indexes.
bool replicas_are_policed(Arena *arena, const DoctorReplicaProbe *probe, size_t *allowed,
                          size_t *denied);

// The request that sets counts[index] through /scale.
AdmissionRequest replicas_scale_request(Arena *arena, const DoctorEvidence *evidence,
                                        const DoctorReplicaProbe *probe, size_t index);
