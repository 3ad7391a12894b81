// doctor/evidence/object.h: small questions about any Kubernetes object.
#pragma once

#include "data/value.h"
#include "k8s/kinds.h"

static inline Value object_labels(Value object) {
    return value_path(object, "metadata.labels");
}

static inline Str object_name(Value object) {
    return value_text(object, "metadata.name");
}

static inline bool object_is_terminating(Value object) {
    return value_is_set(value_path(object, "metadata.deletionTimestamp"));
}

// The object's resource name for kubectl, such as "validatingadmissionpolicybinding" or "crd".
Str kubectl_resource_of(Arena *arena, Value object);

// The first item of a list whose `field` is `text`, or absent.
Value list_item_where(Value list, const char *field, Str text);

// The label selector that requires all of these labels.
Value selector_of_labels(Arena *arena, Value labels);

// The selector in kubectl's syntax, such as "app=web,!canary".
Str selector_text(Arena *arena, Value selector);

bool kind_is_builtin(Gvk gvk);
