// kube/object_ref.h: identifies one object in a cluster, as Kubernetes' ObjectReference does.
#pragma once

#include "k8s/object.h"

typedef struct {
    Str api_version, kind, namespace_name, name;
    Str uid; // empty for an object that has not been created yet
} KubeObjectRef;

// Points into the object.
static inline KubeObjectRef kube_object_ref(Value object) {
    return (KubeObjectRef){.api_version = value_text(object, "apiVersion"),
                           .kind = value_text(object, "kind"),
                           .namespace_name = object_namespace(object),
                           .name = object_name(object),
                           .uid = value_text(object, "metadata.uid")};
}

static inline KubeObjectRef kube_object_ref_copy(Arena *arena, KubeObjectRef ref) {
    return (KubeObjectRef){.api_version = str_copy(arena, ref.api_version),
                           .kind = str_copy(arena, ref.kind),
                           .namespace_name = str_copy(arena, ref.namespace_name),
                           .name = str_copy(arena, ref.name),
                           .uid = str_copy(arena, ref.uid)};
}
