// report/result.h: what admission does with one object, and the words for it that all formats
// share.
#pragma once

#include "base/diag.h"
#include "policy/admit.h"

typedef struct PreviewResult {
    Str file;
    size_t line;
    AdmissionRequest request;
    Verdict verdict;
    Value given, object; // before and after mutation, without what was only assumed
    Value sendable;      // `object`, less what a cluster would prune of the change
    Value patch;         // from the one to the other
    StrVec assumptions;
    DiagVec unknown_fields; // of a manifest
    bool is_review;
    bool removes_nothing; // see DryRunResult
    Value trace;          // if one was asked for: see policy/trace/tracer.h

    const struct PreviewResult *template; // of a workload: the pod that it would make; may be NULL
    // Of that pod.
    const struct PreviewResult *workload;
    const char *path; // "spec.template"
} PreviewResult;

// Whether any policy ran on the object or on its template.
bool result_is_matched(const PreviewResult *result);

// Why no webhook would act on the verdict, or NULL if one would.
const char *result_exemption(const PreviewResult *result);

// "Pod shop/web", or "pod template of Deployment shop/web". It may hold any character.
Str result_subject(Arena *arena, const PreviewResult *result);

// A sentence about an error that failurePolicy ignores, or "". A cluster says nothing of those.
Str result_ignored_error(Arena *arena, const PolicySummary *outcome);

// Whether its own verdict has a denial, a warning or an ignored error.
bool result_has_remarks(const PreviewResult *result);

// The policies that changed the object, with commas between them.
Str result_mutators(Arena *arena, const PreviewResult *result);
