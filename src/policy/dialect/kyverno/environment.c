// What the expressions of each of Kyverno's kinds may refer to.
#include "policy/dialect/kyverno/internal.h"

#include "cel/lib/kyverno/generator.h"
#include "cel/libraries.h"
#include "policy/dialect/input_types.h"

#define COMMON_LIBRARIES                                                                           \
    CEL_KUBERNETES_LIBRARIES, CEL_KYVERNO_LIBRARIES, &cel_kyverno_image_metadata_library,          \
        &cel_kyverno_refused_library

// The Namespaced form of a kind has the second list, whose functions take no namespace.
#define CLUSTER_LIBRARIES COMMON_LIBRARIES, &cel_kyverno_resource_library
#define NAMESPACED_LIBRARIES COMMON_LIBRARIES, &cel_kyverno_namespaced_resource_library

static const CelLibrary *const usual_libraries[] = {CLUSTER_LIBRARIES, NULL};
static const CelLibrary *const generating_libraries[] = {CLUSTER_LIBRARIES,
                                                         &cel_kyverno_generator_library, NULL};

static const CelLibrary *const namespaced_usual_libraries[] = {NAMESPACED_LIBRARIES, NULL};
static const CelLibrary *const namespaced_generating_libraries[] = {
    NAMESPACED_LIBRARIES, &cel_kyverno_namespaced_generator_library, NULL};

#define ENVIRONMENT(variables_type, ...)                                                           \
    {                                                                                              \
        .inputs = {[INPUT_OBJECT] = {{"object", CEL_DYN}},                                         \
                   [INPUT_OLD_OBJECT] = {{"oldObject", CEL_DYN}},                                  \
                   [INPUT_REQUEST] = {{"request", &input_type_whole_request}},                     \
                   [INPUT_NAMESPACE_OBJECT] = {{"namespaceObject", &input_type_namespace}},        \
                   [INPUT_VARIABLES] = {{"variables", variables_type}},                            \
                   [INPUT_EXCEPTIONS] = {{"exceptions", &input_type_exceptions}}},                 \
        .keeps_variable_types = true, .shows_whole_request = true, .shares_variables = true,       \
        .stops_at_false_condition = true, .has_bare_errors = true, __VA_ARGS__                     \
    }

// clang-format off
#define BOTH_FORMS(list, ...) \
    {ENVIRONMENT(NULL, .libraries = (list), __VA_ARGS__), \
     ENVIRONMENT(NULL, .libraries = namespaced_##list, __VA_ARGS__)}
// clang-format on

static const ExpressionEnvironment environments[POLICY_KIND_COUNT][2] = {
    [POLICY_VALIDATING] = BOTH_FORMS(usual_libraries, .conditions_read_variables = false),
    [POLICY_MUTATING] = BOTH_FORMS(usual_libraries, .conditions_read_variables = true),
    [POLICY_GENERATING] = BOTH_FORMS(generating_libraries, .allows_mixed_literals = true),
    [POLICY_DELETING] = BOTH_FORMS(usual_libraries, .conditions_read_variables = true),
};

const ExpressionEnvironment kyverno_deleting_exception_environment =
    ENVIRONMENT(CEL_DYN, .libraries = usual_libraries, .conditions_read_variables = true);

// An exception has a namespace, but is not confined to it.
const ExpressionEnvironment *kyverno_environment(const PolicyDocumentType *type) {
    return &environments[type->kind][type->is_namespaced && !type->is_exception];
}
