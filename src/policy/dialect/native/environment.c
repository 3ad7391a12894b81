// What the expressions of a native policy may refer to.
#include "policy/dialect/native/internal.h"

#include "cel/lib/authorizer.h"
#include "cel/libraries.h"
#include "policy/dialect/input_types.h"

static const CelLibrary *const libraries[] = {CEL_NATIVE_LIBRARIES, &native_images_library, NULL};

const ExpressionEnvironment native_environment = {
    .libraries = libraries,
    .inputs =
        {
            INPUT_TYPES_IN_TREE,
            [INPUT_AUTHORIZER] = {{"authorizer", &cel_type_authorizer}, 27},
            [INPUT_REQUEST_RESOURCE] = {{"authorizer.requestResource", &cel_type_resource_check},
                                        27},
        },
};
