// install/workload.h: the objects that run usher and lead to it. One port goes into all of them.
// deploy/chart/templates holds the same objects, and a test keeps the two equal.
#pragma once

#include "install/installation.h"

Value workload_deployment(Arena *arena, const Installation *installation);
Value workload_service(Arena *arena, const Installation *installation);
Value workload_disruption_budget(Arena *arena, const Installation *installation);

// Absent on the host's network, where no NetworkPolicy applies.
Value workload_network_policy(Arena *arena, const Installation *installation);

// Absent without --client-ca.
Value workload_client_ca(Arena *arena, const Installation *installation);
