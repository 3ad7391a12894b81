// cel/lib/protobuf.h: protobuf's well-known messages, such as google.protobuf.Int64Value{value: 1}.
// Only the messages that represent a scalar, a duration or a timestamp are supported.
#pragma once

#include "cel/eval.h"

// The message type of that name, with the fields that a literal may set. NULL if there is none.
const CelType *cel_protobuf_type(Str name);

// The type that a literal of this message evaluates to, such as int for Int64Value. Any other
// struct type is returned unchanged.
const CelType *cel_protobuf_result(const CelType *type);

Value cel_protobuf_make(CelEval *eval, const CelType *type, Value fields);
