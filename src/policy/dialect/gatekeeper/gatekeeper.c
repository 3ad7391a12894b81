// The dialect's row: which documents are Gatekeeper's, what a violation does, and its words.
#include "policy/dialect/gatekeeper/internal.h"

#include "base/suggest.h"
#include "policy/eval/validate.h"

// clang-format off
static const PolicyDocumentType types[] = {
    {&gatekeeper_dialect, "Constraint", "constraints", POLICY_VALIDATING, .is_binding = true,
     .whole_group = GATEKEEPER_CONSTRAINTS_GROUP},
    {&gatekeeper_dialect, GATEKEEPER_TEMPLATE_KIND, "constrainttemplates", POLICY_VALIDATING},
};
// clang-format on

// ---- Reading ----

// Gatekeeper's other API groups. One with no `fix` changes no verdict of a CEL template.
static const struct {
    const char *group, *problem, *fix;
} others[] = {
    {"mutations.gatekeeper.sh", "it is a mutator, and those have no CEL",
     "write it as a MutatingAdmissionPolicy, or keep Gatekeeper for it"},
    {"expansion.gatekeeper.sh", "usher does not expand workloads into pods for constraints",
     "leave it out: the pods are still judged when they are created, and `usher check` shows the "
     "verdict on the pod of a workload"},
    {"config.gatekeeper.sh", "its other settings are for Rego and for Gatekeeper's own process"},
    {"syncset.gatekeeper.sh", "only Rego reads synced objects"},
    {"gvkmanifest.gatekeeper.sh", "only Rego reads synced objects"},
    {"externaldata.gatekeeper.sh", "only Rego and mutators ask a provider"},
    {"connection.gatekeeper.sh", "usher does not export violations: see `usher audit -o json`"},
    {"status.gatekeeper.sh", "it is the status of one of Gatekeeper's pods"},
};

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

// An entry of a Config for the process `sync` or `mutation-webhook` concerns nothing that usher
// runs.
static bool check_config(Node config, Diag *diag) {
    Node entries = node_path(config, "spec.match");
    for (size_t i = 0; i < value_item_count(entries.value); i++) {
        Node excluded = node_field(node_at(entries, i), "excludedNamespaces");
        Value processes = value_field(entries.value.items[i], "processes");
        for (size_t j = 0; value_item_count(excluded.value) && j < value_item_count(processes); j++)
            if (str_is_one_of(value_str(processes.items[j]), "* webhook audit"))
                return policy_unsupported(
                    diag, excluded.key_span,
                    "give each namespace to --exclude-namespace, or add them to the "
                    "excludedNamespaces of each constraint",
                    "it exempts namespaces from every constraint, and usher reads no Config");
    }
    return true;
}

// A misspelt group is an error that no flag skips. Any other may be of a newer Gatekeeper.
static bool refuse_group(Node document, Gvk gvk, Diag *diag) {
    if (str_is(gvk.group, GATEKEEPER_TEMPLATES_GROUP)) {
        diag_set_fix(diag, "a template has the kind " GATEKEEPER_TEMPLATE_KIND ", and a constraint "
                           "has the apiVersion " GATEKEEPER_CONSTRAINTS_GROUP "/v1beta1");
        return diag_fail(diag, node_field(document, "kind").span,
                         GATEKEEPER_TEMPLATES_GROUP " has no kind '%.*s'", STR_ARG(gvk.kind));
    }
    Span span = node_field(document, "apiVersion").span;
    Suggestion nearest = {gvk.group};
    suggest_offer(&nearest, STR(GATEKEEPER_CONSTRAINTS_GROUP));
    if (suggest_as_fix(&nearest, diag))
        return diag_fail(diag, span, "Gatekeeper has no API group '%.*s'", STR_ARG(gvk.group));
    return policy_unsupported(diag, span, "keep Gatekeeper for it, or try a newer usher",
                              "usher does not know this API group");
}

static bool read_other(PolicyReader *reader, Node document) {
    Gvk gvk = gvk_of(document.value);
    Span kind = node_field(document, "kind").span;
    if (str_is(gvk.kind, "Config") && !check_config(document, reader->diag))
        return false;
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (!str_is(gvk.group, others[i].group))
            continue;
        if (others[i].fix)
            return policy_unsupported(reader->diag, kind, others[i].fix, "%s", others[i].problem);
        return policy_warn_at(
            reader, kind, "remove it along with Gatekeeper", "the %.*s has no effect in usher: %s",
            STR_ARG(policy_document_title(reader->arena, document.value)), others[i].problem);
    }
    return refuse_group(document, gvk, reader->diag);
}

static bool read_document(PolicyReader *reader, Node document) {
    const PolicyDocumentType *type = policy_document_type_of(document.value);
    if (!type)
        return read_other(reader, document);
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

// ---- Wording ----

static Str word_configuration_error(Arena *arena, const MatchedBinding *matched, Str cause) {
    (void)matched;
    return str_concat(arena, STR("unable to match constraints: "), cause);
}

static void add_constraint_name(Buf *out, const PolicyResult *result) {
    Str name = result->source.binding ? result->binding : result->policy;
    buf_printf(out, "[%.*s] ", STR_ARG(name));
}

static void word_denial(Arena *arena, const AdmissionRequest *request, const PolicyResult *first,
                        Verdict *verdict) {
    (void)request;
    Buf text = buf_in(arena);
    for (const PolicyResult *result = first; result;
         result = verdict_next_denial(verdict, result)) {
        buf_add_cstr(&text, result == first ? "" : "\n");
        add_constraint_name(&text, result);
        buf_add(&text, result->message);
    }
    verdict->code = 403;
    verdict->reason = STR("Forbidden");
    verdict->message = buf_str(&text);
    verdict->denied_by = first->policy;
}

// The API server would drop a warning that has a line break, as a quoted expression may.
static Str word_warning(Arena *arena, const PolicyResult *result) {
    Buf text = buf_in(arena);
    add_constraint_name(&text, result);
    for (size_t i = 0; i < result->message.len; i++)
        buf_add_char(&text, char_is_space(result->message.ptr[i]) ? ' ' : result->message.ptr[i]);
    return buf_str(&text);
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
    .word_configuration_error = word_configuration_error,
    .word_denial = word_denial,
    .word_warning = word_warning,
    .convert = gatekeeper_convert,
};
