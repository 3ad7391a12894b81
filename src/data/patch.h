// data/patch.h: applies a JSON Patch as the API server does, which departs from RFC 6902: `replace`
// adds a missing key, a negative index counts from the end, `copy` of a missing key copies null.
// A `test` finds a missing or null key equal only to an operation that has no `value`.
#pragma once

#include "base/diag.h"
#include "data/value.h"

typedef enum {
    PATCH_APPLIED,
    PATCH_TEST_FAILED, // a `test` operation did not hold
    PATCH_FAILED,
} PatchResult;

// `patch` is a list of {op, path, from, value}. *out shares its unchanged parts with `document`.
// Unless the result is PATCH_APPLIED, `diag` has the API server's error text and *out is not set.
MUST_USE PatchResult patch_apply(Arena *arena, Value document, Value patch, Value *out, Diag *diag);
