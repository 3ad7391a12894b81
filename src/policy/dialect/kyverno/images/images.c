#include "policy/dialect/kyverno/images/internal.h"

#include "policy/convert/draft.h"

// clang-format off
static const PolicyDocumentType types[] = {
    {&kyverno_images_dialect, "ImageValidatingPolicy", "imagevalidatingpolicies",
     POLICY_VALIDATING},
    {&kyverno_images_dialect, "NamespacedImageValidatingPolicy",
     "namespacedimagevalidatingpolicies", POLICY_VALIDATING, .is_namespaced = true},
};
// clang-format on

// A document counts in any of Kyverno's groups, so that a wrong group gets its own error.
static bool claims(Gvk kind) {
    return str_contains(kind.group, STR("kyverno")) &&
           (str_is(kind.kind, types[0].name) || str_is(kind.kind, types[1].name));
}

// The table under "Errors" in docs/kyverno-images.md says the same for users. A preparatory part
// that would only warn says nothing, because the validating part meets the same error.
static unsigned actions_for(EvalContext *context, const PolicyResult *result) {
    (void)context;
    const Policy *policy = result->source.policy;
    const ImagePolicy *details = policy->details;
    bool may_ignore = result->rule_type == POLICY_RULE_CONDITION ||
                      result->cause == POLICY_ERROR_CONFIGURATION ||
                      result->cause == POLICY_ERROR_REGISTRY;
    if (may_ignore && !policy->fails_closed)
        return 0;
    if (policy->is_preparatory)
        return details->denies && !policy->bindings[0].warn_only ? ACTION_DENY : 0;
    return policy->bindings[0].actions;
}

static bool convert(ConvertDraft *draft) {
    return policy_unsupported(draft->diag, NO_SPAN, "keep it with usher, which runs it unchanged",
                              "it verifies images, and the API server asks no registry");
}

const PolicyDialect kyverno_images_dialect = {
    .engine = "Kyverno",
    .exclusions = &kyverno_exclusions,
    .environment = kyverno_images_environment,
    .types = types,
    .type_count = COUNT_OF(types),
    .claims = claims,
    .read = images_read,
    .evaluate = images_validate,
    .actions_for = actions_for,
    .mutate = images_pin,
    .word_configuration_error = kyverno_word_configuration_error,
    .word_denial = kyverno_word_denial,
    .word_warning = kyverno_word_warning,
    .convert = convert,
};
