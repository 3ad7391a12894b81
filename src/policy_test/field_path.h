// policy_test/field_path.h: paths into an object, as tests write them and as report/changes.h
// prints them: spec.containers[0].image, metadata.labels["app.kubernetes.io/name"].
#pragma once

#include "data/node.h"

typedef struct {
    Value step;   // a key, or an index
    Str previous; // the text of the path up to this step
} FieldStep;

typedef VEC(FieldStep) FieldPath;

// The failures of these functions have no span: the caller knows where the path was written.
MUST_USE bool field_path_parse(Arena *arena, Str text, FieldPath *out, Diag *diag);

// *out is absent if nothing is at the path. Fails if the path treats a list as a map or the
// reverse, so that such a mistake is not taken for an absent field.
MUST_USE bool field_path_get(const FieldPath *path, Value root, Value *out, Diag *diag);

// Creates any missing maps and lists along the path. The index after a list's last item appends to
// it. An absent `value` removes the field.
MUST_USE bool field_path_set(Arena *arena, const FieldPath *path, Value value, Value *root,
                             Diag *diag);

// Updates the spans of an object after field_path_set, so that an error in the new value at `path`
// points at `written`, the value in the test file. `root` may be NULL. The result is NULL if the
// arena is full.
const SpanTree *field_path_place(Arena *arena, const FieldPath *path, const SpanTree *root,
                                 Node written);
