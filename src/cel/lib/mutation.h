// cel/lib/mutation.h: the values of `Object{...}` and `JSONPatch{...}`.
#pragma once

#include "cel/eval.h"

extern const CelType cel_type_object;     // the root, `Object`
extern const CelType cel_type_json_patch; // fields op, path, from and value

// A VALUE_OPAQUE. The type's name is the one written: "Object.spec.containers".
typedef struct {
    const CelType *type;
    Value fields; // a map of the fields that were set, holding any CEL values
} CelStruct;

// NULL unless `value` is an Object of any path, or a JSONPatch.
const CelStruct *cel_as_struct(Value value);

// The type that `name{...}` builds, or NULL if there is none.
const CelType *cel_struct_type(Arena *arena, Str name);

// An error if a field of a JSONPatch has the wrong type.
Value cel_struct_make(CelEval *eval, const CelType *type, Value fields);
