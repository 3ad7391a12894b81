// k8s/object.h: the metadata that every Kubernetes object has.
#pragma once

#include "data/value.h"

static inline Str object_name(Value object) {
    return value_text(object, "metadata.name");
}

static inline Str object_namespace(Value object) {
    return value_text(object, "metadata.namespace");
}

static inline Value object_labels(Value object) {
    return value_path(object, "metadata.labels");
}

// Absent if the object has no such annotation. Unlike a path for value_path, `key` may hold dots.
static inline Value object_annotation(Value object, const char *key) {
    return value_field(value_path(object, "metadata.annotations"), key);
}

// "KIND NAMESPACE/NAME", or "KIND NAME" for an object with no namespace.
static inline Str object_title(Arena *arena, Value object) {
    Str namespace_name = object_namespace(object);
    return str_format(arena, "%.*s %.*s%s%.*s", STR_ARG(value_text(object, "kind")),
                      STR_ARG(namespace_name), namespace_name.len ? "/" : "",
                      STR_ARG(object_name(object)));
}

// For qsort: orders two Values that are objects by namespace, and then by name.
static inline int object_compare_names(const void *left, const void *right) {
    const Value *a = left, *b = right;
    int order = str_compare(object_namespace(*a), object_namespace(*b));
    return order ? order : str_compare(object_name(*a), object_name(*b));
}
