// Reads a ClusterPolicy or a Policy into one part for each rule and copy.
#include "policy/dialect/kyverno/legacy/internal.h"

#include "policy/dialect/kyverno/internal.h"

typedef struct {
    PolicyDraft base; // what all parts share, with the webhook's matchConditions compiled
    LegacySpec *spec;
    MapBuilder binding_keys;
    ExpressionCompiler *compilers; // of the written rules, whose programs their copies share
} LegacyReader;

// ---- Actions ----

static bool is_enforce(Value action) {
    return str_is_one_of(value_str(action), "Enforce enforce");
}

static bool read_actions(PolicyReader *reader, Value action, Node overrides, LegacyActions *out) {
    *out = (LegacyActions){value_is_set(action), is_enforce(action)};
    for (size_t i = 0; i < value_item_count(overrides.value); i++) {
        Node item = node_at(overrides, i);
        LegacyOverride override = {is_enforce(value_field(item.value, "action")),
                                   value_field(item.value, "namespaces")};
        if (!legacy_read_selector(reader, node_field(item, "namespaceSelector"),
                                  &override.namespace_selector))
            return false;
        if (!VEC_PUSH(reader->arena, &out->overrides, override))
            return diag_no_memory(reader->diag);
    }
    return true;
}

static bool has_namespace_selector(const LegacyActions *actions) {
    for (size_t i = 0; i < actions->overrides.len; i++)
        if (actions->overrides.items[i].namespace_selector.is_given)
            return true;
    return false;
}

// ---- Expressions ----

static bool warn_of_variables(const PolicyDraft *draft, Node message) {
    if (!str_contains(value_str(message.value), STR("{{")))
        return true;
    Diag warning = {.fix = "use a messageExpression"};
    diag_set(&warning, message.span, "{{ }} is not replaced in the message of a CEL rule");
    return policy_draft_warn(draft, &warning);
}

static bool read_validations(PolicyDraft *draft, Node validate) {
    Arena *arena = draft->reader->arena;
    Node list = node_path(validate, "cel.expressions"), fallback = node_field(validate, "message");
    ListBuilder plain = {.arena = arena};
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Value item = list.value.items[i], message = value_field(item, "message");
        list_add(&plain,
                 MAP_OF(arena, FIELD("expression", value_field(item, "expression")),
                        FIELD("messageExpression", value_field(item, "messageExpression")),
                        FIELD("message", value_str(message).len ? message : fallback.value)));
    }
    Node with_messages = list;
    with_messages.value = list_finish(&plain);
    if (arena->exhausted)
        return diag_no_memory(draft->reader->diag);
    if (!policy_draft_read_validations(draft, with_messages) || !warn_of_variables(draft, fallback))
        return false;
    for (size_t i = 0; i < plain.len; i++)
        if (!warn_of_variables(draft, node_field(node_at(list, i), "message")))
            return false;
    if (plain.len > 0)
        return true;
    Diag warning = {.fix = "add `expressions`"};
    diag_set(&warning, node_field(validate, "cel").key_span, "this rule has nothing to check");
    return policy_draft_warn(draft, &warning);
}

// The values of auditAnnotations go nowhere in Kyverno, and their errors count for nothing.
static bool read_expressions(PolicyDraft *draft, Node rule) {
    // The list must not grow into the space after the base's conditions, which all parts share.
    NamedExpressionVec shared = draft->policy.conditions;
    draft->policy.conditions = (NamedExpressionVec){0};
    for (size_t i = 0; i < shared.len; i++)
        if (!VEC_PUSH(draft->reader->arena, &draft->policy.conditions, shared.items[i]))
            return diag_no_memory(draft->reader->diag);
    return policy_draft_read_variables(draft, node_path(rule, "validate.cel.variables")) &&
           policy_draft_read_conditions(draft, node_field(rule, "celPreconditions")) &&
           read_validations(draft, node_field(rule, "validate"));
}

// ---- What a rule reads ----

static bool refuse_for_policy(Diag *diag, Span span, const char *what) {
    return policy_unsupported(diag, span,
                              "use a ClusterPolicy, and list this namespace in its `match`",
                              "a Policy reads only its own namespace, and so cannot %s", what);
}

// With its own namespace in the reference, a Policy cannot read a cluster-scoped CRD either.
static bool confine_params(const Policy *policy, Node cel, PolicyParamRef *ref, Diag *diag) {
    KindInfo builtin;
    if (kinds_builtin(policy->param_kind, &builtin) && !builtin.namespaced)
        return refuse_for_policy(diag, node_path(cel, "paramKind.kind").span,
                                 "have cluster-scoped params");
    if (ref->namespace_name.len > 0 && !str_eq(ref->namespace_name, policy->namespace_name))
        return refuse_for_policy(diag, node_path(cel, "paramRef.namespace").span,
                                 "take params from another");
    ref->namespace_name = policy->namespace_name;
    return true;
}

