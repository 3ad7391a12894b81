#include "policy/dialect/kyverno/internal.h"

#include "base/suggest.h"
#include "policy/dialect/kyverno/images/images.h"

// clang-format off
static const PolicyDocumentType types[] = {
    {&kyverno_dialect, "ValidatingPolicy", "validatingpolicies", POLICY_VALIDATING},
    {&kyverno_dialect, "MutatingPolicy", "mutatingpolicies", POLICY_MUTATING},
    {&kyverno_dialect, "GeneratingPolicy", "generatingpolicies", POLICY_GENERATING},
    {&kyverno_dialect, "DeletingPolicy", "deletingpolicies", POLICY_DELETING},
    {&kyverno_dialect, "NamespacedValidatingPolicy", "namespacedvalidatingpolicies",
     POLICY_VALIDATING, .is_namespaced = true},
    {&kyverno_dialect, "NamespacedMutatingPolicy", "namespacedmutatingpolicies",
     POLICY_MUTATING, .is_namespaced = true},
    {&kyverno_dialect, "NamespacedGeneratingPolicy", "namespacedgeneratingpolicies",
     POLICY_GENERATING, .is_namespaced = true},
    {&kyverno_dialect, "NamespacedDeletingPolicy", "namespaceddeletingpolicies",
     POLICY_DELETING, .is_namespaced = true},
    {&kyverno_dialect, "PolicyException", "policyexceptions",
     .is_exception = true, .is_namespaced = true},
};
// clang-format on

static const struct {
    bool (*read)(PolicyReader *reader, Node document);
    bool (*evaluate)(Evaluation *evaluation);
    // Says why a policy ignores a request that its rules match, or gives NULL. May be NULL.
    const char *(*why_not)(const Policy *policy, const AdmissionRequest *request);
} kinds[POLICY_KIND_COUNT] = {
    [POLICY_VALIDATING] = {kyverno_read_validating, kyverno_validate},
    [POLICY_MUTATING] = {kyverno_read_mutating},
    [POLICY_GENERATING] = {kyverno_read_generating, kyverno_generate, kyverno_why_not_generating},
    [POLICY_DELETING] = {kyverno_read_deleting, kyverno_delete, kyverno_why_not_deleting},
};

// Kyverno's kinds that usher knows of and does not run.
static const struct {
    const char *kinds, *problem, *fix;
} refused[] = {
    {"GlobalContextEntry", "usher has no global context",
     "read Kubernetes objects with resource.Get or resource.List, which usher caches; put other "
     "data in a ConfigMap"},
};

// A document of one of these kinds counts in any of Kyverno's groups, so that a wrong group gets
// its own error. The group kyverno.io has another kind that is called PolicyException.
static bool claims(Gvk kind) {
    if (str_is(kind.group, KYVERNO_GROUP))
        return !kyverno_images_dialect.claims(kind);
    if (!str_contains(kind.group, STR("kyverno")))
        return false;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (str_is(kind.kind, types[i].name) && !types[i].is_exception)
            return true;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (str_is_one_of(kind.kind, refused[i].kinds))
            return true;
    return false;
}

static bool refuse_kind(Node kind, Diag *diag) {
    Str name = value_str(kind.value);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (str_is_one_of(name, refused[i].kinds))
            return policy_unsupported(diag, kind.span, refused[i].fix, "%s", refused[i].problem);
    if (str_is_one_of(name, "ClusterPolicy Policy")) {
        diag_set_fix(diag, "use the apiVersion kyverno.io/v1");
        return diag_fail(diag, kind.span, KYVERNO_GROUP " has no kind '%.*s'", STR_ARG(name));
    }
    Suggestion nearest = {name};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        suggest_offer(&nearest, str_from(types[i].name));
    for (size_t i = 0; i < kyverno_images_dialect.type_count; i++)
        suggest_offer(&nearest, str_from(kyverno_images_dialect.types[i].name));
    return kyverno_refuse_unknown_kind(KYVERNO_GROUP, kind, &nearest, diag);
}

static bool read_document(PolicyReader *reader, Node document) {
    const PolicyDocumentType *type = policy_document_type_of(document.value);
    if (!type)
        return refuse_kind(node_field(document, "kind"), reader->diag);
    return type->is_exception ? kyverno_read_exception(reader, document)
                              : kinds[type->kind].read(reader, document);
}

static Match match(Matcher *matcher, BoundPolicy bound) {
    PolicyKind kind = bound.policy->kind;
    const char *reason =
        kinds[kind].why_not ? kinds[kind].why_not(bound.policy, matcher->request) : NULL;
    return (Match){reason ? MATCH_NOT_FILTER : MATCH_YES, .error = str_from(reason)};
}

static bool evaluate(Evaluation *evaluation) {
    return kinds[evaluation->matched->policy->kind].evaluate(evaluation);
}

// The failurePolicy has no say over an error in a validation. The table under "Errors" in
// docs/kyverno.md says the same for users.
static unsigned actions_for(EvalContext *context, const PolicyResult *result) {
    (void)context;
    const Policy *policy = result->source.policy;
    if (policy->kind == POLICY_MUTATING)
        return policy->fails_closed ? ACTION_DENY : 0;
    bool is_in_matching =
        result->rule_type == POLICY_RULE_CONDITION || result->cause == POLICY_ERROR_CONFIGURATION;
    return is_in_matching && !policy->fails_closed ? 0 : policy->bindings[0].actions;
}

const PolicyDialect kyverno_dialect = {
    .engine = "Kyverno",
    .exclusions = &kyverno_exclusions,
    .generated_labels = &kyverno_generated_labels,
    .name = "kyverno",
    .environment = kyverno_environment,
    .types = types,
    .type_count = COUNT_OF(types),
    .claims = claims,
    .read = read_document,
    .match = match,
    .evaluate = evaluate,
    .actions_for = actions_for,
    .convert = kyverno_convert,
    .apply_mutation = kyverno_apply_mutation,
    .mutates_all_or_nothing = true,
    .finish_mutations = kyverno_finish_mutations,
    .word_configuration_error = kyverno_word_configuration_error,
    .word_denial = kyverno_word_denial,
    .word_warning = kyverno_word_warning,
};
