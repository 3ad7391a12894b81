#include "policy/dialect/kyverno/legacy/internal.h"

#include "cel/lib/authorizer.h"
#include "cel/libraries.h"
#include "policy/dialect/input_types.h"
#include "policy/dialect/kyverno/kyverno.h"

static const PolicyDocumentType types[] = {
    {&kyverno_legacy_dialect, "ClusterPolicy", "clusterpolicies", POLICY_VALIDATING},
    {&kyverno_legacy_dialect, "Policy", "policies", POLICY_VALIDATING, .is_namespaced = true},
};

// These rules are written in the API server's language, and none of Kyverno's functions exist.
static const CelLibrary *const libraries[] = {CEL_KUBERNETES_LIBRARIES,
                                              &cel_kyverno_or_value_library, NULL};

const ExpressionEnvironment legacy_environment = {
    .libraries = libraries,
    .inputs =
        {
            INPUT_TYPES_IN_TREE,
            [INPUT_AUTHORIZER] = {{"authorizer", &cel_type_authorizer}},
            [INPUT_REQUEST_RESOURCE] = {{"authorizer.requestResource", &cel_type_resource_check}},
        },
    .conditions_read_variables = true,
};

// Other projects have kinds of these names too, so a wrong apiVersion must still name Kyverno. The
// group also holds the reports and work items that Kyverno writes, which are no policies.
static bool claims(Gvk kind) {
    if (str_is(kind.group, LEGACY_GROUP))
        return !str_has_suffix(kind.kind, STR("Report")) &&
               !str_has_suffix(kind.kind, STR("Request"));
    return str_is_one_of(kind.kind, "ClusterPolicy Policy") &&
           str_has_prefix(kind.group.len > 0 ? kind.group : kind.version, STR("kyverno"));
}

static const ExpressionEnvironment *environment_of(const PolicyDocumentType *type) {
    (void)type;
    return &legacy_environment;
}

const PolicyDialect kyverno_legacy_dialect = {
    .engine = "Kyverno",
    .exclusions = &kyverno_exclusions,
    .environment = environment_of,
    .types = types,
    .type_count = COUNT_OF(types),
    .claims = claims,
    .read = legacy_read,
    .match = legacy_match,
    .evaluate = legacy_evaluate,
    .evaluates_all_params = true,
    .actions_for = legacy_actions_for,
    .word_configuration_error = legacy_word_configuration_error,
    .word_denial = legacy_word_denial,
    .word_warning = legacy_word_warning,
    .convert = legacy_convert,
};
