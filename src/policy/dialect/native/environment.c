// What the expressions of a native policy may refer to.
#include "policy/dialect/native/internal.h"

#include "cel/lib/authorizer.h"
#include "cel/libraries.h"
#include "policy/dialect/input_types.h"

const ExpressionEnvironment native_environment = {
    .libraries = cel_native_libraries,
    .inputs =
        {
            [INPUT_OBJECT] = {{"object", CEL_DYN}},
            [INPUT_OLD_OBJECT] = {{"oldObject", CEL_DYN}},
            [INPUT_REQUEST] = {{"request", &input_type_request}},
            [INPUT_NAMESPACE_OBJECT] = {{"namespaceObject", &input_type_namespace}, 28},
            [INPUT_PARAMS] = {{"params", CEL_DYN}},
            [INPUT_VARIABLES] = {{"variables", NULL}, 28},
            [INPUT_AUTHORIZER] = {{"authorizer", &cel_type_authorizer}, 27},
            [INPUT_REQUEST_RESOURCE] = {{"authorizer.requestResource", &cel_type_resource_check},
                                        27},
        },
};
