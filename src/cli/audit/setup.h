// cli/audit/setup.h: from the flags of `usher audit` to a cluster, its policies and their scope.
#pragma once

#include "audit/scan.h"
#include "report/audit_report.h"

extern const Flag audit_object_flags[], audit_fix_flags[], audit_installation_flags[];

typedef struct {
    AuditCluster cluster;
    ScanPlanInput choice;
    ScanPlan scope;
    AuditScan sweep; // one that changes nothing
} AuditSetup;

// *out lives in the command's arena, and must not move. What is wrong without stopping the audit,
// such as a broken installed policy, goes to `report`.
MUST_USE bool audit_setup(const Args *args, AuditReport *report, AuditSetup *out, Diag *diag);
