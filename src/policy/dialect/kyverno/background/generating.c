// GeneratingPolicy and NamespacedGeneratingPolicy.
#include "policy/dialect/kyverno/internal.h"

#include "cel/lib/kyverno/generator.h"
#include "policy/dialect/kyverno/background/template.h"

// One item of `generate`.
typedef struct {
    TemplateDocumentVec documents; // empty for an expression
    size_t rule;                   // of the expression, in the policy's `generations`
} GenerateEntry;

typedef struct {
    VEC(GenerateEntry) entries;
} GeneratingDetails;

// ---- Reading ----

static bool check_entry(Node entry, Diag *diag) {
    bool has_expression = value_text(entry.value, "expression").len > 0;
    return has_expression != value_is_set(value_field(entry.value, "template")) ||
           diag_fail(diag, entry.span, "it needs exactly one of `expression` and `template`");
}

// clang-format off
static const DocSchema template_schema = {VALUE_MAP, DOC_FIELDS(
    {"value", &doc_string, DOC_REQUIRED}, {"interpolate", DOC_ENUM("none", "cel")})};

static const DocSchema entry_schema = {VALUE_MAP, DOC_FIELDS(
    {"expression", &doc_string}, {"template", &template_schema}), .check = check_entry};

static const DocSchema evaluation_schema = {VALUE_MAP, DOC_FIELDS(
    {"admission", &kyverno_switch},
    {"generateExisting", &kyverno_switch},
    {"synchronize", &kyverno_switch},
    {"orphanDownstreamOnPolicyDelete", &kyverno_switch},
    {"skipBackgroundRequests", &doc_boolean})};

static const DocSchema spec_schema = {VALUE_MAP, DOC_FIELDS(
    {"matchConstraints", &kyverno_match_constraints, DOC_REQUIRED},
    {"matchConditions", DOC_LIST(&doc_lax_condition)},
    {"variables", DOC_LIST(&kyverno_variable)},
    {"generate", DOC_LIST(&entry_schema), DOC_REQUIRED},
    {"auditAnnotations", DOC_LIST(&doc_lax_audit_annotation)},
    {"evaluation", &evaluation_schema},
    {"useServerSideApply", &doc_boolean},
    {"webhookConfiguration", &kyverno_webhook_configuration})};
// clang-format on

static bool read_expression(PolicyDraft *draft, Node text) {
    PolicyReader *reader = draft->reader;
    Expression expression;
    return expression_compile(&draft->compiler, ROLE_GENERATION, text, &expression, reader->diag) &&
           (VEC_PUSH(reader->arena, &draft->policy.generations, expression) ||
            diag_no_memory(reader->diag));
}

static bool read_entries(PolicyDraft *draft, Node list, GeneratingDetails *details) {
    size_t template_size = 0;
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node item = node_at(list, i), template = node_field(item, "template");
        GenerateEntry entry = {.rule = draft->policy.generations.len};
        bool is_read = value_is_set(template.value)
                           ? template_read(draft, template, &template_size, &entry.documents)
                           : read_expression(draft, node_field(item, "expression"));
        if (!is_read)
            return false;
        if (!VEC_PUSH(draft->reader->arena, &details->entries, entry))
            return diag_no_memory(draft->reader->diag);
    }
    return true;
}

static bool warn_of_no_trigger(PolicyReader *reader, Node spec) {
    return policy_warn_at(
        reader, node_path(spec, "evaluation.admission").key_span, "turn one of the two on",
        "with admission off and no generateExisting, the policy never generates anything");
}

// ---- What it needs in a cluster ----

#define GENERATE_LABEL(name) "generate.kyverno.io/" name

// Kyverno's legacy generate rules set the same labels, and that of the rule as well.
const GeneratedLabels kyverno_generated_labels = {
    .prefix = GENERATE_LABEL(""),
    .manager = "app.kubernetes.io/managed-by",
    .manager_value = "kyverno",
    .policy_name = GENERATE_LABEL("policy-name"),
    .source_uid = GENERATE_LABEL("source-uid"),
    .trigger_group = GENERATE_LABEL("trigger-group"),
    .trigger_version = GENERATE_LABEL("trigger-version"),
    .trigger_kind = GENERATE_LABEL("trigger-kind"),
    .trigger_namespace = GENERATE_LABEL("trigger-namespace"),
    .trigger_name = GENERATE_LABEL("trigger-name"),
    .trigger_uid = GENERATE_LABEL("trigger-uid"),
    .foreign = GENERATE_LABEL("rule-name"),
    .field_managers = "background-controller kyverno kyverno-generate generate",
};

