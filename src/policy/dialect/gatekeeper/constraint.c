// Reads a constraint into a binding, and joins it to its template.
#include "policy/dialect/gatekeeper/internal.h"

#include "k8s/object.h"

#define WEBHOOK_POINT "validation.gatekeeper.sh"
#define AUDIT_POINT "audit.gatekeeper.sh"
#define GATOR_POINT "gator.gatekeeper.sh"
#define VAP_POINT "vap.k8s.io"

// clang-format off
static const DocSchema point_form = {VALUE_MAP, DOC_FIELDS(
    {"name", DOC_ENUM(WEBHOOK_POINT, AUDIT_POINT, GATOR_POINT, VAP_POINT, "*"), DOC_REQUIRED})};

static const DocSchema scoped_form = {VALUE_MAP, DOC_FIELDS(
    {"action", DOC_ENUM("deny", "warn", "dryrun"), DOC_REQUIRED},
    {"enforcementPoints", DOC_LIST(&point_form), DOC_REQUIRED})};

static const DocSchema spec_form = {VALUE_MAP, DOC_FIELDS(
    {"match", &gatekeeper_match_form},
    {"parameters"},
    {"enforcementAction", DOC_ENUM("deny", "warn", "dryrun", "scoped")},
    {"scopedEnforcementActions", DOC_LIST(&scoped_form)})};

static const DocSchema constraint_form = {VALUE_MAP, DOC_FIELDS(
    {"apiVersion"}, {"kind"}, {"metadata", &doc_metadata, DOC_REQUIRED}, {"spec", &spec_form},
    {"status"})};
// clang-format on

// ---- Actions ----

static unsigned action_named(Str name) {
    return str_is(name, "warn") ? ACTION_WARN : str_is(name, "dryrun") ? ACTION_AUDIT : ACTION_DENY;
}

static unsigned actions_at(Value spec, const char *point) {
    Str action = value_text(spec, "enforcementAction");
    if (!str_is(action, "scoped"))
        return action_named(action);
    Value scoped = value_field(spec, "scopedEnforcementActions");
    unsigned actions = 0;
    for (size_t i = 0; i < value_item_count(scoped); i++) {
        Value points = value_field(scoped.items[i], "enforcementPoints");
        if (value_exists(value_item_where(points, "name", str_from(point))) ||
            value_exists(value_item_where(points, "name", STR("*"))))
            actions |= action_named(value_text(scoped.items[i], "action"));
    }
    return actions;
}

unsigned gatekeeper_actions_in_tree(Value spec) {
    return actions_at(spec, VAP_POINT);
}

static bool check_scoped_actions(PolicyReader *reader, Node spec) {
    Node action = node_field(spec, "enforcementAction");
    Node scoped = node_field(spec, "scopedEnforcementActions");
    bool is_scoped = str_is(value_str(action.value), "scoped");
    bool has_list = value_item_count(scoped.value) > 0;
    if (is_scoped && !has_list)
        return diag_fail(reader->diag, action.span,
                         "the enforcementAction `scoped` needs scopedEnforcementActions");
    if (has_list && !is_scoped)
        return policy_warn_at(reader, scoped.key_span, "set `enforcementAction: scoped`",
                              "scopedEnforcementActions is ignored");
    // Such a constraint acts today, and would stop doing so once Gatekeeper is gone.
    unsigned lost = actions_at(spec.value, VAP_POINT) & ~actions_at(spec.value, WEBHOOK_POINT);
    const char *fix = "list " WEBHOOK_POINT " too";
    if (lost)
        return policy_warn_at(reader, scoped.key_span, fix,
                              "an action is taken at " VAP_POINT " and not in the webhook, and "
                              "usher writes no ValidatingAdmissionPolicy for it");
    return actions_at(spec.value, WEBHOOK_POINT) || actions_at(spec.value, AUDIT_POINT) ||
           policy_warn_at(reader, scoped.key_span, fix, "this constraint acts only in a Suite");
}

// ---- The binding ----

