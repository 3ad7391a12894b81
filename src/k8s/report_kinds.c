#include "k8s/report_kinds.h"

#define WGPOLICY STR_INIT("wgpolicyk8s.io"), STR_INIT("v1alpha2")
#define OPENREPORTS STR_INIT("openreports.io"), STR_INIT("v1alpha1")

// The older API is preferred, because every dashboard reads it.
const KindInfo report_kinds[] = {
    {{WGPOLICY, STR_INIT("PolicyReport")}, STR_INIT("policyreports"), true},
    {{OPENREPORTS, STR_INIT("Report")}, STR_INIT("reports"), true},
    {{WGPOLICY, STR_INIT("ClusterPolicyReport")}, STR_INIT("clusterpolicyreports"), false},
    {{OPENREPORTS, STR_INIT("ClusterReport")}, STR_INIT("clusterreports"), false},
};

bool report_kinds_has(Gvk kind) {
    for (size_t i = 0; i < REPORT_KIND_COUNT; i++)
        if (str_eq(kind.group, report_kinds[i].gvk.group) &&
            str_eq(kind.kind, report_kinds[i].gvk.kind))
            return true;
    return false;
}
