// scan/background.h: runs one background policy on a stored object. Generating, mutating stored
// objects and deleting all start from this.
#pragma once

#include "policy/background.h"
#include "scan/left_alone.h"
#include "scan/object.h"

typedef struct {
    const ScanCluster *cluster;
    const PolicySet *set; // of just the policy
    LeftAlone left_alone;
    Value time;
} ScanPolicy;

// `policy` is a member of `set`, or a changed copy of one. False if the arena is full.
MUST_USE bool scan_policy_init(Arena *arena, const ScanCluster *cluster, const PolicySet *set,
                               const Policy *policy, bool applies_engine_exclusions, Value time,
                               ScanPolicy *out);

// What a policy comes to for one object.
typedef enum {
    SCAN_DECISION_LEAVE,
    SCAN_DECISION_ACT,
    SCAN_DECISION_ERROR,   // the policy has an error for this object, and so leaves it
    SCAN_DECISION_UNKNOWN, // a fact could not be read, so a later try may differ
} ScanDecision;

// Whether the object is left alone by default, or is being deleted.
bool scan_policy_leaves(const ScanPolicy *scan, const KindInfo *kind, Value object);

// The request that would create the object, or update it without a change.
MUST_USE bool scan_policy_request(Arena *arena, const ScanPolicy *scan, Value object,
                                  AdmissionOperation operation, AdmissionRequest *out, Diag *diag);

// Runs the policy. *out is the verdict's first result with the outcome `wanted`, if the decision is
// to act. *error is set for the last two decisions. `trigger` is as in AdmitOptions.
ScanDecision scan_policy_decide(Arena *arena, const ScanPolicy *scan,
                                const AdmissionRequest *request, const AdmissionRequest *trigger,
                                PolicyOutcome wanted, const PolicyResult **out, Diag *error);

// Whether what a policy does can involve a Secret, so that its errors may quote one.
bool scan_policy_handles_secrets(const Policy *policy);

// An error result, with its place in the policy. It holds no value of a Secret.
Diag scan_policy_error(const Policy *policy, const PolicyResult *result);
