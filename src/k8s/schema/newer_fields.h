// k8s/schema/newer_fields.h: tells a field that a newer cluster has from one that is a mistake.
//
// The embedded table lacks both. But the incoming object came through the cluster's own types, so
// a field that it has on some struct is real on every struct of that type.
#pragma once

#include "data/build.h"
#include "k8s/schema/type.h"

// Start from {arena, schema, root, object}. The object is only read when there is a question.
typedef struct {
    Arena *arena;
    const Schema *schema;
    const SchemaType *root;
    Value object;
    MapBuilder seen;
} NewerFields;

bool newer_fields_has(NewerFields *newer, const SchemaType *go_struct, Str name);