static bool read_params(PolicyDraft *draft, Node cel, PolicyParamRef *out) {
    Policy *policy = &draft->policy;
    *out = policy_read_param_ref(value_field(cel.value, "paramRef"));
    if (!out->given)
        return true;
    policy->param_kind = gvk_of(value_field(cel.value, "paramKind"));
    draft->compiler.has_params = true;
    // Kyverno fetches a named param, and fails if that does, whatever the action.
    out->deny_if_missing |= out->name.len > 0;
    return policy->namespace_name.len == 0 || confine_params(policy, cel, out, draft->reader->diag);
}

static bool note_filter_needs(PolicyDraft *draft, const LegacyFilters *block) {
    for (size_t i = 0; i < block->filters.len; i++) {
        const LegacyFilter *filter = &block->filters.items[i];
        if (filter->namespace_selector.is_given)
            draft->policy.reads |= 1u << INPUT_NAMESPACE_OBJECT;
        draft->policy.matches_user |= legacy_filter_has_users(filter);
        if (!legacy_add_role_lookups(draft->reader->arena, filter, &draft->compiler.lookups))
            return false;
    }
    return true;
}

static bool note_needs(PolicyDraft *draft, const LegacyRule *rule) {
    Policy *policy = &draft->policy;
    Diag *diag = draft->reader->diag;
    if (policy->namespace_name.len > 0 &&
        (draft->compiler.reads & (1u << INPUT_AUTHORIZER | 1u << INPUT_REQUEST_RESOURCE)))
        return refuse_for_policy(diag, node_field(rule->written, "name").span,
                                 "use the authorizer, which answers for any");
    if (has_namespace_selector(&rule->actions))
        policy->reads |= 1u << INPUT_NAMESPACE_OBJECT;
    return (note_filter_needs(draft, &rule->match) && note_filter_needs(draft, &rule->exclude) &&
            legacy_criteria(draft->reader->arena, rule, &policy->match)) ||
           diag_no_memory(diag);
}

// ---- Parts ----

// A rule's name may hold any character, and the names of two copies may be cut to the same.
static Str binding_key(LegacyReader *self, Str name, size_t part) {
    bool is_usable = !str_contains(name, STR("/")) && !str_has_prefix(name, STR("#")) &&
                     !value_exists(map_find(&self->binding_keys, value_string(name)));
    map_put(&self->binding_keys, value_string(name), value_null());
    return is_usable ? name : str_format(self->binding_keys.arena, "#%zu", part);
}

static bool keep_last_part(PolicyReader *reader, Policy *out) {
    PolicyBinding *binding = ARENA_RAW(reader->arena, PolicyBinding, 1);
    if (!binding)
        return diag_no_memory(reader->diag);
    *binding = reader->bindings.items[reader->bindings.len - 1];
    *out = reader->policies.items[reader->policies.len - 1];
    out->bindings = binding;
    out->binding_count = 1;
    return true;
}

static bool add_part(LegacyReader *self, const LegacyRule *rule, size_t part) {
    PolicyDraft draft = self->base;
    PolicyReader *reader = draft.reader;
    draft.policy.part = part;
    draft.policy.details = rule;
    draft.policy.is_copy = rule->rewriter.find != NULL;
    draft.is_repeated = draft.policy.is_copy || rule->earlier_piece_count > 0;
    draft.skips_bad_messages = true;
    // A compiler's lists cannot be shared, so each part has a compiler of its own.
    draft.compiler = (ExpressionCompiler){
        .arena = reader->arena,
        .environment = &legacy_environment,
        .rewriter = rule->rewriter,
        .original = draft.is_repeated ? &self->compilers[rule->index] : NULL,
        .reads = self->base.compiler.reads,
        .extension = self->base.compiler.extension,
    };
    PolicyBinding binding = {.name = rule->name, .actions = legacy_possible_actions(rule)};
    if (!read_params(&draft, node_path(rule->written, "validate.cel"), &binding.param_ref) ||
        !read_expressions(&draft, rule->written) || !note_needs(&draft, rule) ||
        !policy_draft_add_bound(&draft, binding))
        return false;
    if (!draft.is_repeated)
        self->compilers[rule->index] = draft.compiler;
    reader->bindings.items[reader->bindings.len - 1].key = binding_key(self, rule->name, part);
    return !self->spec->parts || keep_last_part(reader, &self->spec->parts[part]);
}

// ---- The document ----

