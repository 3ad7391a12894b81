// What the rules and the namespaceSelector of Gatekeeper's default webhook leave out.
#include "policy/dialect/gatekeeper/gatekeeper.h"

const EngineExclusions gatekeeper_exclusions = {
    .engine = "Gatekeeper",
    .namespaces = "gatekeeper-system",
    .ignored_label = "admission.gatekeeper.sh/ignore",
    .operations = 1u << OPERATION_DELETE | 1u << OPERATION_CONNECT,
    .only_subresources =
        "deployments/scale nodes/proxy pods/attach pods/binding pods/ephemeralcontainers "
        "pods/eviction pods/exec pods/log pods/portforward pods/proxy pods/resize "
        "replicasets/scale replicationcontrollers/scale services/proxy services/status "
        "statefulsets/scale",
};
