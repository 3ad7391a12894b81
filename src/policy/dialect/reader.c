#include "policy/dialect/reader.h"

#include "base/utf8.h"
#include "policy/dialect/dialect.h"

bool policy_warn(PolicyReader *reader, const Diag *warning) {
    return VEC_PUSH(reader->arena, reader->warnings, *warning) || diag_no_memory(reader->diag);
}

bool policy_warn_at(PolicyReader *reader, Span span, const char *fix, const char *format, ...) {
    Buf text = buf_in(reader->arena);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    Diag warning = {0};
    diag_set(&warning, span, "%.*s", STR_ARG(buf_str(&text)));
    diag_set_fix(&warning, "%s", fix);
    return policy_warn(reader, &warning);
}

PolicyDraft policy_draft_start(PolicyReader *reader, Node document,
                               const ExpressionEnvironment *environment) {
    const PolicyDocumentType *type = policy_document_type_of(document.value);
    return (PolicyDraft){
        .reader = reader,
        .policy = {.document = document,
                   .type = type,
                   .name = policy_document_name(reader->arena, document.value),
                   .key = policy_document_key(reader->arena, document.value),
                   .namespace_name = policy_document_namespace(document.value),
                   .kind = type->kind,
                   .fails_closed = true},
        .compiler = {.arena = reader->arena,
                     .environment = environment,
                     .release = type->dialect->is_in_tree ? reader->options->release : 0},
    };
}

bool policy_draft_warn(const PolicyDraft *draft, const Diag *warning) {
    return draft->is_repeated || policy_warn(draft->reader, warning);
}

static bool compile(PolicyDraft *draft, ExpressionRole role, Node text, Expression *out) {
    return expression_compile(&draft->compiler, role, text, out, draft->reader->diag);
}

// ---- Conditions and audit annotations ----

static bool read_named(PolicyDraft *draft, Node list, ExpressionRole role,
                       NamedExpressionVec *out) {
    bool is_audit = role == ROLE_AUDIT_VALUE;
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node item = node_at(list, i);
        NamedExpression named = {value_text(item.value, is_audit ? "key" : "name")};
        Node text = node_field(item, is_audit ? "valueExpression" : "expression");
        if (!compile(draft, role, text, &named.expression))
            return false;
        if (!VEC_PUSH(draft->reader->arena, out, named))
            return diag_no_memory(draft->reader->diag);
    }
    return true;
}

bool policy_draft_read_conditions(PolicyDraft *draft, Node list) {
    return read_named(draft, list, ROLE_CONDITION, &draft->policy.conditions);
}

bool policy_draft_read_audit_annotations(PolicyDraft *draft, Node list) {
    return read_named(draft, list, ROLE_AUDIT_VALUE, &draft->policy.audit_annotations);
}

// ---- Variables ----

// The API server reads `__x__` in a variable's name as an escape, and then finds no such variable.
static bool looks_escaped(Str name) {
    for (size_t at; (at = str_find(name, STR("__"))) != STR_NPOS; name = str_skip(name, at + 1)) {
        Str rest = str_skip(name, at + 2);
        size_t end = str_find_char(rest, '_');
        if (end > 0 && end != STR_NPOS && str_has_prefix(str_skip(rest, end), STR("__")))
            return true;
    }
    return false;
}

// A copy would only repeat the warnings of its original.
static bool warn_of_variable(const PolicyDraft *draft, Node name, const char *problem) {
    Diag warning = {0};
    diag_set(&warning, name.span, "the variable '%.*s' %s", STR_ARG(value_str(name.value)),
             problem);
    diag_set_fix(&warning, "rename it");
    return draft->policy.is_copy || policy_warn(draft->reader, &warning);
}

static bool read_variable(PolicyDraft *draft, Node item, MapBuilder *slots) {
    Policy *policy = &draft->policy;
    Node name = node_field(item, "name");
    NamedExpression variable = {value_str(name.value)};
    if (!compile(draft, ROLE_VARIABLE, node_field(item, "expression"), &variable.expression))
        return false;
    Value earlier = map_find(slots, name.value);
    size_t slot = value_exists(earlier) ? (size_t)earlier.integer : policy->variables.len;
    if (!expression_declare_variable(&draft->compiler, slot, variable.name, &variable.expression))
        return diag_no_memory(draft->reader->diag);
    if (slot < policy->variables.len) {
        policy->variables.items[slot] = variable;
        return warn_of_variable(draft, name, "replaces an earlier one, in every expression");
    }
    if (!VEC_PUSH(draft->reader->arena, &policy->variables, variable))
        return diag_no_memory(draft->reader->diag);
    if (looks_escaped(variable.name))
        return warn_of_variable(draft, name, "cannot be read, as its '__' is taken for an escape");
    map_put(slots, name.value, value_int((int64_t)slot));
    return true;
}

bool policy_draft_read_variables(PolicyDraft *draft, Node list) {
    MapBuilder slots = map_builder_from(draft->reader->arena, draft->policy.variable_slots);
    for (size_t i = 0; i < value_item_count(list.value); i++)
        if (!read_variable(draft, node_at(list, i), &slots))
            return false;
    draft->policy.variable_slots = map_finish(&slots);
    return true;
}

// ---- Validations and mutations ----

