// cli/audit/policies.h: which policies `usher audit` runs: those of the flags, or else those of an
// installation, and in both cases what is adopted from the cluster.
#pragma once

#include "audit/background.h"
#include "cli/command.h"
#include "facts/cluster.h"
#include "report/report.h"
#include "source/installed.h"

typedef struct {
    PolicyFiles files;
    LoadedPolicies loaded;
    Adoption adoption; // from the flags

    // audit_policies_load sets the rest.
    bool is_installed;
    const PolicySet *set;
    const PolicySet *native; // the API server's own, if they are adopted; else NULL
    UsherConfig config;
    AdoptedObjects adopted;
    Catalog catalog;            // all zero if there are only the policies of the flags
    ControllerFlags controller; // of the installation, with this command's own laid over them
} AuditPolicies;

// Whether the audit previews the controller's work, which --fix and --compare are not about.
static inline bool audit_previews_background(const Args *args) {
    return !args_has(args, "fix") && !args_has(args, "compare");
}

// The first step, which needs no cluster. *out lives in the command's arena, and must not move.
MUST_USE bool audit_policies_read(const Args *args, Report *report, AuditPolicies *out, Diag *diag);

// Problems that do not stop the audit, such as an invalid installed policy, go to `report`.
MUST_USE bool audit_policies_load(const Args *args, const FactCluster *cluster, Report *report,
                                  AuditPolicies *policies, Diag *diag);
