// MutatingPolicy and NamespacedMutatingPolicy. The object stays plain JSON throughout: nothing is
// dropped from it or defaulted in it until the API server has the reply.
#include "policy/dialect/kyverno/internal.h"

#include "k8s/object.h"
#include "policy/dialect/mutation.h"
#include "policy/dialect/patch_value.h"

// ---- Reading ----

// Kyverno would pass over such a mutation in silence.
static bool check_mutation(Node mutation, Diag *diag) {
    Node type = node_field(mutation, "patchType");
    const char *key =
        str_is(value_str(type.value), "JSONPatch") ? "jsonPatch" : "applyConfiguration";
    return value_text(value_field(mutation.value, key), "expression").len > 0 ||
           diag_fail(diag, type.span, "this patchType needs `%s.expression`", key);
}

// clang-format off
static const DocSchema patch_schema = {VALUE_MAP, DOC_FIELDS({"expression", &doc_string})};

static const DocSchema mutation_schema = {VALUE_MAP, DOC_FIELDS(
    {"patchType", DOC_ENUM("ApplyConfiguration", "JSONPatch"), DOC_REQUIRED},
    {"applyConfiguration", &patch_schema}, {"jsonPatch", &patch_schema}), .check = check_mutation};

static const DocSchema evaluation_schema = {VALUE_MAP, DOC_FIELDS(
    {"admission", &kyverno_switch}, {"background", &kyverno_switch}, {"mode", &doc_string},
    {"mutateExisting", &kyverno_switch}, {"skipBackgroundRequests", &doc_boolean},
    {"useServerSideApply", &doc_boolean})};

static const DocSchema autogen_schema = {VALUE_MAP, DOC_FIELDS(
    {"podControllers", &kyverno_pod_controllers_schema},
    {"mutatingAdmissionPolicy", &kyverno_switch})};

static const DocSchema spec_schema = {VALUE_MAP, DOC_FIELDS(
    {"matchConstraints", &kyverno_match_constraints, DOC_REQUIRED},
    {"matchConditions", DOC_LIST(&doc_lax_condition)},
    {"targetMatchConstraints", &kyverno_target_constraints},
    {"targetMatchConditions", DOC_LIST(&doc_lax_condition)},
    {"variables", DOC_LIST(&kyverno_variable)},
    {"mutations", DOC_LIST(&mutation_schema)},
    {"auditAnnotations", DOC_LIST(&doc_lax_audit_annotation)},
    {"failurePolicy", DOC_ENUM("Fail", "Ignore")},
    {"reinvocationPolicy", &doc_string},
    {"webhookConfiguration", &kyverno_webhook_configuration},
    {"evaluation", &evaluation_schema},
    {"autogen", &autogen_schema})};
// clang-format on

static bool warn_of_unused_fields(PolicyReader *reader, Node spec) {
    Node mutations = node_field(spec, "mutations");
    for (size_t i = 0; i < value_item_count(mutations.value); i++) {
        Node mutation = node_at(mutations, i);
        Str type = value_text(mutation.value, "patchType");
        const char *key = str_is(type, "JSONPatch") ? "applyConfiguration" : "jsonPatch";
        Node unused = node_field(mutation, key);
        if (value_text(unused.value, "expression").len == 0)
            continue;
        if (!policy_warn_at(reader, unused.key_span, "make it a mutation of its own",
                            "`%s` is not run, since the patchType is %.*s", key, STR_ARG(type)))
            return false;
    }
    return kyverno_warn_unless_choice(reader, node_field(spec, "reinvocationPolicy"),
                                      "the reinvocationPolicy", DOC_CHOICES("Never", "IfNeeded"),
                                      "Never is used");
}

// The copies for workloads act only at admission.
static bool compile(PolicyDraft *draft) {
    Node document = draft->policy.document, spec = node_field(document, "spec");
    KyvernoTargets targets;
    return kyverno_compile_targets(draft, &targets) &&
           policy_draft_read_variables(draft, node_field(spec, "variables")) &&
           policy_draft_read_conditions(draft, node_field(spec, "matchConditions")) &&
           policy_draft_read_mutations(draft, node_field(spec, "mutations")) &&
           policy_draft_read_audit_annotations(draft, node_field(spec, "auditAnnotations")) &&
           (draft->policy.is_copy || !kyverno_is_enabled(document, "mutateExisting", false) ||
            kyverno_read_existing(draft, &targets));
}