static bool refuse_unknown_kinds(PolicyDraft *draft, Span span) {
    return kyverno_refuse_in_cluster(
        draft, span,
        "write `apiVersion` and `kind` as string literals in each object, or clone what "
        "resource.Get or resource.List gives",
        "usher cannot tell which kinds of object this generates, and its watches and permissions "
        "follow from those");
}

// The variables come first, and then the generations.
static const Expression *generating_expression(const Policy *policy, size_t index) {
    return index < policy->variables.len
               ? &policy->variables.items[index].expression
               : &policy->generations.items[index - policy->variables.len];
}

static bool calls_volatile(const CelExpr *expr) {
    bool calls = expr->kind == CEL_EXPR_CALL &&
                 str_is_one_of(expr->name, "random random.random time.now usher.now");
    for (size_t i = 0; !calls && i < expr->arg_count; i++)
        calls = expr->args[i] && calls_volatile(expr->args[i]);
    return calls;
}

static bool is_volatile(const Policy *policy) {
    for (size_t i = 0; i < policy->variables.len + policy->generations.len; i++) {
        const CelProgram *program = generating_expression(policy, i)->program;
        if (program && calls_volatile(cel_program_tree(program)))
            return true;
    }
    return false;
}

static bool add_generated_kinds(PolicyDraft *draft, OriginSearch start) {
    const Policy *policy = &draft->policy;
    const GeneratingDetails *details = policy->details;
    for (size_t i = 0; i < policy->variables.len + policy->generations.len; i++) {
        const Expression *expression = generating_expression(policy, i);
        if (expression->program &&
            !origins_add_applied(&start, cel_program_tree(expression->program), NULL))
            return refuse_unknown_kinds(draft, expression->span);
    }
    for (size_t i = 0; i < details->entries.len; i++) {
        const TemplateDocumentVec *documents = &details->entries.items[i].documents;
        for (size_t j = 0; j < documents->len; j++)
            if (!template_add_kinds(&start, &documents->items[j]))
                return refuse_unknown_kinds(
                    draft, policy->generations.items[documents->items[j].rule].span);
    }
    return true;
}

static bool read_background(PolicyDraft *draft) {
    Node document = draft->policy.document;
    PolicyBackground *background = kyverno_start_background(draft, ACCESS_TRIGGER, VERBS_TO_READ);
    if (!background)
        return false;
    background->merges = value_is_true(value_path(document.value, "spec.useServerSideApply"));
    background->is_volatile = is_volatile(&draft->policy);
    background->synchronizes = kyverno_is_enabled(document, "synchronize", false);
    background->orphans = kyverno_is_enabled(document, "orphanDownstreamOnPolicyDelete", false);
    background->ignores_own_triggers =
        !value_is_false(value_path(document.value, "spec.evaluation.skipBackgroundRequests"));
    unsigned verbs = VERBS_TO_READ | VERB_CREATE;
    if (background->synchronizes)
        verbs |= VERB_UPDATE | VERB_DELETE;
    if (policy_trigger_operations(&draft->policy) & 1u << OPERATION_UPDATE)
        verbs |= VERB_UPDATE;
    if (!kyverno_check_triggers(draft) ||
        !add_generated_kinds(draft, (OriginSearch){.arena = draft->reader->arena,
                                                   .policy = &draft->policy,
                                                   .access = {ACCESS_GENERATED, verbs},
                                                   .out = &background->accesses}))
        return false;
    if (!draft->policy.cluster_limit &&
        (policy_trigger_operations(&draft->policy) & 1u << OPERATION_DELETE))
        draft->policy.cluster_limit =
            "its operations are '*', but only a CREATE or an UPDATE triggers it";
    return true;
}

bool kyverno_read_generating(PolicyReader *reader, Node document) {
    Node spec = node_field(document, "spec");
    PolicyDraft draft;
    if (!kyverno_check_document(reader, document, &spec_schema) ||
        !kyverno_start_policy(reader, document, &draft))
        return false;
    GeneratingDetails *details = ARENA_NEW(reader->arena, GeneratingDetails, 1);
    if (!details)
        return diag_no_memory(reader->diag);
    draft.policy.details = details;
    draft.policy.skips_background = !kyverno_is_enabled(document, "generateExisting", false);
    bool has_trigger = !draft.policy.skips_admission || !draft.policy.skips_background;
    return (has_trigger || warn_of_no_trigger(reader, spec)) &&
           policy_draft_read_conditions(&draft, node_field(spec, "matchConditions")) &&
           policy_draft_read_variables(&draft, node_field(spec, "variables")) &&
           read_entries(&draft, node_field(spec, "generate"), details) &&
           policy_draft_read_audit_annotations(&draft, node_field(spec, "auditAnnotations")) &&
           read_background(&draft) && policy_draft_add_bound(&draft, (PolicyBinding){0});
}

