// source/scan_input.h: describes a cluster to scan/plan.h, for `usher audit` and for reports. Pure.
#pragma once

#include "kube/discovery.h"
#include "scan/plan.h"
#include "source/usher_config.h"

// Sets the input's `resources`, `unavailable` and `applies_engine_exclusions`, which point into the
// discovery. `config` says what is excluded, and is NULL for the API server's own policies.
MUST_USE bool scan_input_describe_cluster(Arena *arena, const KubeDiscovery *discovery,
                                          const UsherConfig *config, ScanPlanInput *input,
                                          Diag *diag);
