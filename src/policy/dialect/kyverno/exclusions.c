// The defaults of Kyverno's `excludeGroups` and `resourceFilters`. Those name kinds in any API
// group. Token and access reviews are not listed, because usher shows them to no policy at all.
#include "policy/dialect/kyverno/kyverno.h"

const EngineExclusions kyverno_exclusions = {
    .engine = "Kyverno",
    .namespaces = "kube-node-lease kube-public kube-system kyverno",
    .user_groups = "system:nodes",
    .resources = "apiservices bindings clusterephemeralreports ephemeralreports events nodes "
                 "replicasets",
    .subresources = "pods/binding",
};
