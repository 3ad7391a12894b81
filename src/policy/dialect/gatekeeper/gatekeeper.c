// The dialect's row: which documents are Gatekeeper's, and what a violation does.
#include "policy/dialect/gatekeeper/internal.h"

#include "policy/eval/validate.h"

// clang-format off
static const PolicyDocumentType types[] = {
    {&gatekeeper_dialect, "Constraint", "constraints", POLICY_VALIDATING, .is_binding = true,
     .whole_group = GATEKEEPER_CONSTRAINTS_GROUP},
    {&gatekeeper_dialect, GATEKEEPER_TEMPLATE_KIND, "constrainttemplates", POLICY_VALIDATING},
};
// clang-format on

// ---- Reading ----

// The kind alone is enough for a template, so that a mistake in its group is reported.
static bool claims(Gvk kind) {
    return str_is(kind.kind, GATEKEEPER_TEMPLATE_KIND) ||
           (str_has_suffix(kind.group, STR("gatekeeper.sh")) &&
            !str_is(kind.group, GATEKEEPER_TEST_GROUP));
}

bool gatekeeper_check_version(Node document, const char *group, const char *versions, Diag *diag) {
    Gvk gvk = gvk_of(document.value);
    if (str_is(gvk.group, group) && str_is_one_of(gvk.version, versions))
        return true;
    Node node = node_field(document, "apiVersion");
    diag_set_fix(diag, "use %s/%.*s", group, (int)strcspn(versions, " "), versions);
    return diag_fail(diag, node.span, "Gatekeeper has no %.*s in the apiVersion '%.*s'",
                     STR_ARG(gvk.kind), STR_ARG(value_str(node.value)));
}

static bool read_document(PolicyReader *reader, Node document) {
    const PolicyDocumentType *type = policy_document_type_of(document.value);
    if (!type)
        return gatekeeper_read_other(reader, document);
    return type->is_binding ? gatekeeper_read_constraint(reader, document)
                            : gatekeeper_read_template(reader, document);
}

// ---- Evaluation ----

static bool evaluate(Evaluation *evaluation) {
    EvalInputs *inputs = &evaluation->inputs;
    // A review that was written by hand may repeat the deleted object, which Gatekeeper hides.
    if (evaluation->context->matcher.request->operation == OPERATION_DELETE &&
        value_is_set(inputs->old_object))
        inputs->object = value_null();
    return validate_as_api_server(evaluation);
}

// A constraint that cannot be matched is violated, whatever the failurePolicy. There is no binding
// if the selectors of the whole set could not be matched.
static unsigned actions_for(EvalContext *context, const PolicyResult *result) {
    const Policy *policy = result->source.policy;
    const PolicyBinding *binding = result->source.binding;
    if (result->outcome == POLICY_OUTCOME_ERROR && result->cause != POLICY_ERROR_CONFIGURATION &&
        !policy->fails_closed)
        return 0;
    unsigned actions = 0;
    for (size_t i = 0; i < (binding ? 1 : policy->binding_count); i++) {
        const GatekeeperConstraint *constraint =
            (binding ? binding : &policy->bindings[i])->details;
        actions |= constraint->actions[context->matcher.request->purpose];
    }
    return actions;
}

const PolicyDialect gatekeeper_dialect = {
    .engine = "Gatekeeper",
    .exclusions = &gatekeeper_exclusions,
    .environment = gatekeeper_environment,
    .types = types,
    .type_count = COUNT_OF(types),
    .claims = claims,
    .read = read_document,
    .bind = gatekeeper_bind,
    .check_bound = gatekeeper_check_bound,
    .match = gatekeeper_match,
    .evaluate = evaluate,
    .actions_for = actions_for,
    .word_configuration_error = gatekeeper_word_configuration_error,
    .word_denial = gatekeeper_word_denial,
    .word_warning = gatekeeper_word_warning,
    .convert = gatekeeper_convert,
};
