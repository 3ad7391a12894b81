// Reads a ConstraintTemplate into a policy.
#include "policy/dialect/gatekeeper/internal.h"

#include "cel/libraries.h"
#include "k8s/name_list.h"
#include "policy/dialect/input_types.h"

#define CEL_ENGINE "K8sNativeValidation"
#define RESERVED_PREFIX "gatekeeper_internal_"

// Gatekeeper gives all of one constraint's validations what the API server gives one expression.
#define CONSTRAINT_BUDGET 1000000

static const CelLibrary *const libraries[] = {CEL_KUBERNETES_LIBRARIES, NULL};

static const ExpressionEnvironment environment = {
    .libraries = libraries,
    .inputs = {INPUT_TYPES_IN_TREE},
    .budget = CONSTRAINT_BUDGET,
    .conditions_read_variables = true,
};

const ExpressionEnvironment *gatekeeper_environment(const PolicyDocumentType *type) {
    (void)type;
    return &environment;
}

// ---- The form ----

// clang-format off
static const DocSchema source_form = {VALUE_MAP, DOC_FIELDS(
    {"validations", DOC_LIST(&doc_lax_validation), DOC_REQUIRED},
    {"variables", DOC_LIST(&doc_variable)},
    {"matchCondition", DOC_LIST(&doc_lax_condition)},
    {"matchConditions"},
    {"failurePolicy", DOC_ENUM("Fail", "Ignore")},
    {"generateVAP", &doc_boolean})};


static const DocSchema code_form = {VALUE_MAP, DOC_FIELDS(
    {"engine", &doc_string, DOC_REQUIRED}, {"source", &doc_any_map, DOC_REQUIRED})};

static const DocSchema target_form = {VALUE_MAP, DOC_FIELDS(
    {"target", DOC_ENUM("admission.k8s.gatekeeper.sh"), DOC_REQUIRED},
    {"operations", DOC_LIST(DOC_ENUM("CREATE", "UPDATE", "DELETE", "CONNECT", "*"))},
    {"code", DOC_LIST(&code_form, .unique = "engine")},
    {"rego", &doc_string},
    {"libs", &doc_string_list})};

// Early templates also gave the other names of their CustomResourceDefinition.
static const DocSchema names_form = {VALUE_MAP, DOC_FIELDS(
    {"kind", &doc_string, DOC_REQUIRED}, {"shortNames"}, {"listKind"}, {"plural"}, {"singular"})};

static const DocSchema validation_form = {VALUE_MAP, DOC_FIELDS(
    {"openAPIV3Schema", &doc_any_map}, {"legacySchema", &doc_boolean})};

static const DocSchema crd_form = {VALUE_MAP, DOC_FIELDS(
    {"spec", &(const DocSchema){VALUE_MAP, DOC_FIELDS(
        {"names", &names_form, DOC_REQUIRED}, {"validation", &validation_form})}, DOC_REQUIRED})};

static const DocSchema template_form = {VALUE_MAP, DOC_FIELDS(
    {"apiVersion"}, {"kind"}, {"metadata", &doc_metadata, DOC_REQUIRED},
    {"spec", &(const DocSchema){VALUE_MAP, DOC_FIELDS(
        {"crd", &crd_form, DOC_REQUIRED},
        {"targets", DOC_LIST(&target_form, .max_items = 1), DOC_REQUIRED})}, DOC_REQUIRED},
    {"status"})};
// clang-format on

// The `source` of the entry for one engine. Its value is absent if there is no such entry.
static Node find_source(Node target, const char *engine) {
    Node code = node_field(target, "code");
    size_t at = 0;
    while (at < value_item_count(code.value) &&
           !str_is(value_text(code.value.items[at], "engine"), engine))
        at++;
    return node_field(node_at(code, at), "source");
}

// This comes before the other checks, since a mistake in a Rego template is of no concern to usher.
static bool check_not_only_rego(Node target, Diag *diag) {
    Node rego = node_field(target, "rego");
    rego = value_str(rego.value).len > 0 ? rego : find_source(target, "Rego");
    if (value_exists(find_source(target, CEL_ENGINE).value) || !value_is_set(rego.value))
        return true;
    return policy_unsupported(diag, rego.key_span,
                              "add the same rule in CEL to its `code`, with the engine " CEL_ENGINE
                              ", or keep Gatekeeper for it",
                              "it has only Rego, and usher runs CEL");
}

static bool check_name(PolicyReader *reader, Node document, Str kind) {
    Node name = node_path(document, "metadata.name");
    Str wanted = str_lower(reader->arena, kind);
    if (str_eq(value_str(name.value), wanted))
        return true;
    diag_set_fix(reader->diag, "name it '%.*s'", STR_ARG(wanted));
    return diag_fail(reader->diag, name.span,
                     "a template's name must be the kind of its constraints, in lower case");
}

static bool check_free_names(Node list, const char *reserved, Diag *diag) {
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node name = node_field(node_at(list, i), "name");
        Str text = value_str(name.value);
        if (!str_has_prefix(text, STR(RESERVED_PREFIX)) &&
            !(reserved && str_is_one_of(text, reserved)))
            continue;
        diag_set_fix(diag, "rename it");
        return diag_fail(diag, name.span, "Gatekeeper reserves the name '%.*s'", STR_ARG(text));
    }
    return true;
}

