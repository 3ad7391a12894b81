// doctor/pod_problem.h: explains why a Deployment has no working pods, from the status of the
// Deployment, its ReplicaSets and its Pods. Both doctor and `usher install` use it. It does no I/O.
#pragma once

#include "doctor/findings.h"

typedef struct {
    const char *id; // "image-not-pulled"
    Str summary;
    Str evidence; // in the cluster's own words; may be empty
    Str fix;
    bool lasting; // the problem is unlikely to go away by itself
    // A pattern for finding_command, or NULL. Its words are the namespace and then, if set, the
    // name.
    const char *command;
    bool is_risky; // the command weakens the cluster, so it is only suggested
    Str namespace_name, name;
    Str log; // the termination message, which may hold a credential if the pod is not usher's
} PodProblem;

typedef VEC(PodProblem) PodProblemVec;

typedef struct {
    Value deployment;
    Value replica_sets, pods; // lists, which may include objects of other Deployments
} DeploymentPods;

// Adds a problem unless the list has one with the same id, since replicas tend to fail alike. If
// the arena is full, the problem is dropped and `arena->exhausted` is set.
void pod_problem_add(Arena *arena, PodProblemVec *problems, PodProblem problem);

// Finds what keeps the Deployment's newest pods from being created, scheduled, started or ready.
void pod_problems_of_deployment(Arena *arena, const DeploymentPods *workload, PodProblemVec *out);

// Finds the problem of one pod. Returns false if the pod is ready.
bool pod_problem_of_pod(Arena *arena, Value pod, PodProblem *out);

// Finds why the API server refuses to create the pods of a ReplicaSet or a Deployment. Returns
// false if it does not refuse them.
bool pod_problem_of_creation(Value owner, PodProblem *out);

// A list of the pods of the newest template that are not being deleted.
Value deployment_current_pods(Arena *arena, const DeploymentPods *workload);

// Whether the pod is Ready and is not being deleted.
bool pod_is_ready(Value pod);

// Adds the problem to the report as an error, including its log.
void pod_problem_report(DoctorReport *report, const PodProblem *problem);

// These add the problem to an existing finding, without its log.
void pod_problem_as_evidence(DoctorFinding *finding, const PodProblem *problem);
void pod_problem_as_fix(DoctorFinding *finding, const PodProblem *problem);
