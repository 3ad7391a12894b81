// policy_test/field_path.h: paths into an object, as tests write them and as report/changes.h
// prints them: spec.containers[0].image, metadata.labels["app.kubernetes.io/name"].
#pragma once

#include "data/node.h"

typedef struct {
    Value step;   // a key, or an index
    Str previous; // the text of the path up to this step
} FieldStep;

typedef VEC(FieldStep) FieldPath;

// No failure here has a span.
MUST_USE bool field_path_parse(Arena *arena, Str text, FieldPath *out, Diag *diag);

// *out is absent if nothing is there. It fails where the path takes a list for a map or the
// reverse, so that such a slip does not pass for a field that is absent.
MUST_USE bool field_path_get(const FieldPath *path, Value root, Value *out, Diag *diag);

// Makes the maps and lists on the way. The index after a list's last item appends to it. An absent
// `value` removes what is there.
MUST_USE bool field_path_set(Arena *arena, const FieldPath *path, Value value, Value *root,
                             Diag *diag);

// After field_path_set: lets an error in what is now at `path` point at `written`, the value that
// was put there, or a null for one that was removed. `root` may be NULL, and so is the result if
// the arena is full.
const SpanTree *field_path_place(Arena *arena, const FieldPath *path, const SpanTree *root,
                                 Node written);
