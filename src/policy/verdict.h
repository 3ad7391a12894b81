// policy/verdict.h: the answer to one admission request. All of it but the object is derived from
// the results of evaluation, in the words of each policy's dialect.
#pragma once

#include "k8s/request.h"
#include "policy/result.h"

// The audit annotation that holds a request's first failure under an Audit binding.
#define AUDIT_FAILURE_KEY "validation.policy.admission.k8s.io/validation_failure"

typedef struct {
    bool allowed;
    // The Status of a denial.
    int code;
    Str reason, message;
    Value details;
    Str denied_by; // the policy that `message` comes from; empty if it comes from none

    StrVec warnings;
    Value audit_annotations; // a map of strings, under their in-tree keys; may be absent
    Value object;            // after mutation
    bool excluded;           // the request is in an excluded namespace
    PolicyResultVec results;
} Verdict;

// How a verdict tells the client about mutations.
typedef enum {
    VERDICT_MUTATIONS_SILENT,
    VERDICT_MUTATIONS_WARN,      // "... changed /spec/replicas"
    VERDICT_MUTATIONS_WARN_ONLY, // "... would have changed /spec/replicas"
} VerdictMutations;

// Derives the denial, the warnings and the audit annotations from the verdict's results and
// object. The caller must check whether the arena is full.
void verdict_derive(Arena *arena, const AdmissionRequest *request, VerdictMutations mutations,
                    Verdict *verdict);

// The next of the verdict's results that denies and is of the same dialect as `result`, or NULL.
const PolicyResult *verdict_next_denial(const Verdict *verdict, const PolicyResult *result);

// Leads the warning that takes the place of a denial.
#define VERDICT_WOULD_DENY "this request would have been denied: "

// Allows a denied request after all, with a warning that says why it would have been denied.
void verdict_turn_denial_into_warning(Arena *arena, Verdict *verdict);

// The name of the policy that one of the verdict's own `warnings` comes from, or empty.
Str verdict_warning_policy(const Verdict *verdict, Str warning);
