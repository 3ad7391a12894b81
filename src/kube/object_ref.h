// kube/object_ref.h: identifies one object in a cluster, as Kubernetes' ObjectReference does.
#pragma once

#include "base/str.h"

typedef struct {
    Str api_version, kind, namespace_name, name;
    Str uid; // empty for an object that has not been created yet
} KubeObjectRef;
