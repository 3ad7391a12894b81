// policy/dialect/input_types.h: the types of the inputs that several dialects declare. Only the
// type checker uses them. At run time the values are ordinary maps.
#pragma once

#include "cel/type.h"

extern const CelType input_type_request, input_type_namespace, input_type_exceptions;

// The API server's inputs apart from the authorizer, for an ExpressionEnvironment's `inputs`.
// clang-format off
#define INPUT_TYPES_IN_TREE                                                                        \
    [INPUT_OBJECT] = {{"object", CEL_DYN}},                                                        \
    [INPUT_OLD_OBJECT] = {{"oldObject", CEL_DYN}},                                                 \
    [INPUT_REQUEST] = {{"request", &input_type_request}},                                          \
    [INPUT_NAMESPACE_OBJECT] = {{"namespaceObject", &input_type_namespace}, 28},                   \
    [INPUT_PARAMS] = {{"params", CEL_DYN}},                                                        \
    [INPUT_VARIABLES] = {{"variables", NULL}, 28}
// clang-format on

// For an environment with `shows_whole_request`.
extern const CelType input_type_whole_request;
