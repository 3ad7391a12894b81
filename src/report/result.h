// report/result.h: what admission does with one object, and the words for it that all formats
// share.
#pragma once

#include "base/diag.h"
#include "policy/admit.h"

typedef struct Result {
    Str file;
    size_t line;
    Request request;
    Verdict verdict;
    Value given, object; // before and after mutation, without what was only assumed
    Value sendable;      // `object`, less what a cluster would prune of the change
    Value patch;         // from the one to the other
    StrVec assumptions;
    DiagVec unknown_fields; // of a manifest
    bool is_review;
    bool removes_nothing; // see Write
    Value trace;          // if one was asked for: see policy/tracer.h

    const struct Result *template; // of a workload: the pod that it would make; may be NULL
    // Of that pod.
    const struct Result *workload;
    const char *path; // "spec.template"
} Result;

// Whether any policy ran on the object or on its template.
bool result_is_matched(const Result *result);

// Why no webhook would act on the verdict, or NULL if one would.
const char *result_exemption(const Result *result);

// "Pod shop/web", or "pod template of Deployment shop/web". It may hold any character.
Str result_subject(Arena *arena, const Result *result);

// A sentence about an error that failurePolicy ignores, or "". A cluster says nothing of those.
Str result_ignored_error(Arena *arena, const PolicyOutcome *outcome);

// Whether its own verdict has a denial, a warning or an ignored error.
bool result_has_remarks(const Result *result);

// The policies that changed the object, with commas between them.
Str result_mutators(Arena *arena, const Result *result);