static bool read_message_expression(PolicyDraft *draft, Node text, Expression *out) {
    if (value_str(text.value).len == 0)
        return true;
    if (!draft->skips_bad_messages)
        return compile(draft, ROLE_MESSAGE, text, out);
    Diag problem = {0};
    if (expression_compile(&draft->compiler, ROLE_MESSAGE, text, out, &problem))
        return true;
    *out = (Expression){0};
    if (draft->reader->arena->exhausted)
        return diag_no_memory(draft->reader->diag);
    diag_set(&problem, problem.span, "this messageExpression is never used: %s", problem.message);
    return policy_draft_warn(draft, &problem);
}

static bool read_validation(PolicyDraft *draft, Node item, PolicyValidation *out) {
    if (!compile(draft, ROLE_VALIDATION, node_field(item, "expression"), &out->expression) ||
        !read_message_expression(draft, node_field(item, "messageExpression"),
                                 &out->message_expression))
        return false;
    out->message = utf8_trim(
        expression_rewrite(&draft->compiler, ROLE_MESSAGE, value_text(item.value, "message")));
    out->has_default_message = out->message.len == 0;
    if (out->has_default_message)
        out->message = str_concat(draft->reader->arena, STR("failed expression: "),
                                  utf8_trim(out->expression.text));
    Str reason = value_text(item.value, "reason");
    out->reason = reason.len ? reason : STR("Invalid");
    out->code = str_is(reason, "Forbidden")               ? 403
                : str_is(reason, "RequestEntityTooLarge") ? 413
                                                          : 422;
    return true;
}

bool policy_draft_read_validations(PolicyDraft *draft, Node list) {
    Policy *policy = &draft->policy;
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        PolicyValidation validation = {.span = node_at(list, i).span};
        if (!read_validation(draft, node_at(list, i), &validation))
            return false;
        policy->has_message_expressions |= validation.message_expression.program != NULL;
        if (!VEC_PUSH(draft->reader->arena, &policy->validations, validation))
            return diag_no_memory(draft->reader->diag);
    }
    return true;
}

bool policy_draft_read_mutations(PolicyDraft *draft, Node list) {
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node item = node_at(list, i);
        bool is_patch = str_is(value_text(item.value, "patchType"), "JSONPatch");
        PolicyMutation mutation = {is_patch, .span = item.span};
        Node text =
            node_path(item, is_patch ? "jsonPatch.expression" : "applyConfiguration.expression");
        if (!compile(draft, policy_mutation_role(&mutation), text, &mutation.expression))
            return false;
        if (!VEC_PUSH(draft->reader->arena, &draft->policy.mutations, mutation))
            return diag_no_memory(draft->reader->diag);
    }
    return true;
}

// ---- The finished policy ----

Policy policy_draft_finish(const PolicyDraft *draft) {
    Policy policy = draft->policy;
    policy.environment = draft->compiler.environment;
    policy.reads |= draft->compiler.reads;
    policy.lookups = draft->compiler.lookups;
    policy.extension = draft->compiler.extension;
    return policy;
}

bool policy_draft_add(const PolicyDraft *draft) {
    PolicyReader *reader = draft->reader;
    return (!reader->arena->exhausted &&
            VEC_PUSH(reader->arena, &reader->policies, policy_draft_finish(draft))) ||
           diag_no_memory(reader->diag);
}

// A namespaceSelector alone would also match that Namespace, and every cluster-scoped object.
static bool match_only_namespace(Arena *arena, Str name, MatchCriteria *out) {
    Value any = LIST_OF(arena, value_cstr("*"));
    Value rule = MAP_OF(arena, FIELD("apiGroups", any), FIELD("apiVersions", any),
                        FIELD("operations", any), FIELD("scope", value_cstr("Namespaced")),
                        FIELD("resources", LIST_OF(arena, value_cstr("*/*"))));
    Value labels = MAP_OF(arena, FIELD(NAMESPACE_NAME_LABEL, value_string(name)));
    return match_read_resources(
        arena,
        MAP_OF(arena, FIELD("resourceRules", LIST_OF(arena, rule)),
               FIELD("namespaceSelector", MAP_OF(arena, FIELD("matchLabels", labels)))),
        out);
}

bool policy_draft_add_bound(const PolicyDraft *draft, PolicyBinding binding) {
    PolicyReader *reader = draft->reader;
    const Policy *policy = &draft->policy;
    binding.document = policy->document;
    binding.type = policy->type;
    binding.key = binding.name;
    binding.policy_name = policy->name;
    binding.policy_key = policy->key;
    binding.policy_part = policy->part;
    binding.kind = policy->kind;
    binding.is_preparatory = policy->is_preparatory;
    binding.match = (MatchCriteria){.any_resource = true};
    if ((policy->namespace_name.len > 0 &&
         !match_only_namespace(reader->arena, policy->namespace_name, &binding.match)) ||
        !VEC_PUSH(reader->arena, &reader->bindings, binding))
        return diag_no_memory(reader->diag);
    return policy_draft_add(draft);
}

// ---- Parts of a binding ----

unsigned policy_read_actions(Value list) {
    unsigned actions = 0;
    for (size_t i = 0; i < value_item_count(list); i++) {
        Str name = value_str(list.items[i]);
        actions |= str_is(name, "Deny")   ? ACTION_DENY
                   : str_is(name, "Warn") ? ACTION_WARN
                                          : ACTION_AUDIT;
    }
    return actions ? actions : ACTION_DENY;
}

PolicyParamRef policy_read_param_ref(Value ref) {
    return (PolicyParamRef){
        .given = value_is_set(ref),
        .name = value_text(ref, "name"),
        .namespace_name = value_text(ref, "namespace"),
        .selector = value_field(ref, "selector"),
        .deny_if_missing = !str_is(value_text(ref, "parameterNotFoundAction"), "Allow"),
    };
}
