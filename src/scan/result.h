// scan/result.h: what a scan finds out about one stored object.
#pragma once

#include "k8s/workload.h"
#include "policy/result.h"

typedef enum {
    SCAN_PASSED,
    SCAN_DENIED,
    SCAN_WARNED,       // a failure under a Warn or Audit binding
    SCAN_WOULD_CHANGE, // a mutation would change the object
    SCAN_FIXED,
    SCAN_REFUSED,       // the change by a mutation could not be made
    SCAN_IGNORED_ERROR, // an error that the failurePolicy ignores
    SCAN_NOT_CHECKED,   // the policy needs a fact that could not be read from the cluster
    SCAN_EXCEPTED,      // an exception kept the policy from running
    // The controller would do these. They come only from audit/background.h.
    SCAN_WOULD_CREATE,
    SCAN_WOULD_UPDATE,
    SCAN_WOULD_DELETE,
    SCAN_EFFECT_COUNT,
} ScanEffect;

#define SCAN_MAX_NAMED_OBJECTS 3

// One finding of a policy under one binding. A policy may have several outcomes for one object.
typedef struct {
    Str policy, binding;
    ScanEffect effect;
    Str message;         // may be empty
    size_t rule;         // 1 + the index of the validation that failed, or 0
    bool is_of_mutation; // of the object itself; set by scan_validate
    bool is_of_copy;     // of a pod policy, rewritten for workloads
    // If it is about the pod that the object would create: the path of the template.
    const char *template_path;

    // These two come from scan/rollup.h: how many of the workload's pods have this finding, and a
    // few of the objects that have it, as KIND/NAME. None are named if the workload has it itself.
    size_t pod_count;
    StrVec objects;

    // Where it comes from. None of this is redacted, and all but the policy may be NULL. A finding
    // that scan/rollup.h has moved has none of it.
    BoundPolicy source;
    const PolicyResult *first; // of the binding's results
    const PolicyResult *cause; // the one that `message` is from
} ScanOutcome;

// Whether two outcomes, of a workload, its template or its objects, are the same finding. The
// messages may differ, since they can name the object.
bool scan_outcomes_are_same(const ScanOutcome *a, const ScanOutcome *b);

typedef struct {
    Gvk kind;
    Str namespace_name; // empty for a cluster-scoped kind
    Str name;
    WorkloadRef workload; // what the object counts under, as workload_of gives it
    bool excluded; // the namespace or the resource is excluded, so nothing is enforced or fixed
    bool is_resource_excluded;
    VEC(ScanOutcome) outcomes;
    // The first denial and the warnings, worded as a client would get them.
    int code; // 0 if there is no denial, or if it has no code
    Str reason, message;
    StrVec warnings;
    // The object before mutation, and the JSON Patch of the change. Absent if no mutation ran.
    Value before, patch;
} ScanResult;

// A policy that the scan does not run, on one resource or at all.
typedef struct {
    Str policy, reason;
    const Policy *source;
} ScanSkip;

typedef VEC(ScanSkip) ScanSkipVec;

// The set of the outcomes' effects: 1 << ScanEffect for each.
unsigned scan_result_effects(const ScanResult *result);

bool scan_result_has(const ScanResult *result, ScanEffect effect);

// Turns each SCAN_WOULD_CHANGE into `effect`, once it is known whether the change was made.
void scan_resolve_changes(ScanResult *result, ScanEffect effect, Str message);

// Hides the data of Secrets in the messages and the changes: the data of `object`, if it is a
// Secret, and of the list `secrets` that the policies have read. Afterwards the patch can be shown,
// but not applied.
void scan_result_redact(Arena *arena, ScanResult *result, Value object, Value secrets);
