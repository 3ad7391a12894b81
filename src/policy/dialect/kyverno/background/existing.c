// What a MutatingPolicy with `evaluation.mutateExisting` does to stored objects.
#include "policy/dialect/kyverno/internal.h"

#include "policy/dialect/kyverno/background/origins.h"

static const PolicyAccess target_access = {ACCESS_TARGET, VERBS_TO_READ | VERB_PATCH};

bool kyverno_has_own_targets(Node document) {
    Value targets = value_path(document.value, "spec.targetMatchConstraints");
    return value_item_count(value_field(targets, "resourceRules")) > 0 ||
           value_text(targets, "expression").len > 0;
}

bool kyverno_compile_targets(const PolicyDraft *started, KyvernoTargets *out) {
    PolicyDraft *draft = &out->draft;
    *out = (KyvernoTargets){*started};
    Node spec = node_field(draft->policy.document, "spec");
    Node conditions = node_field(spec, "targetMatchConditions");
    Node text = node_path(spec, "targetMatchConstraints.expression");
    bool has_finder = value_str(text.value).len > 0;
    if (started->policy.is_copy || (!has_finder && value_item_count(conditions.value) == 0))
        return true;
    // The variables get their warnings when the policy itself is read.
    draft->policy.is_copy = true;
    return policy_draft_read_variables(draft, node_field(spec, "variables")) &&
           policy_draft_read_conditions(draft, conditions) &&
           (!has_finder || expression_compile(&draft->compiler, ROLE_VARIABLE, text, &out->finder,
                                              draft->reader->diag));
}

// An expression may give objects of any kind, unless rules narrow that.
static Node target_constraints(Arena *arena, Node document) {
    Node spec = node_field(document, "spec");
    if (!kyverno_has_own_targets(document))
        return node_field(spec, "matchConstraints");
    Node constraints = node_field(spec, "targetMatchConstraints");
    if (value_item_count(value_field(constraints.value, "resourceRules")) > 0)
        return constraints;
    Value any = LIST_OF(arena, value_cstr("*"));
    Value rule =
        MAP_OF(arena, FIELD("apiGroups", any), FIELD("apiVersions", any), FIELD("resources", any));
    return (Node){value_with(arena, constraints.value, STR("resourceRules"), LIST_OF(arena, rule)),
                  constraints.span, constraints.key_span};
}

static bool add_accesses(PolicyDraft *draft, const KyvernoTargets *targets,
                         PolicyBackground *background) {
    Arena *arena = draft->reader->arena;
    const Policy *policy = &draft->policy;
    if (!targets->finder.program)
        return policy_access_add_rules(arena, policy, background->existing->match.rules,
                                       target_access, &background->accesses) ||
               diag_no_memory(draft->reader->diag);
    OriginSearch search = {
        .arena = arena, .policy = policy, .access = target_access, .out = &background->accesses};
    return origins_add_objects(&search, cel_program_tree(targets->finder.program), NULL, NULL) ||
           kyverno_refuse_in_cluster(draft, targets->finder.span,
                                     "let it give what resource.Get or resource.List finds",
                                     "usher cannot tell which kinds of object this gives, and its "
                                     "permissions follow from those");
}

// Whether a run gives the same for every trigger.
static bool ignores_trigger(const PolicyDraft *draft, const KyvernoTargets *targets) {
    const Policy *policy = &draft->policy;
    bool ignores =
        !targets->finder.program && !(targets->draft.compiler.reads & 1u << INPUT_REQUEST);
    for (size_t i = 0; i < policy->variables.len; i++)
        ignores = ignores && !kyverno_reads_request(&policy->variables.items[i].expression);
    for (size_t i = 0; i < policy->mutations.len; i++)
        ignores = ignores && !kyverno_reads_request(&policy->mutations.items[i].expression);
    return ignores;
}

static bool warn_of_unused_conditions(PolicyDraft *draft, const PolicyExisting *existing) {
    if (existing->has_triggers || draft->policy.conditions.len == 0 ||
        existing->conditions.len > 0 || !draft->reader->options->is_for_cluster)
        return true;
    return policy_warn_at(draft->reader,
                          node_path(draft->policy.document, "spec.matchConditions").key_span,
                          "to change fewer, repeat them as `targetMatchConditions`",
                          "mutateExisting changes every stored object that meets the "
                          "matchConstraints, whatever the matchConditions say of it");
}

bool kyverno_read_existing(PolicyDraft *draft, const KyvernoTargets *targets) {
    PolicyReader *reader = draft->reader;
    Node document = draft->policy.document;
    bool has_triggers = kyverno_has_own_targets(document);
    PolicyExisting *existing = ARENA_NEW(reader->arena, PolicyExisting, 1);
    PolicyBackground *background = kyverno_start_background(
        draft, has_triggers ? ACCESS_TRIGGER : ACCESS_TARGET, VERBS_TO_READ);
    if (!background)
        return false;
    if (!existing)
        return diag_no_memory(reader->diag);
    *existing = (PolicyExisting){.conditions = targets->draft.policy.conditions,
                                 .finder = targets->finder,
                                 .reads = targets->draft.compiler.reads,
                                 .lookups = targets->draft.compiler.lookups,
                                 .has_triggers = has_triggers,
                                 .needs_trigger = has_triggers && !ignores_trigger(draft, targets)};
    background->existing = existing;
    Value skips = value_path(document.value, "spec.evaluation.skipBackgroundRequests");
    background->ignores_own_triggers = !value_is_set(skips) || value_is_true(skips);
    // The policy's own matchConstraints have had their warnings.
    size_t warning_count = reader->warnings->len;
    if (!kyverno_read_criteria(reader, target_constraints(reader->arena, document), false,
                               &existing->match))
        return false;
    if (!has_triggers)
        reader->warnings->len = warning_count;
    return add_accesses(draft, targets, background) && kyverno_check_triggers(draft) &&
           warn_of_unused_conditions(draft, existing);
}