static bool check_version(Node document, Diag *diag) {
    Node node = node_field(document, "apiVersion");
    if (str_is_one_of(value_str(node.value), LEGACY_GROUP "/v1 " LEGACY_GROUP "/v2beta1"))
        return true;
    diag_set_fix(diag, "use " LEGACY_GROUP "/v1");
    return diag_fail(diag, node.span, "Kyverno has no %.*s in the apiVersion '%.*s'",
                     STR_ARG(value_text(document.value, "kind")), STR_ARG(value_str(node.value)));
}

// The newer field is in `webhookConfiguration`.
static Value webhook_setting(Value spec, const char *key, const char *older_key) {
    Value newer = value_field(value_field(spec, "webhookConfiguration"), key);
    return value_is_set(newer) ? newer : value_field(spec, older_key);
}

static bool read_spec(LegacyReader *self, Node spec) {
    PolicyReader *reader = self->base.reader;
    Policy *policy = &self->base.policy;
    Node overrides = node_field(spec, "validationFailureActionOverrides");
    if (policy->namespace_name.len > 0 && value_item_count(overrides.value) > 0) {
        diag_set_fix(reader->diag, "remove them, and set validationFailureAction");
        return diag_fail(reader->diag, overrides.key_span,
                         "a Policy sees only its own namespace, so it cannot have overrides here");
    }
    policy->fails_closed =
        !str_is(value_str(webhook_setting(spec.value, "failurePolicy", "failurePolicy")), "Ignore");
    policy->timeout_seconds = (int)value_int_or(
        webhook_setting(spec.value, "timeoutSeconds", "webhookTimeoutSeconds"), 0);
    policy->skips_admission = value_is_false(value_field(spec.value, "admission"));
    policy->skips_background = value_is_false(value_field(spec.value, "background"));
    if (!read_actions(reader, value_field(spec.value, "validationFailureAction"), overrides,
                      &self->spec->actions) ||
        !policy_draft_read_conditions(&self->base,
                                      node_path(spec, "webhookConfiguration.matchConditions")))
        return false;
    if (has_namespace_selector(&self->spec->actions))
        policy->reads |= 1u << INPUT_NAMESPACE_OBJECT;
    self->spec->emits_warnings = value_is_true(value_field(spec.value, "emitWarning"));
    self->spec->webhook_condition_count = policy->conditions.len;
    return true;
}

static bool read_rules(LegacyReader *self, Node list, LegacyRuleVec *out) {
    PolicyReader *reader = self->base.reader;
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node written = node_at(list, i);
        LegacyRule rule = {.spec = self->spec,
                           .written = written,
                           .index = i,
                           .name = value_text(written.value, "name")};
        if (!legacy_read_filters(reader, &self->base.policy, &rule) ||
            !read_actions(reader, value_path(written.value, "validate.failureAction"),
                          node_path(written, "validate.failureActionOverrides"), &rule.actions))
            return false;
        if (!VEC_PUSH(reader->arena, out, rule))
            return diag_no_memory(reader->diag);
    }
    if (out->len > 0)
        return true;
    return policy_warn_at(reader, list.key_span, "add `rules`, or remove the policy",
                          "the policy '%.*s' has no rules", STR_ARG(self->base.policy.name));
}

// A policy that is not all CEL is refused as unsupported before anything else in it is checked.
bool legacy_read(PolicyReader *reader, Node document) {
    if (!policy_document_type_of(document.value))
        return legacy_refuse_kind(document, reader->diag);
    if (!check_version(document, reader->diag) ||
        !legacy_check_rules_are_cel(reader->arena, document, reader->diag) ||
        !kyverno_check_fields(reader, document, &legacy_spec_schema))
        return false;
    LegacyReader self = {policy_draft_start(reader, document, &legacy_environment),
                         ARENA_NEW(reader->arena, LegacySpec, 1),
                         {.arena = reader->arena}};
    if (!self.spec)
        return diag_no_memory(reader->diag);
    Node spec = node_field(document, "spec");
    LegacyRuleVec rules = {0};
    if (!read_spec(&self, spec) || !read_rules(&self, node_field(spec, "rules"), &rules) ||
        !legacy_add_copies(reader, document, &rules) || !legacy_split_by_version(reader, &rules))
        return false;
    self.compilers = ARENA_NEW(reader->arena, ExpressionCompiler,
                               value_item_count(value_field(spec.value, "rules")));
    if (str_is(value_text(spec.value, "applyRules"), "One"))
        self.spec->parts = ARENA_NEW(reader->arena, Policy, rules.len);
    for (size_t i = 0; i < rules.len && !reader->arena->exhausted; i++)
        if (!add_part(&self, &rules.items[i], i))
            return false;
    return !reader->arena->exhausted || diag_no_memory(reader->diag);
}