// A mistake in a constraint of a Rego template is of no concern to usher. So it is kept until the
// template is known.
static bool check_form(PolicyReader *reader, PolicyBinding *binding) {
    Node document = binding->document;
    Diag *diag = reader->diag;
    if (doc_schema_check(reader->arena, &constraint_form, document, 0, reader->warnings, diag) &&
        check_scoped_actions(reader, node_field(document, "spec")))
        return true;
    Diag *mistake = ARENA_RAW(reader->arena, Diag, 1);
    if (!mistake || binding->name.len == 0)
        return false;
    *mistake = *diag;
    *diag = (Diag){0};
    binding->mistake = mistake;
    return true;
}

bool gatekeeper_read_constraint(PolicyReader *reader, Node document) {
    Arena *arena = reader->arena;
    Diag *diag = reader->diag;
    Node spec = node_field(document, "spec");
    if (!gatekeeper_check_version(document, GATEKEEPER_CONSTRAINTS_GROUP, "v1beta1 v1alpha1", diag))
        return false;
    GatekeeperConstraint *constraint = ARENA_NEW(arena, GatekeeperConstraint, 1);
    if (!constraint)
        return diag_no_memory(diag);
    *constraint = (GatekeeperConstraint){
        .match = value_field(spec.value, "match"),
        .actions = {[REQUEST_FOR_ADMISSION] = actions_at(spec.value, WEBHOOK_POINT),
                    [REQUEST_FOR_AUDIT] = actions_at(spec.value, AUDIT_POINT),
                    [REQUEST_FOR_TEST] = actions_at(spec.value, GATOR_POINT)}};
    Str template_name = str_lower(arena, value_text(document.value, "kind"));
    PolicyBinding binding = {
        .document = document,
        .type = policy_document_type_of(document.value),
        .name = object_name(document.value),
        .key = object_name(document.value),
        .policy_name = template_name,
        .policy_key = str_concat(arena, STR(GATEKEEPER_TEMPLATE_KIND ":"), template_name),
        .kind = POLICY_VALIDATING,
        .actions = constraint->actions[REQUEST_FOR_ADMISSION],
        .skips_background = !constraint->actions[REQUEST_FOR_AUDIT],
        .details = constraint};
    return check_form(reader, &binding) &&
           (binding.mistake ||
            gatekeeper_read_criteria(reader, node_field(spec, "match"), &binding)) &&
           (VEC_PUSH(arena, &reader->bindings, binding) || diag_no_memory(diag));
}

// Why the constraint's template was left out, or NULL if it was not.
static const Diag *why_template_skipped(const PolicyReader *reader, const PolicyBinding *binding) {
    Value index = value_get(reader->skipped_indexes, binding->policy_key);
    return value_exists(index) ? &reader->skipped->items[index.integer].cause : NULL;
}

static bool check_missing_template(PolicyReader *reader, const PolicyBinding *binding) {
    Diag *diag = reader->diag;
    Node kind = node_field(binding->document, "kind");
    if (why_template_skipped(reader, binding))
        return diag_fail(diag, kind.span,
                         "the template '%.*s' of the constraint '%.*s' has an error",
                         STR_ARG(binding->policy_name), STR_ARG(binding->name));
    if (reader->options->is_partial)
        return true;
    diag_set_fix(diag, "load the " GATEKEEPER_TEMPLATE_KIND " '%.*s' too, or correct the kind",
                 STR_ARG(binding->policy_name));
    return diag_fail(diag, kind.span, "the constraint '%.*s' has no template: none defines %.*s",
                     STR_ARG(binding->name), STR_ARG(value_str(kind.value)));
}

bool gatekeeper_bind(PolicyReader *reader, PolicyBinding *binding, const Policy *policy) {
    const Diag *cause = policy ? NULL : why_template_skipped(reader, binding);
    Node kind = node_field(binding->document, "kind");
    if (cause && cause->code == DIAG_UNSUPPORTED)
        return policy_unsupported(reader->diag, kind.span, "it runs once its template does",
                                  "its template '%.*s' does not run",
                                  STR_ARG(binding->policy_name));
    if (binding->mistake) {
        *reader->diag = *binding->mistake;
        return false;
    }
    if (!policy)
        return check_missing_template(reader, binding);
    const GatekeeperTemplate *template = policy->details;
    if (!str_eq(value_str(kind.value), template->constraint_kind))
        return diag_fail(reader->diag, kind.span, "the kind must be written '%.*s'",
                         STR_ARG(template->constraint_kind));
    return gatekeeper_fill_parameters(reader, &template->parameters, binding->document,
                                      &binding->params);
}
