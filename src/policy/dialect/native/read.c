// Turns one document into a Policy or a PolicyBinding, or refuses it as the API server would.
#include "policy/dialect/native/internal.h"

#include "base/utf8.h"

// ---- Versions ----

// The minor releases that serve an apiVersion; `until` is 0 if the newest release does.
typedef struct {
    int since, until;
} ServedReleases;

#define VERSION_COUNT 3

static const char *const api_versions[VERSION_COUNT + 1] = {
    NATIVE_GROUP "/v1", NATIVE_GROUP "/v1beta1", NATIVE_GROUP "/v1alpha1"};

// In the order of `api_versions`.
static const ServedReleases served[POLICY_KIND_COUNT][VERSION_COUNT] = {
    [POLICY_VALIDATING] = {{30}, {28, 33}, {26, 31}},
    [POLICY_MUTATING] = {{36}, {34}, {32}},
};

int native_first_release(PolicyKind kind) {
    return served[kind][VERSION_COUNT - 1].since;
}

const char *native_api_version(PolicyKind kind, int release) {
    size_t at = 0;
    while (at < VERSION_COUNT - 1 && release < served[kind][at].since)
        at++;
    return api_versions[at];
}

static bool is_served(PolicyKind kind, Str api_version, int release) {
    for (size_t i = 0; i < VERSION_COUNT; i++)
        if (str_is(api_version, api_versions[i]))
            return release >= served[kind][i].since &&
                   (!served[kind][i].until || release <= served[kind][i].until);
    return false;
}

static bool check_version(Node document, PolicyKind kind, int release, Diag *diag) {
    Node version = node_field(document, "apiVersion");
    if (!doc_check_choice(version, STR("apiVersion"), api_versions, diag))
        return false;
    if (!release || is_served(kind, value_str(version.value), release))
        return true;
    if (release >= native_first_release(kind))
        diag_set_fix(diag, "use %s", native_api_version(kind, release));
    else
        diag_set_fix(diag, "it has no such kind, so only usher can run this: name no release");
    return diag_fail(diag, version.span, "Kubernetes 1.%d does not serve %.*s in %.*s", release,
                     STR_ARG(value_text(document.value, "kind")),
                     STR_ARG(value_str(version.value)));
}

// ---- Policies ----

static bool read_named(ExpressionCompiler *compiler, Node list, ExpressionRole role,
                       NamedExpressionVec *out, Diag *diag) {
    bool is_audit = role == ROLE_AUDIT_VALUE;
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node item = node_at(list, i);
        NamedExpression named = {value_text(item.value, is_audit ? "key" : "name")};
        Node text = node_field(item, is_audit ? "valueExpression" : "expression");
        if (!expression_compile(compiler, role, text, &named.expression, diag))
            return false;
        if (!VEC_PUSH(compiler->arena, out, named))
            return diag_no_memory(diag);
    }
    return true;
}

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

static bool warn_of_variable(PolicyReader *reader, Node name, const char *problem) {
    Diag warning = {0};
    diag_set(&warning, name.span, "the variable '%.*s' %s", STR_ARG(value_str(name.value)),
             problem);
    diag_set_fix(&warning, "rename it");
    return policy_warn(reader, &warning);
}

static bool read_variable(PolicyReader *reader, ExpressionCompiler *compiler, Node item,
                          MapBuilder *slots, Policy *policy) {
    Node name = node_field(item, "name");
    NamedExpression variable = {value_str(name.value)};
    if (!expression_compile(compiler, ROLE_VARIABLE, node_field(item, "expression"),
                            &variable.expression, reader->diag))
        return false;
    Value earlier = map_find(slots, name.value);
    size_t slot = value_exists(earlier) ? (size_t)earlier.integer : policy->variables.len;
    if (!expression_declare_variable(compiler, slot, variable.name, &variable.expression))
        return diag_no_memory(reader->diag);
    if (slot < policy->variables.len) {
        policy->variables.items[slot] = variable;
        return warn_of_variable(reader, name, "replaces an earlier one, in every expression");
    }
    if (!VEC_PUSH(reader->arena, &policy->variables, variable))
        return diag_no_memory(reader->diag);
    if (looks_escaped(variable.name))
        return warn_of_variable(reader, name, "cannot be read, as its '__' is taken for an escape");
    map_put(slots, name.value, value_int((int64_t)slot));
    return true;
}

