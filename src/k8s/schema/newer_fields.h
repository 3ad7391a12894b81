// k8s/schema/newer_fields.h: distinguishes a field that a newer cluster has added from a misspelt
// one.
//
// The embedded table lacks both. But the incoming object was encoded from the cluster's own Go
// types, so a field that it has on one struct exists on every struct of that type.
#pragma once

#include "data/build.h"
#include "k8s/schema/type.h"

// Set all but `seen`. The object is scanned only when newer_fields_has is first called.
typedef struct {
    Arena *arena;
    const Schema *schema;
    const SchemaType *root;
    Value object;
    MapBuilder seen;
} NewerFields;

bool newer_fields_has(NewerFields *newer, const SchemaType *go_struct, Str name);
