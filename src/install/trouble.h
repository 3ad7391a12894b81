// install/trouble.h: why a Deployment has no working pods, from the objects' own status.
// It knows nothing of usher, so it serves for anybody's webhook, and it does no I/O.
#pragma once

#include "base/diag.h"
#include "data/value.h"

typedef struct {
    const char *id; // "image-not-pulled"
    Str summary;
    Str evidence; // in the cluster's own words, perhaps several lines; may be empty
    Str fix;
    bool lasting; // it is unlikely to pass by itself
} Trouble;

typedef VEC(Trouble) TroubleVec;

typedef struct {
    Value deployment;
    Value replica_sets, pods; // lists, which may hold those of other Deployments too
} Workload;

// Adds one unless there is one with its id, since replicas tend to fail alike. If the arena is
// full it is lost, and the arena says so.
void trouble_add(Arena *arena, TroubleVec *troubles, Trouble trouble);

// What keeps the Deployment's newest pods from being made, scheduled, started or ready.
void trouble_of_workload(Arena *arena, const Workload *workload, TroubleVec *out);

// The same for one pod. False if it is ready.
bool trouble_of_pod(Arena *arena, Value pod, Trouble *out);

// A list of the pods of the newest template that are not being deleted.
Value trouble_current_pods(Arena *arena, const Workload *workload);

bool pod_is_ready(Value pod);

// An indented paragraph for each, safe for a terminal.
void trouble_write(Buf *out, const TroubleVec *troubles);
