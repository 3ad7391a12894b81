// offline/dry_run/dry_run.h: imitates a server-side dry run of a manifest: decoding and defaulting,
// the built-in admission plugins, mutation, the fields that the server fills in, and validation.
//
// Policies see the object as they would in a cluster. The user gets back the manifest with the
// policies' changes and without the defaults.
#pragma once

#include "policy/trace/tracer.h"

// Runs one phase of admission in place of `admit`, with policies and a view of its own.
typedef struct {
    void *self;
    bool (*admit)(void *self, Arena *arena, const AdmissionRequest *request,
                  const AdmitOptions *options, Verdict *out, Diag *diag);
} DryRunEngine;

// The parts of a request that a manifest does not state. An AdmissionReview states them itself.
typedef struct {
    AdmissionOperation operation; // for a DELETE, the manifest is what is deleted
    Value old_object; // as stored, or the manifest that made it; turns a CREATE into an UPDATE
    bool is_edit;     // as `kubectl edit`: fields that the manifest lacks are removed
    Str subresource;
    Str namespace_name; // for an object that names none
    Value user_info;
    Value time;           // usher.now(), also for a review
    bool ignores_denials; // these two are as in AdmitOptions
    const AdmissionRequest *trigger;
    const struct PolicyObserver *observer; // may be NULL
    const TracerOptions *trace;            // NULL if no trace is wanted
    const DryRunEngine *engine;            // NULL to run the set that dry_run is given
} DryRunOptions;

typedef struct {
    AdmissionRequest request; // as the first mutation sees it
    Verdict verdict;          // its `object` is what validation saw
    Value written;            // the manifest with the policies' changes, and with no default
    Value sendable;           // `written`, without added fields that the CRD would prune
    bool removes_nothing;     // an update with no last-applied manifest to show removed fields
    DiagVec unknown_fields;   // the fields of the object that its kind does not have
} DryRunResult;

// Policies see `object`, and their changes are written into `manifest`. The two are the same,
// except for the pod that a controller builds by adding to a template. Fails, pointing into
// `object`, if the API server could not decode it. `admit_options.phase` is ignored. The view must
// never be pending.
MUST_USE bool dry_run(Arena *arena, const PolicySet *set, Node object, Value manifest,
                      const DryRunOptions *options, const ClusterView *view,
                      AdmitOptions admit_options, DryRunResult *out, Diag *diag);
