// offline/preview.h: works out, with no cluster, what admission would do with a manifest or an
// AdmissionReview. `usher check` and `usher test` are built on it.
#pragma once

#include "offline/dry_run/dry_run.h"
#include "offline/file_view.h"

// A run of admission whose result is discarded. Its questions about images are not waited for, so
// that they are all fetched side by side.
typedef struct {
    void (*run)(void *data, const ImageSource *registries); // may be NULL
    void *data;
} PreviewRehearsal;

typedef struct {
    void *self;
    // Repeats the rehearsal until it asks nothing new. Then *out waits for each further answer, and
    // so is never pending. It lasts as long as `arena`. `files` may hold pull Secrets.
    bool (*open)(void *self, Arena *arena, const FileCluster *files, PreviewRehearsal rehearsal,
                 ImageSource *out, Diag *diag);
} PreviewRegistries;

// Leaves *out all zero if `registries` is.
MUST_USE bool preview_open_registries(Arena *arena, const PreviewRegistries *registries,
                                      const FileCluster *files, PreviewRehearsal rehearsal,
                                      ImageSource *out, Diag *diag);

// The policies, and the files that stand in for the cluster.
typedef struct {
    const PolicySet *set;
    const FileCluster *cluster;
    Str (*time_zone)(Str name);   // as in ClusterView
    PreviewRegistries registries; // all zero unless registries are to be asked
} PreviewSetup;

typedef struct PreviewResult {
    Str file; // where the document is: the caller sets this and `line`
    size_t line;
    AdmissionRequest request;
    Verdict verdict;
    Value given, object; // before and after mutation, without the server's defaults
    Value sendable;      // `object`, without the added fields that a cluster would prune
    Value patch;         // the JSON Patch from `given` to `object`
    StrVec assumptions;
    DiagVec unknown_fields; // the fields of a manifest that its kind does not have
    bool is_review;
    bool removes_nothing; // see offline/dry_run/dry_run.h
    Value trace;          // absent unless the DryRunOptions asks for a trace

    // In the result of a workload: the result of the pod that it would create. May be NULL.
    const struct PreviewResult *template;
    // In the result of that pod: the workload's result, and the path of the template in it.
    const struct PreviewResult *workload;
    const char *template_path; // "spec.template"
} PreviewResult;

// The userInfo that the API server makes for `kubectl --as NAME --as-group GROUP...`.
Value preview_user(Arena *arena, Str name, const StrVec *groups);

// Makes the request that carries the document as it is written, with no defaults. The Diag of a
// failure points at the document.
MUST_USE bool preview_request(Arena *arena, Node document, const DryRunOptions *options,
                              const ClusterView *view, AdmissionRequest *out, Diag *diag);

// Runs admission on the document, and fills all of *out except `file`, `line` and `template`.
// A manifest gets the server's defaults first. A denial is a success. *out lives in `arena`.
MUST_USE bool preview_document(Arena *arena, const PreviewSetup *setup, Node document,
                               const DryRunOptions *options, PreviewResult *out, Diag *diag);

// Sets workload->template, if the document is a workload and some policy has a rule for pods.
MUST_USE bool preview_template(Arena *arena, const PreviewSetup *setup, Node document,
                               const DryRunOptions *options, PreviewResult *workload, Diag *diag);
