// offline/dry_run/workload.h: builds the pod that a workload's controller would create from its
// template. A cluster admits the workload and denies the pod only later, where the user does not
// see it.
#pragma once

#include "data/node.h"

typedef struct {
    Node template;    // in the workload's manifest
    const char *path; // of the template: "spec.template"
    Value manifest;   // a Pod with only what the template says
    Value pod;        // that Pod, with all that the controller adds
    Value user_info;  // the user as which the controller creates pods
} WorkloadPod;

// `written` is the workload's manifest after mutation, and `stored` is that manifest as the API
// server would store it. False if the object is not a workload or has no template.
bool workload_pod(Arena *arena, Node written, Value stored, WorkloadPod *out);
