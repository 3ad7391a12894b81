// cel/lib/authorizer.h: the values of the variables `authorizer` and `authorizer.requestResource`.
// An authorization check is answered by the CelHost's `review_access`.
#pragma once

#include "cel/eval.h"

extern const CelType cel_type_authorizer;
extern const CelType cel_type_resource_check;

// `user_info` is as in an AdmissionRequest. Both give an absent Value when the arena is full.
Value cel_authorizer(Arena *arena, Value user_info);
Value cel_resource_check(Arena *arena, Value user_info, Str group, Str resource, Str subresource,
                         Str namespace_name, Str name);