static bool check_source(PolicyReader *reader, Node target, Node source) {
    Diag *diag = reader->diag;
    if (!value_exists(source.value)) {
        diag_set_fix(diag, "add an item to `code` with `engine: " CEL_ENGINE "`");
        return diag_fail(diag, node_field(target, "code").key_span,
                         "the template has neither CEL nor Rego");
    }
    Node plural = node_field(source, "matchConditions");
    return doc_schema_check(reader->arena, &source_form, source, 0, reader->warnings, diag) &&
           check_free_names(node_field(source, "variables"), "params anyObject", diag) &&
           check_free_names(node_field(source, "matchCondition"), NULL, diag) &&
           (!value_is_set(plural.value) ||
            policy_warn_at(reader, plural.key_span, "to have them apply, write `matchCondition`",
                           "`matchConditions` is ignored, as it is by Gatekeeper"));
}

// ---- Expressions ----

static Value variable(Arena *arena, const char *name, const char *expression) {
    return MAP_OF(arena, FIELD("name", value_cstr(name)),
                  FIELD("expression", value_cstr(expression)));
}

static bool read_variables(PolicyDraft *draft, Node list) {
    Arena *arena = draft->reader->arena;
    Value given =
        LIST_OF(arena, variable(arena, "anyObject", "object == null ? oldObject : object"),
                variable(arena, "params", "params.?spec.?parameters.orValue(null)"));
    draft->compiler.has_params = true;
    bool is_read = policy_draft_read_variables(draft, node_make(given, NULL)) &&
                   policy_draft_read_variables(draft, list);
    draft->compiler.has_params = false;
    return is_read;
}

static bool read_expressions(PolicyDraft *draft, Node source) {
    if (read_variables(draft, node_field(source, "variables")) &&
        policy_draft_read_conditions(draft, node_field(source, "matchCondition")) &&
        policy_draft_read_validations(draft, node_field(source, "validations")))
        return true;
    Diag *diag = draft->reader->diag;
    Str name = diag->code == DIAG_UNDECLARED_VARIABLE ? span_text(diag->span) : STR("");
    if (str_is(name, "params"))
        diag_set_fix(diag, "the constraint's parameters are `variables.params`");
    else if (str_is(name, "authorizer"))
        diag_set_fix(diag, "a template has no authorizer, but a ValidatingAdmissionPolicy has");
    return false;
}

// ---- The policy ----

// The constraints say which resources are meant, so the template's one rule covers them all.
static bool read_operations(Arena *arena, Value listed, Policy *policy, unsigned *out) {
    Value any = LIST_OF(arena, value_cstr("*"));
    Value rule = MAP_OF(arena, FIELD("apiGroups", any), FIELD("apiVersions", any),
                        FIELD("resources", LIST_OF(arena, value_cstr("*/*"))),
                        FIELD("operations", value_item_count(listed) > 0 ? listed : any));
    Value resources = MAP_OF(arena, FIELD("resourceRules", LIST_OF(arena, rule)));
    if (arena->exhausted || !match_read_resources(arena, resources, &policy->match))
        return false;
    policy->match.is_literal = true;
    *out = policy->match.rules.items[0].operations;
    if (name_list_has(listed, STR("DELETE")) || name_list_has(listed, STR("CONNECT")))
        policy->cluster_limit = "an installation is sent no DELETE or CONNECT for a constraint, "
                                "unless it has ignoreEngineExclusions";
    return true;
}

bool gatekeeper_read_template(PolicyReader *reader, Node document) {
    Arena *arena = reader->arena;
    Diag *diag = reader->diag;
    Node target = node_at(node_path(document, "spec.targets"), 0);
    Node source = find_source(target, CEL_ENGINE);
    GatekeeperTemplate *template = ARENA_NEW(arena, GatekeeperTemplate, 1);
    if (!template)
        return diag_no_memory(diag);
    template->constraint_kind = value_text(document.value, "spec.crd.spec.names.kind");
    if (!gatekeeper_check_version(document, GATEKEEPER_TEMPLATES_GROUP, "v1 v1beta1 v1alpha1",
                                  diag) ||
        !check_not_only_rego(target, diag) ||
        !doc_schema_check(arena, &template_form, document, 0, reader->warnings, diag) ||
        !check_name(reader, document, template->constraint_kind) ||
        !check_source(reader, target, source) ||
        !gatekeeper_read_parameters(reader, document, &template->parameters))
        return false;
    PolicyDraft draft = policy_draft_start(reader, document, &environment);
    draft.skips_bad_messages = true;
    draft.policy.details = template;
    draft.policy.fails_closed = !str_is(value_text(source.value, "failurePolicy"), "Ignore");
    if (!read_operations(arena, value_field(target.value, "operations"), &draft.policy,
                         &template->operations))
        return diag_no_memory(diag);
    return read_expressions(&draft, source) && policy_draft_add(&draft);
}

bool gatekeeper_check_bound(PolicyReader *reader, const Policy *policy) {
    const GatekeeperTemplate *template = policy->details;
    return policy->binding_count > 0 || reader->options->is_partial ||
           policy_warn_at(reader, node_path(policy->document, "metadata.name").span, "",
                          "the template '%.*s' does nothing: no constraint of the kind %.*s is "
                          "in force",
                          STR_ARG(policy->name), STR_ARG(template->constraint_kind));
}
