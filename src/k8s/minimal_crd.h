// k8s/minimal_crd.h: a CustomResourceDefinition that names a kind and accepts any fields. usher's
// webhook checks the contents, so the definition needs no schema.
#pragma once

#include "data/value.h"

#define CRD_GROUP "apiextensions.k8s.io"
#define CRD_KIND "CustomResourceDefinition"
#define CRD_RESOURCE "customresourcedefinitions"

// A column of `kubectl get`.
typedef struct {
    const char *name; // NULL ends a table
    const char *type, *path;
} CrdColumn;

typedef struct {
    Str group, kind, resource;
    const char *versions;              // words separated by spaces; the first is stored
    const char *short_name, *category; // may be NULL
    bool is_namespaced, has_status;
    const CrdColumn *columns; // may be NULL; the age is added
} MinimalCrd;

// The caller checks the arena.
Value minimal_crd_make(Arena *arena, const MinimalCrd *crd);
