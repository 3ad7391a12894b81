// What the expressions of each of Kyverno's kinds may refer to.
#include "policy/dialect/kyverno/internal.h"

#include "cel/libraries.h"
#include "policy/dialect/input_types.h"

#define COMMON_LIBRARIES CEL_KUBERNETES_LIBRARIES, CEL_KYVERNO_LIBRARIES

static const CelLibrary *const admission_libraries[] = {COMMON_LIBRARIES, NULL};
static const CelLibrary *const generating_libraries[] = {COMMON_LIBRARIES, NULL};
static const CelLibrary *const deleting_libraries[] = {COMMON_LIBRARIES, NULL};

#define ENVIRONMENT(...)                                                                           \
    {                                                                                              \
        .inputs = {[INPUT_OBJECT] = {{"object", CEL_DYN}},                                         \
                   [INPUT_OLD_OBJECT] = {{"oldObject", CEL_DYN}},                                  \
                   [INPUT_REQUEST] = {{"request", &input_type_whole_request}},                     \
                   [INPUT_NAMESPACE_OBJECT] = {{"namespaceObject", &input_type_namespace}},        \
                   [INPUT_VARIABLES] = {{"variables", NULL}},                                      \
                   [INPUT_EXCEPTIONS] = {{"exceptions", &input_type_exceptions}}},                 \
        .keeps_variable_types = true, .shows_whole_request = true, .shares_variables = true,       \
        .has_bare_errors = true, __VA_ARGS__                                                       \
    }

static const ExpressionEnvironment environments[POLICY_KIND_COUNT] = {
    [POLICY_VALIDATING] = ENVIRONMENT(.libraries = admission_libraries),
    [POLICY_MUTATING] =
        ENVIRONMENT(.libraries = admission_libraries, .conditions_read_variables = true),
    [POLICY_GENERATING] =
        ENVIRONMENT(.libraries = generating_libraries, .allows_mixed_literals = true),
    [POLICY_DELETING] =
        ENVIRONMENT(.libraries = deleting_libraries, .conditions_read_variables = true),
};

const ExpressionEnvironment *kyverno_environment(const PolicyDocumentType *type) {
    return &environments[type->kind];
}
