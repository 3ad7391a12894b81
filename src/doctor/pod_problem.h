// doctor/pod_problem.h: why a Deployment has no working pods, from the objects' own status.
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
} PodProblem;

typedef VEC(PodProblem) PodProblemVec;

typedef struct {
    Value deployment;
    Value replica_sets, pods; // lists, which may hold those of other Deployments too
} DeploymentPods;

// Adds one unless there is one with its id, since replicas tend to fail alike. If the arena is
// full it is lost, and the arena says so.
void pod_problem_add(Arena *arena, PodProblemVec *troubles, PodProblem trouble);

// What keeps the Deployment's newest pods from being made, scheduled, started or ready.
void pod_problems_of_deployment(Arena *arena, const DeploymentPods *workload, PodProblemVec *out);

// The same for one pod. False if it is ready.
bool pod_problem_of_pod(Arena *arena, Value pod, PodProblem *out);

// That of a ReplicaSet or a Deployment whose pods the API server refuses. False if it does not.
bool pod_problem_of_creation(Value owner, PodProblem *out);

// A list of the pods of the newest template that are not being deleted.
Value deployment_current_pods(Arena *arena, const DeploymentPods *workload);

// And not being deleted.
bool pod_is_ready(Value pod);

// Adds it as an error of its own, with its log.
void pod_problem_report(DoctorReport *report, const PodProblem *trouble);

// These two add it to another finding, without its log.
void pod_problem_as_evidence(DoctorFinding *finding, const PodProblem *trouble);
void pod_problem_as_fix(DoctorFinding *finding, const PodProblem *trouble);
