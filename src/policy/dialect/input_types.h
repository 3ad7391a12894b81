// policy/dialect/input_types.h: the types of the inputs that several dialects declare. Only the
// type checker uses them. At run time the values are ordinary maps.
#pragma once

#include "cel/type.h"

extern const CelType input_type_request, input_type_namespace, input_type_exceptions;

// For an environment with `shows_whole_request`.
extern const CelType input_type_whole_request;