// A policy that has targets is meant for them, and leaves the request that triggers it alone.
static bool read_mutate_existing(PolicyReader *reader, Policy *policy) {
    Node spec = node_field(policy->document, "spec");
    bool is_enabled = kyverno_is_enabled(policy->document, "mutateExisting", false);
    bool has_targets = kyverno_has_own_targets(policy->document);
    if (policy->skips_admission && !is_enabled) {
        diag_set_fix(reader->diag, "enable one of them, or remove the policy");
        return diag_fail(reader->diag, node_path(spec, "evaluation.admission.enabled").span,
                         "admission and mutateExisting cannot both be off");
    }
    policy->skips_admission |= has_targets;
    if (has_targets && !is_enabled)
        policy->cluster_limit = "it has targets but no mutateExisting, so it changes nothing";
    return true;
}

bool kyverno_read_mutating(PolicyReader *reader, Node document) {
    PolicyDraft draft;
    return kyverno_check_document(reader, document, &spec_schema) &&
           kyverno_start_policy(reader, document, &draft) &&
           read_mutate_existing(reader, &draft.policy) &&
           warn_of_unused_fields(reader, node_field(document, "spec")) &&
           kyverno_add_with_copies(&draft, (PolicyBinding){0}, compile);
}

// ---- Applying a mutation ----

static bool merge(PolicyMutationTarget *target, Value patch) {
    bool replaces_atomics = value_is_true(
        value_path(target->policy->document.value, "spec.evaluation.useServerSideApply"));
    return mutation_merge(target, patch,
                          SCHEMA_MERGE_PLAIN | (replaces_atomics ? SCHEMA_MERGE_ATOMICS : 0));
}

// The policies that run next decide by the object's namespace, so a tenant must not forge it.
static bool leaves_its_namespace(const PolicyMutationTarget *target) {
    Str own = target->policy->namespace_name, after = object_namespace(target->patched);
    return own.len > 0 && !str_eq(after, own) && !str_eq(after, object_namespace(target->object));
}

static void apply(const PolicyMutation *mutation, Value value, PolicyMutationTarget *target) {
    Arena *arena = target->arena;
    Value patch = mutation->is_json_patch ? patch_operations(arena, value, 0)
                                          : patch_configuration(arena, value, 0);
    if (cel_is_error(patch)) {
        mutation_fail(target, POLICY_ERROR_PATCH, cel_error_text(patch));
        return;
    }
    bool is_patched = mutation->is_json_patch
                          ? value_item_count(patch) > 0 && mutation_patch(target, patch)
                          : merge(target, patch);
    if (is_patched && leaves_its_namespace(target))
        mutation_fail(target, POLICY_ERROR_PATCH,
                      STR("a namespaced policy cannot change the object's namespace"));
    else if (is_patched)
        target->object = target->patched;
}

// Unlike the API server, Kyverno leaves every failure to the failurePolicy, and goes on to the next
// policy.
void kyverno_apply_mutation(const PolicyMutation *mutation, Value value,
                            PolicyMutationTarget *target) {
    apply(mutation, value, target);
    if (target->cause)
        mutation_fail(target, POLICY_ERROR_PATCH, target->error);
}

bool kyverno_finish_mutations(Evaluation *evaluation) {
    Activation activation;
    activation_init(&activation, evaluation->context, evaluation->matched->policy,
                    &evaluation->inputs, ROLE_AUDIT_VALUE);
    const Expression *finder = evaluation->matched->policy->target_finder;
    if (!finder)
        return kyverno_add_annotations(evaluation, &activation);
    Value found = activation_run(&activation, finder);
    evaluation_add(evaluation,
                   cel_is_error(found)
                       ? policy_error(activation_error_cause(&activation), POLICY_RULE_NONE, 0,
                                      cel_error_text(found))
                       : (PolicyResult){.outcome = POLICY_OUTCOME_TARGETS, .after = found});
    return !cel_is_error(found);
}