// ---- Running ----

const char *kyverno_why_not_generating(const Policy *policy, const AdmissionRequest *request) {
    if (request->dry_run)
        return "a dry run generates nothing";
    if (policy->skips_admission && policy->skips_background)
        return "admission and generateExisting are both off";
    if (policy->skips_admission && request->operation != OPERATION_CREATE)
        return "admission is off, and generateExisting sees a stored object as a CREATE";
    return NULL;
}

static Value apply(void *self, Value namespace_name, Value objects) {
    GeneratedObjects *generated = self;
    if (!value_exists(namespace_name))
        namespace_name = value_string(generated->evaluation->matched->policy->namespace_name);
    Value added = value_bool(true);
    for (size_t i = 0; i < value_item_count(objects) && !cel_is_error(added); i++) {
        Value object = generated_to_json(generated, objects.items[i]);
        added = cel_is_error(object) ? object : generated_add(generated, namespace_name, object);
    }
    return added;
}

static Value refuse(void *self, Value namespace_name, Value objects) {
    (void)self;
    (void)namespace_name;
    (void)objects;
    return cel_error_from(STR("only the items of `generate` can generate objects"));
}

// Ends the step `generated->rule`, which gave `outcome`. Returns that, or a more serious error.
static Value finish_step(const GeneratedObjects *generated, Value outcome) {
    if (value_exists(generated->limit_error))
        outcome = generated->limit_error;
    evaluation_notify(generated->evaluation, POLICY_EVENT_GENERATION, generated->rule, outcome,
                      true);
    return outcome;
}

static Value run_document(GeneratedObjects *generated, Activation *activation,
                          const TemplateDocument *document) {
    Value object = template_render(generated, activation, document);
    if (cel_is_error(object))
        return object;
    generated->rule = document->rule;
    return generated_add(generated, NO_VALUE, object);
}

// After an error, `generated->rule` says where it arose.
static Value run_entry(GeneratedObjects *generated, Activation *activation,
                       const GenerateEntry *entry) {
    generated->rule = entry->rule;
    const Expression *expression = &activation->policy->generations.items[entry->rule];
    if (entry->documents.len == 0)
        return finish_step(generated, activation_run(activation, expression));
    Value added = value_bool(true);
    for (size_t i = 0; i < entry->documents.len && !cel_is_error(added); i++)
        added =
            finish_step(generated, run_document(generated, activation, &entry->documents.items[i]));
    return added;
}

// As in Kyverno, an error stops the run, and the objects that came before it stay.
static bool run_entries(Evaluation *evaluation, Activation *activation) {
    const GeneratingDetails *details = evaluation->matched->policy->details;
    GeneratedObjects generated = generated_start(evaluation);
    CelHost *host = &evaluation->context->host;
    const CelGenerator *outer = host->generator;
    host->generator = &(CelGenerator){&generated, apply};
    Value outcome = NO_VALUE;
    for (size_t i = 0; i < details->entries.len && !cel_is_error(outcome); i++)
        outcome = run_entry(&generated, activation, &details->entries.items[i]);
    host->generator = outer;
    if (!cel_is_error(outcome))
        return true;
    Str error = activation->over_budget ? STR("the policy used up its cost budget")
                                        : cel_error_text(outcome);
    PolicyErrorCause cause = generated.lacks_source && !activation->over_budget
                                 ? POLICY_ERROR_NO_SOURCE
                                 : activation_error_cause(activation);
    evaluation_add(evaluation, policy_error(cause, POLICY_RULE_GENERATION, generated.rule, error));
    return false;
}

static bool run_policy(Evaluation *evaluation) {
    ConditionsResult conditions = evaluation_check_conditions(evaluation);
    if (!conditions.hold)
        return conditions.cause != POLICY_ERROR_NONE;
    Activation activation;
    activation_init(&activation, evaluation->context, evaluation->matched->policy,
                    &evaluation->inputs, ROLE_GENERATION);
    if (run_entries(evaluation, &activation))
        (void)kyverno_add_annotations(evaluation, &activation);
    return true;
}

bool kyverno_generate(Evaluation *evaluation) {
    static const CelGenerator outside_generate = {NULL, refuse};
    EvalContext *context = evaluation->context;
    context->host.generator = &outside_generate;
    bool has_run = run_policy(evaluation);
    context->host.generator = NULL;
    return has_run;
}
