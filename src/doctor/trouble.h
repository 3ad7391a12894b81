// doctor/trouble.h: why a Deployment has no working pods, from the objects' own status.
// It serves for anybody's webhook and for usher's installer, and it does no I/O.
#pragma once

#include "doctor/findings.h"

typedef struct {
    const char *id; // "image-not-pulled"
    Str summary;
    Str evidence; // in the cluster's own words; may be empty
    Str fix;
    bool lasting; // it is unlikely to pass by itself
    // For finding_command, or NULL. It takes the namespace and then, if there is one, the name.
    const char *command;
    Str namespace_name, name;
    Str log; // the process's last words. Those of a stranger's may hold a credential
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

// That of a ReplicaSet or a Deployment whose pods the API server refuses. False if it does not.
bool trouble_of_creation(Value owner, Trouble *out);

// A list of the pods of the newest template that are not being deleted.
Value trouble_current_pods(Arena *arena, const Workload *workload);

// And not being deleted.
bool pod_is_ready(Value pod);

// Adds it as an error of its own, with its log.
void trouble_report(Report *report, const Trouble *trouble);

// These two add it to another finding, without its log.
void trouble_as_evidence(Finding *finding, const Trouble *trouble);
void trouble_as_fix(Finding *finding, const Trouble *trouble);
