// offline/templates.h: judges the pod template of a workload that is in a cluster, or on its way
// there. The pod is built and admitted as in `usher check`: see offline/dry_run/dry_run.h.
//
// Nothing here changes the workload. Results live in the arena, which the caller checks.
#pragma once

#include "k8s/workload.h"
#include "policy/admit.h"

typedef struct {
    const PolicySet *mutators;   // only its mutating policies run; may be NULL
    const PolicySet *validators; // only its validating policies run
    const ClusterView *view;
    AdmitOptions options; // without a phase
    Value time;           // usher.now()
    RequestPurpose purpose;
    // Runs the engine in place of `admit`, and gets `self`. May be NULL.
    bool (*admit)(void *self, Arena *arena, const PolicySet *set, const AdmissionRequest *request,
                  const AdmitOptions *options, Verdict *out, Diag *diag);
    void *self;
} TemplateSetup;

typedef struct {
    // A mutation that denies the pod does not end the run, so that its other faults are found too.
    // Only a pod that can no longer be decoded is not validated.
    Verdict mutation, validation;
    // The resources that the API server's plugins would take defaults from, and that could not be
    // read: "limitranges". The pod has been judged without those defaults.
    StrVec unread;
} TemplateVerdict;

// Admits the pod that the workload's controller would create. An object with no template has
// verdicts with no results. Fails as `admit` does.
MUST_USE bool template_judge(Arena *arena, const TemplateSetup *setup, Value workload,
                             TemplateVerdict *out, Diag *diag);

// Says that templates were judged without the defaults from the `unread` resources.
Str template_unread_text(Arena *arena, const StrVec *unread);

// ---- At admission ----

// Whether the request gives a workload a new template. That is not so if Kubernetes' own controller
// creates a ReplicaSet or a Job from a template that has been admitted, or if the workload is
// being deleted.
bool template_is_due(const AdmissionRequest *request);

// The same as a webhook's matchCondition, for requests that create or update a workload.
extern const char template_due_expression[];

// If the request is due, has those bindings of `judges` whose `workloads` is set judge its
// template, and adds what they find to *verdict. That is the verdict of the validating phase on the
// workload itself, under `options`. The pod passes through the mutations of `all`. The results that
// are added have a `template_path`, and none is of a mutation. Fails as `admit` does, but only if
// one of those bindings could deny the workload.
MUST_USE bool template_admit(Arena *arena, const PolicySet *all, const PolicySet *judges,
                             const AdmissionRequest *request, const ClusterView *view,
                             const AdmitOptions *options, Verdict *verdict, Diag *diag);