static bool read_variables(PolicyReader *reader, ExpressionCompiler *compiler, Node list,
                           Policy *policy) {
    MapBuilder slots = {.arena = reader->arena};
    for (size_t i = 0; i < value_item_count(list.value); i++)
        if (!read_variable(reader, compiler, node_at(list, i), &slots, policy))
            return false;
    policy->variable_slots = map_finish(&slots);
    return true;
}

static bool read_validation(ExpressionCompiler *compiler, Node item, PolicyValidation *out,
                            Diag *diag) {
    Node message_expression = node_field(item, "messageExpression");
    if (!expression_compile(compiler, ROLE_VALIDATION, node_field(item, "expression"),
                            &out->expression, diag))
        return false;
    if (value_str(message_expression.value).len > 0 &&
        !expression_compile(compiler, ROLE_MESSAGE, message_expression, &out->message_expression,
                            diag))
        return false;
    out->message = utf8_trim(value_text(item.value, "message"));
    if (out->message.len == 0)
        out->message = str_concat(compiler->arena, STR("failed expression: "),
                                  utf8_trim(out->expression.text));
    Str reason = value_text(item.value, "reason");
    out->reason = reason.len ? reason : STR("Invalid");
    out->code = str_is(reason, "Forbidden")               ? 403
                : str_is(reason, "RequestEntityTooLarge") ? 413
                                                          : 422;
    return true;
}

static bool read_validations(ExpressionCompiler *compiler, Node list, Policy *policy, Diag *diag) {
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        PolicyValidation validation = {0};
        if (!read_validation(compiler, node_at(list, i), &validation, diag))
            return false;
        policy->has_message_expressions |= validation.message_expression.program != NULL;
        if (!VEC_PUSH(compiler->arena, &policy->validations, validation))
            return diag_no_memory(diag);
    }
    return true;
}

static bool read_mutations(ExpressionCompiler *compiler, Node list, Policy *policy, Diag *diag) {
    for (size_t i = 0; i < value_item_count(list.value); i++) {
        Node item = node_at(list, i);
        bool is_patch = str_is(value_text(item.value, "patchType"), "JSONPatch");
        PolicyMutation mutation = {is_patch};
        Node text =
            node_path(item, is_patch ? "jsonPatch.expression" : "applyConfiguration.expression");
        if (!expression_compile(compiler, policy_mutation_role(&mutation), text,
                                &mutation.expression, diag))
            return false;
        if (!VEC_PUSH(compiler->arena, &policy->mutations, mutation))
            return diag_no_memory(diag);
    }
    return true;
}

bool native_read_policy_unchecked(Arena *arena, Node document, PolicyKind kind, Policy *out) {
    Value spec = value_field(document.value, "spec");
    *out = (Policy){
        .document = document,
        .type = policy_document_type(&native_dialect, kind, false),
        .name = value_text(document.value, "metadata.name"),
        .kind = kind,
        .fails_closed = !str_is(value_text(spec, "failurePolicy"), "Ignore"),
        .reinvoked = str_is(value_text(spec, "reinvocationPolicy"), "IfNeeded"),
        .param_kind = gvk_of(value_field(spec, "paramKind")),
    };
    return match_read_resources(arena, value_field(spec, "matchConstraints"), &out->match);
}

