// policy/dialect/patch_value.h: turns the value of a mutation's expression into JSON, and
// refuses what the API server refuses. Both functions give a JSON tree in the arena, or else a CEL
// error with the API server's text.
//
// Up to Kubernetes 1.36 a list or map that CEL has built cannot stand directly inside another one
// within an Object{}. That refusal applies only if `release` names such a release.
#pragma once

#include "cel/value.h"

// Turns a list of JSONPatch{} into the operations for patch_apply.
Value patch_operations(Arena *arena, Value result, int release);

// Turns an Object{} into the patch for schema_merge. A value that JSON has no type for becomes a
// SchemaNonJson, which schema_merge reports.
Value patch_configuration(Arena *arena, Value result, int release);
