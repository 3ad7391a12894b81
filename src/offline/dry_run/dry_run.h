// offline/dry_run/dry_run.h: imitates a server-side dry run of a manifest: decoding and defaulting,
// the built-in admission plugins, mutation, the fields that the server fills in, and validation.
//
// Policies see the object as they would in a cluster. The user gets back the manifest with the
// policies' changes and without the defaults.
#pragma once

#include "policy/trace/tracer.h"

// The parts of a request that a manifest does not state. An AdmissionReview states them itself.
typedef struct {
    AdmissionOperation operation; // for a DELETE, the manifest is what is deleted
    Value old_object; // as stored, or the manifest that made it; turns a CREATE into an UPDATE
    bool is_edit;     // as `kubectl edit`: fields that the manifest lacks are removed
    Str subresource;
    Str namespace_name; // for an object that names none
    Value user_info;
    Value time;                            // usher.now(), also for a review
    const struct PolicyObserver *observer; // may be NULL
    const TracerOptions *trace;            // NULL if no trace is wanted
} DryRunOptions;

typedef struct {
    AdmissionRequest request; // as the first mutation sees it
    Verdict verdict;          // its `object` is what validation saw
    Value written;            // the manifest with the policies' changes, and with no default
    Value sendable;           // `written`, without added fields that the CRD would prune
    bool removes_nothing;     // an update with no last-applied manifest to show removed fields
} DryRunResult;

// `options.phase` is ignored. Fails, pointing into `manifest`, if the API server could not decode
// it. A field that the kind lacks is only appended to *unknown. The view must never be pending.
MUST_USE bool dry_run_manifest(Arena *arena, const PolicySet *set, Node manifest,
                               const DryRunOptions *shape, const ClusterView *view,
                               AdmitOptions options, DryRunResult *out, DiagVec *unknown,
                               Diag *diag);

// Like dry_run_manifest, for an `object` that a controller would build by adding to `written`.
MUST_USE bool dry_run_derived(Arena *arena, const PolicySet *set, Value object, Value written,
                              const DryRunOptions *shape, const ClusterView *view,
                              AdmitOptions options, DryRunResult *out, Diag *diag);
