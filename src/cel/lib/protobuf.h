// cel/lib/protobuf.h: protobuf's well-known messages, such as google.protobuf.Int64Value{value: 1}.
// Those that stand for a scalar, a duration or a timestamp are known.
#pragma once

#include "cel/eval.h"

// The message of that name, whose fields a literal may set; or NULL.
const CelType *cel_protobuf_type(Str name);

// The type of what a literal gives. For any other struct type, that type itself.
const CelType *cel_protobuf_result(const CelType *type);

Value cel_protobuf_make(CelEval *eval, const CelType *type, Value fields);
