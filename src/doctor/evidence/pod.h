// doctor/evidence/pod.h: what a Pod says about itself: its ports, its owner and its conditions.
#pragma once

#include "data/value.h"

typedef VEC(int64_t) PodPortVec;

// Unless it is there already.
void pod_ports_add(Arena *arena, PodPortVec *ports, int64_t port);

// A place in a container's command, arguments or environment that seems to set a port.
typedef struct {
    int64_t port; // 0 if there is no such place
    Str name;     // "--webhook-port", "PORT"
    Str container;
    size_t container_index;
    const char *field; // "command", "args" or "env"
    size_t index;
    Str text; // that item, or the variable's value. It ends in the number
} PodPortSetting;

// The setting of `port`, or with 0 the one most likely to be the webhook's.
PodPortSetting pod_port_setting(Arena *arena, Value pod, int64_t port);

// Ports on which it may listen, the most likely first.
PodPortVec pod_likely_ports(Arena *arena, Value pod);

// Whether a container declares a port of that name.
bool pod_declares_port(Value pod, Str name);

// For kubectl: "deployment/web". Empty for a pod with no controller.
Str pod_workload(Arena *arena, Value pod);

// The entry of status.conditions, or absent.
Value pod_condition(Value pod, const char *type);

// Among its containers and init containers.
bool pod_has_container(Value pod, const char *name);
