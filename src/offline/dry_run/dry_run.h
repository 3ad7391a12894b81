// offline/dry_run/dry_run.h: a manifest's whole way through an API server, with no server: decoding
// and defaults, the built-in plugins, mutation, what the server fills in, and validation.
//
// Policies see all that they would see in a cluster. The user gets back only what they wrote.
#pragma once

#include "policy/trace/tracer.h"

// What a manifest does not say about the request that would carry it. A review says it all.
typedef struct {
    AdmissionOperation operation; // for a DELETE, the manifest is what is deleted
    Value old_object; // as stored, or the manifest that made it; turns a CREATE into an UPDATE
    bool is_edit;     // what the manifest lacks of the old object goes, whoever wrote it
    Str subresource;
    Str namespace_name; // for an object that names none
    Value user_info;
    Value time;                            // usher.now(), also for a review
    const struct PolicyObserver *observer; // may be NULL
    const TracerOptions *trace;            // for cli/flags/request.h; NULL if no trace is wanted
} DryRunOptions;

typedef struct {
    AdmissionRequest request; // as the first mutation sees it
    Verdict verdict;          // its `object` is what validation saw
    Value written;            // the manifest with the policies' changes, and with no default
    Value sendable;           // the same, less what they added and a custom resource's schema lacks
    bool removes_nothing;     // an update, with no way to tell what has left the manifest
} DryRunResult;

// `options.phase` is ignored. Fails, at the place in `manifest`, if a server could not decode it;
// fields that the kind lacks are only appended to *unknown. The view must never be pending.
MUST_USE bool dry_run_manifest(Arena *arena, const PolicySet *set, Node manifest,
                               const DryRunOptions *shape, const ClusterView *view,
                               AdmitOptions options, DryRunResult *out, DiagVec *unknown,
                               Diag *diag);

// The same for an object that a controller would make from `written`, by adding to it.
MUST_USE bool dry_run_derived(Arena *arena, const PolicySet *set, Value object, Value written,
                              const DryRunOptions *shape, const ClusterView *view,
                              AdmitOptions options, DryRunResult *out, Diag *diag);
