// offline/dry_run/workload.h: the pod that a workload's controller would create from its template.
// A cluster admits the workload, and refuses the pod only later, where nobody is looking.
#pragma once

#include "data/node.h"

typedef struct {
    Node template;    // in the workload's manifest
    const char *path; // of that: "spec.template"
    Value manifest;   // a Pod with only what the template says
    Value pod;        // the same, with all that the controller adds
    Value user_info;  // the controller's
} WorkloadPod;

// `written` is the workload's manifest after mutation, and `stored` is the same as the server would
// store it. False if that is no kind of workload, or has no template.
bool workload_pod(Arena *arena, Node written, Value stored, WorkloadPod *out);
