// policy/dialect/native/patch_value.h: turns the result of a mutation's expression into JSON, and
// refuses what the API server refuses. Both give an error value with its text, or else a tree in
// the arena.
//
// Up to Kubernetes 1.36 a list or map that CEL has built cannot stand directly inside another one
// within an Object{}. That refusal applies only if `release` names such a release.
#pragma once

#include "cel/value.h"

// From a list of JSONPatch{}, the operations for patch_apply.
Value patch_operations(Arena *arena, Value result, int release);

// From an Object{}, the patch for schema_merge, which reports any value that JSON has no type for.
Value patch_configuration(Arena *arena, Value result, int release);
