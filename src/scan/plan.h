// scan/plan.h: decides which resources a scan lists, and which policies run on each resource. That
// follows from the policies' rules and from what the cluster serves. A plan is immutable.
#pragma once

#include "policy/policy.h"
#include "scan/result.h"

// Policies that the engine runs together, on one API version of an object.
typedef struct {
    const KindInfo *version;
    BoundPolicyVec members;
    const PolicySet *set; // of just the members; NULL if there are none
} ScanBatch;

// A stored resource. It is listed once, even if it is served in several versions or groups.
typedef struct {
    const KindInfo *version;        // the version to list and to mutate
    Str name;                       // "deployments.apps"
    Str label_selector;             // the terms that the objectSelectors of all its policies share
    bool is_excluded;               // as in ScanResource
    bool applies_engine_exclusions; // to the mutations; as in AdmitOptions
    Value shared_names;             // for scan_policy_name
    ScanBatch mutators;
    // In the order of the policies. There is just one batch, unless they need different versions.
    VEC(ScanBatch) validators;

    // The rest is set only for a kind of workload, and with ScanPlanInput.judges_templates.
    ScanBatch pod_mutators, pod_validators; // what runs on the pod that its template would give
    bool is_only_for_templates;             // no policy matches the workload itself
    // Takes the place of all validations for a ReplicaSet or Job that its owner is done with. It
    // has only the policies that match neither pods nor that owner.
    ScanBatch history_validators;
    bool has_history;
} ScanTarget;

typedef struct {
    VEC(ScanTarget) targets; // with `judges_templates`, objects come before their controllers
    Value shared_names; // a map with `true` for each name that policies with different keys have
    StrVec checked;     // the names of the policies that run on some target
    ScanSkipVec skips;
    StrVec unavailable;     // the unavailable APIs that some policy matches
    StrVec excluded_groups; // the API groups of the excluded resources that some policy matches
} ScanPlan;

// One version of a resource that the cluster serves and that can be listed.
typedef struct {
    const KindInfo *info;
    bool can_create, can_patch;
    bool is_excluded; // admission never shows this resource to usher
} ScanResource;

typedef struct {
    const PolicySet *set;
    const ClusterView *view;     // must never be pending
    VEC(ScanResource) resources; // of each resource, the preferred version comes first
    StrVec unavailable;          // the APIs that did not answer discovery: "metrics.k8s.io/v1beta1"
    bool namespaced_only;        // the scan is of one namespace
    bool evaluates_excluded;     // an excluded resource is a target too
    bool applies_engine_exclusions;
    bool judges_templates; // pod policies also run on the templates of workloads
    // Whose mutations the pod of a template passes through first. NULL for those of `set`.
    const PolicySet *pod_mutators;
} ScanPlanInput;

// What a scan calls a policy: its name, or its key if a policy of another kind has that name too.
static inline Str scan_policy_name(Value shared_names, const Policy *policy) {
    return value_is_true(value_get(shared_names, policy->name)) ? policy->key : policy->name;
}

// Says why no scan runs the policy, whatever a cluster serves. Empty if a scan may run it.
Str scan_why_not_checked(Arena *arena, const Policy *policy);

// *out lives in `arena`, and points into what `input` points at.
MUST_USE bool scan_plan(Arena *arena, const ScanPlanInput *input, ScanPlan *out, Diag *diag);
