#include "policy/dialect/kyverno/internal.h"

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
} kinds[POLICY_KIND_COUNT] = {
    [POLICY_VALIDATING] = {kyverno_read_validating, kyverno_validate},

    [POLICY_MUTATING] = {NULL},

    [POLICY_GENERATING] = {NULL},
    [POLICY_DELETING] = {NULL},
};

static bool claims(Gvk kind) {
    return str_is(kind.group, KYVERNO_GROUP);
}

static bool read_document(PolicyReader *reader, Node document) {
    const PolicyDocumentType *type = policy_document_type_of(document.value);
    if (!type || !kinds[type->kind].read)
        return policy_unsupported(reader->diag, node_field(document, "kind").span, "",
                                  "usher does not run this kind");
    return type->is_exception ? kyverno_read_exception(reader, document)
                              : kinds[type->kind].read(reader, document);
}

static bool evaluate(Evaluation *evaluation) {
    return kinds[evaluation->matched->policy->kind].evaluate(evaluation);
}

static unsigned actions_for(EvalContext *context, const PolicyResult *result) {
    (void)context;
    return result->source.policy->bindings[0].actions;
}

static Str word_configuration_error(Arena *arena, const MatchedBinding *matched, Str cause) {
    (void)matched;
    return str_concat(arena, STR("failed to load context: "), cause);
}

static Str word_warning(Arena *arena, const PolicyResult *result) {
    return str_format(arena, "Policy %.*s %s: %.*s", STR_ARG(result->policy),
                      result->outcome == POLICY_OUTCOME_FAIL ? "failed" : "error",
                      STR_ARG(result->message));
}

static void word_denial(Arena *arena, const AdmissionRequest *request, const PolicyResult *first,
                        Verdict *verdict) {
    (void)request;
    verdict->code = 400;
    verdict->denied_by = first->policy;
    verdict->message = word_warning(arena, first);
}

const PolicyDialect kyverno_dialect = {
    .engine = "Kyverno",
    .exclusions = &kyverno_exclusions,
    .types = types,
    .type_count = COUNT_OF(types),
    .claims = claims,
    .read = read_document,
    .evaluate = evaluate,
    .actions_for = actions_for,
    .mutates_all_or_nothing = true,
    .word_configuration_error = word_configuration_error,
    .word_denial = word_denial,
    .word_warning = word_warning,
};
