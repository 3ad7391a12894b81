// cli/audit/setup.h: turns the flags of `usher audit` into a cluster, its policies and a scan plan.
#pragma once

#include "audit/scan.h"
#include "cli/audit/policies.h"
#include "scan/comparison.h"

extern const Flag audit_object_flags[], audit_fix_flags[], audit_installation_flags[],
    audit_compare_flags[], audit_background_flags[];

typedef struct {
    FactCluster cluster;
    AuditPolicies policies;
    AuditScan scan;            // with nothing approved for --fix yet
    AuditScan native_scan;     // of the API server's own policies; all zero unless they are adopted
    Comparison comparison;     // all zero without --compare
    BoundPolicyVec background; // the policies whose background work is previewed
} AuditSetup;

// *out lives in the command's arena, and must not move. Problems that do not stop the audit, such
// as an invalid installed policy, go to `report`.
MUST_USE bool audit_setup(const Args *args, Report *report, AuditSetup *out, Diag *diag);
