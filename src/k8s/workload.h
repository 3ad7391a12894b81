// k8s/workload.h: the built-in kinds that create pods from a template, and which workload an object
// counts under in a report or a log. Pure.
#pragma once

#include "k8s/kinds.h"

typedef struct {
    const char *group, *kind, *resource; // the version is v1
    const char *template_path;           // "spec.template"
    const char *creates;                 // the kind of object that its controller creates
    const char *controller;              // that controller's ServiceAccount in kube-system
} WorkloadKind;

// Owners come before what they own. Ends with a row of NULLs.
extern const WorkloadKind workload_kinds[];

// NULL if the kind is not one of those.
const WorkloadKind *workload_kind_of(Gvk kind);

// The kind whose controller creates workloads of this kind, or NULL.
const WorkloadKind *workload_owner_kind(const WorkloadKind *kind);

// Whether the kind is Pod, ReplicaSet, Job or ReplicationController.
bool workload_can_have_controller(Gvk kind);

// Whether the object is a ReplicaSet that its controller has scaled to zero, or a finished Job with
// a controller. Those are kept as a record, and create no more pods.
bool workload_is_history(Value object);

// The kinds from which the API server's plugins give a new pod its defaults.
#define POD_DEFAULT_KIND_COUNT 3
extern const Gvk pod_default_kinds[POD_DEFAULT_KIND_COUNT];

// An object in the namespace of the object that refers to it. The strings are borrowed.
typedef struct {
    Str api_version, kind, name; // `kind` is empty if there is no such object
    Str uid;                     // empty if it is not known
} WorkloadRef;

WorkloadRef workload_ref_to(Value object);

// The controller in the object's ownerReferences, if workload_can_have_controller. So a Deployment
// that an operator manages is a workload of its own. A mirror pod's Node is no controller either.
WorkloadRef workload_controller_of(Value object);

// What a scan knows about the workloads that it has listed.
typedef struct {
    void *self;
    // If `owner` is known, sets *out to its workload_controller_of, and returns true.
    bool (*controller_of)(void *self, Str namespace_name, WorkloadRef owner, WorkloadRef *out);
} WorkloadOwners;

// The workload that an object counts under: the Deployment of a pod or a ReplicaSet, the CronJob of
// a pod or a Job, or else the last controller that is known, of whatever kind. An object with no
// controller counts under itself, and then the result's `kind` is empty.
//
// `owners` may be NULL. The owner of an unknown ReplicaSet or Job is told from the name that
// Kubernetes' controllers give those, and then has no `uid`. Whoever writes an object chooses its
// ownerReferences, so the result must never decide whether the object is admitted.
WorkloadRef workload_of(Value object, const WorkloadOwners *owners);

// An object with only the fields that the functions above read.
Value workload_trim(Arena *arena, Value object);

// "KIND/NAME", or "" if there is no such object.
Str workload_ref_text(Arena *arena, WorkloadRef ref);
