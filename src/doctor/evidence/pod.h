// doctor/evidence/pod.h: reads a Pod's ports, owner and conditions.
#pragma once

#include "doctor/evidence/object.h"

#define KUBELET_PORT 10250

typedef VEC(int64_t) PodPortVec;

// Appends the port unless it is already in the list.
void pod_ports_add(Arena *arena, PodPortVec *ports, int64_t port);

// A place in a container's command, arguments or environment that seems to set a port.
typedef struct {
    int64_t port; // 0 if there is no such place
    Str name;     // "--webhook-port", "PORT"
    Str container;
    size_t container_index;
    const char *field; // "command", "args" or "env"
    size_t index;
    Str text; // the argument, or the variable's value; it ends in the port number
} PodPortSetting;

// Finds where the pod sets `port`. If `port` is 0, finds the setting that is most likely to be the
// webhook's port.
PodPortSetting pod_port_setting(Arena *arena, Value pod, int64_t port);

// The ports on which the pod may listen, the most likely first.
PodPortVec pod_likely_ports(Arena *arena, Value pod);

static inline bool pod_uses_host_network(Value pod) {
    return value_is_true(value_path(pod, "spec.hostNetwork"));
}

// Whether the name of a Service's port says that it is for metrics or health checks.
bool service_port_is_auxiliary(Value port);

// Whether a probe of the pod's containers goes to this port.
bool pod_probes_port(Value pod, int64_t port);

// The number of a port that is given by number or by name. It is 0 if no container has that name.
int64_t pod_resolve_port(Value pod, Value port);

// The pod's workload as kubectl names it, such as "deployment/web". Empty if the pod has no
// controller.
Str pod_workload(Arena *arena, Value pod);

// The entry of status.conditions, or absent.
Value pod_condition(Value pod, const char *type);

// Whether the pod has a container or an init container of that name.
bool pod_has_container(Value pod, const char *name);