static bool read_policy(PolicyReader *reader, Node document, PolicyKind kind) {
    Node spec = node_field(document, "spec");
    Diag *diag = reader->diag;
    Policy policy;
    if (!native_read_policy_unchecked(reader->arena, document, kind, &policy))
        return diag_no_memory(diag);
    ExpressionCompiler compiler = {.arena = reader->arena,
                                   .environment = &native_environment,
                                   .release = reader->release,
                                   .has_params = policy.param_kind.kind.len > 0};
    if (!read_named(&compiler, node_field(spec, "matchConditions"), ROLE_CONDITION,
                    &policy.conditions, diag) ||
        !read_variables(reader, &compiler, node_field(spec, "variables"), &policy) ||
        !read_validations(&compiler, node_field(spec, "validations"), &policy, diag) ||
        !read_named(&compiler, node_field(spec, "auditAnnotations"), ROLE_AUDIT_VALUE,
                    &policy.audit_annotations, diag) ||
        !read_mutations(&compiler, node_field(spec, "mutations"), &policy, diag))
        return false;
    policy.reads = compiler.reads;
    policy.lookups = compiler.lookups;
    policy.extension = compiler.extension;
    return VEC_PUSH(reader->arena, &reader->policies, policy) || diag_no_memory(diag);
}

// ---- Bindings ----

// A binding has no actions only in a release before 1.27, where every binding denied.
static unsigned read_actions(Value list) {
    unsigned actions = 0;
    for (size_t i = 0; i < value_item_count(list); i++) {
        Str name = value_str(list.items[i]);
        actions |= str_is(name, "Deny")   ? ACTION_DENY
                   : str_is(name, "Warn") ? ACTION_WARN
                                          : ACTION_AUDIT;
    }
    return actions ? actions : ACTION_DENY;
}

bool native_read_binding_unchecked(Arena *arena, Node document, PolicyKind kind,
                                   PolicyBinding *out) {
    Value spec = value_field(document.value, "spec"), ref = value_field(spec, "paramRef");
    *out = (PolicyBinding){
        .document = document,
        .type = policy_document_type(&native_dialect, kind, true),
        .name = value_text(document.value, "metadata.name"),
        .policy_name = value_text(spec, "policyName"),
        .kind = kind,
        .param_ref = {.given = value_is_set(ref),
                      .name = value_text(ref, "name"),
                      .namespace_name = value_text(ref, "namespace"),
                      .selector = value_field(ref, "selector"),
                      .deny_if_missing =
                          !str_is(value_text(ref, "parameterNotFoundAction"), "Allow")},
        .actions =
            kind == POLICY_VALIDATING ? read_actions(value_field(spec, "validationActions")) : 0,
    };
    return match_read_resources(arena, value_field(spec, "matchResources"), &out->match);
}

static bool read_binding(PolicyReader *reader, Node document, PolicyKind kind) {
    Node ref = node_path(document, "spec.paramRef");
    if (value_is_set(ref.value) && value_text(ref.value, "parameterNotFoundAction").len == 0 &&
        !str_is(gvk_of(document.value).version, "v1alpha1")) {
        diag_set_fix(reader->diag, "for example `parameterNotFoundAction: Deny`");
        return diag_fail(reader->diag, ref.key_span,
                         "spec.paramRef.parameterNotFoundAction is required");
    }
    PolicyBinding binding;
    return (native_read_binding_unchecked(reader->arena, document, kind, &binding) &&
            VEC_PUSH(reader->arena, &reader->bindings, binding)) ||
           diag_no_memory(reader->diag);
}

// ---- Documents ----

bool native_read(PolicyReader *reader, Node document) {
    static const DocSchema *const schemas[POLICY_KIND_COUNT][2] = {
        [POLICY_VALIDATING] = {&native_validating_policy, &native_validating_binding},
        [POLICY_MUTATING] = {&native_mutating_policy, &native_mutating_binding},
    };
    const PolicyDocumentType *types = native_dialect.types;
    const char *const names[] = {types[0].name, types[1].name, types[2].name, types[3].name, NULL};
    if (!doc_check_choice(node_field(document, "kind"), STR("kind"), names, reader->diag))
        return false;
    const PolicyDocumentType *type = policy_document_type_of(document.value);
    return check_version(document, type->kind, reader->release, reader->diag) &&
           doc_schema_check(reader->arena, schemas[type->kind][type->is_binding], document,
                            reader->release, reader->warnings, reader->diag) &&
           (type->is_binding ? read_binding : read_policy)(reader, document, type->kind);
}
