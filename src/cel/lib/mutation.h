// cel/lib/mutation.h: the values of `Object{...}` and `JSONPatch{...}`.
#pragma once

#include "cel/eval.h"

extern const CelType cel_type_object;     // the root, `Object`
extern const CelType cel_type_json_patch; // fields op, path, from and value

// What the VALUE_OPAQUE of such a literal points to. The type has the name that the expression gave
// it, such as "Object.spec.containers".
typedef struct {
    const CelType *type;
    Value fields; // a map of the fields that were set, holding any CEL values
} CelStruct;

// NULL unless `value` is an Object of any path, or a JSONPatch.
const CelStruct *cel_as_struct(Value value);

// The type that `name{...}` builds, or NULL if there is none.
const CelType *cel_struct_type(Arena *arena, Str name);

// Builds the value, or returns an error if a field of a JSONPatch has the wrong type.
Value cel_struct_make(CelEval *eval, const CelType *type, Value fields);
