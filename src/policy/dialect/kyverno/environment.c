// What the expressions of each of Kyverno's kinds may refer to.
#include "policy/dialect/kyverno/internal.h"

#include "cel/lib/kyverno/generator.h"
#include "cel/libraries.h"
#include "policy/dialect/input_types.h"
#include "policy/dialect/kyverno/images/images.h"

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

static const CelLibrary *const images_libraries[] = {CLUSTER_LIBRARIES, &kyverno_images_library,
                                                     NULL};
static const CelLibrary *const namespaced_images_libraries[] = {NAMESPACED_LIBRARIES,
                                                                &kyverno_images_library, NULL};

// clang-format off
#define INPUTS(variables_type)                                                                     \
    [INPUT_OBJECT] = {{"object", CEL_DYN}},                                                        \
    [INPUT_OLD_OBJECT] = {{"oldObject", CEL_DYN}},                                                 \
    [INPUT_REQUEST] = {{"request", &input_type_whole_request}},                                    \
    [INPUT_NAMESPACE_OBJECT] = {{"namespaceObject", &input_type_namespace}},                       \
    [INPUT_VARIABLES] = {{"variables", variables_type}},                                           \
    [INPUT_EXCEPTIONS] = {{"exceptions", &input_type_exceptions}}

#define ENVIRONMENT(...)                                                                           \
    {.keeps_variable_types = true, .shows_whole_request = true, .shares_variables = true,          \
     .stops_at_false_condition = true, .has_bare_errors = true, __VA_ARGS__}

#define BOTH_FORMS(list, ...)                                                                      \
    {ENVIRONMENT(.libraries = (list), __VA_ARGS__),                                                \
     ENVIRONMENT(.libraries = namespaced_##list, __VA_ARGS__)}

#define USUAL_INPUTS .inputs = {INPUTS(NULL)}

static const ExpressionEnvironment environments[POLICY_KIND_COUNT][2] = {
    [POLICY_VALIDATING] = BOTH_FORMS(usual_libraries, USUAL_INPUTS),
    [POLICY_MUTATING] = BOTH_FORMS(usual_libraries, USUAL_INPUTS, .conditions_read_variables = true),
    [POLICY_GENERATING] = BOTH_FORMS(generating_libraries, USUAL_INPUTS, .allows_mixed_literals = true),
    [POLICY_DELETING] = BOTH_FORMS(usual_libraries, USUAL_INPUTS, .conditions_read_variables = true),
};

static const ExpressionEnvironment images_environments[2] = BOTH_FORMS(images_libraries, .inputs = {
    INPUTS(NULL),
    [INPUT_IMAGES] = {{"images", CEL_MAP(CEL_STRING, CEL_LIST(CEL_STRING))}},
    [INPUT_ATTESTORS] = {{"attestors", CEL_MAP(CEL_STRING, &kyverno_attestor_type)}},
    [INPUT_ATTESTATIONS] = {{"attestations", CEL_MAP(CEL_STRING, CEL_STRING)}}});

static const ExpressionEnvironment selector_environments[2] = BOTH_FORMS(usual_libraries, .inputs = {
    INPUTS(NULL), [INPUT_IMAGE_REFERENCE] = {{"ref", CEL_STRING}}});

const ExpressionEnvironment kyverno_deleting_exception_environment = ENVIRONMENT(
    .libraries = usual_libraries, .inputs = {INPUTS(CEL_DYN)}, .conditions_read_variables = true);
// clang-format on

const ExpressionEnvironment *kyverno_images_environment(const PolicyDocumentType *type) {
    return &images_environments[type->is_namespaced];
}

const ExpressionEnvironment *kyverno_image_selector_environment(const PolicyDocumentType *type) {
    return &selector_environments[type->is_namespaced];
}

// An exception has a namespace, but is not confined to it.
const ExpressionEnvironment *kyverno_environment(const PolicyDocumentType *type) {
    return &environments[type->kind][type->is_namespaced && !type->is_exception];
}
